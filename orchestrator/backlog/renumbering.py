"""Assigns each scanned finding the key of the corresponding stored issue.

A generated key depends on the path and the occurrence number. Both change while the finding stays the same: after
a rename, and when an equal line above it is fixed.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from sqlalchemy import Connection

from orchestrator.domain.issues import FIXED, SONARQUBE_SOURCE, Issue, IssueImport, Location, State, strip_category
from orchestrator.store import source_fields
from orchestrator.store.issue_queries import AnyRow

_Signature = tuple[str, str, str | None]  # rule, path, line hash
_RESOLVED_STATES = (State.MERGED, State.CLOSED)


def assign_stored_keys(connection: Connection, issue_import: IssueImport) -> list[Issue]:
    if issue_import.source == SONARQUBE_SOURCE:
        return issue_import.issues
    rows = _load_rows_of_changed_files(connection, issue_import)
    if not rows:
        return issue_import.issues
    locations = _trace_rows(issue_import, rows)
    new_paths = {row.path: location.path for row in rows if (location := locations.get(row.key))}
    row_groups, issue_groups = defaultdict(list), defaultdict(list)
    for row in rows:
        row_groups[row.rule, new_paths.get(row.path, row.path), row.line_hash].append(row)
    for issue in issue_import.issues:
        if _get_signature(issue) in row_groups:
            issue_groups[_get_signature(issue)].append(issue)
    stored_keys: dict[str, str] = {}
    for signature, issues in issue_groups.items():
        stored_keys |= _match_keys_in_group(issues, row_groups[signature], locations)

    used_keys = {row.key for row in rows}
    for issue in issue_import.issues:
        if (
            issue.key not in stored_keys and issue.key in used_keys
        ):  # a new finding, whose generated key is already in use
            key = issue.key
            while key in used_keys:
                key = hashlib.sha256(key.encode()).hexdigest()[:16]
            stored_keys[issue.key] = key
            used_keys.add(key)
    return [
        issue if stored_keys.get(issue.key, issue.key) == issue.key else replace(issue, key=stored_keys[issue.key])
        for issue in issue_import.issues
    ]


def _load_rows_of_changed_files(connection: Connection, issue_import: IssueImport) -> list[AnyRow]:
    """Return the stored rows of `issue_import.source`, except in files where no key or line has changed."""
    issues_by_key = {issue.key: issue for issue in issue_import.issues}
    paths = set()
    for row in source_fields.read_rows(connection, issue_import.project):
        issue = issues_by_key.get(row.key)
        if issue is None or (issue.path, issue.line) != (row.path, row.line) or row.state in _RESOLVED_STATES:
            paths.add(row.path)
    rows = source_fields.read_rows(connection, issue_import.project) if paths else ()
    return [row for row in rows if row.path in paths and strip_category(row.source) == issue_import.source]


def _trace_rows(issue_import: IssueImport, rows: Sequence[AnyRow]) -> dict[str, Location | None]:
    """Trace `rows` through the history, but only in files that may have been renamed or have equal findings."""
    if issue_import.trace_to_scanned_commit is None:
        return {}
    paths = {row.path for row in rows} - {issue.path for issue in issue_import.issues}
    # Line numbers of resolved issues are outdated, so they are traced separately, and only to detect renames.
    locations = issue_import.trace_to_scanned_commit(
        [row for row in rows if row.path in paths and row.state in _RESOLVED_STATES]
    )
    unresolved_rows = [row for row in rows if row.state not in _RESOLVED_STATES]
    for issue_group in (unresolved_rows, issue_import.issues):
        signatures = set()
        for signature in map(_get_signature, issue_group):
            if signature in signatures:
                paths.add(signature[1])
            signatures.add(signature)
    return locations | issue_import.trace_to_scanned_commit([row for row in unresolved_rows if row.path in paths])


def _match_keys_in_group(
    issues: Sequence[Issue], rows: Sequence[AnyRow], locations: Mapping[str, Location | None]
) -> dict[str, str]:
    """Map generated keys to stored keys, for findings with one signature. `issues` must be in line order."""
    stored_keys: dict[str, str] = {}
    # A diff cannot show which of two adjacent equal lines was deleted.
    has_adjacent_lines = any(
        next_line - line == 1
        for line, next_line in pairwise(sorted(row.line or 0 for row in rows if row.state not in _RESOLVED_STATES))
    )
    rows_by_line = defaultdict(list)
    for row in rows:
        if row.state not in _RESOLVED_STATES and not has_adjacent_lines and (location := locations.get(row.key)):
            rows_by_line[location.line].append(row)
    for issue in issues:
        if candidate_rows := rows_by_line[issue.line]:
            row = min(candidate_rows, key=lambda row: (row.message != issue.message, row.key != issue.key))
            candidate_rows.remove(row)
            stored_keys[issue.key] = row.key

    def get_priority(row: AnyRow) -> tuple[bool, ...]:
        # An issue with a patch is the likeliest to be absent: its patch may be merged before `sync` detects the merge.
        is_removed = row.key in locations and locations[row.key] is None
        return row.state in _RESOLVED_STATES, row.state in FIXED, is_removed, row.key not in generated_keys

    generated_keys = {issue.key: index for index, issue in enumerate(issues) if issue.key not in stored_keys}
    matched_keys = set(stored_keys.values())
    remaining_rows = sorted((row for row in rows if row.key not in matched_keys), key=get_priority)[
        : len(generated_keys)
    ]
    remaining_rows.sort(key=lambda row: (row.line or 0, generated_keys.get(row.key, 0)))
    return stored_keys | dict(zip(generated_keys, (row.key for row in remaining_rows), strict=False))


def _get_signature(issue: Issue | AnyRow) -> _Signature:
    return issue.rule, issue.path, issue.line_hash
