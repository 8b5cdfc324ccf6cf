"""Allows one run per workspace, through a file lock, and one run per user name, through a lease in the database."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from orchestrator.errors import SonarError
from orchestrator.process.periodic import run_periodically
from orchestrator.store import leases
from orchestrator.store.database import Database

_RENEWAL_INTERVAL_SECONDS = 15


class WorkspaceBusyError(SonarError):
    """Another process holds the workspace's run lock."""


class RunLease:
    def __init__(self, database: Database, owner: str, workspace_root: Path) -> None:
        self._database = database
        self._owner = owner
        self._lock = FileLock(workspace_root / "sonar.db.run-lock", blocking=False)
        # The id is stable across crashes, so the next run in this workspace need not wait for the lease to expire.
        self._worker_id = f"{socket.gethostname()}:{workspace_root}"

    @contextmanager
    def acquire_lease(self, report_error: Callable[[str], None]) -> Iterator[None]:
        """Acquire the file lock and the lease.

        A dedicated thread renews the lease, so no Sheets or Jira call delays a renewal.
        """
        try:
            self._lock.acquire()
        except Timeout:
            raise WorkspaceBusyError(
                "Another `sonar run` or `sonar sync` is running in this workspace. `sonar status` shows its progress."
            ) from None
        try:
            with self._database.begin_transaction() as connection:
                leases.acquire_lease(connection, self._owner, self._worker_id)
            with run_periodically("lease renewal", _RENEWAL_INTERVAL_SECONDS, self._renew_lease, report_error):
                yield
        finally:
            # If this write fails the lease expires by itself, and the run's own error must be reported instead.
            with suppress(SonarError), self._database.begin_transaction() as connection:
                leases.release_lease(connection, self._owner, self._worker_id)
            self._lock.release()

    def require_lease(self, connection: Connection) -> None:
        """Renew the lease in the transaction of `connection`, or raise if another run has acquired it."""
        leases.renew_lease(connection, self._owner, self._worker_id)

    def _renew_lease(self) -> None:
        with self._database.begin_transaction() as connection:
            self.require_lease(connection)
