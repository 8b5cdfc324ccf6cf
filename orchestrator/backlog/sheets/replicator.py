"""Replicates entries between the sheet's log and the local database. Not thread-safe: the caller serializes calls."""

import hashlib
import logging
import platform
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gspread.utils import absolute_range_name
from sqlalchemy import Connection

from orchestrator.backlog.sheets import board_decisions, file_locks, incoming, layout, legacy_import, log, outgoing
from orchestrator.backlog.sheets.board import Board
from orchestrator.backlog.sheets.client import SheetsRequestError, Spreadsheet
from orchestrator.backlog.sheets.layout import BOARD_TAB_ID, LOG_TAB_ID
from orchestrator.backlog.sheets.outgoing import Change
from orchestrator.backlog.sheets.records import Kind, to_cell_text
from orchestrator.domain.issues import LEGACY_SHEET_SOURCE
from orchestrator.errors import UsageError
from orchestrator.settings import Settings
from orchestrator.store import key_value, replica, replication
from orchestrator.store.database import Database
from orchestrator.store.replica import Entry, LogRow

logger = logging.getLogger(__name__)

# This key is set while the log has all local source records.
SOURCES_PUBLISHED_KEY = "sheet:reports shared"
_RESPONSE_TIMEOUT_SECONDS = 10
_LEGACY_IMPORT_MARKER = Entry(Kind.MARKER, "adoption", 0, 0, LEGACY_SHEET_SOURCE, "true")


