"""The second half of the pipeline, in order, from TESTING to DONE. `step_executor.py` has the first half.

rebase → project tests → equivalence → characterization tests → type check → coverage → re-scan → DONE and reports

A merge train applies all waiting patches to the integration branch, and verifies them with one suite run and one scan.
If it fails, it is bisected: only a patch that fails on its own consumes an attempt.
Each project runs one merge train at a time. It yields each result at once, so that no agent waits for a bisection.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from orchestrator.checks.rescan import ScanComparison
from orchestrator.domain.batches import Batch, Failure, get_patch_sort_key
from orchestrator.domain.evidence import CoverageTests, RepairState
from orchestrator.domain.issues import FIXED, Issue, State
from orchestrator.domain.stacks import partition_by_predecessors
from orchestrator.domain.steps import Step, get_next_step
from orchestrator.git.clone import Clone
from orchestrator.git.rebase import rebase_batches
from orchestrator.pipeline.characterization import CharacterizationRunner
from orchestrator.pipeline.coverage_gate import CoverageGate
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.incidental_fixes import IncidentalFixFinder
from orchestrator.pipeline.integration_branch import IntegrationBranch
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.run_store import RunStore
from orchestrator.store.database import split_into_chunks
from orchestrator.verification.coverage_tracker import CoverageTracker
from orchestrator.verification.equivalence_checker import EquivalenceChecker
from orchestrator.verification.project_tools import ProjectTools
from orchestrator.verification.rescanner import Rescanner
from orchestrator.verification.suite_verifier import SuiteVerifier
from orchestrator.workspace.progress import Progress, describe_issues


class TrainResult(NamedTuple):
    batches: Sequence[Batch]  # the batches that leave the merge train
    next_batches: Sequence[Batch] = ()  # those of them, or their parts, that have a next step


@dataclass
class MergeTrain:
    _branch: IntegrationBranch
    _clone: Clone
    _locator: IssueLocator
    _suite_verifier: SuiteVerifier
    _equivalence_checker: EquivalenceChecker
    _characterization_runner: CharacterizationRunner
    _coverage_tracker: CoverageTracker
    _coverage_gate: CoverageGate
    _project_tools: ProjectTools
    _rescanner: Rescanner
    _incidental_fix_finder: IncidentalFixFinder
    _failure_handler: FailureHandler
    _store: RunStore
    _progress: Progress
    _write_reports: Callable[[Batch], object]
    _max_patch_count: int | None
    _postponed_digests: set[str] = field(default_factory=set)  # the patches that left this merge train to get tests

    def process_batches(self, batches: Sequence[Batch]) -> Iterator[TrainResult]:
        """Run the merge train steps of `batches`, and yield each batch as soon as its step has ended."""
        self._remove_rejected_patches(batches[0].project)
        self._suite_verifier.clear_results()
        self._postponed_digests.clear()
        if unfixed_batches := [batch for batch in batches if get_next_step(batch) is Step.RUN_CHARACTERIZATION]:
            next_batches = self._characterization_runner.run_tests_before_fix(self._get_head_commit(), unfixed_batches)
            yield TrainResult(unfixed_batches, next_batches)
        fixed_batches = sorted(
            (batch for batch in batches if get_next_step(batch) is Step.VERIFY), key=get_patch_sort_key
        )
        fixed_batches = yield from self._remove_orphaned_batches(fixed_batches)
        fixed_batches = [self._coverage_gate.accept_tests(self._get_head_commit(), batch) for batch in fixed_batches]
        for chunk in split_into_chunks(fixed_batches, self._max_patch_count or len(batches)):
            yield from self._verify_batches(chunk)
        self._rescanner.wait_for_scans()

    def _remove_rejected_patches(self, project_name: str) -> None:
        """Rebuild the integration branch of `project_name` without the patches that were rejected during the run."""
        landed_ids = self._branch.get_snapshot().batch_ids
        fixed_ids = self._store.find_batch_ids(FIXED, project_name)
        if not landed_ids <= fixed_ids:
            conflicting_batches = self._branch.rebuild_head(self._store.get_batches(landed_ids & fixed_ids))
            self._failure_handler.requeue_conflicts(conflicting_batches)

    def _remove_orphaned_batches(self, batches: Sequence[Batch]) -> Generator[TrainResult, None, list[Batch]]:
        """Yield the `batches` whose predecessor is neither verified nor among them. Return the others, in order."""
        batches, successors = partition_by_predecessors(batches, self._branch.get_snapshot().fix_digests)
        for batch in successors:
            if self._postponed_digests.isdisjoint(batch.predecessor_digests):
                yield TrainResult([batch], [self._failure_handler.restart_stacked_batch(batch)])
            else:  # `BatchQueue` holds `batch` until its predecessor has its tests.
                yield TrainResult([batch], [batch])
        return batches

    def _verify_batches(self, batches: Sequence[Batch]) -> Iterator[TrainResult]:
        batches = yield from self._remove_orphaned_batches(batches)
        if not batches:
            return
        head_commit = self._get_head_commit()
        rebase_result = rebase_batches(self._clone, batches, head_commit)
        batches = rebase_result.open_batches
        if conflicting_batches := [*rebase_result.conflicting_batches, *rebase_result.merged_batches]:
            yield self._requeue_conflicts(conflicting_batches)
            yield from self._verify_batches(batches)
            return
        patched_commit = self._clone.apply_patches(head_commit, [batch.patch or b"" for batch in batches])
        if patched_commit is None and len(batches) > 1:
            yield from self._verify_halves(batches, frozenset())
            return
        if patched_commit is None:
            yield self._requeue_conflicts(batches)
            return

        batches = self._equivalence_checker.compare_sources(batches)
        batches = self._coverage_tracker.record_removed_lines(head_commit, batches)
        waiting_batches, batches = self._coverage_gate.request_tests(batches, is_built=False)
        if waiting_batches:
            yield from self._postpone_batches(waiting_batches, batches)
        else:
            yield from self._run_checks(head_commit, patched_commit, batches)

    def _run_checks(self, head_commit: str, patched_commit: str, batches: Sequence[Batch]) -> Iterator[TrainResult]:
        """Verify `patched_commit`, which is `head_commit` with `batches`, and return an iterator of the results."""
        self._rescanner.start_scan(head_commit, patched_commit, batches)
        landed_changes = self._branch.get_snapshot().allowed_changes
        suite_pass = self._suite_verifier.verify_batches(
            head_commit, patched_commit, batches, patch_count=len(batches), landed_changes=landed_changes
        )
        if isinstance(suite_pass, Failure):
            return self._attribute_failure(batches, suite_pass, "tests")
        batches = self._equivalence_checker.compare_builds(head_commit, patched_commit, batches)

        tested_batches = self._characterization_runner.run_tests_after_fix(
            head_commit, patched_commit, batches, suite_pass.result
        )
        if isinstance(tested_batches, Failure):
            return self._attribute_failure(batches, tested_batches, "pinning")

        paths = [path for batch in batches for path in batch.paths]
        type_checks = self._project_tools.check_types(patched_commit, paths, head_commit)
        if isinstance(type_checks, Failure):
            return self._attribute_failure(batches, type_checks, "types")

        tested_batches = [
            batch.with_evidence(suite=suite_pass.evidence, type_checks=type_checks) for batch in tested_batches
        ]
        tested_batches = self._coverage_tracker.record_added_lines(patched_commit, tested_batches, suite_pass.result)

        comparison = self._rescanner.compare_scans(head_commit, patched_commit, batches)
        if isinstance(comparison, Failure):
            return self._attribute_failure(batches, comparison, "rescan")
        if comparison and (failures := self._rescanner.find_failures(comparison, head_commit, patched_commit, batches)):
            return self._attribute_scan_failures(batches, failures)

        waiting_batches, tested_batches = self._coverage_gate.request_tests(tested_batches, is_built=True)
        if waiting_batches:
            return self._postpone_batches(waiting_batches, tested_batches)

        self._land_batches(tested_batches, patched_commit, comparison)
        self._coverage_tracker.advance_head(patched_commit, suite_pass.result.coverage, tested_batches)
        return iter([TrainResult(batches)])

    def _land_batches(self, batches: Sequence[Batch], patched_commit: str, comparison: ScanComparison | None) -> None:
        """Store `batches` as DONE, and advance the head to `patched_commit`, which contains their patches."""
        head_commit = self._get_head_commit()
        incidental_fixes = self._incidental_fix_finder.claim_fixed_issues(
            comparison, head_commit, patched_commit, batches
        )
        batches = [self._update_line_numbers(batch, head_commit) for batch in batches]
        renames = self._branch.get_snapshot().allowed_changes.with_batches(batches).renamed_files
        batches = [self._rescanner.add_gate_evidence(batch, patched_commit, renames) for batch in batches]
        # The last patch to a file gets its incidental fixes, because it is applied only with the earlier ones.
        last_ids = {path: batch.id for batch in batches if not batch.sequence for path in batch.paths}
        with self._store.begin_transaction():
            landed_batches = []
            for batch in batches:
                fixed_issues = [issue for issue in incidental_fixes if last_ids[issue.path] == batch.id]
                landed_batches.append(
                    self._save_verified_batch(self._add_fixed_issues(batch, fixed_issues), comparison)
                )
        self._branch.advance_head(landed_batches, patched_commit)
        if comparison:
            self._rescanner.cache_scan(patched_commit, comparison.scan_after)
        for batch in landed_batches:
            self._write_reports(batch)
            suffix = "" if batch.rescanned else " (not re-scanned)"
            self._progress.print_message(f"{batch.state:<8} {describe_issues(batch.issues)}{suffix}")

    def _update_line_numbers(self, batch: Batch, head_commit: str) -> Batch:
        """Update `batch.evidence.lines` of a re-verified batch, because its lines may have moved with the base."""
        if not batch.sequence:
            return batch
        issues = self._locator.locate_issues(head_commit, batch.issues)
        return batch.with_evidence(lines={issue.key: issue.line for issue in issues})

    def _add_fixed_issues(self, batch: Batch, issues: Sequence[Issue]) -> Batch:
        if not issues:
            return batch
        issues = [replace(issue, ticket=issue.ticket or batch.ticket, analysis=None) for issue in issues]
        issues = self._store.transition_issues(issues, State.TESTING, batch_id=batch.id)
        batch = replace(batch, issues=tuple(sorted([*batch.issues, *issues], key=Issue.get_sort_key)))
        return batch.with_evidence(settled_too=[issue.key for issue in issues])

    def _save_verified_batch(self, batch: Batch, comparison: ScanComparison | None) -> Batch:
        batch = replace(
            self._rescanner.add_scan_evidence(batch, comparison), base=self._branch.get_snapshot().base_commit
        )
        return self._store.save_verified_batch(
            batch.with_evidence(
                is_reverted=False, repair=RepairState(), coverage_tests=CoverageTests(), predecessor_digests=[]
            )
        )

    def _postpone_batches(
        self, waiting_batches: Sequence[Batch], other_batches: Sequence[Batch]
    ) -> Iterator[TrainResult]:
        """Yield `waiting_batches`, which need tests, and verify `other_batches` without them."""
        self._postponed_digests.update(batch.fix_digest for batch in waiting_batches)
        yield TrainResult(waiting_batches, waiting_batches)
        yield from self._verify_batches(other_batches)

    def _requeue_conflicts(self, batches: Sequence[Batch]) -> TrainResult:
        self._failure_handler.requeue_conflicts(batches)
        return TrainResult(batches)

    def _attribute_failure(self, batches: Sequence[Batch], failure: Failure, error_kind: str) -> Iterator[TrainResult]:
        if len(batches) == 1:
            yield TrainResult(batches, self._failure_handler.record_failure(batches[0], failure, error_kind))
        else:
            yield from self._verify_halves(batches, failure.paths)

    def _attribute_scan_failures(self, batches: Sequence[Batch], failures: Sequence[Failure]) -> Iterator[TrainResult]:
        """Fail the `batches` whose issue keys are in `failures`, without bisection, and verify the other `batches`."""
        failed_keys = frozenset().union(*(failure.keys for failure in failures))
        failed_batches = [batch for batch in batches if not failed_keys.isdisjoint(batch.keys)]
        if not failed_batches or len(batches) == 1:
            yield from self._attribute_failure(batches, Failure.merge_all(failures), "rescan")
            return
        for batch in failed_batches:
            paths = {*batch.paths, *batch.flagged_paths}
            batch_failure = Failure.merge_all([failure for failure in failures if not failure.paths.isdisjoint(paths)])
            yield from self._attribute_failure([batch], batch_failure, "rescan")
        yield from self._verify_batches([batch for batch in batches if failed_keys.isdisjoint(batch.keys)])

    def _verify_halves(self, batches: Sequence[Batch], suspect_paths: frozenset[str]) -> Iterator[TrainResult]:
        for half in bisect_batches(batches, suspect_paths):
            yield from self._verify_batches(half)

    def _get_head_commit(self) -> str:
        return self._branch.get_snapshot().head_commit


def bisect_batches(batches: Sequence[Batch], suspect_paths: frozenset[str]) -> tuple[Sequence[Batch], Sequence[Batch]]:
    """Split `batches` in two, with those that change `suspect_paths` second. Fall back to equal halves."""
    suspect_batches = [batch for batch in batches if not suspect_paths.isdisjoint(batch.paths)]
    other_batches = [batch for batch in batches if suspect_paths.isdisjoint(batch.paths)]
    # Patches to the same file must keep their order.
    suspect_batch_paths = {path for batch in suspect_batches for path in batch.paths}
    if (
        suspect_batches
        and other_batches
        and all(suspect_batch_paths.isdisjoint(batch.paths) for batch in other_batches)
    ):
        return other_batches, suspect_batches
    return batches[: len(batches) // 2], batches[len(batches) // 2 :]
