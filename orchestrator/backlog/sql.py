"""The queue in SQLite or PostgreSQL. Each operation is one transaction."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from orchestrator.backlog.distribution import distribute_files
from orchestrator.backlog.merging import ImportCounts, merge_import
from orchestrator.domain.batches import Decision
from orchestrator.domain.issues import IN_PROGRESS, Issue, IssueImport, ReasonCode, State, get_utc_now
from orchestrator.store import batches, claimable, issue_queries, key_value, ownership, replication
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter
from orchestrator.store.ownership import ProjectFile, get_file
from orchestrator.store.transitions import RESET_FIELDS, rename_paths, transition_issues

UNFINISHED_STATES = IN_PROGRESS | {State.CLAIMED}


class Backlog:
    def __init__(self, database: Database, current_user: str) -> None:
        self._database = database
        self._current_user = current_user

    def pull_updates(self, *, is_periodic: bool = False) -> list[Decision]:
        """Fetch other members' changes, and return the decisions to apply. A SQL queue has nothing to fetch.

        A call with `is_periodic` may defer part of its work to the next call.
        """
        return []

    def push_updates(self, *, is_periodic: bool = False) -> None:
        """Publish local changes to other members. A SQL queue has nothing to publish."""

    def confirm_ownership(self) -> None:
        """Publish local changes and detect takeovers. Call this before an external side effect, such as a ticket."""

    def check_access(self) -> str:
        """Test read and write access, and return a one-line description of the queue."""
        with self._database.begin_transaction() as connection:
            key_value.set_value(connection, "checked", get_utc_now().isoformat())
        return f"{self._database.name} can be read and written, and contains {self._count_issues():,} issues"

    def import_issues(self, issue_import: IssueImport, actor: str = "intake") -> ImportCounts:
        with self._database.begin_transaction() as connection:
            import_counts = merge_import(connection, issue_import, actor, self._current_user)
            if self._database.is_postgres and import_counts.added_count:
                # Without fresh planner statistics, each claim would scan the whole table.
                connection.exec_driver_sql("ANALYZE issues")
            return import_counts

    def claim_issues(self, owner: str, max_count: int | None, issue_filter: IssueFilter = ALL_ISSUES) -> list[Issue]:
        """Claim up to `max_count` waiting issues for `owner`, or all claimable issues if `max_count` is None."""
        if (
            self._database.is_postgres
            and max_count
            and (claimed_issues := self._claim_concurrently(owner, max_count, issue_filter))
        ):
            return claimed_issues
        with self._database.begin_transaction() as connection:
            return assign_issues(
                connection, claimable.find_issues(connection, owner, issue_filter, max_count), owner, actor=owner
            )

    def distribute_issues(
        self, members: Sequence[str], actor: str, issue_filter: IssueFilter = ALL_ISSUES
    ) -> dict[str, int]:
        with self._database.begin_transaction() as connection:
            assignments = plan_distribution(connection, members, issue_filter)
            return assign_files(connection, assignments, issue_filter, actor)

    def release_issues(self, issues: Sequence[Issue], actor: str) -> None:
        """Return `issues` to WAITING. The other issues of their batches keep their owner and are batched again."""
        released_keys = {issue.key for issue in issues}
        with self._database.begin_transaction() as connection:
            affected_batches = batches.find_batches_by_ids(connection, (issue.batch_id for issue in issues))
            remaining_issues = [
                issue for batch in affected_batches for issue in batch.issues if issue.key not in released_keys
            ]
            remaining_issues = [issue for issue in remaining_issues if issue.state in IN_PROGRESS]
            transition_issues(connection, remaining_issues, State.CLAIMED, actor=actor, batch_id=None)
            transition_issues(
                connection,
                issues,
                State.WAITING,
                actor=actor,
                assignee=None,
                claimed_at=None,
                analysis=None,
                **RESET_FIELDS,
            )

    def rename_paths(self, connection: Connection, issues: Sequence[Issue], renames: Mapping[str, str]) -> list[Issue]:
        """Apply `renames` (old path to new path) to `issues`, in the caller's transaction."""
        return rename_paths(connection, issues, renames)

    def retry_issues(self, issues: Sequence[Issue], actor: str, *, keep_owner: bool = False) -> list[Issue]:
        """Claim `issues` again, with their last reason as feedback.

        The assignee is the file's owner, or else the previous assignee if `keep_owner`, or else `actor`.
        """
        issues_by_owner: dict[str, list[Issue]] = defaultdict(list)
        with self._database.begin_transaction() as connection:
            owners = ownership.get_owners(connection, map(get_file, issues))
            for issue in issues:
                feedback = issue.feedback
                if issue.reason and issue.reason_code is not ReasonCode.REJECTED:  # already in `rejections`
                    feedback = (issue.reason, *feedback[1:])
                owner = owners.setdefault(get_file(issue), (keep_owner and issue.assignee) or actor)
                issues_by_owner[owner].append(replace(issue, feedback=feedback, analysis=None))
            return [
                issue
                for owner, owner_issues in issues_by_owner.items()
                for issue in assign_issues(connection, owner_issues, owner, actor)
            ]

    def decline_issues(self, issues: Sequence[Issue], reason: str, actor: str) -> list[Issue]:
        with self._database.begin_transaction() as connection:
            return transition_issues(
                connection,
                issues,
                State.DECLINED,
                actor=actor,
                reason=reason,
                reason_code=ReasonCode.DECLINED,
                batch_id=None,
                analysis=None,
                rescanned=None,
            )

    def lock_extra_files(self, issue: Issue, paths: Collection[str], owner: str) -> dict[str, str]:
        """Acquire the additional `paths` for the fix of `issue`.

        If another user owns any of them, acquire none, and return those owners by path.
        """
        with self._database.begin_transaction() as connection:
            owners = ownership.get_owners(connection, ((issue.project, path) for path in paths))
            other_owners = {path: file_owner for (_, path), file_owner in owners.items() if file_owner != owner}
            if not other_owners:
                # This no-op transition raises ClaimLostError if the issue's owner or state has changed.
                transition_issues(connection, [issue], issue.state, actor=owner)
                ownership.lock_extra_files(connection, issue, paths, owner)
            return other_owners

    def _count_issues(self) -> int:
        with self._database.connect() as connection:
            return replication.count_issues(connection)

    def _claim_concurrently(self, owner: str, issue_count: int, issue_filter: IssueFilter) -> list[Issue]:
        """Claim exactly `issue_count` issues under row locks, or none.

        Concurrent claims may leave fewer issues, so the caller then retries under the exclusive lock.
        """
        with self._database.begin_shared_transaction() as connection:
            locked_files = claimable.lock_files(connection, owner, issue_filter, issue_count)
            # Read again, to see the claims that were committed while the locks were being acquired.
            issues = claimable.find_issues_in_files(connection, owner, issue_filter, issue_count, locked_files)
            return assign_issues(connection, issues, owner, actor=owner) if len(issues) == issue_count else []


