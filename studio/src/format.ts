export const count = (amount: number) => amount.toLocaleString("en");
export const plural = (amount: number, noun: string) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const percent = (share: number) => `${Math.round(share * 100)}%`;
export const dollars = (amount: number) => `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`;
export const basename = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const words = (name: string) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export function duration(seconds: number) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(1)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const clockTime = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
export const moment = (time: string | number) => dayAndTime.format(new Date(time));
export const clock = (micros: number) => clockTime.format(micros / 1000);

/** `nova.build.1` is a build. */
export const kindOf = (workflow?: string | null) => /^nova\.(\w+)\.\d+$/.exec(workflow ?? "")?.[1] ?? workflow ?? "";
export const titleOf = (run: { request?: string | null; workflow?: string | null }) =>
  run.request?.trim().split("\n")[0].slice(0, 160) || kindOf(run.workflow);
