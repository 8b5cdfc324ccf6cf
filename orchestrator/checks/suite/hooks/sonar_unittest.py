"""Reports the tests of unittest's runner, on which Django's is built."""

from __future__ import annotations

import atexit
import os
import sys
import time
import unittest
from typing import Any

from sonar_coverage import end_segment  # type: ignore[import-not-found]
from sonar_report import Report, get_selected_files, register_outermost_runner  # type: ignore[import-not-found]


def install_hooks() -> None:
    if not register_outermost_runner():
        return
    report, make_result = Report("unittest"), unittest.TextTestRunner._makeResult

    def make_reporting_result(runner: Any) -> Any:
        unittest.TextTestRunner._makeResult = make_result  # type: ignore[method-assign]
        runner.failfast = False
        return _instrument_result(make_result(runner), report)

    unittest.TextTestRunner._makeResult = make_reporting_result  # type: ignore[method-assign, assignment]
    atexit.register(_override_failure_exit_code, report)  # The first registered handler runs last.
    files = get_selected_files()
    if files is not None:
        _restrict_discovery(files)


def _override_failure_exit_code(report: Any) -> None:
    """Exits with 0 if `report` has a failure, so that the rest of a compound command still runs."""
    if report.has_failure:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _restrict_discovery(test_paths: list[str]) -> None:
    def discover_selected_tests(
        loader: Any, start_dir: str, pattern: str = "", top_level_dir: str | None = None
    ) -> Any:
        top_directory = os.path.realpath(top_level_dir or start_dir)
        module_names = []
        for path in test_paths:
            import_root = top_directory if path.startswith(top_directory + os.sep) else os.path.dirname(path)
            sys.path.insert(0, import_root)
            module_names.append(os.path.relpath(path, import_root)[: -len(".py")].replace(os.sep, "."))
        return loader.loadTestsFromNames(module_names)

    unittest.TestLoader.discover = discover_selected_tests  # type: ignore[method-assign, assignment]


def _instrument_result(result: Any, report: Any) -> Any:
    """Wraps the callbacks of `result` to time each test and to write all outcomes to `report` after the run."""
    original_start_test, original_stop_test, original_stop_test_run = (
        result.startTest,
        result.stopTest,
        result.stopTestRun,
    )
    start_times: dict[int, float] = {}
    durations: list[tuple[Any, float]] = []
    clock = time.monotonic
    previous_problem_count = 0

    def end_coverage_segment() -> None:
        nonlocal previous_problem_count
        problem_lists = (result.errors, result.failures, result.skipped, result.expectedFailures)
        problem_count = sum(map(len, problem_lists)) + len(result.unexpectedSuccesses)
        end_segment(has_passed=problem_count == previous_problem_count)
        previous_problem_count = problem_count

    def start_test(test: Any) -> None:
        end_coverage_segment()  # the imports, and the set-up of a class or module
        start_times[id(test)] = clock()
        original_start_test(test)

    def stop_test(test: Any) -> None:
        original_stop_test(test)
        end_coverage_segment()
        durations.append((test, clock() - start_times.pop(id(test), clock())))

    def stop_test_run() -> None:
        original_stop_test_run()
        _write_results(result, durations, report)

    result.startTest, result.stopTest, result.stopTestRun = start_test, stop_test, stop_test_run
    return result


def _write_results(result: Any, durations: list[tuple[Any, float]], report: Any) -> None:
    failures = result.errors + result.failures + [(test, "Unexpected success") for test in result.unexpectedSuccesses]
    traces = {getattr(test, "test_case", test).id(): trace for test, trace in failures}
    skipped_ids = {test.id() for test, _ in result.skipped + result.expectedFailures}
    for test, duration_seconds in durations:
        trace = traces.pop(test.id(), None)
        outcome = "failed" if trace is not None else "skipped" if test.id() in skipped_ids else "passed"
        module_name = type(test).__module__
        test_name = test.id()[len(module_name) + 1 :] if test.id().startswith(f"{module_name}.") else test.id()
        path = os.path.realpath(getattr(sys.modules.get(module_name), "__file__", None) or module_name)
        report.add_result(
            path, test_name.replace(".", "::", 1), outcome, seconds=duration_seconds, **_parse_trace(trace or "")
        )
    for test_name, trace in traces.items():  # errors outside a test, such as in setUpClass
        report.add_result("", test_name, "failed", **_parse_trace(trace))


def _parse_trace(trace: str) -> dict[str, str]:
    message_lines = [line for line in trace.splitlines() if line and not line.startswith((" ", "Traceback"))]
    return {"message": "\n".join(message_lines), "trace": trace}
