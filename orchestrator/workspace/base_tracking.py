"""Updates stored issues and batches for changes on the base branch: renamed files and reverted fixes.

It runs no tests and needs no lease, so `intake` calls it as well as `run` and `sync`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from orchestrator.backlog.closing import reopen_issues
from orchestrator.backlog.sql import Backlog
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import OPEN_PATCH, Issue, ReasonCode, State
from orchestrator.git.clone import Clone
from orchestrator.git.rebase import rebase_batches
from orchestrator.git.renames import find_renames
from orchestrator.store import batches, issue_queries, key_value, ownership
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.project import Project


def track_base(project: Project) -> list[Batch]:
    """Follow renames, and return the MERGED batches whose fix was reverted, which are now DONE or APPROVED again."""
    workspace = project.workspace
    tracker = _BaseTracker(project.clone, workspace.database, workspace.backlog, project.name, workspace.current_user)
    tracker.follow_renames(project.base_commit)
    return tracker.restore_reverted_batches(project.base_commit)


def mark_merged_batches(project: Project) -> list[Batch]:
    """Store and return as MERGED the DONE and APPROVED batches whose fix the base has. No other batch changes."""
    workspace, base_commit = project.workspace, project.base_commit
    with workspace.database.connect() as connection:
        open_batches = batches.find_batches_by_states(connection, OPEN_PATCH, project=project.name)
    rebase_result = rebase_batches(project.clone, open_batches, base_commit)
    with workspace.database.begin_transaction() as connection:
        return [
            batches.save_batch(
                connection, replace(batch, base=base_commit), State.MERGED, actor=workspace.current_user, reason=None
            )
            for batch in rebase_result.merged_batches
            if batch.id not in rebase_result.renames  # A concurrent run still uses the old paths.
        ]


def store_renames(connection: Connection, backlog: Backlog, batch: Batch, renames: Mapping[str, str] | None) -> Batch:
    """Store `renames`, which `rebase_batches` found for `batch`, in its issues, and return the updated batch."""
    if not renames:
        return batch
    stored_issues = {issue.key: issue for issue in issue_queries.find_issues_by_keys(connection, batch.keys)}
    renamed_issues = backlog.rename_paths(connection, [stored_issues[key] for key in batch.keys], renames)
    issues = (
        replace(issue, analysis=renamed_issue.analysis)
        for issue, renamed_issue in zip(batch.issues, renamed_issues, strict=True)
    )
    return replace(batch, issues=tuple(sorted(issues, key=Issue.get_sort_key)))


class _BaseTracker:
    def __init__(
        self, clone: Clone, database: Database, backlog: Backlog, project_name: str, current_user: str
    ) -> None:
        self._clone = clone
        self._database = database
        self._backlog = backlog
        self._project_name = project_name
        self._current_user = current_user

    def follow_renames(self, base_commit: str) -> None:
        # The previous base commit is stored per user, because only that user's clone is certain to have it.
        storage_key = f"base:{self._project_name}:{self._current_user}"
        with self._database.connect() as connection:
            previous_base_commit = key_value.get_value(connection, storage_key)
            if previous_base_commit == base_commit:
                return
            previous_base_commits = (
                [previous_base_commit]
                if previous_base_commit
                else batches.get_base_commits(connection, self._project_name)
            )
        renames: dict[str, str] = {}
        for commit in previous_base_commits:
            renames |= find_renames(self._clone, commit, base_commit)
        # If the old path exists again, its issues may have been reported after the rename.
        for path in self._clone.list_files(base_commit, renames):
            del renames[path]
        with self._database.begin_transaction() as connection:
            if renames:
                self._rename_issue_paths(connection, renames)
            key_value.set_value(connection, storage_key, base_commit)

    def restore_reverted_batches(self, base_commit: str) -> list[Batch]:
        merged_batches = self._load_merged_batches()
        rebase_result = rebase_batches(self._clone, merged_batches, base_commit)
        merged_ids = {batch.id for batch in rebase_result.merged_batches}
        reverted_batches = [batch for batch in merged_batches if batch.id not in merged_ids]
        outdated_batches = [batch for batch in rebase_result.merged_batches if batch.base != base_commit]
        if not (reverted_batches or outdated_batches):
            return []
        with self._database.begin_transaction() as connection:
            for batch in outdated_batches:
                if renames := rebase_result.renames.get(batch.id):
                    renamed_batch = store_renames(connection, self._backlog, batch, renames)
                    batches.save_batch(connection, renamed_batch, State.MERGED, actor=self._current_user)
            batches.set_base_commit(connection, [batch.id for batch in outdated_batches], base_commit)
            return [_restore_batch(connection, batch, self._current_user) for batch in reverted_batches]

    def _rename_issue_paths(self, connection: Connection, renames: dict[str, str]) -> None:
        rows = issue_queries.read_columns(connection, IssueFilter(projects=[self._project_name]), "key", "path")
        affected_paths = {*renames, *renames.values()}  # Another member may have published the new path to the sheet.
        keys = {key for key, path in rows if path in affected_paths}
        keys |= ownership.find_keys_with_extra_locks(connection, self._project_name, renames)
        issues = self._backlog.rename_paths(
            connection, issue_queries.find_issues_by_keys(connection, list(keys)), renames
        )
        # The file of an issue that is blocked as missing exists at its new path.
        unblocked_issues = [
            issue for issue in issues if issue.reason_code is ReasonCode.FILE_MISSING and issue.path in affected_paths
        ]
        reopen_issues(connection, unblocked_issues, self._current_user)

    def _load_merged_batches(self) -> list[Batch]:
        """Load the MERGED batches that have a patch.

        Another user's batch is omitted if the clone lacks its base commit, which may be newer than the fetched base.
        """
        with self._database.connect() as connection:
            merged_batches = batches.find_batches_by_states(connection, [State.MERGED], project=self._project_name)
        base_commits = {batch.base for batch in merged_batches}
        known_commits = {commit for commit in base_commits if commit and self._clone.has_commit(commit)}
        return [
            batch
            for batch in merged_batches
            if batch.patch and (batch.owner == self._current_user or batch.base in known_commits)
        ]


def _restore_batch(connection: Connection, batch: Batch, actor: str) -> Batch:
    """Return `batch` to APPROVED or DONE. It keeps its old `base`, so its owner's next run rebases and verifies it."""
    ownership.acquire_unowned_files(connection, set(map(ownership.get_file, batch.issues)), batch.owner)
    for issue in batch.issues:
        ownership.lock_extra_files(connection, issue, _find_available_paths(connection, batch, issue), batch.owner)
    decision = batches.get_decision(connection, batch)
    state = State.APPROVED if decision and decision.approved else State.DONE
    batch = batch.with_evidence(is_reverted=True)
    return batches.save_batch(connection, batch, state, actor=actor, reason="The base no longer has its fix.")


def _find_available_paths(connection: Connection, batch: Batch, issue: Issue) -> Sequence[str]:
    """Return the extra files in the analysis of `issue` that are unowned or owned by `batch.owner`."""
    paths = {*(issue.analysis or {}).get("files", ())} - {issue.path}
    owners = ownership.get_owners(connection, ((batch.project, path) for path in paths))
    return [path for path in paths if owners.get((batch.project, path), batch.owner) == batch.owner]
