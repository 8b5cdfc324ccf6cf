"""Merges an import into the queue: adds new issues, closes unreported issues, and resets no work."""

from dataclasses import dataclass
from operator import attrgetter

from sqlalchemy import Connection

from orchestrator.backlog.closing import (
    CLOSABLE_STATES,
    NOT_FOUND_CODES,
    close_issues,
    find_proven_absent_keys,
    is_issue_in_import_scope,
    reopen_issues,
)
from orchestrator.backlog.renumbering import assign_stored_keys
from orchestrator.domain.issues import SONARQUBE_SOURCE, Issue, IssueImport, ReasonCode, State
from orchestrator.errors import UsageError
from orchestrator.store import issue_queries, rules, source_fields
from orchestrator.store.transitions import transition_issues

STILL_REPORTED = "Merged, but its source still reports it. If the source has analysed the merge, `sonar retry` it."

_get_mutable_fields = attrgetter(*source_fields.MUTABLE_COLUMNS)
_get_location = attrgetter("path", "line", "line_hash")
_UPDATABLE_STATES = CLOSABLE_STATES | {State.CLOSED, State.MERGED}


@dataclass(frozen=True, slots=True)
class ImportCounts:
    reported_count: int
    added_count: int
    closed_count: int
    reopened_count: int
    merged_but_reported_count: int
    left_open_count: int = (
        0  # issues absent from a source that may be filtered, with no proof that their code has changed
    )


def merge_import(connection: Connection, issue_import: IssueImport, actor: str, current_user: str) -> ImportCounts:
    new_issues = {
        issue.key: issue for issue in assign_stored_keys(connection, issue_import)
    }  # stored keys are removed below
    reported_count = len(new_issues)
    absent_rows, keys_to_reopen, still_reported_keys, changed_issues, relocated_keys = [], [], [], [], []
    for row in source_fields.read_rows(connection, issue_import.project):
        key = row.key
        issue = new_issues.pop(key, None)
        if issue is None:
            if (row.state in CLOSABLE_STATES or row.state == State.MERGED) and is_issue_in_import_scope(
                issue_import, row
            ):
                absent_rows.append(row)
            continue
        # Ownership is recorded by path, so an import does not change the path of a CLAIMED issue.
        is_updatable = row.state in _UPDATABLE_STATES and (row.state != State.CLAIMED or row.path == issue.path)
        if is_updatable and _get_mutable_fields(issue) != row[: len(source_fields.MUTABLE_COLUMNS)]:
            changed_issues.append(issue)
            if row.state == State.BLOCKED and _get_location(row) != _get_location(issue):
                relocated_keys.append(key)
        if row.state == State.CLOSED or (row.state == State.MERGED and issue_import.is_base_scan):
            keys_to_reopen.append(key)
        elif row.state == State.MERGED and issue_import.source == SONARQUBE_SOURCE:
            still_reported_keys.append(key)
    if other_projects := source_fields.find_projects(connection, list(new_issues)):
        raise UsageError(
            f"These issues are already in the queue under {other_projects.pop()}. Import them as that project."
        )
    absent_issues = issue_queries.find_issues_by_keys(
        connection, find_proven_absent_keys(connection, issue_import, absent_rows)
    )
    closed_issues = [issue for issue in absent_issues if issue.state is not State.MERGED]
    left_open_count = sum(row.state != State.MERGED for row in absent_rows) - len(closed_issues)
    source_fields.insert_issues(connection, list(new_issues.values()))
    rules.save_rules(connection, issue_import.rules)
    source_fields.update_issues(connection, changed_issues)
    close_issues(connection, closed_issues, actor)
    keys_to_reopen += [
        issue.key
        for issue in issue_queries.find_issues_by_keys(connection, relocated_keys)
        if issue.reason_code in NOT_FOUND_CODES
    ]
    reopened_issues = []
    for issue in issue_queries.find_issues_by_keys(connection, keys_to_reopen):
        if issue.state is State.MERGED and _has_foreign_patch(issue, current_user):
            still_reported_keys.append(issue.key)
        else:
            reopened_issues.append(issue)
    reopen_issues(connection, reopened_issues, actor)
    flag_still_reported_issues(connection, issue_queries.find_issues_by_keys(connection, still_reported_keys), actor)
    flagged_issues = [issue for issue in absent_issues if issue.reason_code is ReasonCode.STILL_REPORTED]
    transition_issues(connection, flagged_issues, State.MERGED, actor=actor, reason=None)
    return ImportCounts(
        reported_count,
        len(new_issues),
        len(closed_issues),
        len(reopened_issues),
        len(still_reported_keys),
        left_open_count,
    )


def _has_foreign_patch(issue: Issue, current_user: str) -> bool:
    """Return whether the patch of `issue` belongs to a member other than `current_user`.

    Only the patch's owner reliably detects a revert, and reopening would discard the patch and its approval.
    """
    if issue.batch_id is None:
        return issue.rescanned is not None  # on a sheet, the patch is in another workspace
    return issue.assignee != current_user


def flag_still_reported_issues(connection: Connection, issues: list[Issue], actor: str) -> None:
    transition_issues(
        connection, issues, State.MERGED, actor=actor, reason=STILL_REPORTED, reason_code=ReasonCode.STILL_REPORTED
    )
