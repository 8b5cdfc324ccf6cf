"""Stores a failure and the next states of its batch. One failing issue never blocks the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.agents import Role
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.evidence import FailedCheck, RepairState
from orchestrator.domain.issues import Issue, ReasonCode, State
from orchestrator.errors import ServiceUnavailableError
from orchestrator.pipeline.failure_transitions import FailureTransition, plan_failure_transitions
from orchestrator.pipeline.previous_patch import keep_patch, keep_tests
from orchestrator.pipeline.repair import add_failed_check, select_part
from orchestrator.pipeline.run_store import RunStore
from orchestrator.redaction import redact
from orchestrator.store.transitions import LoggedError
from orchestrator.workspace.progress import Progress, describe_issues

_MAX_REASON_CHARACTERS = 4000


@dataclass
class FailureHandler:
    _store: RunStore
    _progress: Progress
    _has_model: bool

    def record_failure(self, batch: Batch, failure: Failure, error_kind: str, role: Role = Role.DEVELOP) -> list[Batch]:
        """Store `failure` of the work of `role` under `error_kind`, and return the batches that have a next step."""
        failure = replace(failure, reason=redact(failure.reason)[:_MAX_REASON_CHARACTERS])
        transitions = list(plan_failure_transitions(batch, failure, error_kind, role, has_model=self._has_model))
        has_failed_issue = any(transition.failed_keys for transition in transitions)
        error = LoggedError(error_kind, failure.reason, failure.suggestions, consumes_attempt=not batch.fixer)
        other_message = f"Another issue of its batch failed: {failure.reason}" if has_failed_issue else failure.reason
        other_error = replace(error, message=other_message, consumes_attempt=False)
        with self._store.begin_transaction():
            saved_batches = [
                saved_batch
                for transition in transitions
                if (saved_batch := self._save_transition(transition, error, other_error))
            ]
        first_line = failure.reason.partition("\n")[0]
        self._progress.print_message(f"failed   {describe_issues(batch.issues)}: {error_kind}: {first_line[:160]}")
        for saved_batch in saved_batches:
            if saved_batch.state is State.BLOCKED:
                self._progress.print_message(f"BLOCKED  {describe_issues(saved_batch.issues)}")
        return [saved_batch for saved_batch in saved_batches if saved_batch.state is not State.BLOCKED]

    def record_characterization_failure(self, batch: Batch, failure: Failure, error_kind: str) -> list[Batch]:
        """Return the characterization tests in `batch.pins` to their author for repair."""
        return self.record_failure(keep_tests(batch, batch.pins), failure, error_kind, Role.CHARACTERIZE)

    def discard_conflicting_tests(self, batch: Batch) -> list[Batch]:
        """Discard only the characterization tests of `batch`, because another patch has added one of their paths."""
        paths = ", ".join(batch.characterization_paths)
        message = f"Another patch has added one of the paths {paths}. Write your tests to new paths."
        failed_check = FailedCheck(role=Role.CHARACTERIZE, kind="conflict", keys=batch.keys, messages=[message])
        return [self._store.save_batch(add_failed_check(keep_tests(batch, None), failed_check), State.DEVELOPING)]

    def block_unfixable_issues(self, batch: Batch, reasons_by_key: Mapping[str, str]) -> list[Batch]:
        """Block the issues that the developer agent cannot fix. The others keep the previous patch of `batch`."""
        unfixable_issues = [
            replace(issue, reason=f"The developer agent cannot fix it: {reasons_by_key[issue.key]}")
            for issue in batch.issues
            if issue.key in reasons_by_key
        ]
        blocked_batch = batch.select_issues(unfixable_issues).with_evidence(repair=RepairState())
        other_issues = [issue for issue in batch.issues if issue.key not in reasons_by_key]
        with self._store.begin_transaction():
            self._store.save_batch(blocked_batch, State.BLOCKED, reason_code=ReasonCode.UNFIXABLE, feedback=())
            remaining_batches = (
                [self._store.save_batch(select_part(batch, other_issues), State.DEVELOPING)] if other_issues else []
            )
        self._progress.print_message(f"BLOCKED  {describe_issues(unfixable_issues)}: {unfixable_issues[0].reason}")
        return remaining_batches

    def restart_stacked_batch(self, batch: Batch) -> Batch:
        """Return `batch` to the DEVELOP step, which applies its edits to the current code. No attempt is consumed."""
        self._progress.print_message(f"restart  {describe_issues(batch.issues)}: an earlier patch was not verified")
        return self._store.save_batch(keep_patch(batch), State.DEVELOPING)

    def requeue_conflicts(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            self._store.requeue_batch(batch, "Its patch no longer applies.")
            self._progress.print_message(f"conflict {describe_issues(batch.issues)}")

    def lock_files_or_defer(self, issue: Issue) -> bool:
        """Lock the extra files in `issue.analysis`. If locking fails, defer `issue` and return False."""
        paths = {*(issue.analysis or {}).get("files", ())} - {issue.path}
        try:
            owners = self._store.lock_files(issue, paths) if paths else {}
            lock_conflicts = [f"{path}, which {owner} owns" for path, owner in owners.items()]
        except ServiceUnavailableError:
            lock_conflicts = [
                f"{path}, which cannot be claimed while the queue is unreachable" for path in sorted(paths)
            ]
        if lock_conflicts:
            self._store.detach_issues(
                [issue], State.CLAIMED, f"Deferred: its fix also needs {'; '.join(lock_conflicts)}."
            )
        return not lock_conflicts

    def _save_transition(
        self, transition: FailureTransition, error: LoggedError, other_error: LoggedError
    ) -> Batch | None:
        """Log `error` for `transition.failed_keys` and `other_error` for the other issues. Return the stored batch."""
        batch, state = transition.batch, transition.state
        changes: dict[str, object] = {"reason": error.message}
        if state in (State.CLAIMED, State.BLOCKED):
            prefix = f"The fixer {batch.fixer} failed, and its edits were discarded. " if batch.fixer else ""
            changes["feedback"] = (prefix + error.message, *error.suggestions)  # for the next batch of these issues
        if state is State.CLAIMED:
            changes |= {"batch_id": None, "analysis": None}
        failed_issues = [issue for issue in batch.issues if issue.key in transition.failed_keys]
        other_issues = [issue for issue in batch.issues if issue.key not in transition.failed_keys]
        issues = [
            *self._store.transition_issues(failed_issues, state, error=error, rescanned=None, **changes),
            *self._store.transition_issues(other_issues, state, error=other_error, rescanned=None),
        ]
        if state is State.CLAIMED:
            return None
        return self._store.save_batch(replace(batch, issues=tuple(sorted(issues, key=Issue.get_sort_key))), state)
