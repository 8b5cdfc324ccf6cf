"""Expiring file locks in the sheet's log. A file's owner changes only under its only live lock request.

Each requester writes before it reads. Of two competitors, at least one therefore sees the other: either its live
request, or the claim that was published before that request's release.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from orchestrator.backlog.sheets.client import split_into_payloads
from orchestrator.backlog.sheets.outgoing import Change
from orchestrator.backlog.sheets.records import MAX_LONG_TEXT_LENGTH, Kind, encode_json
from orchestrator.store import replica
from orchestrator.store.ownership import ProjectFile

# A lock is released within seconds. It expires only if its process has crashed or lost the network.
LOCK_TTL = timedelta(minutes=10)
# The lock for appending rows to the board, because concurrent `appendCells` requests overwrite each other.
APPEND_LOCK: ProjectFile = ("", "new rows of the board")


@dataclass(frozen=True, slots=True)
class LockRequest:
    """One part of a lock request, with as many files as fit into a cell."""

    name: str
    writer: str
    age: timedelta
    files: frozenset[ProjectFile]

    @property
    def token(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_live(self) -> bool:
        return self.age < LOCK_TTL


def build_request_changes(token: str, files: Collection[ProjectFile], timestamp: datetime) -> Iterator[Change]:
    file_chunks = split_into_payloads(sorted(files), lambda file: len(encode_json(file)) + 1, MAX_LONG_TEXT_LENGTH)
    for part_index, part_files in enumerate(file_chunks):
        yield Change(
            Kind.LOCK, f"{token}.{part_index}", encode_json([timestamp.isoformat(timespec="seconds"), part_files])
        )


def build_release_change(request: LockRequest) -> Change:
    return Change(Kind.LOCK, request.name, "null")


def list_unreleased_locks(connection: Connection, current_time: datetime) -> list[LockRequest]:
    lock_requests = []
    for entry_name, entry in replica.get_entries(connection, Kind.LOCK).items():
        requested_at, files = json.loads(entry.value)
        age = current_time - datetime.fromisoformat(requested_at)
        lock_requests.append(LockRequest(entry_name, entry.writer, age, frozenset(map(tuple, files))))
    return lock_requests


def get_locked_files(requests: Collection[LockRequest]) -> set[ProjectFile]:
    return {file for request in requests for file in request.files}
