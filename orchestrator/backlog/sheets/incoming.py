"""Applies other members' log entries to the local database. They overwrite local changes, published or not."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from orchestrator.backlog.closing import RESTORED_STATES
from orchestrator.backlog.sheets.records import INITIAL_STATUS, STATUS_COLUMNS, Kind, SourceRecord, decode_status
from orchestrator.domain.issues import FILE_OWNING, IN_PROGRESS, OPEN_PATCH, Issue, Rule, State, get_utc_now
from orchestrator.store import batches, issue_queries, key_value, replica, replication, rules, source_fields
from orchestrator.store.ownership import ProjectFile, get_file
from orchestrator.store.replica import Entry

_BATCH_STATES = IN_PROGRESS | OPEN_PATCH


def apply_entries(connection: Connection, entries: Iterable[Entry]) -> None:
    values_by_kind: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        values_by_kind[entry.kind][entry.name] = entry.value
    rules.save_rules(connection, [Rule(key, *json.loads(value)) for key, value in values_by_kind[Kind.RULE].items()])
    for key_name, value in values_by_kind[Kind.KEY_VALUE].items():
        key_value.set_value(connection, key_name, json.loads(value))
    added_keys = _store_source_records(connection, values_by_kind[Kind.SOURCE])
    # Apply the status records that arrived before the source record of their issue.
    pending_statuses = {
        key: entry.value for key, entry in replica.get_entries(connection, Kind.STATUS, added_keys).items()
    }
    if values_by_kind[Kind.SOURCE] or values_by_kind[Kind.STATUS]:
        store_statuses(connection, pending_statuses | values_by_kind[Kind.STATUS])


def store_statuses(connection: Connection, encoded_statuses: Mapping[str, str]) -> None:
    """Store `encoded_statuses`, which maps issue keys to encoded status records.

    An issue whose owner or state changes leaves its batch, so `transition_issues` rejects the previous owner's late
    results.
    """
    timestamp, changes = get_utc_now(), []
    for old_issue in issue_queries.find_issues_by_keys(connection, list(encoded_statuses)):
        new_issue = decode_status(encoded_statuses[old_issue.key]).apply_to_issue(old_issue)
        if _is_stale_merged_status(connection, old_issue, new_issue):
            continue
        if (new_issue.state, new_issue.assignee, new_issue.claimed_at) != (
            old_issue.state,
            old_issue.assignee,
            old_issue.claimed_at,
        ):
            new_issue = replace(
                new_issue,
                batch_id=None,
                analysis=old_issue.analysis if _should_keep_analysis(old_issue, new_issue) else None,
                updated_at=timestamp,
            )
        changes.append((old_issue, new_issue))
    _requeue_remaining_issues(
        connection, [old_issue for old_issue, new_issue in changes if old_issue.batch_id != new_issue.batch_id]
    )
    updated_issues = [new_issue for _, new_issue in changes]
    replication.overwrite_issues(connection, updated_issues, (*STATUS_COLUMNS, "batch_id", "analysis", "updated_at"))
    replication.record_transitions(connection, changes)
    replication.set_extra_paths(
        connection,
        updated_issues,
        {key: decode_status(encoded_status).borrowed for key, encoded_status in encoded_statuses.items()},
    )
    replication.rebuild_derived_rows(connection)


def _is_stale_merged_status(connection: Connection, old_issue: Issue, new_issue: Issue) -> bool:
    """Return whether `new_issue` has a stale MERGED status for a reverted patch that this workspace has restored."""
    if (
        new_issue.state is not State.MERGED
        or old_issue.state is State.MERGED
        or new_issue.claimed_at != old_issue.claimed_at
    ):
        return False
    return any(batch.evidence.is_reverted for batch in batches.find_batches_by_ids(connection, [old_issue.batch_id]))


def _should_keep_analysis(old_issue: Issue, new_issue: Issue) -> bool:
    """Return whether `new_issue` keeps `old_issue.analysis`, which the log does not store.

    The analysis is kept when the issue is closed, reopened or claimed.
    """
    if new_issue.state is State.CLOSED:
        return old_issue.state in (State.WAITING, State.CLAIMED)
    is_decided = old_issue.reason_code in RESTORED_STATES
    return (
        old_issue.state in (State.WAITING, State.CLOSED)
        and new_issue.state in (State.WAITING, State.CLAIMED)
        and not is_decided
    )


def undo_expired_claims(connection: Connection, files: Collection[ProjectFile]) -> None:
    """Revert unpublished claims on `files`, whose locks have expired, if another member now owns the file."""
    owning_issues = issue_queries.find_issues(connection, issue_queries.IssueFilter(states=FILE_OWNING))
    owning_issues = [issue for issue in owning_issues if get_file(issue) in files]
    entries = replica.get_entries(connection, Kind.STATUS, [issue.key for issue in owning_issues])
    logged_statuses = {
        issue.key: entries[issue.key].value if issue.key in entries else INITIAL_STATUS for issue in owning_issues
    }
    published_keys = {
        issue.key for issue in owning_issues if decode_status(logged_statuses[issue.key]).state in FILE_OWNING
    }
    owners = {get_file(issue): issue.assignee for issue in owning_issues if issue.key in published_keys}
    conflicting_issues = [
        issue for issue in owning_issues if owners.get(get_file(issue), issue.assignee) != issue.assignee
    ]
    store_statuses(
        connection,
        {issue.key: logged_statuses[issue.key] for issue in conflicting_issues if issue.key not in published_keys},
    )


def _store_source_records(connection: Connection, encoded_records: Mapping[str, str]) -> list[str]:
    """Insert or update the issues in `encoded_records`, and return the keys of the inserted issues."""
    issues = [
        Issue(key=key, **SourceRecord(*json.loads(encoded_record))._asdict())
        for key, encoded_record in encoded_records.items()
    ]
    stored_keys = {issue.key for issue in issue_queries.find_issues_by_keys(connection, list(encoded_records))}
    replication.overwrite_issues(
        connection, [issue for issue in issues if issue.key in stored_keys], (*SourceRecord._fields, "rank")
    )
    source_fields.insert_issues(connection, [issue for issue in issues if issue.key not in stored_keys])
    return [key for key in encoded_records if key not in stored_keys]


def _requeue_remaining_issues(connection: Connection, removed_issues: Collection[Issue]) -> None:
    """Requeue the issues that share a batch with `removed_issues`, and keep their analyses."""
    removed_keys = {issue.key for issue in removed_issues}
    for batch in batches.find_batches_by_ids(
        connection, (issue.batch_id for issue in removed_issues if issue.state in _BATCH_STATES)
    ):
        remaining_batch = replace(batch, issues=tuple(issue for issue in batch.issues if issue.key not in removed_keys))
        batches.requeue_batch(
            connection, remaining_batch, "Another issue of its batch has changed owner or state.", "sheet"
        )
