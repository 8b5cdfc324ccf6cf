// Preloaded in every node process that a test command starts. In a test runner, it adds options that run
// every test and write a report. The exit code is then non-zero only for errors that the report lacks.
"use strict";

const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");

const { SONAR_TEST_ROOT: root, SONAR_TEST_REPORTS: reportDirectory } = process.env;
const selectedFiles = JSON.parse(process.env.SONAR_TEST_FILES || "[]");
// In a workspace, each package starts its own runner, which runs only the selected files of that package.
let packageFiles = selectedFiles.filter((file) => /\.[cm]?[jt]sx?$/.test(file) && file.startsWith(process.cwd() + path.sep));
// Maps compiled files to their sources. It is stored in the environment, because node's reporter is another process.
const getSourcePaths = () => JSON.parse(process.env.SONAR_TEST_SOURCES || "{}");
const reportPrefix = path.join(reportDirectory || "", `node-${Date.now()}-${process.pid}`);
const escapeRegex = (text) => text.replace(/[^\w/-]/g, "\\$&");

function formatResult(file, names, outcome, details) {
  const relative = file && path.relative(root, getSourcePaths()[file] || file);
  const id = [relative, names.filter(Boolean).join(" > ")].filter(Boolean).join("::");
  return JSON.stringify({ id, outcome, file: relative || null, ...details }) + "\n";
}

function parseTrace(trace) {
  return { message: trace.trim().split("\n")[0], trace };
}

function hasFailure() {
  return fs.existsSync(`${reportPrefix}.jsonl`) && fs.readFileSync(`${reportPrefix}.jsonl`, "utf8").includes('"outcome":"failed"');
}

function convertReportOnExit(convertReport) {
  process.on("exit", () => {
    if (!fs.existsSync(`${reportPrefix}.json`)) return;
    fs.writeFileSync(`${reportPrefix}.jsonl`, convertReport(JSON.parse(fs.readFileSync(`${reportPrefix}.json`, "utf8"))).join(""));
    // Runners set the exit code in their own exit listeners, which would run after this one.
    if (hasFailure()) process.reallyExit(0);
  });
}

// Vitest writes Jest's format.
function convertJestReport({ testResults }) {
  return testResults.flatMap(({ name, status, message, assertionResults: tests }) => {
    const lines = tests.map((test) =>
      formatResult(name, [...test.ancestorTitles, test.title], ["passed", "failed"].includes(test.status) ? test.status : "skipped", {
        ...parseTrace((test.failureMessages || []).join("\n")),
        seconds: (test.duration || 0) / 1000,
        line: test.location ? test.location.line : null,
      }),
    );
    const isFileFailure = status === "failed" && !tests.some((test) => test.status === "failed");
    return isFileFailure ? [...lines, formatResult(name, [], "failed", parseTrace(message || ""))] : lines;
  });
}

function convertMochaReport({ passes, pending, failures }) {
  for (const test of failures) console.error(`${test.fullTitle}\n${test.err.stack}`);
  console.log(`${passes.length} passing, ${pending.length} pending, ${failures.length} failing`);
  return Object.entries({ passed: passes, skipped: pending, failed: failures }).flatMap(([outcome, tests]) =>
    tests.map((test) =>
      formatResult(test.file, [test.fullTitle], outcome, { ...parseTrace(test.err.stack || ""), seconds: (test.duration || 0) / 1000 }),
    ),
  );
}

function replaceOptions(removedPattern, addedOptions) {
  const remainingArguments = process.argv.slice(2).join("\0").replace(removedPattern, "").split("\0").filter(Boolean);
  process.argv.splice(2, Infinity, ...remainingArguments, ...addedOptions);
}

// After `tsc &&`, a runner executes the compiler's output and may not support TypeScript sources.
// `listDefaultFiles` returns the files that the runner would execute without a selection, if they are known.
function selectCompiledFiles(listDefaultFiles) {
  const typeScriptFiles = packageFiles.filter((file) => /\.[cm]?tsx?$/.test(file));
  if (!typeScriptFiles.length) return;
  const listing = spawnSync("git", ["ls-files", "-z", "--others", "--exclude=node_modules"], { encoding: "utf8", maxBuffer: Infinity });
  const generatedFiles = (listing.stdout || "").split("\0").filter((file) => /\.[cm]?js$/.test(file)).map((file) => path.resolve(file));
  const defaultFiles = generatedFiles.length ? listDefaultFiles().map((file) => path.resolve(file)) : [];
  if (defaultFiles.some((file) => /\.[cm]?tsx?$/.test(file))) return;
  const compiledPaths = {};
  for (const source of typeScriptFiles) {
    const candidates = generatedFiles.filter((file) => path.parse(file).name === path.parse(source).name);
    if (candidates.length) compiledPaths[source] = candidates.find((file) => defaultFiles.includes(file)) || candidates[0];
  }
  packageFiles = packageFiles.map((file) => compiledPaths[file] || file);
  process.env.SONAR_TEST_SOURCES = JSON.stringify(Object.fromEntries(Object.entries(compiledPaths).map((pair) => pair.reverse())));
}

function queryJest(option) {
  return spawnSync(process.execPath, [...process.argv.slice(1), option], { encoding: "utf8" }).stdout;
}

