"""Requires characterization tests for an agent's changes that no passing test executes and that are not equivalent.

merge train: request tests → worker: write them (`coverage_test_writer.py`) → merge train: accept them, verify the patch

The batch stays in TESTING with its patch and its review. Missing tests never fail it: it ends as `uncovered`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.suite import WHOLE_SUITE, SetupError, Suite, SuiteResult
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import CharacterizationEvidence
from orchestrator.domain.issues import State
from orchestrator.domain.levels import get_differing_coverage
from orchestrator.git.changed_lines import list_changed_line_numbers
from orchestrator.git.clone import Clone
from orchestrator.git.patches import Edit, FileDiff, compute_digest, parse_patch
from orchestrator.pipeline.run_store import RunStore
from orchestrator.redaction import redact
from orchestrator.syntax import DefinitionKind, Language, SyntaxTree, detect_language, parse_source
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.coverage_tracker import CoverageTracker
from orchestrator.workspace.progress import Progress, describe_issues

MAX_TEST_AUTHOR_RUNS = 2  # for one patch, including the run before the fix
_MAX_LOG_CHARACTERS = 1500


@dataclass
class CoverageGate:
    _clone: Clone
    _check_runner: CheckRunner
    _tracker: CoverageTracker
    _store: RunStore
    _progress: Progress
    _has_model: bool

    def request_tests(self, batches: Sequence[Batch], *, is_built: bool) -> tuple[list[Batch], list[Batch]]:
        """Store a request for each of `batches` that needs tests. Return those batches, and the other batches.

        Unless `is_built`, Java files are ignored, because their equivalence is not known yet.
        """
        waiting_batches, other_batches = [], []
        for batch in batches:
            # A verified patch may be approved, so nothing is added to it.
            may_request = self._has_model and not (batch.fixer or batch.sequence)
            run_count = batch.evidence.coverage_tests.run_count or int(bool(batch.pins))
            paths = (
                find_unexecuted_edits(self._clone, batch) if may_request and run_count < MAX_TEST_AUTHOR_RUNS else {}
            )
            if any(is_built or detect_language(path) is not Language.JAVA for path in paths):
                batch = _update_coverage_tests(batch, is_requested=True, run_count=run_count)
                waiting_batches.append(self._store.save_batch(batch, State.TESTING))
                self._progress.print_message(
                    f"testing  {describe_issues(batch.issues)}: no test executes some changed lines; requesting tests"
                )
            else:
                other_batches.append(batch)
        return waiting_batches, other_batches

    def accept_tests(self, head_commit: str, batch: Batch) -> Batch:
        """Add the new tests of `batch` to its patch, if they pass on the unfixed code and execute a requested line."""
        tests = batch.evidence.coverage_tests.patch
        if not tests:
            return batch
        paths = [diff.path for diff in parse_patch(tests)]
        batch = _update_coverage_tests(batch, patch=b"")
        all_tests = (batch.pins or b"") + tests
        unfixed_commit = self._clone.apply_test_patches(head_commit, [all_tests])
        fixed_commit = self._clone.apply_patches(head_commit, [batch.patch or b"", tests])
        if not (unfixed_commit and fixed_commit):
            return self._discard_tests(batch, f"Another patch has added one of the paths {', '.join(paths)}.", b"")
        try:
            result = self._check_runner.run_test_files(unfixed_commit, paths, len(batch.issues))
        except SetupError as error:
            return self._discard_tests(batch, f"The project's setup fails with them. {error}", tests)
        if problem := _explain_test_failure(result, paths) or self._explain_missed_lines(batch, unfixed_commit, result):
            return self._discard_tests(batch, problem, tests)
        self._tracker.record_test_run(paths, unfixed_commit, result.coverage, is_fixed=False)
        evidence = batch.evidence.pinning or CharacterizationEvidence(paths=[], passed_before=True)
        evidence = evidence.with_changes(
            paths=[*evidence.paths, *paths],
            test_ids=sorted({*evidence.test_ids, *result.find_tests_in_files(paths)}),
            log_before=result.log[-_MAX_LOG_CHARACTERS:],
        )
        patch = self._clone.create_patch(head_commit, fixed_commit)
        if batch.evidence.original_patch:  # A rebase rebuilds the patch from it.
            batch = batch.with_original_patch(batch.complete_patch + tests)
        batch = replace(
            batch.with_evidence(pinning=evidence, digest_before_coverage_tests=batch.fix_digest),
            pins=all_tests,
            patch=patch,
            paths=tuple(sorted({*batch.paths, *paths})),
            digest=compute_digest(patch),
        )
        return self._store.save_batch(batch, State.TESTING)

    def _explain_missed_lines(self, batch: Batch, commit: str, result: SuiteResult) -> str:
        """Return feedback if `result` executes no requested line. Added lines can be judged only after the fix."""
        requested_lines = {}
        for diff in parse_patch(batch.patch):
            if (coverage := get_differing_coverage(batch.evidence, diff.path)) and coverage.unexecuted:
                if not coverage.unexecuted.removed:
                    return ""
                removed_lines = list_changed_line_numbers(diff)[0]
                requested_lines[diff.path] = [removed_lines[index] for index in coverage.unexecuted.removed]
        if not result.coverage.files or self._tracker.executes_any_line(commit, result.coverage, requested_lines):
            return ""
        return "They pass, but execute none of the listed changes."

    def _discard_tests(self, batch: Batch, reason: str, tests: bytes) -> Batch:
        batch = _update_coverage_tests(batch, feedback=redact(reason), discarded_patch=tests)
        return self._store.save_batch(batch, State.TESTING)


def _update_coverage_tests(batch: Batch, **changes: object) -> Batch:
    return batch.with_evidence(coverage_tests=batch.evidence.coverage_tests.with_changes(**changes))


def find_unexecuted_edits(clone: Clone, batch: Batch) -> dict[str, list[Edit]]:
    """Return by path the edits of `batch` that have an unexecuted line which a characterization test could execute."""
    edits_by_path = {}
    for diff in parse_patch(batch.patch):
        coverage = get_differing_coverage(batch.evidence, diff.path)
        if not (coverage and coverage.unexecuted) or is_test_path(diff.path) or diff.path in batch.untested_paths:
            continue
        removed_lines, added_lines = list_changed_line_numbers(diff)
        old_lines = {removed_lines[index] for index in coverage.unexecuted.removed}
        new_lines = {added_lines[index] for index in coverage.unexecuted.added}
        tree = _parse_old_version(clone, diff)
        if edits := [
            edit
            for edit in diff.edits
            if not new_lines.isdisjoint(range(edit.new_line, edit.new_line + len(edit.added)))
            or any(
                line in old_lines and not _is_deleted_declaration(tree, edit, line)
                for line in range(edit.old_line, edit.old_line + len(edit.removed))
            )
        ]:
            edits_by_path[diff.path] = edits
    return edits_by_path


def _parse_old_version(clone: Clone, diff: FileDiff) -> SyntaxTree | None:
    return parse_source(diff.path, clone.read_blobs([diff.old_id]).get(diff.old_id, b""))


def _is_deleted_declaration(tree: SyntaxTree | None, edit: Edit, line: int) -> bool:
    """Return whether `line` is deleted with its whole function, or outside any. No test of it could pass afterwards."""
    if edit.added or tree is None:
        return False
    function = tree.find_enclosing_definition(line, DefinitionKind.FUNCTION)
    # git may align a deleted function's decorator or closing brace with that of its neighbour.
    return function is None or edit.old_line <= function.name_line < edit.old_line + len(edit.removed)


def _explain_test_failure(result: SuiteResult, paths: Sequence[str]) -> str:
    test_ids = result.find_tests_in_files(paths)
    if result.is_successful and not test_ids:
        return "The test runner does not find them."
    if test_ids and test_ids <= result.passed_test_ids and not result.timed_out:
        return ""
    details = Suite.explain_failure(test_ids - result.passed_test_ids or {WHOLE_SUITE}, result).reason
    return f"They must pass on the unfixed code, but they fail. {details}"
