"""Reads the data that a workspace publishes to a sheet, and overwrites local rows with replicated data.

Nothing here uses `transitions`: the originating workspace validated each transition, and several may arrive as one
update.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, union_all, update

from orchestrator.domain.issues import FILE_OWNING, FIXED, Issue, Rule, get_utc_now
from orchestrator.store import tables
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import AnyRow
from orchestrator.store.tables import batches, borrowed_files, decisions, file_owners, issues

_UPDATE_BY_KEY = update(issues).where(issues.c.key == bindparam("issue_key"))


def read_columns(connection: Connection, column_names: Sequence[str]) -> Iterator[AnyRow]:
    """Return one row per issue: its key, followed by `column_names`."""
    return iter(connection.execute(select(issues.c.key, *(issues.c[column_name] for column_name in column_names))))


def find_keys_in_flagged_files(connection: Connection, matches_rule: Callable[[str], bool]) -> set[str]:
    """Return the keys of all issues in files that have an issue whose rule satisfies `matches_rule`."""
    rule_keys = list(filter(matches_rule, connection.scalars(select(issues.c.rule).distinct())))
    flagged_issues = issues.alias()
    is_same_file = (flagged_issues.c.project == issues.c.project) & (flagged_issues.c.path == issues.c.path)
    query = select(issues.c.key).join(flagged_issues, is_same_file).where(flagged_issues.c.rule.in_(rule_keys))
    return set(connection.scalars(query)) if rule_keys else set()


def get_extra_paths(connection: Connection) -> dict[str, list[str]]:
    paths_by_key = defaultdict(list)
    for row in connection.execute(select(borrowed_files).order_by(borrowed_files.c.path)):
        paths_by_key[row.issue_key].append(row.path)
    return dict(paths_by_key)


def list_finished_patches(connection: Connection) -> Sequence[AnyRow]:
    """Return issue key, batch id, digest, the batch's first key, approver and approval time for local patches."""
    is_approval = (
        (decisions.c.batch_id == batches.c.id) & (decisions.c.digest == batches.c.digest) & decisions.c.approved
    )
    first_key = func.min(issues.c.key).over(partition_by=batches.c.id)
    query = (
        select(issues.c.key, batches.c.id, batches.c.digest, first_key, decisions.c.by, decisions.c.at)
        .join_from(issues, batches, issues.c.batch_id == batches.c.id)
        .outerjoin(decisions, is_approval)
        .where(batches.c.state.in_(FIXED), batches.c.digest.is_not(None))
    )
    return connection.execute(query.order_by(decisions.c.id)).all()


def list_rules(connection: Connection) -> list[Rule]:
    return [Rule(*row) for row in connection.execute(select(tables.rules))]


def get_values_by_prefix(connection: Connection, prefix: str) -> dict[str, str]:
    query = select(tables.memos).where(tables.memos.c.name.startswith(prefix, autoescape=True))
    return {row.name: row.value for row in connection.execute(query)}


def overwrite_issues(connection: Connection, changed_issues: Sequence[Issue], column_names: Sequence[str]) -> None:
    for chunk in split_into_chunks(changed_issues):
        rows = [
            {column_name: getattr(issue, column_name) for column_name in column_names} | {"issue_key": issue.key}
            for issue in chunk
        ]
        connection.execute(_UPDATE_BY_KEY, rows)


def record_transitions(connection: Connection, changes: Sequence[tuple[Issue, Issue]]) -> None:
    timestamp = get_utc_now()
    rows: list[dict[str, Any]] = [
        {
            "issue_key": old_issue.key,
            "from_status": old_issue.state,
            "to_status": new_issue.state,
            "notes": new_issue.reason,
        }
        for old_issue, new_issue in changes
        if old_issue.state is not new_issue.state
    ]
    statement = insert(tables.state_transitions)
    for chunk in split_into_chunks(rows):
        connection.execute(statement.values(transitioned_at=timestamp, triggered_by="sheet", attempt_number=1), chunk)


def set_extra_paths(
    connection: Connection, updated_issues: Sequence[Issue], paths_by_key: Mapping[str, Collection[str]]
) -> None:
    for chunk in split_into_chunks(updated_issues):
        keys = [issue.key for issue in chunk]
        connection.execute(delete(borrowed_files).where(borrowed_files.c.issue_key.in_(keys)))
        if rows := [
            {"issue_key": issue.key, "project": issue.project, "path": path}
            for issue in chunk
            for path in paths_by_key.get(issue.key, ())
        ]:
            connection.execute(insert(borrowed_files), rows)


def rebuild_derived_rows(connection: Connection) -> None:
    """Recompute `file_owners` and delete empty batches, after issues were overwritten."""
    is_owning = issues.c.state.in_(FILE_OWNING) & issues.c.assignee.is_not(None)
    own_files = select(issues.c.project, issues.c.path, issues.c.assignee).where(is_owning)
    extra_files = select(borrowed_files.c.project, borrowed_files.c.path, issues.c.assignee)
    owned_files = union_all(
        own_files, extra_files.where(is_owning, borrowed_files.c.issue_key == issues.c.key)
    ).subquery()
    # The legacy tool assigned one file to several users. All keep their issues; the lowest name owns the file.
    owners = select(owned_files.c.project, owned_files.c.path, func.min(owned_files.c.assignee)).group_by(
        owned_files.c.project, owned_files.c.path
    )
    connection.execute(delete(file_owners))
    connection.execute(insert(file_owners).from_select(["project", "path", "owner"], owners))
    connection.execute(delete(batches).where(~exists().where(issues.c.batch_id == batches.c.id)))


def count_issues(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(issues)).scalar_one()
