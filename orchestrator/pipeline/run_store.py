"""The database reads and writes of the pipeline. A write is refused once another run has taken the lease."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from orchestrator.backlog import merging
from orchestrator.backlog.sql import Backlog
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.issues import IN_PROGRESS, Issue, ReasonCode, Rule, State
from orchestrator.rejections import find_repeated_rejection
from orchestrator.store import (
    batches,
    claimable,
    fixer_support,
    history,
    issue_queries,
    key_value,
    rules,
    secret_findings,
)
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import AnyRow, IssueFilter
from orchestrator.store.run_lease import RunLease
from orchestrator.store.transitions import transition_issues
from orchestrator.workspace.base_tracking import store_renames
from orchestrator.workspace.progress import Progress

_UNFINISHED_STATES = IN_PROGRESS | {State.CLAIMED}


@dataclass
class _Transaction:
    connection: Connection
    changed_issues: list[Issue] = field(default_factory=list)


class RunStore:
    """Thread-safe database access for a run. `owner` is the current user, whose issues the run processes."""

    def __init__(self, database: Database, backlog: Backlog, lease: RunLease, progress: Progress, owner: str) -> None:
        self.owner = owner
        self._database = database
        self._backlog = backlog
        self._lease = lease
        self._progress = progress
        self._thread_state = threading.local()
        self._budget_key = f"budget:{owner}"

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Make the writes that this thread performs inside the block atomic."""
        with self._join_transaction():
            yield

    def get_issues(self, keys: Sequence[str]) -> list[Issue]:
        with self._database.connect() as connection:
            return issue_queries.find_issues_by_keys(connection, keys)

    def find_issues(self, issue_filter: IssueFilter) -> list[Issue]:
        with self._database.connect() as connection:
            return issue_queries.find_issues(connection, issue_filter)

    def read_unfinished_rows(self, issue_filter: IssueFilter, *column_names: str) -> Iterator[AnyRow]:
        """Yield `column_names` of the owner's claimed and in-progress issues that match `issue_filter`."""
        if states := _UNFINISHED_STATES.intersection(issue_filter.states or State):
            with self._database.connect() as connection:
                owner_filter = replace(issue_filter, states=states, assignee=self.owner)
                yield from issue_queries.read_columns(connection, owner_filter, *column_names)

    def list_projects(self, issue_filter: IssueFilter) -> list[str]:
        with self._database.connect() as connection:
            return issue_queries.list_projects(connection, issue_filter)

    def find_unfinished_issues(self, project_name: str) -> list[Issue]:
        return self.find_issues(IssueFilter(projects=[project_name], states=_UNFINISHED_STATES, assignee=self.owner))

    def find_claimable_issues(self, issue_filter: IssueFilter, limit: int | None) -> list[Issue]:
        with self._database.connect() as connection:
            return claimable.find_issues(connection, self.owner, issue_filter, limit)

    def find_unpatched_issues(self, project_name: str, paths: Collection[str]) -> list[Issue]:
        with self._database.connect() as connection:
            return issue_queries.find_unpatched_issues(connection, project_name, paths, self.owner)

    def get_issue_locations(self, project_name: str, paths: Sequence[str]) -> list[issue_queries.IssueLocation]:
        with self._database.connect() as connection:
            return issue_queries.find_locations(connection, project_name, paths)

    def get_batches(self, batch_ids: Iterable[str | None]) -> list[Batch]:
        with self._database.connect() as connection:
            return batches.find_batches_by_ids(connection, batch_ids)

    def find_batches(
        self, states: Collection[State], project_name: str | None, *, any_owner: bool = False
    ) -> list[Batch]:
        """Return the batches in `states`, in patch order. Other owners' batches are included only if `any_owner`."""
        with self._database.connect() as connection:
            return batches.find_batches_by_states(
                connection, states, project=project_name, owner=None if any_owner else self.owner
            )

    def find_batch_ids(self, states: Collection[State], project_name: str) -> set[str]:
        with self._database.connect() as connection:
            return batches.find_ids_by_states(connection, states, project_name)

    def find_project_owners(self, states: Collection[State]) -> dict[str, set[str]]:
        """Return, by project name, the owners of the batches in `states`."""
        with self._database.connect() as connection:
            return batches.find_project_owners(connection, states)

    def find_repeated_rejection(self, batch: Batch) -> Failure | None:
        if not any(issue.rejections for issue in batch.issues):
            return None
        with self._database.connect() as connection:
            return find_repeated_rejection(connection, batch)

    def get_rules(self, rule_keys: set[str]) -> dict[str, Rule]:
        with self._database.connect() as connection:
            return rules.get_rules(connection, rule_keys)

    def get_spent_usd(self) -> float:
        with self._database.connect() as connection:
            return float(key_value.get_value(connection, self._budget_key) or 0)

    def register_flagged_secrets(self, project_name: str, source_directory: Path) -> None:
        """Register for redaction the secrets that the issues of `project_name` flag in `source_directory`."""
        with self._database.connect() as connection:
            flagged_files = secret_findings.register_finding_secrets(connection).get(project_name, {})
        secret_findings.register_file_secrets(source_directory, flagged_files)

    def save_batch(self, batch: Batch, state: State, **issue_changes: Any) -> Batch:
        with self._join_transaction() as transaction:
            batch = batches.save_batch(transaction.connection, batch, state, actor=self.owner, **issue_changes)
            transaction.changed_issues += batch.issues
        return batch

    def save_verified_batch(self, batch: Batch) -> Batch:
        """Store `batch` as DONE, or as APPROVED if its digest is approved: a rebase keeps the digest."""
        with self._join_transaction() as transaction:
            connection = transaction.connection
            batch = replace(batch, sequence=batch.sequence or batches.get_next_sequence_number(connection))
            batch = batches.save_batch(connection, batch, State.DONE, actor=self.owner, reason=None, feedback=())
            decision = batches.get_decision(connection, batch)
            if decision and decision.approved:
                batch = batches.save_batch(connection, batch, State.APPROVED, actor=decision.by)
            transaction.changed_issues += batch.issues
        return batch

    def transition_issues(self, issues: Sequence[Issue], state: State, **changes: Any) -> list[Issue]:
        with self._join_transaction() as transaction:
            changed_issues = transition_issues(transaction.connection, issues, state, actor=self.owner, **changes)
            transaction.changed_issues += changed_issues
        return changed_issues

    def detach_issues(
        self, issues: Sequence[Issue], state: State, reason: str, reason_code: ReasonCode | None = None
    ) -> list[Issue]:
        """Remove `issues` from their batch. They keep their analysis and consume no attempt."""
        return self.transition_issues(
            issues, state, batch_id=None, rescanned=None, reason=reason, reason_code=reason_code
        )

    def requeue_batch(self, batch: Batch, reason: str) -> list[Issue]:
        """Discard the patch of `batch` and return its issues to CLAIMED, without consuming an attempt."""
        with self._join_transaction() as transaction:
            issues = batches.requeue_batch(transaction.connection, batch, reason, self.owner)
            transaction.changed_issues += issues
        return issues

    def save_renames(self, batch: Batch, renames: Mapping[str, str] | None) -> Batch:
        with self._join_transaction() as transaction:
            return store_renames(transaction.connection, self._backlog, batch, renames)

    def save_still_reported_flags(self, reported_issues: list[Issue], resolved_issues: list[Issue]) -> None:
        with self._join_transaction() as transaction:
            merging.flag_still_reported_issues(transaction.connection, reported_issues, self.owner)
            transition_issues(transaction.connection, resolved_issues, State.MERGED, actor=self.owner, reason=None)

    def save_fixer_support(self, project_name: str, issues: Sequence[Issue], fixable_keys: Collection[str]) -> None:
        with self._join_transaction() as transaction:
            fixer_support.save_support(transaction.connection, project_name, issues, fixable_keys)

    def save_rules(self, new_rules: Sequence[Rule]) -> None:
        with self._join_transaction() as transaction:
            rules.save_rules(transaction.connection, new_rules)

    def reload_batches(self, stale_batches: Sequence[Batch]) -> list[Batch]:
        """Return the owner's in-progress batches with the issues of `stale_batches`. Raise if the lease is lost."""
        with self._join_transaction() as transaction:
            issues = issue_queries.find_issues_by_keys(
                transaction.connection, [key for batch in stale_batches for key in batch.keys]
            )
            stored_batches = batches.find_batches_by_ids(transaction.connection, (issue.batch_id for issue in issues))
            transaction.changed_issues += issues
        return [batch for batch in stored_batches if batch.state in IN_PROGRESS and batch.owner == self.owner]

    def claim_issues(self, issue_filter: IssueFilter, limit: int | None) -> list[Issue]:
        self._require_lease()
        return self._backlog.claim_issues(self.owner, limit, issue_filter)

    def lock_files(self, issue: Issue, paths: Collection[str]) -> dict[str, str]:
        """Lock all `paths` for `issue` atomically. On a conflict, lock nothing and return the other owners by path."""
        self._require_lease()
        return self._backlog.lock_extra_files(issue, paths, self.owner)

    def record_usage(self, usage: history.UsageRecord, spent_usd: float | None = None) -> None:
        """Store `usage` and the new total `spent_usd`, even without the lease, because the cost was incurred."""
        with self._database.begin_transaction() as connection:
            history.record_usage(connection, usage)
            if spent_usd is not None:
                key_value.set_value(connection, self._budget_key, repr(spent_usd))

    def reset_spent_usd(self) -> None:
        with self._join_transaction() as transaction:
            key_value.delete_value(transaction.connection, self._budget_key)

    def _require_lease(self) -> None:
        """Check the lease before a backlog operation, which opens its own transactions and may wait for a sheet."""
        with self._database.begin_transaction() as connection:
            self._lease.require_lease(connection)

    @contextmanager
    def _join_transaction(self) -> Iterator[_Transaction]:
        """Yield this thread's open transaction, or begin one. Changed issues reach `Progress` after the commit."""
        if open_transaction := getattr(self._thread_state, "transaction", None):
            yield open_transaction
            return
        with self._database.begin_transaction() as connection:
            self._lease.require_lease(connection)
            transaction = self._thread_state.transaction = _Transaction(connection)
            try:
                yield transaction
            finally:
                self._thread_state.transaction = None
        self._progress.track_issues(transaction.changed_issues)