def assign_issues(connection: Connection, issues: Sequence[Issue], owner: str, actor: str) -> list[Issue]:
    ownership.acquire_files(connection, set(map(get_file, issues)), owner)
    return transition_issues(
        connection, issues, State.CLAIMED, actor=actor, assignee=owner, claimed_at=get_utc_now(), **RESET_FIELDS
    )


def plan_distribution(
    connection: Connection, members: Sequence[str], issue_filter: IssueFilter
) -> dict[ProjectFile, str]:
    issue_counts = {
        (project, path): issue_count
        for project, path, issue_count in claimable.count_issues_by_file(connection, issue_filter)
    }
    unfinished_counts = issue_queries.count_issues_by_columns(
        connection, IssueFilter(states=UNFINISHED_STATES), "assignee"
    )
    workloads = {row[0]: row[1] for row in unfinished_counts}
    return distribute_files(issue_counts, members, ownership.get_owners(connection, issue_counts), workloads)


def assign_files(
    connection: Connection, assignments: Mapping[ProjectFile, str], issue_filter: IssueFilter, actor: str
) -> dict[str, int]:
    issues_by_owner: dict[str, list[Issue]] = defaultdict(list)
    for issue in issue_queries.find_issues(connection, replace(issue_filter, states=[State.WAITING])):
        if member := assignments.get(get_file(issue)):
            issues_by_owner[member].append(issue)
    return {
        member: len(assign_issues(connection, owner_issues, member, actor))
        for member, owner_issues in issues_by_owner.items()
    }
