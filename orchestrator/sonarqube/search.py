"""Fetches every issue that matches a search, although the server returns only the first 10,000 results of a query.

A query with more results is partitioned recursively until each subquery is within the limit. At every level, the
number of fetched issues is compared with the server's total.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from threading import Lock
from typing import Any
from urllib.parse import quote

from orchestrator.errors import SonarError
from orchestrator.sonarqube.client import (
    PAGE_SIZE,
    Json,
    SonarQube,
    SonarQubeProject,
    count_pages,
    get_total_count,
    map_in_parallel,
)
from orchestrator.sonarqube.issue_paths import add_issue_paths

MAX_SEARCH_RESULTS = 10_000
_PARTITION_FACETS = ("severities", "types", "rules")
_MAX_FACET_VALUES = 100  # the server silently truncates a facet at this length
_MAX_COMPONENT_KEY_CHARACTERS = 6000  # proxies commonly reject a request line of more than 8 KB
_TIMESTAMP_FORMAT = "%Y-%m-%dT%H:%M:%S%z"
_MAX_FETCH_ATTEMPTS = 3
_MAX_ISSUES_FILTERED_LOCALLY = 1000  # fetching this many issues is cheaper than fetching the component tree
_EXCLUDED_ISSUE: Any = object()  # replaces an issue outside `path_prefix`, which still counts toward the server's total


class IncompleteSearchError(SonarError):
    """Some issues could not be fetched."""


def _return_argument(issue: Any) -> Any:
    return issue


def search_issues[T](
    server: SonarQube,
    project: SonarQubeProject,
    filters: Json | None = None,
    *,
    path_prefix: str = "",
    convert: Callable[[Json], T] = _return_argument,
) -> list[T]:
    """Return all issues that match `filters` (parameters of `issues/search`), or raise `IncompleteSearchError`.

    Each issue is the server's object with a `path` added. `convert` is applied as each page arrives, so that the
    responses need not all be in memory. `path_prefix` restricts the result to one file or directory.
    """
    query = _Query({name: value for name, value in (filters or {}).items() if value is not None})
    for _ in range(_MAX_FETCH_ATTEMPTS):
        result = _IssueSearch(server, project, convert, path_prefix).fetch_all_issues(query)
        # Pages from two analyses can add up to the right total and still omit an issue.
        previous_project, project = project, server.get_project(project.key, project.branch, project.pull_request)
        if project == previous_project:
            if not result.is_complete:
                raise IncompleteSearchError(_describe_missing_issues(project.key, result))
            return [issue for issue in result.issues.values() if issue is not _EXCLUDED_ISSUE]
    raise IncompleteSearchError(
        f"A new analysis of {project.key} finished during each of {_MAX_FETCH_ATTEMPTS} attempts to fetch its issues. "
        "Try again when no analysis is running."
    )


@dataclass(frozen=True)
class _Query:
    filters: Json
    component_keys: tuple[str, ...] = ()  # empty for the whole project

    def with_filters(self, **filters: object) -> _Query:
        return replace(self, filters={**self.filters, **filters})


@dataclass
class _SearchResult[T]:
    expected_count: int
    issues: dict[str, T] = field(default_factory=dict)  # by issue key
    is_complete: bool = False


@dataclass(frozen=True)
class _Partition:
    subqueries: Sequence[_Query]
    is_exhaustive: bool = True  # every issue of the parent query matches a subquery


class _IssueSearch[T]:
    def __init__(
        self, server: SonarQube, project: SonarQubeProject, convert: Callable[[Json], T], path_prefix: str
    ) -> None:
        self._server = server
        self._project = project
        self._convert = convert
        self._path_prefix = f"{path_prefix.strip('/')}/".lstrip("/")
        self._components_lock = Lock()
        self._components: list[Json] | None = None

    def fetch_all_issues(self, query: _Query) -> _SearchResult[T]:
        # A closed issue can belong to a deleted file, which the component tree does not list.
        if (
            self._path_prefix
            and _excludes_closed_issues(query.filters)
            and get_total_count(self._send_query(query, ps=1)) > _MAX_ISSUES_FILTERED_LOCALLY
        ):
            partition = _partition_query_by_component(
                query, list(filter(self._has_path_prefix, self._get_components()))
            )
            if partition.is_exhaustive:
                return self._fetch_partition(partition)
        return self._fetch_query(query)

    def _fetch_query(self, query: _Query) -> _SearchResult[T]:
        # An issue that is resolved between two requests shifts the later pages by one, so retry on a mismatch.
        for _ in range(_MAX_FETCH_ATTEMPTS):
            total_count, issues = self._fetch_page(query, 1)
            if total_count >= MAX_SEARCH_RESULTS:  # Cloud caps its total at this value
                return self._fetch_oversized_query(query)
            pages = map_in_parallel(
                lambda page_number: self._fetch_page(query, page_number), range(2, count_pages(total_count) + 1)
            )
            total_counts = {total_count}
            for page_total, page_issues in pages:
                total_counts.add(page_total)
                issues |= page_issues
            if total_counts == {len(issues)}:
                return _SearchResult(total_count, issues, is_complete=True)
        return _SearchResult(max(total_counts), issues)

    def _fetch_oversized_query(self, query: _Query) -> _SearchResult[T]:
        total_count, facets = self._count_issues(query)
        result = _SearchResult[T](total_count)
        for partition in self._generate_partitions(query, facets):
            partition_result = self._fetch_partition(partition)
            result.issues |= partition_result.issues
            if partition_result.is_complete and len(result.issues) < result.expected_count:
                result.expected_count = self._count_issues(query)[0]  # issues may have been resolved meanwhile
            # A total of exactly 10,000 may be Cloud's cap. Then only an exhaustive partition proves completeness.
            is_count_reliable = result.expected_count != MAX_SEARCH_RESULTS or (
                partition.is_exhaustive and partition_result.is_complete
            )
            if is_count_reliable and len(result.issues) >= result.expected_count:
                return replace(result, is_complete=True)
            if partition.is_exhaustive and not partition_result.is_complete:
                return result  # the recursion has already tried the other partitions on the incomplete subquery
        return self._fetch_issues_in_both_orders(query, result)

    def _fetch_partition(self, partition: _Partition) -> _SearchResult[T]:
        results = map_in_parallel(self._fetch_query, partition.subqueries)
        return _SearchResult(
            expected_count=sum(result.expected_count for result in results),
            issues={key: issue for result in results for key, issue in result.issues.items()},
            is_complete=all(result.is_complete for result in results),
        )

    def _generate_partitions(self, query: _Query, facets: dict[str, dict[str, int]]) -> Iterator[_Partition]:
        for facet_name, counts in facets.items():
            if len(counts) > 1:
                groups = _group_keys_by_size(counts, MAX_SEARCH_RESULTS - 1)
                yield _Partition([query.with_filters(**{facet_name: group}) for group in groups])
        component_keys = query.component_keys
        if len(component_keys) > 1:
            halves = component_keys[: len(component_keys) // 2], component_keys[len(component_keys) // 2 :]
            yield _Partition([replace(query, component_keys=half) for half in halves])
        if not component_keys:
            project_component = {"key": self._project.key, "qualifier": "TRK"}
            yield _partition_query_by_component(query, [project_component, *self._get_components()])
        oldest_timestamp, newest_timestamp = map_in_parallel(
            lambda ascending: self._get_first_timestamp(query, ascending), (True, False)
        )
        if oldest_timestamp and newest_timestamp and newest_timestamp - oldest_timestamp > timedelta(seconds=1):
            # `createdBefore` is exclusive on Server and inclusive on Cloud. Neither leaves a gap between the halves.
            midpoint = (oldest_timestamp + (newest_timestamp - oldest_timestamp) / 2).strftime(_TIMESTAMP_FORMAT)
            yield _Partition([query.with_filters(createdBefore=midpoint), query.with_filters(createdAfter=midpoint)])

    def _get_components(self) -> list[Json]:
        with self._components_lock:
            if self._components is None:
                params = {"component": self._project.key, "qualifiers": "FIL,UTS,DIR", "s": "path"}
                self._components = self._server.get_all_pages(
                    "components/tree", "components", **params, **self._project.ref_params
                )
            return self._components

    def _fetch_issues_in_both_orders(self, query: _Query, result: _SearchResult[T]) -> _SearchResult[T]:
        """Add the first 10,000 issues in ascending and in descending order. If the sets overlap, none is missing."""
        keys_by_order: dict[bool, set[str]] = {False: set(), True: set()}
        page_numbers = range(1, count_pages(MAX_SEARCH_RESULTS) + 1)
        requests = [(page_number, ascending) for ascending in keys_by_order for page_number in page_numbers]
        pages = map_in_parallel(lambda request: self._fetch_page(query, *request), requests)
        for (_, ascending), (_, issues) in zip(requests, pages, strict=True):
            keys_by_order[ascending].update(issues)
            result.issues |= issues
        has_overlap = not keys_by_order[False].isdisjoint(keys_by_order[True])
        is_count_reliable = result.expected_count != MAX_SEARCH_RESULTS or has_overlap
        return replace(result, is_complete=is_count_reliable and len(result.issues) >= result.expected_count)

    def _fetch_page(self, query: _Query, page_number: int, ascending: bool = True) -> tuple[int, dict[str, T]]:
        """Return the server's total and the converted issues by key."""
        response = self._send_query(query, p=page_number, ps=PAGE_SIZE, s="FILE_LINE", asc=ascending)
        try:
            issues = add_issue_paths(response)
            if foreign_issue := next((issue for issue in issues if not self._is_in_project(issue)), None):
                raise SonarError(
                    f"A search in {self._project.key} returned issues of {foreign_issue['project']}. "
                    "Save the search as a file and run `sonar intake --file`."
                )
            return get_total_count(response), {
                issue["key"]: self._convert(issue) if self._has_path_prefix(issue) else _EXCLUDED_ISSUE
                for issue in issues
            }
        except (LookupError, TypeError, AttributeError) as error:
            raise SonarError(
                f"The server's issues are not in SonarQube's format ({error!r}). Check SONARQUBE_URL."
            ) from None

    def _has_path_prefix(self, issue_or_component: Json) -> bool:
        return f"{issue_or_component.get('path')}/".startswith(self._path_prefix)

    def _is_in_project(self, issue: Json) -> bool:
        project_key = self._project.key
        return bool(issue["project"] == project_key or issue["component"].startswith(f"{project_key}:"))

    def _count_issues(self, query: _Query) -> tuple[int, dict[str, dict[str, int]]]:
        """Return the total and the facets that are not truncated. Unlike Cloud's total, facet counts have no cap."""
        response, facets = self._send_query(query, ps=1, facets=_PARTITION_FACETS), {}
        for facet in response.get("facets", []):
            if len(facet["values"]) < _MAX_FACET_VALUES:
                # The server ignores a facet's own filter when it counts, so apply that filter here.
                requested_values = query.filters.get(facet["property"])
                if requested_values and isinstance(requested_values, str):
                    requested_values = requested_values.split(",")
                facets[facet["property"]] = {
                    entry["val"]: entry["count"]
                    for entry in facet["values"]
                    if entry["count"] and (not requested_values or entry["val"] in requested_values)
                }
        return max([get_total_count(response), *(sum(counts.values()) for counts in facets.values())]), facets

    def _get_first_timestamp(self, query: _Query, ascending: bool) -> datetime | None:
        """Return the creation time of the oldest issue if `ascending`, and otherwise of the newest."""
        issues = self._send_query(query, ps=1, s="CREATION_DATE", asc=ascending).get("issues")
        return datetime.strptime(issues[0]["creationDate"], _TIMESTAMP_FORMAT) if issues else None

    def _send_query(self, query: _Query, **params: object) -> Json:
        scope = {"componentKeys": query.component_keys or self._project.key, "organization": self._server.organization}
        return self._server.get("issues/search", **query.filters | scope | self._project.ref_params | params)


