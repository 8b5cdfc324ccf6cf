"""A run's lease is renewed even if the queue or Jira synchronization raises or blocks."""

import threading
import time
from types import SimpleNamespace

import pytest

from orchestrator import team_sync
from orchestrator.store import run_lease, tables
from orchestrator.workspace.workspace import Workspace


def read_expiry(workspace):
    with workspace.database.connect() as connection:
        return connection.execute(tables.leases.select()).one().expires_at


@pytest.mark.timeout(60)
@pytest.mark.parametrize("failure_mode", ["raises", "hangs"])
@pytest.mark.parametrize("service_name", ["queue", "Jira"])
def test_the_lease_is_renewed_while_a_background_sync_fails(tmp_path, monkeypatch, service_name, failure_mode):
    monkeypatch.setattr(run_lease, "_RENEWAL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(team_sync, f"_{service_name.upper()}_INTERVAL_SECONDS", 0.01)
    workspace, call_semaphore, unblock_event = Workspace(tmp_path), threading.Semaphore(0), threading.Event()

    def fetch_decisions(**_):
        if threading.current_thread() is threading.main_thread():
            return []
        call_semaphore.release()
        if failure_mode == "hangs":
            unblock_event.wait()
        raise KeyError("values")

    monkeypatch.setattr(workspace.backlog, "pull_updates", fetch_decisions)
    ticket_sync, messages = SimpleNamespace(sync_tickets=fetch_decisions), []
    lease = run_lease.RunLease(workspace.database, "A", tmp_path)
    synchronizer = team_sync.TeamSync(workspace.backlog, list, lambda project: ticket_sync, messages.append)

    with lease.acquire_lease(messages.append), synchronizer.sync_in_background(["shop"], allow_offline=True):
        call_semaphore.acquire()
        first_expiry = read_expiry(workspace)
        while read_expiry(workspace) == first_expiry:
            time.sleep(0.01)
        unblock_event.set()
        call_semaphore.acquire()  # The sync thread has survived its exception.

    assert messages == [
        f"The {service_name} sync failed and will be retried. This is a bug in sonar: KeyError('values')."
    ]
