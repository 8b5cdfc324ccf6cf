"""Changes the state of issues, and writes their history in the same transaction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, delete, exists

from orchestrator.domain.issues import FILE_OWNING, FIXED, IN_PROGRESS, TRANSITIONS, Issue, State, get_utc_now
from orchestrator.errors import ClaimLostError
from orchestrator.store import bulk, ownership, tables
from orchestrator.store.bulk import to_json_text, to_timestamp_text
from orchestrator.store.database import split_into_chunks

# The field values of an issue whose work restarts. The caller decides whether it keeps its `analysis`.
RESET_FIELDS: dict[str, Any] = {
    "batch_id": None,
    "reason": None,
    "analysis_attempts": 0,
    "fix_attempts": 0,
    "rescanned": None,
}

_ANALYSIS_STATES = (State.ANALYZING, State.REVIEW_ANALYSIS)
_SCALAR_FIELDS = (
    "assignee",
    "reason",
    "ticket",
    "batch_id",
    "analysis_attempts",
    "fix_attempts",
    "rescanned",
    "evidence_level",
)
_UPDATED_COLUMNS = (
    *_SCALAR_FIELDS,
    "state",
    "reason_code",
    "feedback",
    "rejections",
    "analysis",
    "claimed_at",
    "updated_at",
)
# Optimistic locking: the row must still have the state, assignee and batch that the caller read.
_UPDATE_IF_UNCHANGED = (
    f"UPDATE issues SET {', '.join(f'{name} = ?' for name in _UPDATED_COLUMNS)} "
    "WHERE key = ? AND state = ? AND coalesce(assignee, '') = ? AND coalesce(batch_id, '') = ?"
)
_HISTORY_COLUMNS = ("issue_key", "attempt_number")
_TRANSITION_COLUMNS = (*_HISTORY_COLUMNS, "from_status", "to_status", "transitioned_at", "triggered_by", "notes")
_EXECUTION_COLUMNS = (
    *_HISTORY_COLUMNS,
    "phase",
    "status",
    "started_at",
    "completed_at",
    "duration_ms",
    "error_message",
)
_ERROR_COLUMNS = (*_HISTORY_COLUMNS, "phase", "error_type", "error_message", "review_suggestions", "created_at")
_EXECUTION_STATUSES = {State.BLOCKED: "blocked", State.CLAIMED: "superseded", State.WAITING: "superseded"}

_get_scalar_fields = attrgetter(*_SCALAR_FIELDS)


@dataclass(frozen=True, slots=True)
class LoggedError:
    kind: str  # the step or check that failed
    message: str
    suggestions: tuple[str, ...] = ()
    consumes_attempt: bool = False


def transition_issues(
    connection: Connection,
    issues: Sequence[Issue],
    state: State,
    *,
    actor: str,
    error: LoggedError | None = None,
    **changes: Any,
) -> list[Issue]:
    """Store `issues` in `state`, with `changes` to their fields. `state` may equal their current state.

    A new `reason` without a `reason_code` clears the previous code.
    """
    if "reason" in changes:
        changes.setdefault("reason_code", None)
    timestamp = get_utc_now()
    updated_issues: list[Issue] = []
    for chunk in split_into_chunks(issues):
        new_issues = [_apply_transition(issue, state, timestamp, error, changes) for issue in chunk]
        _update_issues(connection, chunk, new_issues)
        _write_history(connection, chunk, new_issues, actor, error)
        updated_issues += new_issues
    if state not in FILE_OWNING:
        ownership.release_files(connection, [issue for issue in issues if issue.state in FILE_OWNING])
    _delete_empty_batches(connection, issues, updated_issues)
    return updated_issues


def rename_paths(connection: Connection, issues: Sequence[Issue], renames: Mapping[str, str]) -> list[Issue]:
    """Apply `renames` (old path to new path) to the paths, analysis files and file locks of `issues`."""
    renamed_issues = []
    for issue in issues:
        analysis = issue.analysis
        if analysis and analysis.get("files"):
            analysis = analysis | {"files": [renames.get(path, path) for path in analysis["files"]]}
        renamed_issues.append(replace(issue, path=renames.get(issue.path, issue.path), analysis=analysis))
    if rows := [(issue.path, to_json_text(issue.analysis), issue.key, issue.state.value) for issue in renamed_issues]:
        bulk.execute_many(connection, "UPDATE issues SET path = ?, analysis = ? WHERE key = ? AND state = ?", rows)
    ownership.rename_files(connection, issues, renames)
    return renamed_issues


def get_attempt_number(issue: Issue) -> int:
    return 1 + (issue.analysis_attempts if issue.state in _ANALYSIS_STATES else issue.fix_attempts)


def _apply_transition(
    issue: Issue, state: State, timestamp: datetime, error: LoggedError | None, changes: dict[str, Any]
) -> Issue:
    if state is not issue.state and state not in TRANSITIONS[issue.state]:
        raise ValueError(f"{issue.key} cannot transition from {issue.state} to {state}")
    if error and error.consumes_attempt:
        counter_field = "analysis_attempts" if issue.state in _ANALYSIS_STATES else "fix_attempts"
        changes = {counter_field: get_attempt_number(issue), **changes}
    if issue.evidence_level and state not in FIXED:
        changes = {**changes, "evidence_level": None}
    is_unchanged = state is issue.state and error is None
    updated_issue = replace(issue, state=state, updated_at=issue.updated_at if is_unchanged else timestamp, **changes)
    if state is State.BLOCKED and not updated_issue.reason:
        raise ValueError(f"{issue.key} cannot be blocked without a reason")
    return updated_issue


def _update_issues(connection: Connection, old_issues: Sequence[Issue], new_issues: Sequence[Issue]) -> None:
    rows = [
        (
            *_get_scalar_fields(new_issue),
            *(new_issue.state.value, new_issue.reason_code and new_issue.reason_code.value),
            *(to_json_text(new_issue.feedback), to_json_text(new_issue.rejections), to_json_text(new_issue.analysis)),
            *(to_timestamp_text(new_issue.claimed_at), to_timestamp_text(new_issue.updated_at)),
            *(old_issue.key, old_issue.state.value, old_issue.assignee or "", old_issue.batch_id or ""),
        )
        for old_issue, new_issue in zip(old_issues, new_issues, strict=True)
    ]
    if bulk.execute_many(connection, _UPDATE_IF_UNCHANGED, rows) != len(rows):
        raise ClaimLostError(
            f"Another process changed {old_issues[0].key} or another issue of this update, so nothing was stored. "
            f"Run `sonar show {old_issues[0].key}` to see its state."
        )


def _write_history(
    connection: Connection,
    old_issues: Sequence[Issue],
    new_issues: Sequence[Issue],
    actor: str,
    error: LoggedError | None,
) -> None:
    transitions, executions, errors = [], [], []
    for old_issue, new_issue in zip(old_issues, new_issues, strict=True):
        if new_issue.state is old_issue.state and error is None:
            continue
        timestamp = new_issue.updated_at or get_utc_now()
        common_values = (old_issue.key, get_attempt_number(old_issue), old_issue.state.value)
        transitions.append(
            (*common_values, new_issue.state.value, to_timestamp_text(timestamp), actor, new_issue.reason)
        )
        if old_issue.state in IN_PROGRESS:
            started_at, status = (
                old_issue.updated_at or timestamp,
                _EXECUTION_STATUSES.get(new_issue.state, "failed" if error else "success"),
            )
            timing = (
                to_timestamp_text(started_at),
                to_timestamp_text(timestamp),
                (timestamp - started_at).total_seconds() * 1000,
            )
            executions.append((*common_values, status, *timing, error and error.message[:200]))
        if error:
            errors.append(
                (
                    *common_values,
                    str(error.kind),
                    error.message,
                    json.dumps(error.suggestions),
                    to_timestamp_text(timestamp),
                )
            )
    bulk.insert_rows(connection, tables.state_transitions, _TRANSITION_COLUMNS, transitions)
    bulk.insert_rows(connection, tables.issue_executions, _EXECUTION_COLUMNS, executions)
    bulk.insert_rows(connection, tables.error_log, _ERROR_COLUMNS, errors)


def _delete_empty_batches(connection: Connection, old_issues: Sequence[Issue], new_issues: Sequence[Issue]) -> None:
    previous_batch_ids = {
        old_issue.batch_id
        for old_issue, new_issue in zip(old_issues, new_issues, strict=True)
        if old_issue.batch_id != new_issue.batch_id
    }
    for chunk in split_into_chunks(list(previous_batch_ids - {None})):
        has_issues = exists().where(tables.issues.c.batch_id == tables.batches.c.id)
        connection.execute(delete(tables.batches).where(tables.batches.c.id.in_(chunk), ~has_issues))