function instrumentJest() {
  replaceOptions(/(^|\0)(--bail\0\d+|--outputFile[=\0][^\0]*|--(watch|watchAll|ci|json|bail)(=[^\0]*)?)(?=\0|$)/g, ["--watchAll=false"]);
  selectCompiledFiles(() => queryJest("--listTests").split("\n"));
  if (packageFiles.length) {
    replaceOptions(/(^|\0)--coverage(=[^\0]*)?(?=\0|$)/g, ["--coverage=false", "--runTestsByPath", ...packageFiles]);
    process.argv.push(...getJestMatchOptions());
  }
  process.argv.push("--json", `--outputFile=${reportPrefix}.json`, "--testLocationInResults", "--ci", "--bail=0");
  convertReportOnExit(convertJestReport);
}

// Jest skips a file that its configuration does not match as a test, even if the path is an argument.
function getJestMatchOptions() {
  const listedFiles = queryJest("--listTests");
  if (packageFiles.every((file) => listedFiles.includes(file))) return [];
  const usesRegex = /"testRegex": \[\s*[^\s\]]/.test(queryJest("--showConfig"));
  const patterns = packageFiles.map((file) => (usesRegex ? `--testRegex=${escapeRegex(file)}` : `--testMatch=${file.replace(/[()[\]{}*?!]/g, "?")}`));
  return [...patterns, `--roots=${process.cwd()}`, "--testPathIgnorePatterns=/node_modules/"];
}

function addVitestReporter(fileName) {
  // Vite loads a file outside the project only from a node_modules directory.
  const reporter = path.join(__dirname, "node_modules", fileName);
  fs.mkdirSync(path.dirname(reporter), { recursive: true });
  fs.copyFileSync(path.join(__dirname, fileName), reporter);
  return `--reporter=${reporter}`;
}

function instrumentVitest() {
  const options = ["--run", "--reporter=default", "--reporter=json", `--outputFile.json=${reportPrefix}.json`];
  if (process.env.SONAR_COVERAGE_DIRECTORY) options.push(addVitestReporter("vitest-coverage.mjs"));
  if (packageFiles.length) options.push(addVitestReporter("vitest-chosen.mjs"), "--coverage.enabled=false", ...packageFiles);
  replaceOptions(/(^|\0)(--(run|watch|coverage)|--(outputFile[.\w]*|bail)[=\0][^\0]*)(?=\0|$)/g, options);
  convertReportOnExit(convertJestReport);
}

function instrumentMocha() {
  selectCompiledFiles(() => process.argv.slice(2));
  const options = ["--reporter=json", `--reporter-option=output=${reportPrefix}.json`, ...packageFiles];
  replaceOptions(/(^|\0)(--bail|-b|--watch|(--reporter|-R)[=\0][^\0]*)(?=\0|$)/g, options);
  convertReportOnExit(convertMochaReport);
}

// node parses its options before this hook runs, so the test runner is restarted with the new options.
function restartNodeTestRunner() {
  selectCompiledFiles(() => process.argv.slice(1));
  const nodeOptions = process.execArgv.join("\0").replace(/(^|\0)--test-reporter(-destination)?[=\0][^\0]*/g, "");
  const reporter = pathToFileURL(path.join(__dirname, "node-reporter.mjs"));
  const options = ["--test-reporter=spec", "--test-reporter-destination=stdout"];
  options.push(`--test-reporter=${reporter}`, `--test-reporter-destination=${reportPrefix}.jsonl`);
  const files = packageFiles.length ? packageFiles : process.argv.slice(1);
  const { status } = spawnSync(process.execPath, [...nodeOptions.split("\0").filter(Boolean), ...options, ...files], { stdio: "inherit" });
  process.exit(status === 1 && hasFailure() ? 0 : status === null ? 1 : status);
}

function detectRunner() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (process.execArgv.includes("--test")) return major > 20 || (major === 20 && minor >= 6) ? restartNodeTestRunner : null;
  const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : process.argv[1] || "";
  if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)(\.js)?$/.test(script)) return instrumentJest;
  if (/\/vitest\/vitest\.mjs$/.test(script)) return instrumentVitest;
  return /\/mocha\/bin\/_?mocha(\.js)?$/.test(script) ? instrumentMocha : null;
}

module.exports = { formatResult, parseTrace };

const instrumentRunner = reportDirectory && !process.env.SONAR_TEST_RUNNING && detectRunner();
if (instrumentRunner && process.env.SONAR_COVERAGE_DIRECTORY) {
  process.env.SONAR_COVERAGE_RUNNER = instrumentRunner === instrumentJest ? "jest" : "other";
}
// Vitest and node's runner execute tests only in their workers. The exit listener must precede `convertReportOnExit`.
const isCoordinator = instrumentRunner === instrumentVitest || process.execArgv.includes("--test");
if (process.env.SONAR_COVERAGE_RUNNER && !isCoordinator) {
  require("./coverage.cjs").startRecording(process.env.SONAR_COVERAGE_RUNNER);
}
if (instrumentRunner) {
  process.env.SONAR_TEST_RUNNING = "1";
  // With an empty report, selected files that never ran count as missing, even if the exit code is 0.
  if (selectedFiles.length) fs.writeFileSync(`${reportPrefix}.jsonl`, "");
  if (selectedFiles.length && !packageFiles.length) process.exit(0);
  instrumentRunner();
}
