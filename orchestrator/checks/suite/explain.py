"""Converts a failed run into feedback for an agent, with the paths that its traces reference."""

import re
from collections.abc import Collection

from orchestrator.checks.suite.baseline import WHOLE_SUITE
from orchestrator.checks.suite.compiler_errors import extract_compiler_errors
from orchestrator.checks.suite.results import SuiteResult
from orchestrator.domain.batches import Failure

_MAX_TRACES = 4
_MAX_LISTED_TESTS = 20
_MAX_TRACE_CHARACTERS = 1200
_MAX_LOG_CHARACTERS = 3000
_MAX_COMPILER_ERRORS = 12
_ERROR_LINE = re.compile(r"\berror\b", re.IGNORECASE)
# A stack frame of the test framework or the runtime, which says nothing about the failure.
_FRAMEWORK_FRAME = re.compile(
    r"(?m)^\s+at (?:(?:java\.base/|(?:org\.(?:junit|testng|gradle|apache\.maven)|junit|jdk\.\w+)\.).*"
    r"|.*(?:node:internal|node_modules)/.*)\n?"
)


def explain_failure(broken_tests: Collection[str], result: SuiteResult) -> Failure:
    # Failed tests are listed first, because a missing test is usually caused by a failure.
    test_ids = sorted(
        set(broken_tests) - {WHOLE_SUITE}, key=lambda test_id: (test_id not in result.failed_test_ids, test_id)
    )
    failed_ids = [test_id for test_id in test_ids if test_id in result.failed_test_ids]
    paths = frozenset[str]().union(*(result.referenced_paths.get(test_id, ()) for test_id in failed_ids or [""]))
    # Go reports a compile error as the failure of a package.
    outputs = [result.cases[test_id].trace for test_id in failed_ids] or [result.log]
    if result.exit_code and not result.timed_out and all(map(extract_compiler_errors, outputs)):
        return Failure(f"The code does not compile (`{result.command}`):\n{get_log_excerpt(result.log)}", paths=paths)
    message_parts = [_describe_suite_failure(result)] if WHOLE_SUITE in broken_tests else []
    if test_ids:
        message_parts.append(f"{len(test_ids)} of the project's tests regressed (`{result.command}`):")
        message_parts += [
            _describe_broken_test(test_id, result, include_trace=index < _MAX_TRACES)
            for index, test_id in enumerate(test_ids[:_MAX_LISTED_TESTS])
        ]
    if len(test_ids) > _MAX_LISTED_TESTS:
        message_parts.append(f"... and {len(test_ids) - _MAX_LISTED_TESTS} more.")
    if not failed_ids:
        message_parts.append(f"Its output:\n{get_log_excerpt(result.log)}")
    return Failure("\n".join(message_parts), paths=paths)


def get_log_excerpt(log: str) -> str:
    """Return the compiler errors in `log`, or else its first error lines and its tail, which may be only help text."""
    if errors := extract_compiler_errors(log):
        omitted_count = len(errors) - _MAX_COMPILER_ERRORS
        return "\n".join(errors[:_MAX_COMPILER_ERRORS] + [f"... and {omitted_count} more."] * (omitted_count > 0))
    head, tail = log[:-_MAX_LOG_CHARACTERS], log[-_MAX_LOG_CHARACTERS:]
    error_lines = [line[:300] for line in dict.fromkeys(head.splitlines()) if _ERROR_LINE.search(line)]
    return "\n".join([*error_lines[:8], "...", tail]) if error_lines else tail


def _describe_suite_failure(result: SuiteResult) -> str:
    if result.timed_out:
        return (
            f"The tests (`{result.command}`) did not finish in {result.duration_seconds:.0f} seconds and were killed."
        )
    if result.exit_code:
        return f"The tests (`{result.command}`) failed with exit code {result.exit_code}."
    return f"The tests (`{result.command}`) exited without reporting any result."


def _describe_broken_test(test_id: str, result: SuiteResult, *, include_trace: bool) -> str:
    case_result = result.cases.get(test_id)
    displayed_id = test_id[:300]
    if case_result is None:
        return f"- {displayed_id} passed before and no longer runs."
    if case_result.outcome == "skipped":
        return f"- {displayed_id} passed before and is now skipped."
    summary = f"- {displayed_id} fails: {' '.join(case_result.message.split())[:300]}"
    trace = _FRAMEWORK_FRAME.sub("", case_result.trace) if include_trace else ""
    return f"{summary}\n{truncate_text_middle(trace, _MAX_TRACE_CHARACTERS)}" if trace else summary


def truncate_text_middle(text: str, max_length: int) -> str:
    """Keeps the head and tail of `text`: Java and JavaScript traces put the cause first, and Python puts it last."""
    text = text.strip("\n")
    return text if len(text) <= max_length else f"{text[: max_length // 2]}\n...\n{text[-max_length // 2 :]}"
