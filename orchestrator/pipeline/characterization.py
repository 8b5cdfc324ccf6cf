"""Runs characterization tests, which must pass before the fix and after it."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.checks.suite import WHOLE_SUITE, SetupError, Suite, SuiteResult
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.evidence import CharacterizationEvidence
from orchestrator.domain.issues import State
from orchestrator.git.clone import Clone
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.run_store import RunStore
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.coverage_tracker import CoverageTracker

_MAX_LOG_CHARACTERS = 1500
_LOCATION_HINT = "Add them to the project's test directory, and follow the same naming convention."


@dataclass
class CharacterizationRunner:
    _check_runner: CheckRunner
    _coverage_tracker: CoverageTracker
    _clone: Clone
    _failure_handler: FailureHandler
    _store: RunStore

    def run_tests_before_fix(self, head_commit: str, batches: Sequence[Batch]) -> list[Batch]:
        """Run the tests of all `batches` on `head_commit` together, then separately for each batch that fails."""
        if not batches:
            return []
        commit = self._clone.apply_test_patches(head_commit, [batch.pins for batch in batches])
        result = self._run_tests(head_commit, commit, batches, is_fixed=False) if commit else None
        remaining_batches = []
        for batch in batches:
            if commit and result and _has_passed_characterization(batch, result):
                remaining_batches += self._record_pass(batch, commit, result)
            elif len(batches) > 1:
                remaining_batches += self.run_tests_before_fix(head_commit, [batch])
            elif result is None:
                remaining_batches += self._failure_handler.discard_conflicting_tests(batch)
            else:
                details = _explain_failure([batch], result)
                failure = Failure(f"The characterization tests must pass on the unfixed code, but they fail. {details}")
                remaining_batches += self._failure_handler.record_characterization_failure(batch, failure, "pinning")
        return remaining_batches

    def run_tests_after_fix(
        self, head_commit: str, patched_commit: str, batches: Sequence[Batch], suite_result: SuiteResult
    ) -> list[Batch] | Failure:
        """Confirm the tests of `batches` from `suite_result`, the full run on `patched_commit`, or by a new run."""
        unconfirmed_batches = [
            batch
            for batch in batches
            if batch.characterization_paths
            and not (
                suite_result.find_tests_in_files(batch.characterization_paths)
                and _has_passed_characterization(batch, suite_result)
            )
        ]
        result = (
            self._run_tests(head_commit, patched_commit, unconfirmed_batches, is_fixed=True)
            if unconfirmed_batches
            else suite_result
        )
        if failed_batches := [
            batch for batch in unconfirmed_batches if not _has_passed_characterization(batch, result)
        ]:
            details = _explain_failure(failed_batches, result)
            return Failure(
                f"The characterization tests passed before the fix and fail after it. {details}",
                paths=frozenset(path for batch in failed_batches for path in batch.characterization_paths),
            )
        return [
            _record_pass_after_fix(batch, result if batch in unconfirmed_batches else suite_result) for batch in batches
        ]

    def _record_pass(self, batch: Batch, commit: str, result: SuiteResult) -> list[Batch]:
        test_ids = sorted(result.find_tests_in_files(batch.characterization_paths))
        # An exit code of 0 alone does not show that the command ran these files.
        if not (test_ids or self._check_runner.loads_test_files(commit, batch.characterization_paths)):
            failure = Failure(
                "The test command does not run the characterization tests: it still passes when their files fail to "
                f"load. {_LOCATION_HINT}"
            )
            return self._failure_handler.record_characterization_failure(batch, failure, "pinning")
        log = result.log[-_MAX_LOG_CHARACTERS:]
        evidence = CharacterizationEvidence(
            paths=batch.characterization_paths, passed_before=True, test_ids=test_ids, log_before=log
        )
        return [self._store.save_batch(batch.with_evidence(pinning=evidence), State.DEVELOPING)]

    def _run_tests(self, head_commit: str, commit: str, batches: Sequence[Batch], *, is_fixed: bool) -> SuiteResult:
        paths = [path for batch in batches for path in batch.characterization_paths]
        try:
            result = self._check_runner.run_test_files(commit, paths, sum(len(batch.issues) for batch in batches))
        except SetupError as error:
            self._check_runner.run_test_files(head_commit, paths, 0)  # Raises if the set-up also fails on the head.
            return SuiteResult(command="set-up", per_test=False, exit_code=1, log=str(error))
        self._coverage_tracker.record_test_run(paths, commit, result.coverage, is_fixed=is_fixed)
        return result


def _has_passed_characterization(batch: Batch, result: SuiteResult) -> bool:
    if result.timed_out:
        return False
    if not (result.per_test or result.find_tests_in_files(batch.characterization_paths)):
        return result.is_successful
    evidence = batch.evidence.pinning
    previous_test_ids = evidence.test_ids if evidence and not evidence.expectations_changed else []
    test_ids = result.find_tests_in_files(batch.characterization_paths).union(previous_test_ids)
    return bool(test_ids) and test_ids <= result.passed_test_ids


def _explain_failure(batches: Sequence[Batch], result: SuiteResult) -> str:
    test_ids = result.find_tests_in_files([path for batch in batches for path in batch.characterization_paths])
    if result.is_successful and not test_ids:
        return f"The test runner does not find them. {_LOCATION_HINT}"
    return Suite.explain_failure(test_ids - result.passed_test_ids or {WHOLE_SUITE}, result).reason


def _record_pass_after_fix(batch: Batch, result: SuiteResult) -> Batch:
    if evidence := batch.evidence.pinning:
        log = result.log[-_MAX_LOG_CHARACTERS:]
        return batch.with_evidence(pinning=evidence.with_changes(passed_after=True, log_after=log))
    return batch
