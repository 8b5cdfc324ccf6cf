"""Aggregates issues by file in SQL, so that an estimate for 100,000 issues reads only hundreds of rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, literal, select, tuple_

from orchestrator.domain.issues import Issue
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.tables import issues

_CLASS_COLUMNS = (issues.c.rule, issues.c.severity, issues.c.type)


class FileSizeGroup(NamedTuple):
    """`file_count` files with equal issue counts."""

    rule: str  # empty unless the files were counted for each rule
    issue_count: int
    fixer_issue_count: int
    defect_count: int  # defects that no fixer supports
    own_batch_count: int  # issues that require a batch of their own
    file_count: int


def list_sample_issues(connection: Connection, issue_filter: IssueFilter) -> list[Issue]:
    """Return one synthetic issue for each combination of project, rule, severity and type."""
    columns = (issues.c.project, *_CLASS_COLUMNS)
    query = select(*columns, *(func.min(issues.c[name]).label(name) for name in ("path", "message", "suggested_fix")))
    rows = connection.execute(query.where(*issue_filter.build_conditions()).group_by(*columns)).mappings()
    return [Issue(key="", line=None, **row) for row in rows]


def count_files_by_size(
    connection: Connection,
    issue_filter: IssueFilter,
    sample_sets: Sequence[Collection[Issue]],
    *,
    by_rule: bool,
) -> list[FileSizeGroup]:
    """Group the matching files of one project. `sample_sets` select the issues of the three conditional counts."""
    counts = [func.count(), *(func.count(case((_matches_samples(samples), 1))) for samples in sample_sets)]
    files = (
        select((issues.c.rule if by_rule else literal("")).label("rule"), *counts)
        .where(*issue_filter.build_conditions())
        .group_by(issues.c.path, *([issues.c.rule] if by_rule else []))
        .subquery()
    )
    return list(map(FileSizeGroup._make, connection.execute(select(*files.c, func.count()).group_by(*files.c))))


def _matches_samples(samples: Collection[Issue]) -> ColumnElement[bool]:
    return tuple_(*_CLASS_COLUMNS).in_([(sample.rule, sample.severity, sample.type) for sample in samples])
