"""Leases allow one run per user name. A run that has lost its lease can no longer write."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from orchestrator.domain.issues import get_utc_now
from orchestrator.errors import ClaimLostError, SonarError
from orchestrator.store.tables import leases

LEASE_TTL = timedelta(minutes=2)

_RENEW_LEASE = update(leases).where(
    leases.c.owner == bindparam("lease_owner"), leases.c.worker == bindparam("lease_worker")
)


def get_database_time(connection: Connection) -> datetime:
    """Return the UTC time, from the server's clock on PostgreSQL, because the clocks of a team's machines differ."""
    if connection.dialect.name == "sqlite":
        return get_utc_now()
    timestamp: datetime = connection.execute(select(func.timezone("UTC", func.clock_timestamp()))).scalar_one()
    return timestamp


def acquire_lease(connection: Connection, owner: str, worker_id: str) -> None:
    lease = connection.execute(select(leases).where(leases.c.owner == owner)).first()
    if lease and lease.worker != worker_id and lease.expires_at > get_database_time(connection):
        raise SonarError(
            f"A run is already active as {owner}, in {lease.worker}. Set a different ASSIGNEE_NAME for this run. "
            f"If that run has crashed, its lease expires within {LEASE_TTL.seconds} seconds."
        )
    revoke_lease(connection, owner)
    connection.execute(
        insert(leases), {"owner": owner, "worker": worker_id, "expires_at": get_database_time(connection) + LEASE_TTL}
    )


def renew_lease(connection: Connection, owner: str, worker_id: str) -> None:
    parameters = {
        "lease_owner": owner,
        "lease_worker": worker_id,
        "expires_at": get_database_time(connection) + LEASE_TTL,
    }
    if not connection.execute(_RENEW_LEASE, parameters).rowcount:
        raise ClaimLostError(f"Another run has acquired {owner}'s lease, so this run stops. See `sonar status`.")


def release_lease(connection: Connection, owner: str, worker_id: str) -> None:
    connection.execute(delete(leases).where(leases.c.owner == owner, leases.c.worker == worker_id))


def revoke_lease(connection: Connection, owner: str) -> None:
    connection.execute(delete(leases).where(leases.c.owner == owner))


def get_last_heartbeats(connection: Connection) -> dict[str, datetime]:
    """Map the owner of each unreleased lease to the time of its last renewal, converted to the local clock."""
    clock_offset = get_utc_now() - get_database_time(connection)
    return {row.owner: row.expires_at - LEASE_TTL + clock_offset for row in connection.execute(select(leases))}
