"""Publishes a run's lease in the log, so that a second run with the same user name stops before repeating its work."""

import json
import logging
import platform
from datetime import datetime
from typing import NamedTuple

from orchestrator.backlog.sheets.client import Spreadsheet
from orchestrator.backlog.sheets.outgoing import Change
from orchestrator.backlog.sheets.records import Kind, encode_json
from orchestrator.store import leases, replica
from orchestrator.store.database import Database
from orchestrator.store.leases import LEASE_TTL

logger = logging.getLogger(__name__)


class _Announcement(NamedTuple):
    writer: str
    hostname: str
    expires_at: datetime


class LeaseAnnouncer:
    def __init__(self, database: Database, spreadsheet: Spreadsheet, writer: str) -> None:
        self._database = database
        self._spreadsheet = spreadsheet
        self._writer = writer

    def revoke_conflicting_leases(self) -> None:
        """Revoke each local lease that another workspace has announced, which stops the local run from writing."""
        for owner, (writer, hostname, expires_at) in self._read_announcements().items():
            is_active_elsewhere = writer != self._writer and expires_at > self._spreadsheet.get_server_time()
            if is_active_elsewhere and owner in self._list_local_owners():
                logger.warning(
                    f"A run is already active as {owner}, on {hostname}. Set a different ASSIGNEE_NAME for this run. "
                    f"If that run has crashed, its lease expires within {LEASE_TTL.seconds} seconds."
                )
                with self._database.begin_transaction() as connection:
                    leases.revoke_lease(connection, owner)

    def build_renewals(self) -> list[Change]:
        """Return a renewal for each local lease past half of `LEASE_TTL`. More frequent renewals would fill the log."""
        timestamp, announcements = self._spreadsheet.get_server_time(), self._read_announcements()
        encoded_announcement = encode_json([platform.node(), (timestamp + LEASE_TTL).isoformat(timespec="seconds")])
        return [
            Change(Kind.RUN, owner, encoded_announcement)
            for owner in self._list_local_owners()
            if owner not in announcements or announcements[owner].expires_at - timestamp < LEASE_TTL / 2
        ]

    def build_releases(self) -> list[Change]:
        return [
            Change(Kind.RUN, owner, "null")
            for owner, announcement in self._read_announcements().items()
            if announcement.writer == self._writer
        ]

    def _list_local_owners(self) -> list[str]:
        with self._database.connect() as connection:
            return list(leases.get_last_heartbeats(connection))

    def _read_announcements(self) -> dict[str, _Announcement]:
        with self._database.connect() as connection:
            entries = replica.get_entries(connection, Kind.RUN)
        announcements = {}
        for owner, entry in entries.items():
            hostname, expires_at = json.loads(entry.value)
            announcements[owner] = _Announcement(entry.writer, hostname, datetime.fromisoformat(expires_at))
        return announcements
