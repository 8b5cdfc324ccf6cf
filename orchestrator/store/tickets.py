"""Queries that relate patches and issues to Jira tickets without loading whole records."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, case, func, select

from orchestrator.domain.issues import State
from orchestrator.store.tables import batches, issues, memos

_FINAL_STATES = (State.MERGED, State.DECLINED, State.CLOSED)


def list_patches(connection: Connection, project: str, states: Collection[State]) -> Sequence[Row[Any]]:
    """Return id, owner, state, ticket and digest of the patches that have a ticket, in patch order."""
    query = select(*(batches.c[column_name] for column_name in ("id", "owner", "state", "ticket", "digest"))).where(
        batches.c.project == project,
        batches.c.state.in_(list(states)),
        batches.c.ticket.is_not(None),
        batches.c.digest.is_not(None),
    )
    return connection.execute(query.order_by(batches.c.sequence)).all()


def list_finished_tickets(connection: Connection, project: str, owner: str | None) -> list[str]:
    """Return the tickets with no open issue and at least one MERGED issue, assigned to `owner` unless that is None."""
    is_merged = issues.c.state == State.MERGED
    if owner is not None:
        is_merged &= issues.c.assignee == owner
    query = (
        select(issues.c.ticket)
        .where(issues.c.project == project, issues.c.ticket.is_not(None))
        .group_by(issues.c.ticket)
        .having(func.count(case((is_merged, 1))) > 0)
        .having(func.count(case((issues.c.state.not_in(_FINAL_STATES), 1))) == 0)
    )
    return list(connection.scalars(query.order_by(issues.c.ticket)))


def get_values_by_prefix(connection: Connection, prefix: str) -> dict[str, str]:
    """Return the key-value pairs whose key starts with `prefix`, with the prefix removed."""
    query = select(memos).where(memos.c.name.startswith(prefix, autoescape=True))
    return {key.removeprefix(prefix): value for key, value in connection.execute(query)}
