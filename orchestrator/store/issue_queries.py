"""Finds issues by filter, by key, or by a key prefix or ticket that the user entered."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, func, or_, select

from orchestrator.domain.issues import SEVERITY_RANKS, Issue, ReasonCode, Rejection, State
from orchestrator.errors import UsageError
from orchestrator.store.database import split_into_chunks
from orchestrator.store.tables import issues

AnyRow = Row[*tuple[Any, ...]]

ISSUE_FIELDS = tuple(issue_field.name for issue_field in fields(Issue))
_INTERNED_FIELDS = (
    "project",
    "path",
    "rule",
    "message",
    "severity",
    "type",
    "quality",
    "clean_code_attribute",
    "source",
    "assignee",
    "reported_at",
)
PATH_ORDER = (issues.c.project, issues.c.path, func.coalesce(issues.c.line, 0), issues.c.key)


@dataclass(frozen=True, kw_only=True)
class IssueFilter:
    """An issue must match every non-empty field, and at least one value of each, but no excluded rule."""

    projects: Collection[str] = ()
    rules: Collection[str] = ()
    excluded_rules: Collection[str] = ()
    excluded_rules_by_project: Mapping[str, Collection[str]] = field(default_factory=dict)
    severities: Collection[str] = ()
    types: Collection[str] = ()
    evidence_levels: Collection[str] = ()
    paths: Collection[str] = ()  # a file, a directory, or a pattern with * and ?
    states: Collection[State] = ()
    assignee: str | None = None
    keys: Collection[str] = ()

    def build_conditions(self) -> list[ColumnElement[bool]]:
        exact_filters = (
            (issues.c.project, self.projects),
            (issues.c.rank, [SEVERITY_RANKS[severity] for severity in self.severities]),
            (issues.c.type, self.types),
            (issues.c.evidence_level, self.evidence_levels),
            (issues.c.state, self.states),
            (issues.c.assignee, [self.assignee] if self.assignee else []),
            (issues.c.key, self.keys),
        )
        conditions: list[ColumnElement[bool]] = [
            column.in_(list(allowed_values)) for column, allowed_values in exact_filters if allowed_values
        ]
        if self.rules:
            conditions.append(or_(*map(_build_rule_condition, self.rules)))
        conditions += [~_build_rule_condition(rule) for rule in self.excluded_rules]
        for project, rules in self.excluded_rules_by_project.items():
            conditions += [(issues.c.project != project) | ~_build_rule_condition(rule) for rule in rules]
        if self.paths:
            conditions.append(or_(*map(_build_path_condition, self.paths)))
        return conditions


ALL_ISSUES = IssueFilter()


class IssueLocation(NamedTuple):
    """The reported position of an issue."""

    key: str
    path: str
    line: int | None
    line_hash: str | None
    state: str


def select_issues() -> Select[*tuple[Any, ...]]:
    return select(*(issues.c[field_name] for field_name in ISSUE_FIELDS))


def to_issue(row: AnyRow) -> Issue:
    field_values = dict(zip(ISSUE_FIELDS, row, strict=True))
    for field_name in _INTERNED_FIELDS:  # Interning halves the memory use of 100,000 issues.
        field_values[field_name] = field_values[field_name] and intern(field_values[field_name])
    for field_name in ("claimed_at", "updated_at"):
        field_values[field_name] = _intern_timestamp(field_values[field_name])
    field_values["state"] = State(field_values["state"])
    field_values["feedback"] = tuple(field_values["feedback"] or ())
    field_values["reason_code"] = field_values["reason_code"] and ReasonCode(field_values["reason_code"])
    field_values["rejections"] = tuple(map(Rejection._make, field_values["rejections"] or ()))
    return Issue(**field_values)


@lru_cache(16)
def _intern_timestamp(timestamp: datetime | None) -> datetime | None:
    """Return a cached equal `timestamp`, so that issues that were claimed or updated together share one object."""
    return timestamp


def fetch_issues(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Issue]:
    return [to_issue(row) for row in connection.execute(query)]


def find_issues(connection: Connection, issue_filter: IssueFilter) -> list[Issue]:
    return fetch_issues(connection, select_issues().where(*issue_filter.build_conditions()).order_by(*PATH_ORDER))


def read_columns(connection: Connection, issue_filter: IssueFilter, *column_names: str) -> Iterator[AnyRow]:
    """Return `column_names` of the matching issues. For long lists this is faster than building `Issue` objects."""
    query = select(*(issues.c[column_name] for column_name in column_names)).where(*issue_filter.build_conditions())
    return iter(connection.execute(query.order_by(*PATH_ORDER)))


def count_issues_by_columns(connection: Connection, issue_filter: IssueFilter, *column_names: str) -> Sequence[AnyRow]:
    """Return rows of `column_names`, each followed by its issue count."""
    group_columns = [issues.c[column_name] for column_name in column_names]
    query = select(*group_columns, func.count()).where(*issue_filter.build_conditions()).group_by(*group_columns)
    return connection.execute(query).all()


def list_projects(connection: Connection, issue_filter: IssueFilter) -> list[str]:
    return list(connection.scalars(select(issues.c.project).where(*issue_filter.build_conditions()).distinct()))


def count_issues_by_rule(connection: Connection, issue_filter: IssueFilter) -> Sequence[AnyRow]:
    """Return rule, issue count, file count and a sample message, the most frequent rule first."""
    file_count = func.count((issues.c.project + "/" + issues.c.path).distinct())
    query = select(issues.c.rule, func.count(), file_count, func.min(issues.c.message)).where(
        *issue_filter.build_conditions()
    )
    return connection.execute(query.group_by(issues.c.rule).order_by(func.count().desc(), issues.c.rule)).all()


def find_issues_by_keys(connection: Connection, keys: Sequence[str]) -> list[Issue]:
    """Return the issues in the order of `keys`. Unknown keys are skipped."""
    issues_by_key = {
        issue.key: issue
        for chunk in split_into_chunks(keys)
        for issue in fetch_issues(connection, select_issues().where(issues.c.key.in_(chunk)))
    }
    return [issues_by_key[key] for key in keys if key in issues_by_key]


def find_locations(connection: Connection, project: str, paths: Collection[str]) -> list[IssueLocation]:
    """Return the locations of the issues in `paths`, except MERGED and CLOSED issues."""
    query = select(issues.c.key, issues.c.path, issues.c.line, issues.c.line_hash, issues.c.state)
    is_unresolved = issues.c.state.not_in([State.MERGED, State.CLOSED])
    query = query.where(issues.c.project == project, issues.c.path.in_(list(paths)), is_unresolved)
    return list(map(IssueLocation._make, connection.execute(query)))


def find_rule_keys(connection: Connection, project: str, paths: Collection[str]) -> set[str]:
    query = select(issues.c.rule).where(issues.c.project == project, issues.c.path.in_(list(paths)))
    return set(connection.scalars(query))


def find_unpatched_issues(connection: Connection, project: str, paths: Collection[str], owner: str) -> list[Issue]:
    """Return the WAITING, CLAIMED and DEVELOPING issues in `paths` that are unassigned or assigned to `owner`."""
    issue_filter = IssueFilter(projects=[project], states=[State.WAITING, State.CLAIMED, State.DEVELOPING])
    query = select_issues().where(*issue_filter.build_conditions(), issues.c.path.in_(list(paths)))
    return [issue for issue in fetch_issues(connection, query.order_by(*PATH_ORDER)) if issue.assignee in (None, owner)]


def resolve_key(connection: Connection, key_or_ticket: str) -> list[Issue]:
    """Return the issue whose key or unique key prefix is `key_or_ticket`, or all issues of that Jira ticket."""
    query = select_issues().order_by(*PATH_ORDER)
    matching_issues = fetch_issues(connection, query.where(issues.c.key == key_or_ticket))
    matching_issues = matching_issues or fetch_issues(connection, query.where(issues.c.ticket == key_or_ticket.upper()))
    if matching_issues:
        return matching_issues
    matching_issues = fetch_issues(
        connection, query.where(func.substr(issues.c.key, 1, len(key_or_ticket)) == key_or_ticket).limit(4)
    )
    if not matching_issues or not key_or_ticket:
        raise UsageError(f"No issue has the key {key_or_ticket!r}. `sonar list` shows the keys.")
    if len(matching_issues) > 1:
        examples = ", ".join(issue.key for issue in matching_issues)
        raise UsageError(f"Several keys start with {key_or_ticket!r}, such as {examples}. Pass a longer prefix.")
    return matching_issues


def _build_rule_condition(rule: str) -> ColumnElement[bool]:
    """Match `rule` with any language prefix: `S1481` matches `java:S1481` and `python:S1481`."""
    stored_rule = func.lower(issues.c.rule)
    return or_(stored_rule == rule.lower(), stored_rule.endswith(f":{rule.lower()}", autoescape=True))


def _build_path_condition(path: str) -> ColumnElement[bool]:
    normalized_path = path.replace("\\", "/").removeprefix("./").rstrip("/")
    pattern = re.escape(normalized_path).replace(r"\*\*/", "(.*/)?").replace(r"\*", ".*").replace(r"\?", ".")
    return issues.c.path.regexp_match("" if normalized_path in ("", ".") else f"^{pattern}(/|$)")
