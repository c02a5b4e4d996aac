// What scripts expect beyond the language itself: a console and timers.
{
  const show = (value) => {
    if (value instanceof Error) return `${value}\n${value.stack}`;
    if (typeof value !== "object" || value === null) return String(value);
    const plain = (_, part) => (part instanceof Map || part instanceof Set ? [...part] : typeof part === "bigint" ? `${part}n` : part);
    try {
      return JSON.stringify(value, plain);
    } catch {
      return String(value);
    }
  };
  const printer = (stream) => (...values) => void __write(stream, `${values.map(show).join(" ").toWellFormed()}\n`);
  globalThis.console = { log: printer(1), info: printer(1), debug: printer(1), warn: printer(2), error: printer(2) };

  const timers = new Map();
  let count = 0;
  const timer = (repeats) => (action, delay, ...args) => {
    const id = ++count;
    const wait = async () => {
      do {
        const due = Date.now() + (Number(delay) || 0);
        do await __sleep(Math.min(due - Date.now(), 20)); // in slices, since a sleep cannot be cancelled
        while (timers.has(id) && Date.now() < due);
        if (timers.has(id)) action(...args);
      } while (repeats && timers.has(id));
      timers.delete(id);
    };
    timers.set(id, wait());
    return id;
  };
  globalThis.setTimeout = timer(false);
  globalThis.setInterval = timer(true);
  globalThis.clearTimeout = globalThis.clearInterval = (id) => void timers.delete(id);
  globalThis.__runTimers = async () => {
    while (timers.size) await Promise.race(timers.values());
  };
}
void 0; // the script's value, which the host could not take if it were a function
