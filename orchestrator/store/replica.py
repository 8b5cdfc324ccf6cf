"""The local copy of a sheet's log. Its tables are used only in SQLite, and only when the queue is a sheet."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.dialects.sqlite import insert

from orchestrator.store.database import split_into_chunks
from orchestrator.store.tables import sheet_entries, sheet_rows


class LogRow(NamedTuple):
    id: str
    actor: str
    at: str
    events: str


class Entry(NamedTuple):
    """One version of a named value. The highest version wins, so the order of arrival does not matter."""

    kind: str
    name: str
    generation: int  # incremented when the owner changes, so it supersedes all writes of the previous owner
    sequence: int
    writer: str
    value: str  # JSON

    @property
    def version(self) -> tuple[int, int, str, str]:
        return self.generation, self.sequence, self.writer, self.value


def get_row_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(sheet_rows.c.id)))


def get_rows(connection: Connection, row_ids: Collection[str]) -> list[LogRow]:
    log_rows = [
        LogRow(*row)
        for chunk in split_into_chunks(list(row_ids))
        for row in connection.execute(select(sheet_rows).where(sheet_rows.c.id.in_(chunk)))
    ]
    return sorted(log_rows, key=lambda row: row.at)


def add_rows(connection: Connection, new_rows: Sequence[LogRow]) -> None:
    if new_rows:
        connection.execute(insert(sheet_rows).on_conflict_do_nothing(), [row._asdict() for row in new_rows])


def get_values(connection: Connection, kind: str) -> dict[str, str]:
    query = select(sheet_entries.c.name, sheet_entries.c.value).where(sheet_entries.c.kind == kind)
    return {row[0]: row[1] for row in connection.execute(query)}


def get_entries(connection: Connection, kind: str, entry_names: Collection[str] | None = None) -> dict[str, Entry]:
    """Return the entries with `entry_names`, or all entries with a non-null value if `entry_names` is None."""
    query = select(sheet_entries).where(sheet_entries.c.kind == kind)
    queries = (
        [query.where(sheet_entries.c.value != "null")]
        if entry_names is None
        else [query.where(sheet_entries.c.name.in_(chunk)) for chunk in split_into_chunks(list(entry_names))]
    )
    return {row.name: Entry(*row) for query in queries for row in connection.execute(query)}


def merge_entries(connection: Connection, entries: Iterable[Entry]) -> list[Entry]:
    """Store and return those of `entries` that have a higher version than the stored entry."""
    latest_entries_by_kind: dict[str, dict[str, Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.version):
        latest_entries_by_kind.setdefault(entry.kind, {})[entry.name] = entry
    newer_entries: list[Entry] = []
    for kind, latest_entries in latest_entries_by_kind.items():
        stored_entries = get_entries(connection, kind, latest_entries)
        newer_entries += [
            entry
            for entry_name, entry in latest_entries.items()
            if entry_name not in stored_entries or entry.version > stored_entries[entry_name].version
        ]
    for chunk in split_into_chunks(newer_entries):
        connection.execute(insert(sheet_entries).prefix_with("OR REPLACE"), [entry._asdict() for entry in chunk])
    return newer_entries
