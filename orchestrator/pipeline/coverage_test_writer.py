"""The worker step that answers a request of `coverage_gate.py`: an agent writes tests for an existing patch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.agents import CharacterizationReply, Role
from orchestrator.agents.excerpts import redact_and_truncate
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import CoverageTests
from orchestrator.domain.issues import State
from orchestrator.git.clone import Clone
from orchestrator.git.patches import Edit, parse_patch
from orchestrator.git.worktree import UnrecordableContentError, Worktree
from orchestrator.pipeline.agent_invoker import AgentInvoker
from orchestrator.pipeline.coverage_gate import MAX_TEST_AUTHOR_RUNS, find_unexecuted_edits
from orchestrator.pipeline.edit_steps import EditSteps
from orchestrator.pipeline.integration_branch import BranchSnapshot
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.run_store import RunStore
from orchestrator.redaction import redact

_MAX_CHANGES_CHARACTERS = 20_000


@dataclass
class CoverageTestWriter:
    _get_snapshot: Callable[[], BranchSnapshot]
    _clone: Clone
    _locator: IssueLocator
    _edit_steps: EditSteps
    _invoker: AgentInvoker
    _store: RunStore

    def write_tests(self, batch: Batch) -> list[Batch]:
        """Invoke the agent on the unfixed code, and return `batch` to the merge train with any new tests."""
        start_commit = self._clone.apply_test_patches(self._get_snapshot().head_commit, [batch.pins])
        state = CoverageTests(run_count=batch.evidence.coverage_tests.run_count + 1)
        if start_commit:  # Otherwise the patch conflicts with the head, which the merge train reports.
            try:
                with self._edit_steps.acquire_worktree(start_commit) as worktree:
                    batch, state = self._run_test_author(batch, state, worktree, start_commit)
            except UnrecordableContentError as error:
                state = state.with_changes(feedback=str(error))
        return [self._store.save_batch(batch.with_evidence(coverage_tests=state), State.TESTING)]

    def _run_test_author(
        self, batch: Batch, state: CoverageTests, worktree: Worktree, start_commit: str
    ) -> tuple[Batch, CoverageTests]:
        """Return `batch` and `state` with the agent's result. Discarded tests are restored for the agent to repair."""
        edits_by_path = find_unexecuted_edits(self._clone, batch)
        issues = [issue for issue in batch.issues if issue.path in edits_by_path] or batch.issues
        discarded_tests = batch.evidence.coverage_tests.discarded_patch
        previous_tests = self._edit_steps.restore_tests(worktree, discarded_tests, start_commit)
        result = self._invoker.invoke_agent(
            Role.CHARACTERIZE,
            batch,
            self._locator.locate_issues(start_commit, issues),
            worktree,
            start_commit,
            previous_tests,
            unexecuted_changes=_format_edits(edits_by_path),
        )
        if not isinstance(result.reply, CharacterizationReply):
            return batch, state.with_changes(feedback=result.failure or "")
        if not result.reply.tests:  # The agent states that no test can execute the lines.
            return batch, state.with_changes(run_count=MAX_TEST_AUTHOR_RUNS)
        tree, invalid_tests = self._edit_steps.validate_tests(
            worktree, result.reply.tests, previous_tests, start_commit
        )
        patch = self._clone.create_patch(start_commit, tree)
        if invalid_tests:
            feedback = " ".join([invalid_tests.failure.reason, *invalid_tests.failure.suggestions])
            new_files = b"".join(diff.format_text(diff.path) for diff in parse_patch(patch) if not diff.old_mode)
            return batch, state.with_changes(feedback=redact(feedback), discarded_patch=new_files)
        return batch.with_signature(Role.CHARACTERIZE, result.actor), state.with_changes(patch=patch)


def _format_edits(edits_by_path: Mapping[str, Sequence[Edit]]) -> str:
    lines = []
    for path, edits in edits_by_path.items():
        for edit in edits:
            lines.append(f"{path}, line {edit.old_line}")
            for sign, edit_lines in (("-", edit.removed), ("+", edit.added)):
                lines += [sign + line.decode(errors="replace").rstrip() for line in edit_lines]
    return redact_and_truncate("\n".join(lines), _MAX_CHANGES_CHARACTERS)
