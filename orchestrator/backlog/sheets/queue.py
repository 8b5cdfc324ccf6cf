"""The queue on a sheet. Each operation runs the SQL version on the replica under file locks, then pushes it."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from orchestrator.backlog.merging import ImportCounts, merge_import
from orchestrator.backlog.sheets import board_decisions, legacy_import
from orchestrator.backlog.sheets.board_refresh import BoardRefresher
from orchestrator.backlog.sheets.client import Spreadsheet
from orchestrator.backlog.sheets.credentials import load_identity
from orchestrator.backlog.sheets.lease_announcement import LeaseAnnouncer
from orchestrator.backlog.sheets.locking import FileLocker, Files
from orchestrator.backlog.sheets.outgoing import Change
from orchestrator.backlog.sheets.rate_limiter import RateLimiter
from orchestrator.backlog.sheets.records import MAX_KEY_LENGTH, Kind, encode_json
from orchestrator.backlog.sheets.replicator import SOURCES_PUBLISHED_KEY, SheetReplicator
from orchestrator.backlog.sheets.settings import PERIODIC_WRITES_PER_MINUTE, SheetSettings
from orchestrator.backlog.sql import Backlog, assign_files, assign_issues, plan_distribution
from orchestrator.domain.batches import Decision
from orchestrator.domain.issues import Issue, IssueImport, get_utc_now
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.settings import Settings
from orchestrator.store import claimable, key_value, ownership, replication
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter
from orchestrator.store.ownership import get_file

_BOARD_INTERVAL_SECONDS = 25  # every second periodic pull reads the board
_MAX_PULL_AGE_SECONDS = 30  # a more recent pull replaces the first read of the next operation
_SLOW_FAILURE_SECONDS = 3
_UNSET_TIMESTAMP = float("-inf")


class _PullFailure(NamedTuple):
    error: ServiceUnavailableError
    started_at: float
    ended_at: float


class SheetBacklog(Backlog):
    def __init__(self, database: Database, settings: Settings, current_user: str) -> None:
        super().__init__(database, current_user)
        self._settings = settings
        self._sheet_settings = settings.load_section(SheetSettings)
        self._workspace_lock = FileLock(f"{database.name}.lock")
        self._rate_limiter = RateLimiter(self._sheet_settings.sheet_requests_per_minute - PERIODIC_WRITES_PER_MINUTE)
        self._has_announced_lease = False
        self._confirmation_lock = threading.Lock()
        self._confirmed_at = self._board_read_at = self._pulled_at = _UNSET_TIMESTAMP
        self._pull_failure: _PullFailure | None = None

    def pull_updates(self, *, is_periodic: bool = False) -> list[Decision]:
        started_at, self._pull_failure = time.monotonic(), None
        include_board = not is_periodic or started_at - self._board_read_at > _BOARD_INTERVAL_SECONDS
        try:
            with self._lock_workspace(use_long_timeout=False):
                self._replicator.pull_log(include_board=include_board)
                self._announcer.revoke_conflicting_leases()
        except ServiceUnavailableError as error:
            self._pull_failure = _PullFailure(error, started_at, time.monotonic())
            raise
        self._pulled_at = time.monotonic()
        if include_board:
            self._board_read_at = started_at
        with self._database.connect() as connection:
            return board_decisions.list_pending_decisions(connection)

    def push_updates(self, *, is_periodic: bool = False) -> None:
        self._raise_recent_timeout()
        with self._lock_workspace(use_long_timeout=not (is_periodic or self._pull_failure)):
            if not self._replicator.has_fresh_board:
                self._pull_log_if_stale(include_board=not is_periodic)
            if is_periodic:
                lease_changes = self._announcer.build_renewals()
            else:
                # A non-periodic push that follows periodic ones is the run's last.
                lease_changes = self._announcer.build_releases() if self._has_announced_lease else []
            self._replicator.push_changes(*lease_changes)
            self._has_announced_lease = is_periodic
            if self._replicator.board or not is_periodic:
                self._refresher.refresh_board(verify=not is_periodic)
            self._replicator.board = None

    def confirm_ownership(self) -> None:
        requested_at = time.monotonic()
        with self._confirmation_lock:
            # Another thread's confirmation suffices if it started after this call did.
            if self._confirmed_at < requested_at:
                self._rate_limiter.acquire_capacity(1)
                with self._lock_workspace(use_long_timeout=False):
                    started_at = time.monotonic()
                    self._replicator.push_changes()
                    if not self._replicator.pull_log(include_board=False):
                        raise ServiceUnavailableError(str(self._replicator.log_error))
                self._confirmed_at = started_at

    def check_access(self) -> str:
        with self._lock_workspace(use_long_timeout=False):
            self._replicator.pull_log(include_board=True)
            timestamp = encode_json(get_utc_now().isoformat())
            self._replicator.append_changes([Change(Kind.MARKER, f"checked by {self._replicator.writer}", timestamp)])
            self._replicator.pull_log(include_board=False)
            board = self._replicator.board
            if message := self._replicator.log_error or (board and board.header_error):
                raise SonarError(message)
        return (
            f"the sheet {self._spreadsheet.key} can be read and written as {self._spreadsheet.account_name}, "
            f"and contains {self._count_issues():,} issues"
        )

    def import_issues(self, issue_import: IssueImport, actor: str = "intake") -> ImportCounts:
        if long_keys := [issue.key for issue in issue_import.issues if len(issue.key) > MAX_KEY_LENGTH]:
            raise SonarError(
                f"The key {long_keys[0][:40]}… is too long for a sheet. The limit is {MAX_KEY_LENGTH} characters."
            )
        with self._begin_operation():
            with self._database.begin_transaction() as connection:
                legacy_import.reconcile_issues(connection, issue_import, actor)
                key_value.delete_value(connection, SOURCES_PUBLISHED_KEY)
                import_counts = merge_import(connection, issue_import, actor, self._current_user)
            self._replicator.push_changes()
            return import_counts

    def claim_issues(self, owner: str, max_count: int | None, issue_filter: IssueFilter = ALL_ISSUES) -> list[Issue]:
        claimed_issues: list[Issue] = []

        def get_remaining_count() -> int | None:
            return None if max_count is None else max_count - len(claimed_issues)

        def select_files(locked_files: Files) -> Files:
            remaining_count = get_remaining_count()
            query_limit = None if locked_files and remaining_count != 0 else remaining_count
            with self._database.connect() as connection:
                issues = claimable.find_issues(connection, owner, issue_filter, query_limit)
            return set([file for file in map(get_file, issues) if file not in locked_files][:remaining_count])

        def claim_files(files: Files) -> None:
            with self._database.begin_transaction() as connection:
                issues = claimable.find_issues_in_files(connection, owner, issue_filter, get_remaining_count(), files)
                claimed_issues.extend(assign_issues(connection, issues, owner, actor=owner))

        with self._begin_operation():
            self._locker.run_with_locks(select_files, claim_files)
        return claimed_issues

    def distribute_issues(
        self, members: Sequence[str], actor: str, issue_filter: IssueFilter = ALL_ISSUES
    ) -> dict[str, int]:
        issue_counts: Counter[str] = Counter()

        def select_files(locked_files: Files) -> Files:
            with self._database.connect() as connection:
                return plan_distribution(connection, members, issue_filter).keys() - locked_files

        def distribute_files(files: Files) -> None:
            with self._database.begin_transaction() as connection:
                plan = plan_distribution(connection, members, issue_filter)
                assignments = {file: member for file, member in plan.items() if file in files}
                issue_counts.update(assign_files(connection, assignments, issue_filter, actor))

        with self._begin_operation():
            self._locker.run_with_locks(select_files, distribute_files)
        return dict(issue_counts)

    def release_issues(self, issues: Sequence[Issue], actor: str) -> None:
        """Release `issues` without file locks: no file is assigned, and a crashed member's lock cannot delay it."""
        with self._begin_operation():
            super().release_issues(issues, actor)
            self._replicator.push_changes()

    def rename_paths(self, connection: Connection, issues: Sequence[Issue], renames: Mapping[str, str]) -> list[Issue]:
        key_value.delete_value(connection, SOURCES_PUBLISHED_KEY)  # the next push publishes the new paths
        extra_paths_by_key = replication.get_extra_paths(connection)
        renamed_issues = super().rename_paths(connection, issues, renames)
        # Extra file locks are part of the status record, and publishing another member's record would undo their
        # progress. The workspace that has the analysis renames the extra files.
        if replicated_issues := [issue for issue in issues if issue.key in extra_paths_by_key and not issue.analysis]:
            replication.set_extra_paths(connection, replicated_issues, extra_paths_by_key)
            replication.rebuild_derived_rows(connection)
        return renamed_issues

    def retry_issues(self, issues: Sequence[Issue], actor: str, *, keep_owner: bool = False) -> list[Issue]:
        retry_issues_locally = partial(super().retry_issues, issues, actor, keep_owner=keep_owner)
        with self._begin_operation():
            return self._locker.run_with_all_locks(set(map(get_file, issues)), retry_issues_locally)

    def decline_issues(self, issues: Sequence[Issue], reason: str, actor: str) -> list[Issue]:
        """Decline `issues` under file locks, so that a concurrent claim is either seen or prevented."""
        decline_issues_locally = partial(super().decline_issues, issues, reason, actor)
        with self._begin_operation():
            return self._locker.run_with_all_locks(set(map(get_file, issues)), decline_issues_locally)

    def lock_extra_files(self, issue: Issue, paths: Collection[str], owner: str) -> dict[str, str]:
        lock_files_locally = partial(super().lock_extra_files, issue, paths, owner)
        files = {(issue.project, path) for path in paths}
        with self._database.connect() as connection:
            owners = ownership.get_owners(connection, files)
        if owners.keys() == files or set(owners.values()) - {owner}:
            return lock_files_locally()
        self._rate_limiter.acquire_capacity(2)
        with self._lock_workspace(use_long_timeout=True):
            return self._locker.run_with_all_locks(files, lock_files_locally)

    # The clients below are lazy, so that a command that never contacts the sheet needs no credentials.

    @cached_property
    def _spreadsheet(self) -> Spreadsheet:
        credentials_path = self._settings.resolve_path(self._sheet_settings.google_credentials)
        return Spreadsheet(self._sheet_settings.spreadsheet_id, load_identity(credentials_path))

    @cached_property
    def _replicator(self) -> SheetReplicator:
        return SheetReplicator(self._database, self._spreadsheet, self._settings, self._current_user)

    @cached_property
    def _locker(self) -> FileLocker:
        return FileLocker(self._replicator, self._spreadsheet)

    @cached_property
    def _refresher(self) -> BoardRefresher:
        return BoardRefresher(self._database, self._spreadsheet, self._replicator, self._locker)

    @cached_property
    def _announcer(self) -> LeaseAnnouncer:
        return LeaseAnnouncer(self._database, self._spreadsheet, self._replicator.writer)

    @contextmanager
    def _lock_workspace(self, *, use_long_timeout: bool) -> Iterator[None]:
        """Serialize the sheet requests of all threads and processes in this workspace."""
        try:
            with self._workspace_lock.acquire(timeout=300 if use_long_timeout else 15):
                self._spreadsheet.use_long_timeout = use_long_timeout
                yield
        except Timeout:
            raise ServiceUnavailableError(
                "Another sonar process in this workspace is waiting for the sheet. Try again shortly."
            ) from None

    @contextmanager
    def _begin_operation(self) -> Iterator[None]:
        self._raise_recent_timeout()
        with self._lock_workspace(use_long_timeout=True):
            self._pull_log_if_stale(include_board=False)
            yield

    def _pull_log_if_stale(self, *, include_board: bool) -> None:
        pulled_at, self._pulled_at = self._pulled_at, _UNSET_TIMESTAMP
        if include_board or time.monotonic() - pulled_at > _MAX_PULL_AGE_SECONDS:
            self._replicator.pull_log(include_board=include_board)

    def _raise_recent_timeout(self) -> None:
        """Re-raise `_pull_failure.error` if that pull timed out within the last `_SLOW_FAILURE_SECONDS`."""
        if self._pull_failure:
            error, started_at, ended_at = self._pull_failure
            if ended_at - started_at > _SLOW_FAILURE_SECONDS > time.monotonic() - ended_at:
                raise error
