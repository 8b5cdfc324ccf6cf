"""Stores batches, and the decisions on their patches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from orchestrator.domain.batches import Batch, Decision, get_patch_sort_key
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.issues import FIXED, Issue, State, get_utc_now
from orchestrator.store import issue_queries, transitions
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import AnyRow
from orchestrator.store.tables import batches, decisions, issues

_SCALAR_FIELDS = (
    "project",
    "owner",
    "fixer",
    "ticket",
    "base",
    "digest",
    "sequence",
    "pins",
    "patch",
    "updated_at",
)
_UPDATE_BATCH = update(batches).where(batches.c.id == bindparam("batch_id"))
_SELECT_DECISIONS = (
    select(decisions)
    .where(decisions.c.batch_id == bindparam("batch_id"), decisions.c.digest == bindparam("digest"))
    .order_by(decisions.c.id.desc())
)


def save_batch(
    connection: Connection,
    batch: Batch,
    state: State,
    *,
    actor: str,
    error: transitions.LoggedError | None = None,
    **issue_changes: Any,
) -> Batch:
    """Insert or update `batch`, and transition its issues to `state` with `issue_changes`."""
    if state in FIXED:
        issue_changes["evidence_level"] = batch.evidence_level.value
    updated_issues = transitions.transition_issues(
        connection, batch.issues, state, actor=actor, error=error, batch_id=batch.id, **issue_changes
    )
    batch = replace(batch, state=state, issues=tuple(updated_issues), updated_at=get_utc_now())
    column_values = {field_name: getattr(batch, field_name) for field_name in _SCALAR_FIELDS}
    column_values |= {"state": state, "paths": batch.paths, "evidence": batch.evidence.model_dump_json()}
    if not connection.execute(_UPDATE_BATCH, {"batch_id": batch.id, **column_values}).rowcount:
        connection.execute(insert(batches), {"id": batch.id, **column_values})
    return batch


def set_base_commit(connection: Connection, batch_ids: Sequence[str], base_commit: str) -> None:
    """Record `base_commit` as the latest commit known to contain the MERGED batches among `batch_ids`."""
    for chunk in split_into_chunks(batch_ids):
        is_merged = batches.c.state == State.MERGED
        connection.execute(update(batches).where(batches.c.id.in_(chunk), is_merged).values(base=base_commit))


def get_base_commits(connection: Connection, project: str) -> list[str]:
    query = select(batches.c.base).where(batches.c.project == project, batches.c.base.is_not(None))
    return list(connection.scalars(query.distinct()))


def get_next_sequence_number(connection: Connection) -> int:
    return (connection.scalar(select(func.max(batches.c.sequence))) or 0) + 1


def find_batches_by_states(
    connection: Connection, states: Collection[State], *, project: str | None = None, owner: str | None = None
) -> list[Batch]:
    """Return the batches in `states`, in patch order."""
    conditions: list[ColumnElement[bool]] = [batches.c.state.in_(list(states))]
    if project is not None:
        conditions.append(batches.c.project == project)
    if owner is not None:
        conditions.append(batches.c.owner == owner)
    return _load_batches(connection, conditions)


def find_batches_by_ids(connection: Connection, batch_ids: Iterable[str | None]) -> list[Batch]:
    unique_ids = list({batch_id for batch_id in batch_ids if batch_id})
    loaded_batches = [
        batch
        for chunk in split_into_chunks(unique_ids)
        for batch in _load_batches(connection, [batches.c.id.in_(chunk)])
    ]
    return sorted(loaded_batches, key=get_patch_sort_key)


def find_ids_by_states(connection: Connection, states: Collection[State], project: str) -> set[str]:
    query = select(batches.c.id).where(batches.c.state.in_(list(states)), batches.c.project == project)
    return set(connection.scalars(query))


def requeue_batch(connection: Connection, batch: Batch, reason: str, actor: str) -> list[Issue]:
    """Transition the issues of `batch`, whose patch is obsolete, to CLAIMED.

    The issues keep a model's analysis, and no attempt is counted.
    """
    issues = [replace(issue, analysis=None) for issue in batch.issues] if batch.fixer else batch.issues
    return transitions.transition_issues(
        connection, issues, State.CLAIMED, actor=actor, batch_id=None, rescanned=None, reason=reason
    )


def find_project_owners(connection: Connection, states: Collection[State]) -> dict[str, set[str]]:
    """Map each project that has batches in `states` to the owners of those batches."""
    owners = defaultdict(set)
    query = select(batches.c.project, batches.c.owner).where(batches.c.state.in_(list(states)))
    for project, owner in connection.execute(query.distinct()):
        owners[project].add(owner)
    return owners


def record_decision(connection: Connection, decision: Decision) -> None:
    connection.execute(insert(decisions), asdict(decision))


def get_decision(connection: Connection, batch: Batch) -> Decision | None:
    """Return the latest decision for `batch.digest`. A decision on an earlier patch is ignored."""
    row = connection.execute(_SELECT_DECISIONS, {"batch_id": batch.id, "digest": batch.digest}).mappings().first()
    return (
        Decision(**{column_name: value for column_name, value in row.items() if column_name != "id"}) if row else None
    )


def _load_batches(connection: Connection, conditions: list[ColumnElement[bool]]) -> list[Batch]:
    issues_by_batch: dict[str | None, list[Issue]] = defaultdict(list)
    is_in_batch = issues.c.batch_id.in_(select(batches.c.id).where(*conditions))
    query = issue_queries.select_issues().where(is_in_batch).order_by(*issue_queries.PATH_ORDER)
    for issue in issue_queries.fetch_issues(connection, query):
        issues_by_batch[issue.batch_id].append(issue)
    rows = connection.execute(select(batches).where(*conditions).order_by(batches.c.updated_at))
    return sorted(
        (_to_batch(row, issues_by_batch[row.id]) for row in rows if row.id in issues_by_batch), key=get_patch_sort_key
    )


def _to_batch(row: AnyRow, batch_issues: list[Issue]) -> Batch:
    return Batch(
        id=row.id,
        state=State(row.state),
        issues=tuple(sorted(batch_issues, key=Issue.get_sort_key)),
        paths=tuple(row.paths),
        evidence=Evidence.model_validate_json(row.evidence),
        **{field_name: getattr(row, field_name) for field_name in _SCALAR_FIELDS},
    )
