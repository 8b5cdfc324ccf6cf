"""Queries for the WAITING issues that a user can claim."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, exists, func, select, true

from orchestrator.domain.issues import Issue, State
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import PATH_ORDER, AnyRow, IssueFilter, fetch_issues, select_issues
from orchestrator.store.ownership import ProjectFile, get_file
from orchestrator.store.tables import file_owners, issues

_IS_WAITING = issues.c.state == State.WAITING
_EXTRA_CANDIDATE_COUNT = 2000  # extra candidates replace the files that concurrent claims have locked


def find_issues(connection: Connection, owner: str, issue_filter: IssueFilter, max_count: int | None) -> list[Issue]:
    """Return up to `max_count` waiting issues, most severe first, from unowned files and those of `owner`."""
    query = select_issues().where(*_build_claim_conditions(owner, issue_filter))
    return fetch_issues(connection, query.order_by(issues.c.rank, *PATH_ORDER).limit(max_count))


def find_issues_in_files(
    connection: Connection, owner: str, issue_filter: IssueFilter, max_count: int | None, files: Collection[ProjectFile]
) -> list[Issue]:
    """Like `find_issues`, but restricted to `files`."""
    query = select_issues().where(*_build_claim_conditions(owner, issue_filter))
    query = query.where(issues.c.project.in_({project for project, _ in files}))
    matching_issues = [
        issue
        for chunk in split_into_chunks(list({path for _, path in files}))
        for issue in fetch_issues(connection, query.where(issues.c.path.in_(chunk)))
        if get_file(issue) in files
    ]
    return sorted(matching_issues, key=lambda issue: (issue.rank, issue.project, issue.get_sort_key()))[:max_count]


def lock_files(connection: Connection, owner: str, issue_filter: IssueFilter, issue_count: int) -> set[ProjectFile]:
    """Lock and return the files of the first `issue_count` claimable issues, skipping locked files. PostgreSQL only.

    The lock on a file is the row lock on its issue with the lowest key, in any state.
    """
    order_columns = (issues.c.rank, issues.c.project, issues.c.path)
    # A subquery with a limit is sorted before any lock is acquired, so only the returned files are locked.
    file_counts_query = (
        select(*order_columns, func.count().label("size"))
        .where(*_build_claim_conditions(owner, issue_filter))
        .group_by(*order_columns)
    )
    candidates = file_counts_query.order_by(*order_columns).limit(issue_count + _EXTRA_CANDIDATE_COUNT).subquery()
    sibling_issue, first_issue = issues.alias(), issues.alias()
    file_keys_query = select(sibling_issue.c.key).where(
        sibling_issue.c.project == candidates.c.project, sibling_issue.c.path == candidates.c.path
    )
    # Aggregating over an expression makes the planner use the file index instead of the primary key.
    first_key = (
        file_keys_query.with_only_columns(func.min(sibling_issue.c.key + "")).correlate(candidates).scalar_subquery()
    )
    locked_row = (
        select(first_issue.c.key).where(first_issue.c.key == first_key).with_for_update(skip_locked=True).lateral()
    )
    # The query returns a row for each of the file's issues, so that the limit counts issues.
    query = select(candidates.c.project, candidates.c.path, func.generate_series(1, candidates.c.size)).join_from(
        candidates, locked_row, true()
    )
    return {(project, path) for project, path, _ in connection.execute(query.limit(issue_count))}


def count_issues_by_file(connection: Connection, issue_filter: IssueFilter) -> Sequence[AnyRow]:
    """Return project, path and waiting issue count, the file with the most severe issue first."""
    file_columns = (issues.c.project, issues.c.path)
    query = (
        select(*file_columns, func.count()).where(_IS_WAITING, *issue_filter.build_conditions()).group_by(*file_columns)
    )
    return connection.execute(query.order_by(func.min(issues.c.rank), func.count().desc(), *file_columns)).all()


def _build_claim_conditions(owner: str, issue_filter: IssueFilter) -> list[ColumnElement[bool]]:
    has_other_owner = exists().where(
        file_owners.c.project == issues.c.project,
        file_owners.c.path == issues.c.path,
        file_owners.c.owner != owner,
    )
    return [_IS_WAITING, ~has_other_owner, *issue_filter.build_conditions()]
