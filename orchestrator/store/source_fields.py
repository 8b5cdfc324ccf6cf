"""Inserts imported issues, and updates the columns whose values come from the source."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from sqlalchemy import Connection, bindparam, select, update

from orchestrator.domain.issues import Issue, State, get_utc_now
from orchestrator.store import bulk
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import AnyRow
from orchestrator.store.tables import issues

# The columns that a later import can change.
MUTABLE_COLUMNS = (
    *("path", "line", "line_hash", "message", "severity", "type", "quality", "rule", "source"),
    *("locations", "suggested_fix"),
)
_IMMUTABLE_COLUMNS = ("key", "project", "clean_code_attribute", "rule_context", "reported_at")


def read_rows(connection: Connection, project: str) -> Iterator[AnyRow]:
    """Return `MUTABLE_COLUMNS`, `state` and `key` for each issue of `project`."""
    query = select(*(issues.c[column_name] for column_name in (*MUTABLE_COLUMNS, "state", "key")))
    return iter(connection.execute(query.where(issues.c.project == project).execution_options(yield_per=2000)))


def find_projects(connection: Connection, keys: Sequence[str]) -> set[str]:
    return {
        project
        for chunk in split_into_chunks(keys)
        for project in connection.scalars(select(issues.c.project).where(issues.c.key.in_(chunk)).distinct())
    }


def insert_issues(connection: Connection, new_issues: Sequence[Issue]) -> None:
    column_names = (*MUTABLE_COLUMNS, *_IMMUTABLE_COLUMNS, "rank")
    get_values, timestamp = attrgetter(*column_names), bulk.to_timestamp_text(get_utc_now())
    for chunk in split_into_chunks(new_issues):
        rows = [(*get_values(issue), State.WAITING.value, timestamp, timestamp) for issue in chunk]
        bulk.insert_rows(connection, issues, (*column_names, "state", "created_at", "updated_at"), rows)


def update_issues(connection: Connection, changed_issues: Sequence[Issue]) -> None:
    statement = update(issues).where(issues.c.key == bindparam("issue_key"))
    for chunk in split_into_chunks(changed_issues):
        rows = [
            {column_name: getattr(issue, column_name) for column_name in (*MUTABLE_COLUMNS, "rank")}
            | {"issue_key": issue.key}
            for issue in chunk
        ]
        connection.execute(statement, rows)