class SheetReplicator:
    def __init__(self, database: Database, spreadsheet: Spreadsheet, settings: Settings, actor: str) -> None:
        self._database = database
        self._spreadsheet = spreadsheet
        self._settings = settings
        self._actor = to_cell_text(actor)
        self.board: Board | None = None  # the last snapshot; None once a write has made it stale
        self.log_error: str | None = None  # set while a missing or edited log row prevents claims
        self._logged_warnings: set[str] = set()
        with database.begin_transaction() as connection:
            seed = _get_or_set_value(connection, "sheet:writer", secrets.token_hex(8))
            self._tab_titles = {
                tab_id: _get_or_set_value(connection, f"sheet:tab {tab_id}", title)
                for tab_id, title in layout.TAB_TITLES.items()
            }
        # The hash includes the host name and database path, so that a copied workspace has a different writer id.
        self.writer = hashlib.sha256(f"{seed} {platform.node()} {database.name}".encode()).hexdigest()[:10]

    @property
    def has_fresh_board(self) -> bool:
        return self.board is not None and self.board.is_fresh

    def pull_log(self, *, include_board: bool) -> bool:
        """Apply the log's new rows. Return whether the log still had every row that was read earlier."""
        snapshot, known_ids = self._read_log(include_board)
        self._repair_log(snapshot, known_ids)
        with self._database.begin_transaction() as connection:
            key_value.set_value(connection, "sheet:id", self._spreadsheet.key)
            key_value.set_value(connection, "sheet:length", str(snapshot.row_count))
            self._apply_rows(connection, list(snapshot.new_rows.values()))
            if expired_locks := [lock for lock in self._list_own_locks(connection) if not lock.is_live]:
                incoming.undo_expired_claims(connection, file_locks.get_locked_files(expired_locks))
            is_legacy_imported = replica.get_entries(connection, Kind.MARKER, [_LEGACY_IMPORT_MARKER.name])
        if not is_legacy_imported:
            self._append_entries(
                [
                    *legacy_import.read_entries(self._spreadsheet, self._settings.sonarqube_project_key),
                    _LEGACY_IMPORT_MARKER,
                ]
            )
        if include_board:
            # Record decisions before the board is refreshed, while it still shows the patch that they refer to.
            board = Board(self._tab_titles[BOARD_TAB_ID], snapshot.extra_tables[0])
            with self._database.connect() as connection:
                decision_changes = list(
                    board_decisions.find_new_decisions(connection, board, self._spreadsheet.get_server_time())
                )
            self.append_changes(decision_changes)
            self.board = board
            self._warn_once(board.header_error)
        return known_ids <= snapshot.present_ids

    def push_changes(self, *extra_changes: Change) -> None:
        """Append the unpublished local changes, then the release of this writer's locks, then `extra_changes`."""
        # A write transaction reads a consistent snapshot, so a patch and its status are published together.
        with self._database.begin_transaction() as connection:
            are_sources_published = key_value.get_value(connection, SOURCES_PUBLISHED_KEY)
            changes = [] if are_sources_published else list(outgoing.find_source_changes(connection))
            changes += outgoing.find_status_changes(connection, self._settings)
            changes += map(file_locks.build_release_change, self._list_own_locks(connection))
        self.append_changes([*changes, *extra_changes])
        if not are_sources_published:
            with self._database.begin_transaction() as connection:
                key_value.set_value(connection, SOURCES_PUBLISHED_KEY, "yes")

    def append_changes(self, changes: Sequence[Change]) -> None:
        if changes:
            with self._database.begin_transaction() as connection:
                entries = self._assign_versions(connection, changes)
            self._append_entries(entries)

    def list_live_locks(self) -> list[file_locks.LockRequest]:
        with self._database.connect() as connection:
            return [
                lock
                for lock in file_locks.list_unreleased_locks(connection, self._spreadsheet.get_server_time())
                if lock.is_live
            ]

    def list_competing_locks(self) -> list[file_locks.LockRequest]:
        return [lock for lock in self.list_live_locks() if lock.writer != self.writer]

    def _list_own_locks(self, connection: Connection) -> list[file_locks.LockRequest]:
        return [
            lock
            for lock in file_locks.list_unreleased_locks(connection, self._spreadsheet.get_server_time())
            if lock.writer == self.writer
        ]

    def _assign_versions(self, connection: Connection, changes: Sequence[Change]) -> list[Entry]:
        """Return `changes` as versioned entries.

        The sequence number is stored before sending, so a delayed append supersedes no later entry.
        """
        names_by_kind = defaultdict(list)
        for change in changes:
            names_by_kind[change.kind].append(change.name)
        stored_entries = {
            kind: replica.get_entries(connection, kind, kind_names) for kind, kind_names in names_by_kind.items()
        }
        sequences = (
            entry.sequence for entries_by_name in stored_entries.values() for entry in entries_by_name.values()
        )
        sequence = 1 + max([int(key_value.get_value(connection, "sheet:sequence") or 0), *sequences])
        key_value.set_value(connection, "sheet:sequence", str(sequence))
        entries = []
        for kind, entry_name, value, starts_generation in changes:
            generation = stored_entries[kind][entry_name].generation if entry_name in stored_entries[kind] else 0
            entries.append(Entry(kind, entry_name, generation + starts_generation, sequence, self.writer, value))
        return entries

    def _append_entries(self, entries: Iterable[Entry]) -> None:
        for rows in log.append_rows(
            self._spreadsheet, self._tab_titles[LOG_TAB_ID], log.encode_rows(entries, self._actor)
        ):
            with self._database.begin_transaction() as connection:
                self._apply_rows(connection, rows)

    def _apply_rows(self, connection: Connection, rows: Sequence[LogRow]) -> None:
        replica.add_rows(connection, rows)
        newer_entries = replica.merge_entries(connection, log.decode_entries(rows))
        # Skip this writer's entries: they came from the local database, which may have changed since.
        incoming.apply_entries(connection, (entry for entry in newer_entries if entry.writer != self.writer))

    def _read_log(self, include_board: bool) -> tuple[log.LogSnapshot, set[str]]:
        with self._database.connect() as connection:
            known_ids, row_count = (
                replica.get_row_ids(connection),
                int(key_value.get_value(connection, "sheet:length") or 0),
            )
            # The response time grows with the board, and the size of the first read is unknown.
            self._spreadsheet.timeout_seconds = _RESPONSE_TIMEOUT_SECONDS * (
                1 + replication.count_issues(connection) / 10_000 if known_ids else 3
            )

        def read_log_after_row(row_count: int) -> log.LogSnapshot:
            extra_ranges = [absolute_range_name(self._tab_titles[BOARD_TAB_ID])] if include_board else []
            return log.read_log(self._spreadsheet, self._tab_titles[LOG_TAB_ID], known_ids, row_count, extra_ranges)

        with suppress(SheetsRequestError):
            # A tab without log rows may be a user's own tab with the same title.
            if (snapshot := read_log_after_row(row_count)).present_ids:
                return snapshot, known_ids
        self._create_missing_tabs(known_ids)
        return read_log_after_row(0), known_ids

    def _create_missing_tabs(self, known_ids: set[str]) -> None:
        """Create the missing tabs and store both tab titles. Another member may be creating them concurrently."""
        tabs = self._spreadsheet.list_tabs()
        if missing_tab_ids := [tab_id for tab_id in layout.TAB_TITLES if tab_id not in tabs]:
            if known_ids and LOG_TAB_ID in missing_tab_ids:
                self._require_same_sheet()
            # The legacy tool uses the first tab, so that tab must stay first.
            tab_requests = layout.build_tab_requests(
                missing_tab_ids, is_board_first=not legacy_import.find_legacy_tabs(self._spreadsheet, tabs)
            )
            with suppress(SheetsRequestError):
                self._spreadsheet.update_spreadsheet(tab_requests)
            tabs = self._spreadsheet.list_tabs()
        if not tabs.keys() >= layout.TAB_TITLES.keys():
            titles = " and ".join(layout.TAB_TITLES.values())
            raise UsageError(f"sonar cannot add its tabs, {titles}. Rename the existing tabs that have these titles.")
        self._tab_titles = {tab_id: tabs[tab_id] for tab_id in layout.TAB_TITLES}
        with self._database.begin_transaction() as connection:
            for tab_id, title in self._tab_titles.items():
                key_value.set_value(connection, f"sheet:tab {tab_id}", title)

    def _repair_log(self, snapshot: log.LogSnapshot, known_ids: set[str]) -> None:
        tab_title = self._tab_titles[LOG_TAB_ID]
        if missing_ids := known_ids - snapshot.present_ids:
            if missing_ids == known_ids:
                self._require_same_sheet()
            with self._database.connect() as connection:
                rows = replica.get_rows(connection, missing_ids)
            list(log.append_rows(self._spreadsheet, tab_title, rows))
            self._record_log_error(
                f"{len(rows)} row(s) were missing from the tab {tab_title}, and have been restored. "
                "Others may be missing too: have every member run `sonar sync`, then continue."
            )
        elif snapshot.edited_row_numbers:
            self._record_log_error(
                f"Row {snapshot.edited_row_numbers[0]} of the tab {tab_title} was edited. Undo the edit, or "
                "delete the row and have every member run `sonar sync`, which restores it."
            )

    def _record_log_error(self, message: str) -> None:
        self.log_error = message
        self._warn_once(message)

    def _warn_once(self, message: str | None) -> None:
        if message and message not in self._logged_warnings:
            self._logged_warnings.add(message)
            logger.warning(message)

    def _require_same_sheet(self) -> None:
        """Raise `UsageError` if SPREADSHEET_ID differs from the stored `sheet:id`.

        This prevents restoring rows into another sheet. A copy of the sheet is not checked.
        """
        with self._database.connect() as connection:
            stored_sheet_id = key_value.get_value(connection, "sheet:id")
        if stored_sheet_id != self._spreadsheet.key:
            raise UsageError(
                f"This workspace replicates the sheet {stored_sheet_id}, "
                f"but SPREADSHEET_ID is {self._spreadsheet.key}. "
                "Restore the setting, or use a new workspace for the other sheet."
            )


def _get_or_set_value(connection: Connection, key_name: str, default_value: str) -> str:
    if (value := key_value.get_value(connection, key_name)) is None:
        key_value.set_value(connection, key_name, value := default_value)
    return value
