"""Parses saved responses of `api/issues/search`, or a list of their issues."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.domain.issues import SONARQUBE_SOURCE, IssueImport
from orchestrator.intake.fields import to_stored_text
from orchestrator.intake.files import InvalidFileError
from orchestrator.intake.server import parse_issue
from orchestrator.sonarqube.client import Json
from orchestrator.sonarqube.issue_paths import add_issue_paths
from orchestrator.sonarqube.search import MAX_SEARCH_RESULTS

_MALFORMED_INPUT_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError)


@dataclass(frozen=True)
class SavedSearch:
    path: Path
    issues_by_project: dict[str, list[Json]]
    issue_count: int
    total_count: int | None  # the server's total; None for a plain list of issues, or if the pages disagree

    @property
    def is_complete(self) -> bool:
        # Cloud caps its total at MAX_SEARCH_RESULTS.
        return self.issue_count == self.total_count != MAX_SEARCH_RESULTS

    def to_import(self, project_key: str, project_name: str, subdirectory: str) -> IssueImport:
        """Convert the issues of SonarQube's `project_key` into issues of the queue's `project_name`."""
        entries = self.issues_by_project[project_key]
        try:
            issues = [parse_issue(entry, project=project_name, subdirectory=subdirectory) for entry in entries]
        except _MALFORMED_INPUT_ERRORS as error:
            raise _create_malformed_issue_error(self.path, error) from None
        return IssueImport(
            project=project_name,
            source=SONARQUBE_SOURCE,
            issues=list(filter(None, issues)),
            is_complete=self.is_complete,
            resolved_keys=frozenset(entry["key"] for entry, issue in zip(entries, issues, strict=True) if not issue),
        )


def read_saved_search(path: Path, documents: list[Any]) -> SavedSearch:
    unique_issues: dict[str, dict[str, Json]] = defaultdict(dict)  # by project key, then by issue key
    total_counts = set()
    try:
        for document in documents:
            response = _to_search_response(path, document)
            total_counts.add(response.get("paging", response).get("total"))
            for issue in add_issue_paths(response):
                unique_issues[_get_project_key(issue, response)][issue["key"]] = issue
    except _MALFORMED_INPUT_ERRORS as error:
        raise _create_malformed_issue_error(path, error) from None
    if not unique_issues:
        raise InvalidFileError(
            path, "contains no issues", "SonarQube also returns none for a wrong project key, branch or permission."
        )
    total_count = total_counts.pop() if len(total_counts) == 1 else None
    return SavedSearch(
        path,
        issues_by_project={project_key: list(issues.values()) for project_key, issues in unique_issues.items()},
        issue_count=sum(map(len, unique_issues.values())),
        total_count=total_count if isinstance(total_count, int) else None,
    )


def _to_search_response(path: Path, document: Any) -> Json:
    if isinstance(document, dict):
        if "issues" in document:
            return document
        if "component" in document and "rule" in document:
            return {"issues": [document]}
        if "errors" in document:
            message = "; ".join(to_stored_text(error["msg"]) for error in document["errors"])[:500].rstrip(".")
            raise InvalidFileError(path, f"is an error response: {message}", "Fix the request and download it again.")
    raise InvalidFileError(path, "contains JSON that is neither SonarQube's issues nor SARIF")


def _get_project_key(issue: Json, response: Json) -> str:
    """Return the project key of `issue`. If its `project` and `component` differ, use the component's project."""
    declared_key = to_stored_text(issue["project"])
    if "subProject" in issue or issue["component"].startswith(f"{declared_key}:"):
        return declared_key
    project_keys = (
        component["key"] for component in response.get("components", ()) if component.get("qualifier") == "TRK"
    )
    return next((to_stored_text(key) for key in project_keys if issue["component"].startswith(f"{key}:")), declared_key)


def _create_malformed_issue_error(path: Path, error: Exception) -> InvalidFileError:
    problem_description = (
        f"has no {error}" if isinstance(error, KeyError) else f"has a value of the wrong type ({error})"
    )
    return InvalidFileError(
        path, f"contains an issue that {problem_description}", "Save the server's response without changing it."
    )
