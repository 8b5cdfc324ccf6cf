"""The log tab: append-only rows of entries, read as an unordered set."""

import json
import re
import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gspread.utils import absolute_range_name

from orchestrator.backlog.sheets.client import Cell, Spreadsheet, Table, split_into_payloads
from orchestrator.backlog.sheets.records import encode_json
from orchestrator.domain.issues import get_utc_now
from orchestrator.errors import ServiceUnavailableError
from orchestrator.store.replica import Entry, LogRow

_MAX_CELL_LENGTH = 48_000  # the limit of a cell is 50,000 characters
_MAX_NAMES_LENGTH = 6_000  # the limit for the entry names of one event, in UTF-16 code units
_PAGE_ROW_COUNT = 1000
# A random id, followed by the checksum of the row's events.
_ROW_ID = re.compile(r"r[0-9a-f]{12}-[0-9a-f]{8}")


@dataclass(slots=True)
class LogSnapshot:
    new_rows: dict[str, LogRow] = field(default_factory=dict)
    edited_row_numbers: list[int] = field(default_factory=list)
    present_ids: set[str] = field(default_factory=set)
    row_count: int = 0
    extra_tables: list[Table] = field(default_factory=list)


def read_log(
    sheet: Spreadsheet, tab_title: str, known_ids: Collection[str], row_count: int, extra_ranges: Sequence[str]
) -> LogSnapshot:
    """Read the rows not in `known_ids`, and `extra_ranges`. If the new rows follow `row_count`, one request suffices.

    All ids are read each time, to detect rows that were inserted elsewhere or deleted.
    """
    snapshot, start_row = LogSnapshot(), max(row_count, 1)
    for page_index in range(1000):
        page_range = absolute_range_name(tab_title, f"A{start_row}:D{start_row + _PAGE_ROW_COUNT - 1}")
        id_column, rows, *extra_tables = sheet.read_ranges(
            [absolute_range_name(tab_title, "A:A"), page_range, *([] if page_index else extra_ranges)]
        )
        snapshot.extra_tables = snapshot.extra_tables or extra_tables
        _collect_new_rows(snapshot, rows, start_row, known_ids)
        ids_by_row_number = {row_number: str(row[0]) for row_number, row in enumerate(id_column, 1) if row}
        snapshot.present_ids, snapshot.row_count = (
            set(filter(_ROW_ID.fullmatch, ids_by_row_number.values())),
            len(id_column),
        )
        unread_ids = snapshot.present_ids.difference(known_ids, snapshot.new_rows)
        unread_row_numbers = [
            row_number
            for row_number, row_id in ids_by_row_number.items()
            if row_id in unread_ids and row_number not in snapshot.edited_row_numbers
        ]
        if not unread_row_numbers:
            snapshot.edited_row_numbers = [
                row_number
                for row_number in snapshot.edited_row_numbers
                if ids_by_row_number.get(row_number) in unread_ids
            ]
            return snapshot
        start_row = unread_row_numbers[0]
    raise ServiceUnavailableError(f"The tab {tab_title} is being reordered repeatedly. Stop sorting it, and run again.")


def _collect_new_rows(snapshot: LogSnapshot, rows: Table, start_row: int, known_ids: Collection[str]) -> None:
    for row_number, cells in enumerate(rows, start_row):
        row = _parse_row(cells)
        if _ROW_ID.fullmatch(row.id) and row.id not in known_ids:
            if row.id.endswith(_compute_checksum(row.events)):
                snapshot.new_rows[row.id] = row
            elif row_number not in snapshot.edited_row_numbers:
                snapshot.edited_row_numbers.append(row_number)


def _parse_row(cells: Sequence[Cell]) -> LogRow:
    return LogRow(*map(str, [*cells, "", "", "", ""][:4]))


def append_rows(sheet: Spreadsheet, tab_title: str, rows: Sequence[LogRow]) -> Iterator[list[LogRow]]:
    """Append `rows` in order, and yield the rows of each acknowledged request."""
    for chunk in split_into_payloads(rows, lambda row: len(json.dumps(row))):
        sheet.append_rows(absolute_range_name(tab_title, "A1"), chunk)
        yield chunk


def encode_rows(entries: Iterable[Entry], actor: str) -> list[LogRow]:
    """Encode events as `[kind, generation, sequence, writer, value, names]`. Equal entries share one event."""
    names_by_version = defaultdict(list)
    for kind, entry_name, *version_fields in entries:
        names_by_version[kind, *version_fields].append(entry_name)
    events = [
        f"{encode_json(header)[:-1]},{value},{encode_json(chunk)}]"
        for (*header, value), entry_names in names_by_version.items()
        for chunk in split_into_payloads(
            entry_names, lambda entry_name: _get_stored_length(encode_json(entry_name)), _MAX_NAMES_LENGTH
        )
    ]
    timestamp = get_utc_now().isoformat(timespec="seconds") + "Z"
    cells = (f"[{','.join(chunk)}]" for chunk in split_into_payloads(events, _get_stored_length, _MAX_CELL_LENGTH))
    return [LogRow(f"r{secrets.token_hex(6)}-{_compute_checksum(cell)}", actor, timestamp, cell) for cell in cells]


def decode_entries(rows: Iterable[LogRow]) -> Iterator[Entry]:
    for row in rows:
        for kind, generation, sequence, writer, value, entry_names in json.loads(row.events):
            encoded_value = encode_json(value)
            yield from (
                Entry(kind, entry_name, generation, sequence, writer, encoded_value) for entry_name in entry_names
            )


def _get_stored_length(text: str) -> int:
    """Return the length of `text` in UTF-16 code units, which Sheets counts, plus one for a separator."""
    return len(text.encode("utf-16-le")) // 2 + 1


def _compute_checksum(events_json: str) -> str:
    return f"{zlib.crc32(events_json.encode()):08x}"
