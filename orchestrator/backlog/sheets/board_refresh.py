"""Updates the board tab to match the log."""

import json
import random
import time
from contextlib import suppress

from orchestrator.backlog.sheets import board_rows, layout
from orchestrator.backlog.sheets.board import BoardRow
from orchestrator.backlog.sheets.client import SheetsRequestError, Spreadsheet, split_into_payloads
from orchestrator.backlog.sheets.file_locks import APPEND_LOCK, get_locked_files
from orchestrator.backlog.sheets.locking import FileLocker
from orchestrator.backlog.sheets.replicator import SheetReplicator
from orchestrator.store.database import Database

_MAX_PASSES = 4
_JITTER_SECONDS = 2
_CELL_OVERHEAD_BYTES = 45  # the JSON around each value in `appendCells`


class BoardRefresher:
    def __init__(
        self, database: Database, spreadsheet: Spreadsheet, replicator: SheetReplicator, locker: FileLocker
    ) -> None:
        self._database = database
        self._spreadsheet = spreadsheet
        self._replicator = replicator
        self._locker = locker

    def refresh_board(self, *, verify: bool) -> None:
        """Write the board cells that differ from the log.

        With `verify`, repeat until no cell differs: a sort between a read and a write misplaces written cells.
        """
        for pass_index in range(_MAX_PASSES if verify else 1):
            # Without jitter, members who refresh the board concurrently would repeatedly write to stale rows.
            time.sleep(random.uniform(0, _JITTER_SECONDS * max(0, pass_index - 1)))
            if not self._replicator.has_fresh_board:
                self._replicator.pull_log(include_board=True)
            board = self._replicator.board
            if not (board and board.columns):
                return
            expected_rows = self._build_expected_rows()
            updates = board.build_updates(expected_rows)
            should_append = board.build_missing_rows(expected_rows) and not self._is_append_locked()
            if not (updates or should_append):
                return
            self._replicator.board = None
            with suppress(SheetsRequestError):  # rows were deleted after the read
                for chunk in split_into_payloads(updates, lambda update: len(json.dumps(update))):
                    self._spreadsheet.write_ranges(chunk)
            if should_append:
                self._append_missing_rows()

    def _is_append_locked(self) -> bool:
        return APPEND_LOCK in get_locked_files(self._replicator.list_competing_locks())

    def _append_missing_rows(self) -> None:
        with self._locker.lock_files({APPEND_LOCK}) as acquired_files:
            board = self._replicator.board
            if acquired_files and board and board.columns:
                self._replicator.board, row_count = None, board.row_count
                rows = board.build_missing_rows(self._build_expected_rows())
                for chunk in split_into_payloads(
                    rows, lambda row: len(json.dumps(row)) + _CELL_OVERHEAD_BYTES * len(row)
                ):
                    self._spreadsheet.update_spreadsheet(layout.build_append_requests(chunk, row_count, board.columns))
                    row_count += len(chunk)

    def _build_expected_rows(self) -> dict[str, BoardRow]:
        with self._database.connect() as connection:
            return board_rows.build_rows(connection)
