"""The results of one run of a suite."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from orchestrator.checks.suite.coverage.model import NO_COVERAGE, Coverage

Outcome = Literal["passed", "failed", "skipped"]

# Parts of a test's name that differ from run to run: memory addresses, identity hashes, UUIDs and timestamps.
_VOLATILE_TEXT = re.compile(
    r"(?<=0x)[0-9a-fA-F]{9,}|(?<=\w@)[0-9a-f]{5,8}\b|(?<=\$\$Lambda\$)\d+"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+"
)
_MAX_ERROR_LINE_CHARACTERS = 200
_PYTEST_NO_TESTS_EXIT_CODE = 5
_NO_TESTS_MESSAGE = re.compile(r"(?m)^No test(?:s| files) found|^Error: No test files found")  # Jest, Vitest, Mocha


@dataclass(frozen=True, slots=True)
class CaseResult:
    """The result of one test, or of a file or package that could not be loaded."""

    id: str
    outcome: Outcome
    message: str = ""
    trace: str = ""
    seconds: float = 0
    file: str | None = None  # relative to the repository root
    line: int | None = None
    sets_exit_code: bool = True  # False if the runner is configured to exit with 0 when this test fails

    @property
    def first_error_line(self) -> str:
        return (self.message.strip() or self.trace.strip()).partition("\n")[0][:_MAX_ERROR_LINE_CHARACTERS]


@dataclass(frozen=True, kw_only=True)
class SuiteResult:
    command: str
    per_test: bool  # False if the runner reports only an exit code
    cases: Mapping[str, CaseResult] = field(default_factory=dict)  # by test id
    exit_code: int = 0
    timed_out: bool = False
    log: str = ""  # the tail of the output
    duration_seconds: float = 0
    referenced_paths: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by test id; "" is the log
    may_import_checkout: bool = False  # the checkout is installed, and no hook confirmed the import redirection
    coverage: Coverage = NO_COVERAGE  # as the tools report it; see `Suite.exclude_failed_tests`
    is_instrumented: bool = False  # a coverage tool ran inside the tests

    @cached_property
    def passed_test_ids(self) -> frozenset[str]:
        return self._get_ids_by_outcome("passed")

    @cached_property
    def failed_test_ids(self) -> frozenset[str]:
        return self._get_ids_by_outcome("failed")

    @cached_property
    def skipped_test_ids(self) -> frozenset[str]:
        return self._get_ids_by_outcome("skipped")

    @property
    def is_successful(self) -> bool:
        """Whether at least one test ran and nothing failed."""
        has_run = bool(self.passed_test_ids) or not self.per_test
        return has_run and not (self.failed_test_ids or self.exit_code or self.timed_out)

    @property
    def has_unexplained_failure(self) -> bool:
        """Whether the run timed out, or has a non-zero exit code that no failed test explains."""
        is_explained = any(self.cases[test_id].sets_exit_code for test_id in self.failed_test_ids)
        return self.timed_out or (self.exit_code != 0 and not is_explained)

    @property
    def has_no_tests(self) -> bool:
        """Whether the runner completed and found no test to run."""
        is_empty_report = self.per_test and self.exit_code in (0, _PYTEST_NO_TESTS_EXIT_CODE)
        return not (self.cases or self.timed_out) and (is_empty_report or bool(_NO_TESTS_MESSAGE.search(self.log)))

    @property
    def has_coverage_of_failed_tests(self) -> bool:
        return self.coverage.includes_failed_tests and not self.is_successful

    def find_tests_in_files(self, paths: Iterable[str]) -> frozenset[str]:
        requested_paths = set(paths)
        return frozenset(case.id for case in self.cases.values() if case.file in requested_paths)

    def has_same_failure(self, other_result: SuiteResult, test_id: str) -> bool:
        """Whether `test_id` fails in both runs, with the same first error line."""
        if test_id not in self.failed_test_ids or test_id not in other_result.failed_test_ids:
            return False
        return len({_VOLATILE_TEXT.sub("*", run.cases[test_id].first_error_line) for run in (self, other_result)}) == 1

    def _get_ids_by_outcome(self, outcome: Outcome) -> frozenset[str]:
        return frozenset(case.id for case in self.cases.values() if case.outcome == outcome)


def merge_results(results: Sequence[SuiteResult]) -> SuiteResult:
    """Combines the `results` of several suites on the same tree."""
    if len(results) == 1:
        return results[0]
    return SuiteResult(
        command=" && ".join(f"({result.command})" for result in results),
        per_test=all(result.per_test for result in results),
        cases={test_id: case for result in results for test_id, case in result.cases.items()},
        exit_code=next((result.exit_code for result in results if result.exit_code), 0),
        timed_out=any(result.timed_out for result in results),
        log="\n".join(result.log for result in results),
        duration_seconds=sum(result.duration_seconds for result in results),
        referenced_paths={test_id: paths for result in results for test_id, paths in result.referenced_paths.items()},
        coverage=Coverage.merge_all(result.coverage for result in results),
    )


def index_cases_by_stable_id(cases: Iterable[CaseResult], worktree_root: Path) -> dict[str, CaseResult]:
    """Indexes `cases` by ids that are equal in every run and worktree. Duplicate ids get a numeric suffix."""
    temporary_path_pattern = re.compile(re.escape(tempfile.gettempdir()) + r"/[\w.-]+")
    id_counts: Counter[str] = Counter()
    cases_by_id = {}
    for case in cases:
        test_id = _VOLATILE_TEXT.sub(
            "*", temporary_path_pattern.sub("<temp>", case.id.replace(str(worktree_root), "."))
        )
        id_counts[test_id] += 1
        if id_counts[test_id] > 1:
            test_id = f"{test_id} #{id_counts[test_id]}"
        cases_by_id[test_id] = replace(case, id=test_id)
    return cases_by_id