def _partition_query_by_component(query: _Query, components: list[Json]) -> _Partition:
    # The server treats a comma in a key as a separator, and rejects a list that mixes qualifiers.
    queryable_components = [component for component in components if "," not in component["key"]]
    subqueries = []
    for qualifier in ("FIL", "UTS", "DIR", "TRK"):
        keys = [component["key"] for component in queryable_components if component["qualifier"] == qualifier]
        encoded_lengths = {key: len(quote(f"{key},", safe="")) for key in keys}
        subquery = query.with_filters(onComponentOnly=True) if qualifier in ("DIR", "TRK") else query
        groups = _group_keys_by_size(encoded_lengths, _MAX_COMPONENT_KEY_CHARACTERS)
        subqueries += [replace(subquery, component_keys=tuple(group)) for group in groups]
    return _Partition(subqueries, is_exhaustive=len(queryable_components) == len(components))


def _excludes_closed_issues(filters: Json) -> bool:
    return str(filters.get("resolved")).lower() == "false" or "CLOSED" not in filters.get("statuses", "CLOSED")


def _group_keys_by_size(sizes_by_key: dict[str, int], max_group_size: int) -> list[list[str]]:
    """Group consecutive keys of `sizes_by_key` while the sum of their values is at most `max_group_size`."""
    groups: list[list[str]] = []
    remaining_size = -1
    for key, size in sizes_by_key.items():
        if size > remaining_size:
            groups.append([])
            remaining_size = max_group_size
        groups[-1].append(key)
        remaining_size -= size
    return groups


def _describe_missing_issues[T](project_key: str, result: _SearchResult[T]) -> str:
    missing_count = result.expected_count - len(result.issues)
    detail = (
        f"{missing_count:,} of {result.expected_count:,} are missing" if missing_count > 0 else "more may be missing"
    )
    return (
        f"SonarQube returned only {len(result.issues):,} issues of {project_key}: {detail}. Try again. If one file has "
        f"more than {2 * MAX_SEARCH_RESULTS:,} issues of one rule, exclude it from the analysis."
    )
