"""A snapshot of the board tab. Users sort and extend it, so rows are found by key and columns by header."""

import itertools
import time
from collections.abc import Iterator, Mapping
from typing import Any

from gspread.utils import absolute_range_name, rowcol_to_a1

from orchestrator.backlog.sheets.client import Cell, Table
from orchestrator.backlog.sheets.layout import DECIDED_BY, DECISION, KEY, MANAGED_COLUMNS

BoardRow = Mapping[str, Cell]  # by header

_MAX_AGE_SECONDS = 5
_MAX_RANGE_ROWS = 500


class Board:
    def __init__(self, title: str, table: Table) -> None:
        self.title = title
        self.row_count = len(table)
        self._read_at = time.monotonic()
        self.columns: dict[str, int] = {}
        self.rows: list[tuple[int, str, list[Cell]]] = []  # row number, key, cells
        # If a user unfroze the header row, sorting may have moved it.
        header_row = next((row for row in table if KEY in row and "State" in row), None)
        if header_row:
            self.columns = {
                str(header_cell).strip(): index for index, header_cell in reversed(list(enumerate(header_row)))
            }
            keyed_rows = ((row_number, str(self.get_cell(row, KEY)), row) for row_number, row in enumerate(table, 1))
            self.rows = [(row_number, key, row) for row_number, key, row in keyed_rows if key and row is not header_row]

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self._read_at < _MAX_AGE_SECONDS

    @property
    def header_error(self) -> str | None:
        if missing_headers := [
            header for header in ("State", "Patch", KEY, DECISION, DECIDED_BY) if header not in self.columns
        ]:
            return (
                f"The tab {self.title} lacks a header that sonar needs ({', '.join(missing_headers)}). "
                "Restore the header, or delete the tab: sonar then recreates it, and no queue data is lost."
            )
        return None

    def get_cell(self, row: list[Cell], header: str) -> Cell:
        index = self.columns.get(header, len(row))
        return row[index] if index < len(row) else ""

    def build_updates(self, expected_rows: Mapping[str, BoardRow]) -> list[dict[str, Any]]:
        """Return the ranges of managed columns that differ from `expected_rows`. Keys and user cells are excluded."""
        matched_rows = [
            (row_number, row, expected_rows[key]) for row_number, key, row in self.rows if key in expected_rows
        ]
        updates = []
        for header in MANAGED_COLUMNS.keys() & self.columns.keys():
            changed_cells = {
                row_number: expected_row[header]
                for row_number, row, expected_row in matched_rows
                if self.get_cell(row, header) != expected_row[header]
            }
            for row_group in _group_consecutive_rows(list(changed_cells)):
                corner_cells = (
                    rowcol_to_a1(row_number, self.columns[header] + 1) for row_number in (row_group[0], row_group[-1])
                )
                cell_values = [[changed_cells[row_number]] for row_number in row_group]
                updates.append(
                    {"range": absolute_range_name(self.title, ":".join(corner_cells)), "values": cell_values}
                )
        return updates

    def build_missing_rows(self, expected_rows: Mapping[str, BoardRow]) -> list[list[Cell]]:
        """Return the rows to append. The deleted row of a MERGED or CLOSED issue is not added again."""
        present_keys = {key for _, key, _ in self.rows}
        headers = {index: header for header, index in self.columns.items()}
        column_count = max(self.columns[header] for header in self.columns.keys() & {KEY, *MANAGED_COLUMNS}) + 1
        return [
            [expected_row.get(headers.get(index, ""), "") for index in range(column_count)]
            for key, expected_row in expected_rows.items()
            if key not in present_keys and expected_row["State"] not in ("MERGED", "CLOSED")
        ]


def _group_consecutive_rows(row_numbers: list[int]) -> Iterator[list[int]]:
    """Yield groups of consecutive `row_numbers`, each of which can be written as one range."""
    indexed_numbers = enumerate(row_numbers)
    for _, group in itertools.groupby(indexed_numbers, lambda pair: (pair[1] - pair[0], pair[0] // _MAX_RANGE_ROWS)):
        yield [row_number for _, row_number in group]
