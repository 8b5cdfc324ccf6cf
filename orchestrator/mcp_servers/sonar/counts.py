"""Tools that count a project's issues."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.mcp_servers.sonar.arguments import IssueFilterArguments
from orchestrator.mcp_servers.sonar.projects import get_branch_advisory
from orchestrator.mcp_servers.sonar.records import BranchAdvisory, Record
from orchestrator.mcp_servers.sonar.search import IssueSearch
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.sonarqube.client import Json

# Maps each SonarQube facet to the field of `_IssueAttributes`.
_ATTRIBUTE_BY_FACET = {
    "severities": "severity",
    "types": "type",
    "statuses": "status",
    "rules": "rule",
    "tags": "tag",
    "author": "author",
}


class Count(Record):
    value: str
    count: int


class IssueCounts(Record):
    project_key: str
    total: int
    by_rule: list[Count]
    branch_advisory: BranchAdvisory | None = None
    path_prefix_truncated: bool = False


class Summary(IssueCounts):
    by_severity: list[Count]
    by_type: list[Count]
    by_status: list[Count]
    by_tag: list[Count]
    by_author: list[Count]


class ModuleCounts(Record):
    module: str
    total: int
    by_rule: list[Count]
    by_severity: list[Count]
    by_type: list[Count]


class Breakdown(IssueCounts):
    by_module: list[Count]
    modules: list[ModuleCounts]


class _IssueAttributes(NamedTuple):
    module: str
    rule: str
    severity: str | None
    type: str | None
    status: str | None
    author: str | None
    tag: list[str]


def get_summary(session: Session, arguments: IssueFilterArguments) -> Summary:
    """Issue counts by severity, type, status, rule, tag and author (without a path, the top 100 of each)."""
    search = IssueSearch(session.client, session.get_project(arguments), arguments)
    if arguments.component_path_prefix:
        issues = search.fetch_all_issues(_extract_attributes)
        total_count, counts = (
            len(issues),
            {attribute: _count_by_attribute(issues, attribute) for attribute in _ATTRIBUTE_BY_FACET.values()},
        )
    else:
        total_count, facets = search.fetch_facets(*_ATTRIBUTE_BY_FACET)
        counts = {
            attribute: _to_count_rows(facets.get(facet, {}).items()) for facet, attribute in _ATTRIBUTE_BY_FACET.items()
        }
    return Summary.model_validate(
        {
            "project_key": search.project_key,
            "total": total_count,
            "branch_advisory": get_branch_advisory(session, arguments),
        }
        | {f"by_{attribute}": rows for attribute, rows in counts.items()}
    )


def get_breakdown(session: Session, arguments: IssueFilterArguments) -> Breakdown:
    """Exact issue counts by module (the first path segment) and rule. Reads every issue."""
    search = IssueSearch(session.client, session.get_project(arguments), arguments)
    issues = search.fetch_all_issues(_extract_attributes)
    issues_by_module: dict[str, list[_IssueAttributes]] = {}
    for issue in issues:
        issues_by_module.setdefault(issue.module, []).append(issue)
    module_counts = _count_by_attribute(issues, "module")
    return Breakdown(
        project_key=search.project_key,
        total=len(issues),
        by_module=module_counts,
        by_rule=_count_by_attribute(issues, "rule"),
        modules=[_count_module_issues(row.value, issues_by_module[row.value]) for row in module_counts],
        branch_advisory=get_branch_advisory(session, arguments),
    )


def _count_module_issues(module_name: str, issues: list[_IssueAttributes]) -> ModuleCounts:
    counts = {f"by_{attribute}": _count_by_attribute(issues, attribute) for attribute in ("rule", "severity", "type")}
    return ModuleCounts(module=module_name, total=len(issues), **counts)


def _extract_attributes(issue: Json) -> _IssueAttributes:
    module_name = issue["path"].partition("/")[0] or "(unknown)"
    severity, issue_type, status, author = map(issue.get, ("severity", "type", "status", "author"))
    return _IssueAttributes(module_name, issue["rule"], severity, issue_type, status, author, issue.get("tags", []))


def _count_by_attribute(issues: list[_IssueAttributes], attribute_name: str) -> list[Count]:
    attribute_values = (getattr(issue, attribute_name) for issue in issues)
    counts = Counter(
        item for value in attribute_values for item in (value if isinstance(value, list) else [value]) if item
    )
    return _to_count_rows(sorted(counts.items(), key=lambda row: (-row[1], row[0])))


def _to_count_rows(counts: Iterable[tuple[str, int]]) -> list[Count]:
    return [Count(value=value, count=count) for value, count in counts]
