"""Aggregate and history queries for the dashboard."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, case, cast, exists, func, or_, select

from orchestrator.domain.issues import IN_PROGRESS, OPEN_PATCH, Issue, State
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import PATH_ORDER, fetch_issues, select_issues
from orchestrator.store.tables import (
    batches,
    decisions,
    error_log,
    expenses,
    issue_executions,
    issues,
    state_transitions,
)

Rows = Sequence[Any]  # each query defines the fields of its rows

_SEARCH_COLUMNS = ("key", "project", "path", "rule", "message", "state", "assignee", "reason", "ticket")
_COUNT = func.count().label("number")
_LATEST_FIRST = (issues.c.updated_at.desc().nulls_last(), *PATH_ORDER)
_KEY_SEPARATOR = "\x1f"


def get_change_token(connection: Connection) -> str:
    """Return a token that changes when an issue is added or changes state, or an open patch is stored again."""
    queries = (
        select(func.max(state_transitions.c.transition_id)),
        select(func.count()).select_from(issues),
        select(func.max(batches.c.updated_at)).where(batches.c.state.in_(list(OPEN_PATCH))),
    )
    return "/".join(str(connection.scalar(query)) for query in queries)


def count_imports_by_second(connection: Connection) -> Rows:
    """Return the number of imported issues for each second that has any."""
    second_column = _truncate_to_second(issues.c.created_at)
    return connection.execute(select(second_column, _COUNT).group_by(second_column)).all()


def count_transitions_by_second(connection: Connection, states: Collection[State]) -> Rows:
    """Return second, old state, new state and count for the transitions into and out of `states`."""
    transitions = state_transitions.c
    group_columns = (_truncate_to_second(transitions.transitioned_at), transitions.from_status, transitions.to_status)
    is_included = or_(transitions.to_status.in_(list(states)), transitions.from_status.in_(list(states)))
    return connection.execute(select(*group_columns, _COUNT).where(is_included).group_by(*group_columns)).all()


def list_latest_transitions(connection: Connection, limit: int) -> Rows:
    query = select(state_transitions).order_by(state_transitions.c.transition_id.desc())
    return connection.execute(query.limit(limit)).all()


def list_transitions(connection: Connection, keys: Sequence[str]) -> Rows:
    query = select(state_transitions).order_by(state_transitions.c.transition_id)
    return [
        row
        for chunk in split_into_chunks(keys)
        for row in connection.execute(query.where(state_transitions.c.issue_key.in_(chunk)))
    ]


def list_recently_processed_keys(connection: Connection, limit: int) -> list[str]:
    """Return one issue key for each of the `limit` batches that most recently completed a phase."""
    executions = issue_executions.c
    latest_query = select(executions.issue_key, executions.execution_id).order_by(executions.execution_id.desc())
    recent_executions = latest_query.limit(limit * 500).subquery()
    query = select(func.min(issues.c.key)).join(recent_executions, recent_executions.c.issue_key == issues.c.key)
    grouped_query = query.group_by(func.coalesce(issues.c.batch_id, issues.c.path))
    return list(
        connection.scalars(grouped_query.order_by(func.max(recent_executions.c.execution_id).desc()).limit(limit))
    )


def get_phase_durations(connection: Connection) -> Rows:
    executions = issue_executions.c
    query = select(
        executions.phase,
        _COUNT,
        func.count().filter(executions.status.in_(["failed", "blocked"])).label("failed"),
        (func.avg(executions.duration_ms) / 1000).label("mean"),
        (func.min(executions.duration_ms) / 1000).label("shortest"),
        (func.max(executions.duration_ms) / 1000).label("longest"),
    )
    return connection.execute(query.group_by(executions.phase)).all()


def group_errors(connection: Connection) -> list[tuple[str, str, list[str]]]:
    """Return step, sample message and issue keys per step and message prefix, the most frequent first."""
    message_prefix = func.substr(error_log.c.error_message, 1, 160)
    # Select the whole message, because a truncated secret can no longer be redacted.
    sample_message = func.min(error_log.c.error_message)
    query = select(
        error_log.c.error_type, sample_message, func.aggregate_strings(error_log.c.issue_key, _KEY_SEPARATOR)
    )
    rows = connection.execute(query.group_by(error_log.c.error_type, message_prefix).order_by(func.count().desc()))
    return [(error_type, message, keys.split(_KEY_SEPARATOR)) for error_type, message, keys in rows]


def count_failed_attempts(connection: Connection) -> Rows:
    """Return state, failed attempts and issue count. A retry resets the counters, so the history is read too."""
    transitions = state_transitions.c
    history_query = (
        select(transitions.issue_key, (func.max(transitions.attempt_number) - 1).label("failures"))
        .where(transitions.attempt_number > 1)
        .group_by(transitions.issue_key)
        .subquery()
    )
    current_failure_count = issues.c.analysis_attempts + issues.c.fix_attempts
    failure_count = case(
        (history_query.c.failures > current_failure_count, history_query.c.failures), else_=current_failure_count
    ).label("failures")
    issue_failures = (
        select(issues.c.state, failure_count)
        .outerjoin(history_query, history_query.c.issue_key == issues.c.key)
        .subquery()
    )
    return connection.execute(select(*issue_failures.c, _COUNT).group_by(*issue_failures.c)).all()


def list_usage(connection: Connection) -> Rows:
    """Return every agent, test and scan run, ordered by end time."""
    columns = (expenses.c[column_name] for column_name in ("at", "seconds", "owner", "kind", "cost_usd"))
    return connection.execute(select(*columns).order_by(expenses.c.at)).all()


def list_top_files(connection: Connection, limit: int) -> Rows:
    """Return project, path, state and count for the `limit` files with the most issues."""
    file_columns = (issues.c.project, issues.c.path)
    top_files = (
        select(*file_columns)
        .group_by(*file_columns)
        .order_by(func.count().desc(), *file_columns)
        .limit(limit)
        .subquery()
    )
    query = select(*file_columns, issues.c.state, _COUNT).join(
        top_files, (top_files.c.project == issues.c.project) & (top_files.c.path == issues.c.path)
    )
    return connection.execute(query.group_by(*file_columns, issues.c.state)).all()


def list_finished_patches(connection: Connection) -> Rows:
    """Return `id`, `updated_at` and `approved` of each patch that is open or being verified again, oldest first."""
    is_verifying = (batches.c.state == State.TESTING) & batches.c.sequence.is_not(None)
    has_approval = exists().where(
        decisions.c.batch_id == batches.c.id, decisions.c.digest == batches.c.digest, decisions.c.approved
    )
    is_approved = (batches.c.state == State.APPROVED) | (is_verifying & has_approval)
    query = select(batches.c.id, batches.c.updated_at, is_approved.label("approved"))
    finished_query = query.where(batches.c.state.in_(list(OPEN_PATCH)) | is_verifying)
    return connection.execute(finished_query.order_by(batches.c.updated_at)).all()


def list_active_batches(connection: Connection) -> Rows:
    """Return one row per batch in progress, ordered by the time at which it entered its state."""
    started_at = func.min(issues.c.updated_at).label("since")
    group_columns = (issues.c.batch_id, issues.c.assignee, issues.c.state)
    query = select(*group_columns, func.min(issues.c.path).label("path"), started_at, _COUNT)
    active_query = query.where(issues.c.state.in_(list(IN_PROGRESS)))
    return connection.execute(active_query.group_by(*group_columns).order_by(started_at)).all()


def search_issues(connection: Connection, search_text: str, limit: int) -> tuple[list[Issue], int]:
    """Return the `limit` latest issues that contain every word of `search_text`, and the total match count."""
    conditions = _build_search_conditions(search_text)
    is_not_started = issues.c.state.in_([State.WAITING, State.CLAIMED])
    matching_issues = fetch_issues(
        connection, select_issues().where(*conditions).order_by(is_not_started, *_LATEST_FIRST).limit(limit)
    )
    return matching_issues, connection.scalar(select(func.count()).select_from(issues).where(*conditions)) or 0


def search_reasons(connection: Connection, search_text: str, states: Collection[State]) -> Rows:
    """Return key, state, reason, reason code and attempt counters of the matching issues in `states`."""
    column_names = ("key", "state", "reason", "reason_code", "analysis_attempts", "fix_attempts")
    query = select(*(issues.c[column_name] for column_name in column_names)).where(issues.c.state.in_(list(states)))
    return connection.execute(query.where(*_build_search_conditions(search_text)).order_by(*_LATEST_FIRST)).all()


def _build_search_conditions(search_text: str) -> list[ColumnElement[bool]]:
    return [
        or_(*(issues.c[column_name].icontains(word, autoescape=True) for column_name in _SEARCH_COLUMNS))
        for word in search_text.replace("\0", " ").split()[:10]
    ]


def _truncate_to_second(column: ColumnElement[Any]) -> ColumnElement[str]:
    """Format `column` as `2030-01-31 12:00:00`, identically on SQLite and PostgreSQL."""
    return func.substr(cast(column, Text), 1, 19).label("second")
