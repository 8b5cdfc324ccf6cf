"""Fetches issues from a SonarQube server."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched

from orchestrator.domain.issues import SEVERITY_RANKS, SONARQUBE_SOURCE, UNKNOWN_SEVERITY_RANK, Issue, IssueImport
from orchestrator.errors import SonarError
from orchestrator.git.repository import find_repository
from orchestrator.intake.analysis_status import get_measured_issue_count, is_short_lived_branch, wait_for_pending_tasks
from orchestrator.intake.fields import to_repository_path, to_stored_text
from orchestrator.intake.files import ENCODED_LOCATIONS_FIELD
from orchestrator.settings import Settings
from orchestrator.sonarqube.client import Json, SonarQube, get_server_branch, map_in_parallel
from orchestrator.sonarqube.issue_locations import encode_issue_locations
from orchestrator.sonarqube.search import search_issues

# Any other status counts as open, so that a status from a future SonarQube version cannot close issues.
_NOT_OPEN_STATUSES = ("RESOLVED", "CLOSED", "FIXED", "ACCEPTED", "FALSE_POSITIVE", "IN_SANDBOX")
# The server returns an issue's framework (`ruleDescriptionContextKey`) only on request.
_OPEN_ISSUE_PARAMS = {"resolved": False, "additionalFields": "ruleDescriptionContextKey"}
_MAX_KEYS_PER_REQUEST = 100
_TYPES_BY_QUALITY = {"RELIABILITY": "BUG", "SECURITY": "VULNERABILITY"}


def fetch_issues(settings: Settings, project_name: str, notify: Callable[[str], None] = print) -> IssueImport:
    """Fetch every open issue of `project_name` from the server in `settings`."""
    convert_issue = partial(parse_issue, project=project_name, subdirectory=get_project_subdirectory(settings))
    project_key, branch = settings.sonarqube_project_key or project_name, get_server_branch(settings)
    with SonarQube.from_settings(settings) as server:
        wait_for_pending_tasks(server, project_key, branch, notify)
        server_project = server.get_project(project_key, branch)
        issues = search_issues(server, server_project, _OPEN_ISSUE_PARAMS, convert=convert_issue)
        is_short_lived = is_short_lived_branch(server, server_project)
        measured_count = 0 if is_short_lived else get_measured_issue_count(server, server_project)
    if not issues and not server_project.analysed_at:
        raise SonarError(
            f"SonarQube has no analysis of {project_key} on {server_project.branch or 'its main branch'}. "
            "Analyse it first, or set REPO_BRANCH to another branch."
        )
    mismatch_message = (
        f"SonarQube counts {measured_count:,} open issues in {project_key}, but its search returns {len(issues):,}"
    )
    if measured_count and not issues:
        raise SonarError(
            f"{mismatch_message}. Its index may be rebuilding. Try again later, or analyse the project again."
        )
    if measured_count > len(issues):
        notify(f"{mismatch_message}, so no issue is closed. If that persists, analyse the project again.")
    if is_short_lived:
        notify(f"{server_project.branch} is a short-lived branch, which has only new issues, so no issue is closed.")
    return IssueImport(
        project=project_name,
        source=SONARQUBE_SOURCE,
        issues=list(filter(None, issues)),
        is_complete=not is_short_lived and measured_count <= len(issues),
    )


def find_open_keys(settings: Settings, issue_keys: Sequence[str]) -> frozenset[str]:
    """Return the subset of `issue_keys` that is open in any project that the token can browse."""
    with SonarQube.from_settings(settings) as server:

        def search_keys(key_chunk: Sequence[str]) -> list[Json]:
            filters = {"issues": key_chunk, "resolved": False, "organization": server.organization}
            return list(server.get("issues/search", ps=_MAX_KEYS_PER_REQUEST, **filters).get("issues", []))

        pages = map_in_parallel(search_keys, list(batched(issue_keys, _MAX_KEYS_PER_REQUEST, strict=False)))
    return frozenset(issue["key"] for page in pages for issue in page)


def get_project_subdirectory(settings: Settings) -> str:
    """Return the directory that SonarQube's paths are relative to. Without REPO_PATH, no checkout is needed."""
    return find_repository(settings).subdirectory if settings.repo_path else ""


def parse_issue(entry: Json, *, project: str, subdirectory: str) -> Issue | None:
    """Convert an `entry` that `add_issue_paths` has returned. Return None if the issue is not open."""
    status = entry.get("issueStatus") or entry.get("status")
    if entry.get("resolution") or _parse_enum_name(status) in _NOT_OPEN_STATUSES:
        return None
    impacts = entry.get("impacts") or [{}]
    impact = impacts[0] if len(impacts) == 1 else min(impacts, key=_get_severity_rank)
    legacy_severity = _parse_enum_name(entry.get("severity"))
    # Before SonarQube 10.8, impacts have no BLOCKER severity.
    severity = "BLOCKER" if legacy_severity == "BLOCKER" else _parse_enum_name(impact.get("severity"))
    quality = _parse_enum_name(impact.get("softwareQuality"))
    line_number = int(entry.get("line") or 0)
    return Issue(
        key=to_stored_text(entry["key"]),
        project=project,
        path=to_repository_path(subdirectory, to_stored_text(entry["path"])),
        line=line_number if 0 < line_number < 2**31 else None,
        rule=to_stored_text(entry["rule"]),
        message=to_stored_text(entry.get("message") or ""),
        severity=severity or legacy_severity or "MAJOR",
        type=_parse_enum_name(entry.get("type")) or _TYPES_BY_QUALITY.get(quality or "", "CODE_SMELL"),
        quality=quality,
        clean_code_attribute=_parse_enum_name(entry.get("cleanCodeAttribute")),
        line_hash=_parse_optional_text(entry.get("hash")),
        rule_context=_parse_optional_text(entry.get("ruleDescriptionContextKey")),
        reported_at=_parse_optional_text(entry.get("creationDate")),
        locations=entry.get(ENCODED_LOCATIONS_FIELD) or encode_issue_locations(entry),
    )


def _get_severity_rank(impact: Json) -> int:
    return SEVERITY_RANKS.get(impact.get("severity", "").upper(), UNKNOWN_SEVERITY_RANK)


def _parse_optional_text(value: object) -> str | None:
    return to_stored_text(value) if value else None


def _parse_enum_name(value: object) -> str | None:
    return to_stored_text(value).strip().upper() if value else None
