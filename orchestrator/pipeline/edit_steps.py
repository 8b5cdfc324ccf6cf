"""The two steps in which an agent or a fixer edits files. After a failure, each continues from its previous edits."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from orchestrator.agents import CharacterizationReply, Fixer, FixReply, Role
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.evidence import CharacterizationEvidence
from orchestrator.domain.issues import Issue, State
from orchestrator.domain.steps import find_issues_to_characterize
from orchestrator.errors import RunInterruptedError, SonarError
from orchestrator.git.clone import Clone
from orchestrator.git.patches import parse_patch
from orchestrator.git.worktree import Worktree
from orchestrator.pipeline.agent_invoker import AgentInvoker
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.integration_branch import BranchSnapshot
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.patch_validation import InvalidPatch, PatchValidator, ValidPatch
from orchestrator.pipeline.previous_patch import adopt_shared_tests, include_shared_tests, keep_edits, restore_patch
from orchestrator.pipeline.repair import (
    AGENT_ERROR,
    find_unanswered_checks,
    mark_feedback_answered,
    update_repair_state,
)
from orchestrator.pipeline.run_store import RunStore
from orchestrator.verification.coverage_tracker import CoverageTracker
from orchestrator.workspace.progress import Progress, describe_issues
from orchestrator.workspace.worktree_pool import WorktreePool


@dataclass(frozen=True, slots=True)
class _Attempt:
    """One execution of the DEVELOP step."""

    snapshot: BranchSnapshot
    start_commit: str  # the head commit with the batch's characterization tests
    worktree: Worktree
    issues: Sequence[Issue]  # with their lines in the head commit

    @property
    def lines(self) -> dict[str, int | None]:
        return {issue.key: issue.line for issue in self.issues}


@dataclass
class EditSteps:
    _get_snapshot: Callable[[], BranchSnapshot]
    _clone: Clone
    _locator: IssueLocator
    _worktree_pool: WorktreePool
    _invoker: AgentInvoker
    _fixers: Mapping[str, Fixer]
    _validator: PatchValidator
    _coverage_tracker: CoverageTracker
    _failure_handler: FailureHandler
    _store: RunStore
    _progress: Progress
    # Maps a batch id to the commit that awaits review. Only the worker that processes a batch accesses its entry.
    _unreviewed_commits: dict[str, str] = field(default_factory=dict)

    def write_characterization_tests(self, batch: Batch) -> list[Batch]:
        """Invoke the agent to write or repair the tests of `batch`, which then run on the unfixed code."""
        head_commit = self._get_snapshot().head_commit
        issues = self._select_issues_to_test(batch, head_commit)
        with self.acquire_worktree(head_commit) as worktree:
            previous_tests = self.restore_tests(worktree, batch.evidence.repair.previous_tests, head_commit)
            result = self._invoker.invoke_agent(Role.CHARACTERIZE, batch, issues, worktree, head_commit, previous_tests)
            if not isinstance(result.reply, CharacterizationReply):
                failure = Failure(result.failure or "")
                return self._failure_handler.record_failure(batch, failure, AGENT_ERROR, Role.CHARACTERIZE)
            tree, invalid_tests = self.validate_tests(worktree, result.reply.tests, previous_tests, head_commit)
        batch = update_repair_state(mark_feedback_answered(batch, Role.CHARACTERIZE), previous_tests=b"")
        batch = replace(batch, pins=self._clone.create_patch(head_commit, tree))
        if invalid_tests:
            return self._failure_handler.record_characterization_failure(batch, *invalid_tests)
        paths = self._clone.list_changed_paths(head_commit, tree)
        batch = batch.with_evidence(pinning=CharacterizationEvidence(paths=paths))
        return [self._store.save_batch(batch.with_signature(Role.CHARACTERIZE, result.actor), State.DEVELOPING)]

    def restore_tests(self, worktree: Worktree, tests: bytes, commit: str) -> bytes:
        """Apply the patch `tests` to `worktree`, which is at `commit`. Return `tests`, or b"" if they conflict."""
        if not (tests and (tests_commit := self._clone.apply_patches(commit, [tests]))):
            return b""
        worktree.restore_tree(tests_commit)
        return tests

    def validate_tests(
        self, worktree: Worktree, declared_paths: Sequence[str], previous_tests: bytes, commit: str
    ) -> tuple[str, InvalidPatch | None]:
        """Return the tree of the tests that an agent added to `commit` in `worktree`, and any failure."""
        # An agent without a shell cannot delete a file.
        if abandoned_paths := {diff.path for diff in parse_patch(previous_tests)} - {*declared_paths}:
            with self._clone.open_index(worktree.create_snapshot(forced_paths=declared_paths)) as index:
                index.write_files(dict.fromkeys(abandoned_paths))
                worktree.restore_tree(index.write_tree())
        return self._validator.validate_tests(worktree, declared_paths, commit)

    def develop_fix(self, batch: Batch, snapshot: BranchSnapshot) -> list[Batch]:
        """Produce the patch of `batch` on `snapshot`: with its fixer, the agent, or its previous patch alone."""
        head_commit = snapshot.head_commit
        if adopted_batch := adopt_shared_tests(self._clone, batch, head_commit):
            return [self._store.save_batch(adopted_batch, State.DEVELOPING)]
        start_commit = self._clone.apply_test_patches(head_commit, [batch.pins])
        if start_commit is None:
            return self._failure_handler.discard_conflicting_tests(batch)
        issues = self._locator.locate_issues(head_commit, batch.issues)
        with self.acquire_worktree(start_commit, batch.fixer) as worktree:
            attempt = _Attempt(snapshot, start_commit, worktree, issues)
            if batch.fixer:
                return self._run_fixer(batch, batch.fixer, attempt)
            restored_patch = restore_patch(self._clone, batch, head_commit, start_commit)
            if restored_patch is None:
                return self._run_developer(batch, attempt, None)
            worktree.restore_tree(restored_patch.tree)
            batch = batch.with_evidence(summary=restored_patch.summary)
            if restored_patch.is_complete and not find_unanswered_checks(batch, Role.DEVELOP):
                return self._validate_edits(batch, attempt)
            return self._run_developer(batch, attempt, restored_patch.tree)

    def pop_unreviewed_commit(self, batch: Batch) -> str | None:
        """Return the head commit with the patch of `batch`, or None if an earlier run made that patch."""
        return self._unreviewed_commits.pop(batch.id, None)

    def acquire_worktree(self, commit: str, fixer_name: str | None = None) -> AbstractContextManager[Worktree]:
        """Acquire a worktree at `commit`. Dependencies are installed only if a shell or the quick check needs them."""
        fixer_or_invoker = self._fixers.get(fixer_name) if fixer_name else self._invoker
        has_shell = fixer_or_invoker is not None and fixer_or_invoker.has_shell
        return self._worktree_pool.acquire_worktree(commit, needs_setup=has_shell or self._validator.needs_setup)

    def _select_issues_to_test(self, batch: Batch, head_commit: str) -> list[Issue]:
        """Return the issues that require tests, and those on unexecuted lines, which may need another run later."""
        issues = self._locator.locate_issues(head_commit, batch.issues)
        required_keys = {issue.key for issue in find_issues_to_characterize(batch)}
        line_states = self._coverage_tracker.classify_flagged_lines(head_commit, issues)
        return [issue for issue in issues if issue.key in required_keys or line_states.get(issue.key) is False]

    def _run_fixer(self, batch: Batch, fixer_name: str, attempt: _Attempt) -> list[Batch]:
        try:
            if fixer_name not in self._fixers:
                raise SonarError(f"The fixer {fixer_name} is no longer configured.")
            with self._progress.track_activity(fixer_name, describe_issues(attempt.issues)):
                summary, skipped_keys = self._fixers[fixer_name].fix_issues(attempt.worktree, attempt.issues)
        except RunInterruptedError:
            raise
        except SonarError as error:
            return self._failure_handler.record_failure(batch, Failure(str(error), frozenset(batch.keys)), "fixer")
        if skipped_keys:
            failure = Failure(f"The fixer ({fixer_name}) has no safe fix for the code as it is now.", skipped_keys)
            return self._failure_handler.record_failure(batch, failure, "fixer")
        batch = batch.with_evidence(summary=summary).with_signature(Role.DEVELOP, fixer_name)
        return self._validate_edits(batch, attempt)

    def _run_developer(self, batch: Batch, attempt: _Attempt, restored_tree: str | None) -> list[Batch]:
        issues, previous_patch = [*attempt.issues], b""
        if restored_tree:
            issues = self._locator.locate_issues(restored_tree, batch.issues)
            previous_patch = self._clone.create_patch(attempt.start_commit, restored_tree)
        worktree = attempt.worktree
        result = self._invoker.invoke_agent(Role.DEVELOP, batch, issues, worktree, attempt.start_commit, previous_patch)
        tree = worktree.create_snapshot(forced_paths=batch.extra_paths)
        patch = self._clone.create_patch(attempt.snapshot.head_commit, tree)
        if not isinstance(result.reply, FixReply):
            batch = keep_edits(batch, patch, attempt.lines, is_complete=False)
            return self._failure_handler.record_failure(batch, Failure(result.failure or ""), AGENT_ERROR)
        batch = mark_feedback_answered(batch, Role.DEVELOP).with_signature(Role.DEVELOP, result.actor)
        reasons_by_key = {issue.key: issue.reason for issue in result.reply.unfixable}
        lines = {key: line for key, line in attempt.lines.items() if key not in reasons_by_key}
        batch = keep_edits(batch.with_evidence(summary=result.reply.summary), patch, lines)
        if reasons_by_key:
            return self._failure_handler.block_unfixable_issues(batch, reasons_by_key)
        # The edits are stored first, because the formatter and the quick check may take minutes.
        return self._validate_edits(self._store.save_batch(batch, State.DEVELOPING), attempt)

    def _validate_edits(self, batch: Batch, attempt: _Attempt) -> list[Batch]:
        result = self._validator.validate_edits(
            batch, attempt.issues, attempt.worktree, attempt.start_commit, attempt.snapshot.head_commit
        )
        if isinstance(result, InvalidPatch):
            return self._record_invalid_patch(batch, attempt, result)
        return self._save_valid_patch(result, attempt.snapshot)

    def _record_invalid_patch(self, batch: Batch, attempt: _Attempt, invalid_patch: InvalidPatch) -> list[Batch]:
        """Keep the edits as the checks saw them, so that the line numbers of the failure refer to the kept files."""
        failure, error_kind = invalid_patch
        if not batch.fixer:
            patch = self._clone.create_patch(attempt.snapshot.head_commit, attempt.worktree.write_index_tree())
            # An agent without a shell can neither delete a file that the guard refuses nor restore a deleted one.
            reverted_paths = [
                diff.path
                for diff in parse_patch(patch)
                if error_kind == "guard"
                and diff.path in failure.paths
                and not (diff.new_mode and diff.path in batch.flagged_paths | batch.extra_paths)
            ]
            batch = keep_edits(batch, patch, attempt.lines, excluded_paths=reverted_paths)
            if reverted_paths:
                note = f"Your changes to these paths were reverted: {', '.join(reverted_paths)}."
                failure = replace(failure, suggestions=(*failure.suggestions, note))
        return self._failure_handler.record_failure(batch, failure, error_kind)

    def _save_valid_patch(self, valid_patch: ValidPatch, snapshot: BranchSnapshot) -> list[Batch]:
        batch = include_shared_tests(replace(valid_patch.batch, base=snapshot.base_commit))
        batch = batch.with_evidence(predecessor_digests=snapshot.unverified_digests)
        if failure := self._store.find_repeated_rejection(batch):
            return self._failure_handler.record_failure(batch, failure, "identical_patch")
        repair = batch.evidence.repair
        if repair.reviewed_digest == batch.digest:
            batch = batch.with_evidence(fix_review=repair.passed_review)
        self._unreviewed_commits[batch.id] = self._clone.create_commit(valid_patch.tree, snapshot.head_commit)
        return [self._store.save_batch(update_repair_state(batch, previous_patch=None), State.REVIEW_FIX)]
