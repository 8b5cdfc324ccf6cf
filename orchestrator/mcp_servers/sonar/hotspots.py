"""Tools for security hotspots, which SonarQube stores separately from issues."""

from contextlib import suppress
from urllib.parse import quote

from pydantic import Field

from orchestrator.errors import SonarError
from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.mcp_servers.sonar.arguments import PageArguments, PathPrefixArguments, UpperCaseNameList
from orchestrator.mcp_servers.sonar.issues import RuleArguments, fetch_resource, get_rule
from orchestrator.mcp_servers.sonar.paging import fetch_range, has_path_prefix, list_components_by_prefix
from orchestrator.mcp_servers.sonar.records import (
    ChangelogEntry,
    Finding,
    Flow,
    Listing,
    Record,
    TextRange,
    get_component_path,
    read_flows,
)
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.sonarqube.client import PAGE_SIZE, Json, SonarQube, SonarQubeProject, map_in_parallel
from orchestrator.sonarqube.search import MAX_SEARCH_RESULTS, IncompleteSearchError

_MAX_FILES_PARAMETER_LENGTH = 6000  # proxies commonly reject a request line over 8 KB
# Newer servers return these texts only as description sections of the rule.
_RULE_FIELD_BY_SECTION = {
    "root_cause": "riskDescription",
    "assess_the_problem": "vulnerabilityDescription",
    "how_to_fix": "fixRecommendations",
}


class HotspotQuery(PageArguments, PathPrefixArguments):
    status: UpperCaseNameList = Field("TO_REVIEW", description="TO_REVIEW or REVIEWED")


class HotspotArguments(Arguments):
    hotspot_key: str


class Hotspot(Finding):
    security_category: str | None = None
    vulnerability_probability: str | None = None
    rule_key: str | None = None


class HotspotList(Listing[Hotspot]):
    path_prefix_truncated: bool = False


class HotspotRule(Record):
    key: str
    name: str | None = None
    security_category: str | None = None
    vulnerability_probability: str | None = None
    risk_description: str | None = None
    vulnerability_description: str | None = None
    fix_recommendations: str | None = None


class HotspotDetails(Record):
    hotspot: Hotspot
    rule: HotspotRule
    text_range: TextRange | None = None
    flows: list[Flow]
    changelog: list[ChangelogEntry]


def list_hotspots(session: Session, arguments: HotspotQuery) -> HotspotList:
    """Security hotspots: code that a person has to review. They are not among the issues."""
    project, path_prefix = session.get_project(arguments), arguments.component_path_prefix
    search = _HotspotSearch(session.client, project, arguments.status)
    offset, limit = session.get_offset_and_limit(arguments, is_capped=not path_prefix)
    if not path_prefix:
        page_hotspots, total_count = (
            search.fetch_range(offset, limit) if offset + limit <= MAX_SEARCH_RESULTS else ([], MAX_SEARCH_RESULTS)
        )
        # Cloud caps `total_count` at MAX_SEARCH_RESULTS, so that value may be too low.
        if total_count != MAX_SEARCH_RESULTS:
            return HotspotList(items=page_hotspots, total=total_count, offset=offset, limit=limit)
    cache, cache_key = session.result_cache, (project, path_prefix, arguments.status)
    hotspots = cache.get_or_fetch(cache_key, lambda: search.fetch_all_hotspots(path_prefix), offset=offset)
    return HotspotList(items=hotspots[offset : offset + limit], total=len(hotspots), offset=offset, limit=limit)


def get_hotspot(session: Session, arguments: HotspotArguments) -> HotspotDetails:
    """One hotspot, with its risk, how to assess it, how to fix it, and its history."""
    reply = fetch_resource(
        session.client, "hotspot", arguments.hotspot_key, "hotspots/show", hotspot=arguments.hotspot_key
    )
    project_key, rule = reply["project"]["key"], reply["rule"]
    if not rule.get("riskDescription"):
        with suppress(SonarError):
            sections = get_rule(session, RuleArguments.model_validate({"ruleKey": rule["key"]})).description_sections
            rule |= {
                _RULE_FIELD_BY_SECTION[section.key]: section.content
                for section in sections
                if section.key in _RULE_FIELD_BY_SECTION
            }
    extra_fields = {"project": project_key, "componentPath": reply["component"].get("path"), "ruleKey": rule["key"]}
    return HotspotDetails(
        hotspot=Hotspot.model_validate(rule | reply | extra_fields),
        rule=rule,
        text_range=reply.get("textRange"),
        flows=read_flows(reply, project_key),
        changelog=reply.get("changelog", []),
    )


