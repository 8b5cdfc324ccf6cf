// Records V8's block coverage of the worktree's files, in a test runner and in every process and thread below it.
// It reads each script as V8 compiled it, so it works after any transform that leaves a source map.
// `coverage/hook_records.py` reads the records.
"use strict";

const fs = require("fs");
const inspector = require("inspector");
const Module = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { threadId } = require("worker_threads");
const { mapTokens } = require("./source-tokens.cjs");

const { SONAR_TEST_ROOT: root, SONAR_COVERAGE_DIRECTORY: outputDirectory, NODE_V8_COVERAGE: nativeDirectory } = process.env;
const { appendFileSync } = fs; // Tests may mock it.
const recordPath = path.join(outputDirectory, `node-${process.pid}-${threadId}-${Date.now()}.jsonl`);
const session = new inspector.Session();
const originalPost = inspector.Session.prototype.post;
const tokenCache = new Map(); // by script path: its source and its tokens
const missedColumns = new Map(); // by "path:line": the columns that no record has shown as executed
let isDebuggerEnabled = false;
let hasOtherCollector = false;

// A session in the same thread replies synchronously.
function postMessage(method, parameters) {
  let reply;
  originalPost.call(session, method, parameters, (error, result) => (reply = result));
  return reply;
}

function getProjectPath(url) {
  const file = url.startsWith("file:") ? fileURLToPath(url) : url.replace(/\?.*/, "");
  return file.startsWith(root + path.sep) && !file.slice(root.length).includes("/node_modules/") ? file : null;
}

function readScriptSource(scriptId) {
  if (!isDebuggerEnabled) {
    // The debugger stays enabled, because disabling it discards V8's block counters.
    postMessage("Debugger.enable");
    postMessage("Debugger.setSkipAllPauses", { skip: true });
    isDebuggerEnabled = true;
  }
  return postMessage("Debugger.getScriptSource", { scriptId })?.scriptSource;
}

// Returns 1 for each executed character. Ranges nest, and the innermost one applies.
function markExecutedCharacters(functions, length) {
  const ranges = functions.flatMap(({ ranges, isBlockCoverage }) =>
    // Without block counters, a call count does not show which statements ran.
    ranges.map((range) => ({ ...range, isExecuted: isBlockCoverage && range.count > 0 })),
  );
  ranges.sort((first, second) => first.startOffset - second.startOffset || second.endOffset - first.endOffset);
  const marks = new Uint8Array(length);
  for (const { startOffset, endOffset, isExecuted } of ranges) marks.fill(Number(isExecuted), startOffset, endOffset);
  return marks;
}

function addScript(record, file, { scriptId, functions }) {
  const source = readScriptSource(scriptId);
  if (source === undefined) return;
  if (tokenCache.get(file)?.source !== source) tokenCache.set(file, { source, tokens: mapTokens(file, source) });
  const { tokens } = tokenCache.get(file);
  if (!tokens) return void record.unmapped_paths.push(path.relative(root, file));
  const marks = markExecutedCharacters(functions, source.length);
  for (const [sourceFile, tokensByLine] of tokens) {
    if (!getProjectPath(sourceFile)) continue;
    const lines = (record.files[path.relative(root, sourceFile)] ??= {});
    for (const [line, lineTokens] of tokensByLine) {
      const previousColumns = missedColumns.get(`${sourceFile}:${line}`);
      const columns = lineTokens
        .filter(({ offset, column }) => !marks[offset] && (previousColumns?.includes(column) ?? true))
        .map(({ column }) => column);
      if (columns.length === previousColumns?.length) continue;
      missedColumns.set(`${sourceFile}:${line}`, columns);
      lines[line] = columns;
    }
  }
}

function writeRecord(scripts) {
  try {
    const record = { files: {}, unmapped_paths: [] };
    for (const script of scripts) {
      const file = getProjectPath(script.url);
      if (file) addScript(record, file, script);
    }
    appendFileSync(recordPath, JSON.stringify(record) + "\n");
  } catch {
    // An error here must not fail a test. The lines then count as not executed.
  }
}

// c8 and node's own coverage option read NODE_V8_COVERAGE, so the counts must reach that directory too.
function takeNativeCoverage() {
  const listReports = () => (fs.existsSync(nativeDirectory) ? fs.readdirSync(nativeDirectory) : []);
  const previousNames = new Set(listReports());
  require("v8").takeCoverage();
  return listReports()
    .filter((name) => !previousNames.has(name) && name.startsWith(`coverage-${process.pid}-`) && name.endsWith(`-${threadId}.json`))
    .flatMap((name) => JSON.parse(fs.readFileSync(path.join(nativeDirectory, name), "utf8")).result);
}

function startCounters() {
  if (!nativeDirectory) postMessage("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

function saveCoverage() {
  if (hasOtherCollector) return;
  writeRecord(nativeDirectory ? takeNativeCoverage() : (postMessage("Profiler.takePreciseCoverage")?.result ?? []));
}

// Reading V8's counters resets them. If the runner collects coverage itself, its results are recorded instead.
function observeOtherCollectors() {
  inspector.Session.prototype.post = function (method, ...parameters) {
    hasOtherCollector ||= method === "Profiler.startPreciseCoverage";
    const callback = parameters.at(-1);
    if (method === "Profiler.takePreciseCoverage" && typeof callback === "function") {
      parameters[parameters.length - 1] = (error, reply) => {
        if (reply) writeRecord(reply.result);
        callback(error, reply);
      };
    }
    return originalPost.call(this, method, ...parameters);
  };
}

// Jest may kill its workers, so coverage is saved after each test file.
function saveAfterJestTestFiles() {
  const originalLoad = Module._load;
  Module._load = function (request, ...parameters) {
    const moduleExports = originalLoad.call(this, request, ...parameters);
    const runtimePrototype = request === "jest-runtime" && moduleExports.default?.prototype;
    if (runtimePrototype?.teardown) {
      Module._load = originalLoad;
      const { teardown } = runtimePrototype;
      runtimePrototype.teardown = function () {
        saveCoverage();
        if (!hasOtherCollector && !nativeDirectory) {
          postMessage("Profiler.stopPreciseCoverage"); // The counters would keep every test file's modules in memory.
          startCounters();
        }
        return teardown.call(this);
      };
    }
    return moduleExports;
  };
}

function startRecording(runnerName) {
  appendFileSync(recordPath, "");
  session.connect();
  postMessage("Profiler.enable");
  startCounters();
  observeOtherCollectors();
  if (runnerName === "jest") saveAfterJestTestFiles();
  process[Symbol.for("sonar.saveCoverage")] = saveCoverage; // for vitest-coverage.mjs
  process.on("exit", saveCoverage);
}

module.exports = { startRecording };
