"""An issue search that supports any offset, including those past SonarQube's limit of 10,000 results."""

from collections.abc import Callable
from typing import NamedTuple

from pydantic_core import from_json, to_json

from orchestrator.errors import UsageError
from orchestrator.mcp_servers.sonar.arguments import (
    MIN_VERSION_BY_IMPACT_FILTER,
    IssueFilterArguments,
    PathPrefixArguments,
)
from orchestrator.mcp_servers.sonar.paging import fetch_range
from orchestrator.mcp_servers.sonar.result_cache import ResultCache
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeProject, get_total_count
from orchestrator.sonarqube.issue_paths import add_issue_paths
from orchestrator.sonarqube.search import MAX_SEARCH_RESULTS, search_issues

_OPEN_ISSUE_FILTERS = {"statuses": "OPEN,CONFIRMED,REOPENED", "resolved": False}
_FILTER_NAMES = IssueFilterArguments.model_fields.keys() - PathPrefixArguments.model_fields.keys()


class _SerializedIssue(NamedTuple):
    """An issue as JSON bytes. It sorts by file and line, and uses a fifth of the memory of the parsed issue."""

    path: str
    line: int
    key: str
    issue: bytes


def _serialize_issue(issue: Json) -> _SerializedIssue:
    return _SerializedIssue(issue["path"], issue.get("line", 0), issue["key"], to_json(issue))


class IssueSearch:
    def __init__(self, client: SonarQube, project: SonarQubeProject, arguments: IssueFilterArguments) -> None:
        self._client, self._project = client, project
        self.project_key = project.key
        self._path_prefix = arguments.component_path_prefix
        self._filters = {
            name: value
            for name, value in arguments.model_dump(by_alias=True, include=_FILTER_NAMES).items()
            if value not in (None, "")
        }
        self._require_supported_filters()
        if self._filters.keys().isdisjoint({"statuses", "resolved", "issueStatuses"}):
            self._filters |= _OPEN_ISSUE_FILTERS

    def fetch_range(self, offset: int, limit: int, cache: ResultCache) -> tuple[list[Json], int]:
        """Return `limit` issues from `offset`, ordered by file and line, and the total count."""
        if not self._path_prefix:
            direct_limit = min(limit, MAX_SEARCH_RESULTS - offset)
            issues, total_count = (
                self._fetch_window(offset, direct_limit) if direct_limit > 0 else ([], self._fetch_window(0, 1)[1])
            )
            if total_count < MAX_SEARCH_RESULTS:
                return issues, total_count
            if direct_limit == limit:
                return issues, total_count if total_count > MAX_SEARCH_RESULTS else self.fetch_facets()[0]
        cache_key = (self._project, self._path_prefix, *sorted(self._filters.items()))
        serialized_issues = cache.get_or_fetch(cache_key, self._fetch_sorted_issues, offset=offset)
        page = serialized_issues[offset : offset + limit]
        return [from_json(serialized_issue.issue) for serialized_issue in page], len(serialized_issues)

    def fetch_all_issues[T](self, convert_issue: Callable[[Json], T]) -> list[T]:
        return search_issues(
            self._client, self._project, self._filters, path_prefix=self._path_prefix, convert=convert_issue
        )

    def fetch_facets(self, *facet_names: str) -> tuple[int, dict[str, dict[str, int]]]:
        """Return the total and the counts per facet in `facet_names`.

        Cloud caps the total that it reports at 10,000, so the `types` facet is summed instead.
        """
        reply = self._client.get(
            "issues/search", **self._build_parameters(), ps=1, facets=sorted({"types", *facet_names})
        )
        counts = {}
        for facet in reply.get("facets", []):
            # The server does not apply a filter to the facet of the same name, so apply it here.
            filter_value = self._filters.get(facet["property"])
            counts[facet["property"]] = {
                row["val"]: row["count"]
                for row in facet["values"]
                if not filter_value or row["val"] in filter_value.split(",")
            }
        return max(get_total_count(reply), sum(counts.get("types", {}).values())), counts

    def _fetch_sorted_issues(self) -> list[_SerializedIssue]:
        """Return all issues that match `_filters` and `_path_prefix`.

        Issues within MAX_SEARCH_RESULTS come first and in the server's order, so that pages of this list continue the
        pages that were fetched directly.
        """
        first_issues = [] if self._path_prefix else self._fetch_window(0, MAX_SEARCH_RESULTS)[0]
        indexes_by_key = {issue["key"]: index for index, issue in enumerate(first_issues)}
        return sorted(
            self.fetch_all_issues(_serialize_issue),
            key=lambda serialized_issue: (
                indexes_by_key.get(serialized_issue.key, MAX_SEARCH_RESULTS),
                serialized_issue,
            ),
        )

    def _fetch_window(self, offset: int, limit: int) -> tuple[list[Json], int]:
        order = {"s": "FILE_LINE", "asc": True}
        reply = fetch_range(self._client, "issues/search", "issues", offset, limit, **self._build_parameters(), **order)
        return add_issue_paths(reply), reply["total"]

    def _build_parameters(self) -> Json:
        scope = {"componentKeys": self._project.key, "organization": self._client.organization}
        return self._filters | scope | self._project.ref_params

    def _require_supported_filters(self) -> None:
        """Raise `UsageError` for a filter that needs a later server version, because the server ignores it."""
        for filter_name, min_version in MIN_VERSION_BY_IMPACT_FILTER.items():
            if filter_name in self._filters and not self._client.is_cloud and self._client.version < min_version:
                raise UsageError(
                    f"{filter_name} needs SonarQube {min_version[0]}.{min_version[1]} or later. "
                    "On this server, filter by severities, types and statuses."
                )