class _HotspotSearch:
    def __init__(self, client: SonarQube, project: SonarQubeProject, status: str) -> None:
        self._client, self._project, self._status = client, project, status
        # Server renamed the parameter in 10.2 and removed the old name in 2026.6. Cloud has only the old name.
        self._project_parameter = "projectKey" if client.is_cloud or client.version < (10, 2) else "project"

    def fetch_range(self, offset: int, limit: int, file_paths: list[str] | None = None) -> tuple[list[Hotspot], int]:
        project_key = self._project.key
        params: Json = {
            self._project_parameter: project_key,
            "status": self._status,
            "files": file_paths,
            **self._project.ref_params,
        }
        reply = fetch_range(self._client, "hotspots/search", "hotspots", offset, limit, **params)
        hotspots = (
            hotspot | {"componentPath": get_component_path(hotspot["component"], project_key)}
            for hotspot in reply["hotspots"]
        )
        return list(map(Hotspot.model_validate, hotspots)), reply["total"]

    def fetch_all_hotspots(self, path_prefix: str) -> list[Hotspot]:
        """Return all hotspots under `path_prefix`.

        Hotspots within MAX_SEARCH_RESULTS come first and in the server's order, so that pages of this list continue
        the pages that were fetched directly.
        """
        first_hotspots, total_count = self._fetch_window(None)
        hotspots_by_key = {hotspot.key: hotspot for hotspot in first_hotspots}
        if total_count >= MAX_SEARCH_RESULTS:
            files = list_components_by_prefix(self._client, self._project, path_prefix, "FIL,UTS")
            hotspots_by_key |= {
                hotspot.key: hotspot for hotspot in self._fetch_file_hotspots([file["path"] for file in files])
            }
        if not path_prefix and len(hotspots_by_key) < total_count:
            raise IncompleteSearchError(
                f"SonarQube returned only {len(hotspots_by_key):,} of {total_count:,} hotspots. Try again."
            )
        return [hotspot for hotspot in hotspots_by_key.values() if has_path_prefix(hotspot.component_path, path_prefix)]

    def _fetch_window(self, file_paths: list[str] | None) -> tuple[list[Hotspot], int]:
        """Return the first MAX_SEARCH_RESULTS hotspots and the total that the server reports."""
        hotspots, total_count = self.fetch_range(0, PAGE_SIZE, file_paths)
        if total_count > PAGE_SIZE:
            hotspots += self.fetch_range(PAGE_SIZE, min(total_count, MAX_SEARCH_RESULTS) - PAGE_SIZE, file_paths)[0]
        return hotspots, total_count

    def _fetch_file_hotspots(self, file_paths: list[str]) -> list[Hotspot]:
        """Bisect `file_paths` until each request is within both the URL length limit and the result limit."""
        if path_with_comma := next((file_path for file_path in file_paths if "," in file_path), None):
            raise IncompleteSearchError(
                f"SonarQube cannot filter by {path_with_comma}, which contains a comma. "
                "Pass a componentPathPrefix that excludes it."
            )
        if len(file_paths) == 1 or 0 < len(quote(",".join(file_paths), safe="")) <= _MAX_FILES_PARAMETER_LENGTH:
            hotspots, total_count = self._fetch_window(file_paths)
            if not {hotspot.component_path for hotspot in hotspots} <= set(file_paths):
                raise IncompleteSearchError(
                    "This server cannot filter hotspots by file, and returns only the first 10,000."
                )
            if total_count < MAX_SEARCH_RESULTS:
                return hotspots
            if len(file_paths) == 1:
                raise IncompleteSearchError(
                    f"{file_paths[0]} has more hotspots than SonarQube returns. Exclude it from analysis."
                )
        halves = [half for half in (file_paths[: len(file_paths) // 2], file_paths[len(file_paths) // 2 :]) if half]
        return [
            hotspot for half_hotspots in map_in_parallel(self._fetch_file_hotspots, halves) for hotspot in half_hotspots
        ]
