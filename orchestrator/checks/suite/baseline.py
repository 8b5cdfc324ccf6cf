"""The test results at the base commit, and their comparison with a later run."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from orchestrator.checks.suite.coverage.model import NO_COVERAGE, Coverage
from orchestrator.checks.suite.results import SuiteResult
from orchestrator.errors import SonarError

WHOLE_SUITE = "(the whole suite)"


class BaselineError(SonarError):
    """The suite's result at the base cannot be used to verify a patch."""


class NoTestsError(BaselineError):
    """The suite's runner found no tests."""


class Baseline(BaseModel):
    per_test: bool
    passed: frozenset[str] = frozenset()  # ids of the tests that passed in every run
    failed: frozenset[str] = frozenset()  # ids of the tests that failed at least once and never passed
    flaky: frozenset[str] = frozenset()
    exit_codes: frozenset[int] = frozenset({0})
    errors: dict[str, str] = {}  # the first error line of each failed or flaky test
    may_import_checkout: bool = False
    coverage: Coverage = NO_COVERAGE  # of the passing tests. If it has no files, later runs are not instrumented.

    @classmethod
    def from_runs(cls, runs: Sequence[SuiteResult]) -> Self:
        """Combines `runs` of the same commit. The last run determines `per_test` and `may_import_checkout`."""
        completed_runs = [run for run in runs if not run.has_unexplained_failure]
        passed_ids = frozenset[str]().union(*(run.passed_test_ids for run in completed_runs))
        failed_ids = frozenset[str]().union(*(run.failed_test_ids for run in completed_runs))
        flaky_ids = passed_ids & (
            failed_ids | frozenset[str]().union(*(run.skipped_test_ids for run in completed_runs))
        )
        return cls(
            per_test=runs[-1].per_test,
            passed=passed_ids.intersection(*(run.passed_test_ids for run in completed_runs)),
            failed=failed_ids - passed_ids,
            flaky=flaky_ids if len(completed_runs) == len(runs) else flaky_ids | {WHOLE_SUITE},
            exit_codes=frozenset(run.exit_code for run in completed_runs),
            errors={test_id: run.cases[test_id].first_error_line for run in runs for test_id in run.failed_test_ids},
            may_import_checkout=runs[-1].may_import_checkout,
        )

    def with_current_failures(self, result: SuiteResult) -> Self:
        """Returns a copy whose known failures are those of `result`, a later full run at the base."""
        errors = {test_id: result.cases[test_id].first_error_line for test_id in result.failed_test_ids}
        updates = {
            "passed": self.passed | (result.passed_test_ids - self.flaky),
            "failed": result.failed_test_ids - self.passed - self.flaky,
            "exit_codes": frozenset({result.exit_code}),
            "errors": self.errors | errors,
        }
        return self.model_copy(update=updates)

    def find_known_failures(self, result: SuiteResult) -> frozenset[str]:
        """Returns the known failures and flaky tests that do not pass in `result`."""
        return (self.failed | self.flaky) - result.passed_test_ids - {WHOLE_SUITE}

    def describe_failures(self) -> list[str]:
        """Returns one line for each failed or flaky test, with its first error line."""
        return [
            f"{test_id} {'is flaky' if test_id in self.flaky else 'fails'}: "
            f"{self.errors.get(test_id) or 'no error message'}"
            for test_id in sorted(self.failed | self.flaky) or sorted(self.errors)
        ]

    def find_broken_tests(self, result: SuiteResult) -> frozenset[str]:
        """Returns the tests that passed at the base but not in `result`, and new tests that fail in `result`."""
        if result.timed_out or (self.per_test and not result.cases):
            return frozenset({WHOLE_SUITE})
        new_failures = result.failed_test_ids - self.failed - self.flaky
        if result.has_unexplained_failure and not new_failures:
            return frozenset({WHOLE_SUITE})
        if broken_tests := new_failures | (self.passed & result.skipped_test_ids) | self._find_missing_tests(result):
            return broken_tests
        is_exit_code_expected = result.exit_code in {0, *self.exit_codes} or result.failed_test_ids & self.flaky
        return frozenset() if is_exit_code_expected else frozenset({WHOLE_SUITE})

    def _find_missing_tests(self, result: SuiteResult) -> frozenset[str]:
        """Returns the tests that passed at the base and are absent from `result`.

        Parameter ids may be random or depend on the patched code, so an equal number of new ids replaces them.
        """
        missing_tests = self.passed - result.cases.keys()
        added_counts = Counter(map(_strip_parameters, result.passed_test_ids - self.passed - self.flaky - self.failed))
        missing_counts = Counter(map(_strip_parameters, missing_tests)) - added_counts
        return frozenset(test_id for test_id in missing_tests if _strip_parameters(test_id) in missing_counts)


def _strip_parameters(test_id: str) -> str:
    """Returns `test_id` without its parameters. A bracket in the path before `::` is preserved."""
    path, separator, test_name = test_id.partition("::")
    return path + separator + "".join(test_name.partition("[")[:2])
