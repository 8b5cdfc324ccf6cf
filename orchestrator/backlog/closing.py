"""Decides when an absent issue is CLOSED, and restores its earlier state when it is reported again."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from orchestrator.domain.issues import TRANSITIONS, Issue, IssueImport, ReasonCode, State
from orchestrator.store import issue_queries
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import AnyRow
from orchestrator.store.transitions import RESET_FIELDS, transition_issues

# Work in progress and open patches are resolved by the pipeline and by `sync`.
CLOSABLE_STATES = frozenset(state for state, targets in TRANSITIONS.items() if State.CLOSED in targets)
# A CLOSED issue keeps these codes and their reason, and returns to the mapped state if it is reported again.
RESTORED_STATES = {
    ReasonCode.REJECTED: State.BLOCKED,
    ReasonCode.BLOCKED: State.BLOCKED,
    ReasonCode.GENERATED: State.BLOCKED,
    ReasonCode.DECLINED: State.DECLINED,
}
# The flagged code was not found at the stored location, so a new location reopens the issue.
NOT_FOUND_CODES = (ReasonCode.CODE_GONE, ReasonCode.FILE_MISSING)


def is_issue_in_import_scope(issue_import: IssueImport, row: AnyRow) -> bool:
    """Return whether `issue_import` covers the stored issue `row`, which is required for closing it."""
    # An issue without a category may belong to any category of its scanner.
    is_same_source = row.source == issue_import.source or row.source in issue_import.category_sources
    return issue_import.is_complete and is_same_source and row.path not in issue_import.unreadable_paths


def find_proven_absent_keys(
    connection: Connection, issue_import: IssueImport, absent_rows: Sequence[AnyRow]
) -> list[str]:
    """Return the keys in `absent_rows` that an unfiltered source omits or resolves, or whose code has changed."""
    unfiltered_sources = () if issue_import.may_be_filtered else issue_import.category_sources or {issue_import.source}
    absent_keys, unproven_rows = [], []
    for row in absent_rows:
        if row.source in unfiltered_sources or row.key in issue_import.resolved_keys:
            absent_keys.append(row.key)
        elif row.state in CLOSABLE_STATES:
            unproven_rows.append(row)
    if unproven_rows and issue_import.trace_to_base:
        path_chunks = split_into_chunks(sorted({row.path for row in unproven_rows}))
        locations = [
            location
            for paths in path_chunks
            for location in issue_queries.find_locations(connection, issue_import.project, paths)
        ]
        removed_keys = {key for key, location in issue_import.trace_to_base(locations).items() if location is None}
        absent_keys += [row.key for row in unproven_rows if row.key in removed_keys]
    return absent_keys


def close_issues(connection: Connection, issues: Sequence[Issue], actor: str) -> None:
    decided_issues, failed_issues, other_issues = [], [], []
    for issue in issues:
        if issue.reason_code in RESTORED_STATES and issue.state is RESTORED_STATES[issue.reason_code]:
            decided_issues.append(issue)
        elif issue.state is State.BLOCKED and issue.reason_code is None:
            failed_issues.append(issue)
        else:
            other_issues.append(replace(issue, analysis=None) if issue.state is State.BLOCKED else issue)
    transition_issues(connection, decided_issues, State.CLOSED, actor=actor, batch_id=None)
    transition_issues(
        connection, failed_issues, State.CLOSED, actor=actor, batch_id=None, reason_code=ReasonCode.BLOCKED
    )
    transition_issues(
        connection, other_issues, State.CLOSED, actor=actor, batch_id=None, reason="Its source no longer reports it."
    )


def reopen_issues(connection: Connection, issues: Sequence[Issue], actor: str) -> None:
    for reason_code, state in RESTORED_STATES.items():
        transition_issues(
            connection, [issue for issue in issues if issue.reason_code is reason_code], state, actor=actor
        )
    other_issues = [_clear_finished_work(issue) for issue in issues if issue.reason_code not in RESTORED_STATES]
    transition_issues(connection, other_issues, State.WAITING, actor=actor, assignee=None, **RESET_FIELDS)


def _clear_finished_work(issue: Issue) -> Issue:
    """Return `issue` without its analysis, and without its ticket if MERGED. A CLOSED `issue` is unchanged."""
    if issue.state is State.CLOSED:
        return issue
    # The merge has closed the ticket, so further work needs a new ticket.
    return replace(issue, analysis=None, ticket=None if issue.state is State.MERGED else issue.ticket)
