// A reporter for `node --test` that tells the host each test's outcome, as the Python runners do.
import { appendFileSync } from "node:fs";
import { basename, relative } from "node:path";

const root = process.env.NOVA_WORKSPACE;

export default async function* (events) {
  const open = new Map(); // for each file, the names of the tests that enclose the current one
  const stderr = new Map();
  const seen = new Map();
  for await (const { type, data } of events) {
    const file = data.file ? relative(root, data.file.replace("file://", "")) : "";
    if (type === "test:stderr") {
      stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-4000));
    } else if (type === "test:start") {
      open.set(file, [...(open.get(file) ?? []).slice(0, data.nesting), data.name]);
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      // A file that fails to load, or holds no test, is reported as a test named after it.
      const isFile = data.nesting === 0 && basename(data.name) === basename(file);
      if (isFile && type === "test:pass") continue;
      let test = isFile ? file : [file, ...(open.get(file) ?? []).slice(0, data.nesting), data.name].join("::");
      seen.set(test, (seen.get(test) ?? 0) + 1);
      if (seen.get(test) > 1) test += `[${seen.get(test)}]`;
      const outcome = isFile ? "broken" : data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
      const detail = isFile ? stderr.get(file) : (error?.cause?.stack ?? error?.message);
      const text = String(detail ?? "").replaceAll("file://", "").replaceAll(`${root}/`, "").slice(0, 4000);
      const event = { event: "outcome", at: process.uptime() + 1e-6, test, outcome, detail: text };
      appendFileSync(process.env.NOVA_EVENTS, `${JSON.stringify(event)}\n`);
    }
  }
}
