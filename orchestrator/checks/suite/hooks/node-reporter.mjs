// A reporter for node's built-in test runner.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import hook from "./runners.cjs";

export default async function* reportEvents(events) {
  const names = [];
  const stderrByFile = {};
  for await (const { type, data } of events) {
    const file = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : data?.file && resolve(data.file);
    if (type === "test:stderr") stderrByFile[file] = ((stderrByFile[file] ?? "") + data.message).slice(-8000);
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, duration_ms: milliseconds, type: kind } = data.details;
    // A suite is reported only for its own error, in a hook or in its definition, and not for a failed test.
    if (kind === "suite" && (!error || error.failureType === "subtestsFailed")) continue;
    const isFile = data.nesting === 0 && file?.endsWith(data.name);
    const outcome = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
    const trace = error ? (isFile && stderrByFile[file]) || inspect(error.cause ?? error) : "";
    const details = { ...hook.parseTrace(trace), seconds: milliseconds / 1000, line: data.line ?? null };
    yield hook.formatResult(file, isFile ? [] : [...names.slice(0, data.nesting), data.name], outcome, details);
  }
}
