"""Selects the source and the projects for `sonar intake`, and reads their issues. The caller stores the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.domain.issues import LEGACY_SHEET_SOURCE, IssueImport, State, Tracer
from orchestrator.errors import SonarError, UsageError
from orchestrator.git.line_history import LineHistory
from orchestrator.intake.files import read_documents
from orchestrator.intake.saved_search import read_saved_search
from orchestrator.intake.server import fetch_issues, find_open_keys, get_project_subdirectory
from orchestrator.settings import split_names
from orchestrator.sonarqube.client import map_in_parallel
from orchestrator.store import issue_queries
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.intake.project_name import find_default_project
lazy from orchestrator.intake.sarif_import import import_sarif_logs, scan_project
lazy from orchestrator.workspace.project import Project

Notifier = Callable[[str], None]


def import_from_server(
    workspace: Workspace, project_names: Sequence[str], notify: Notifier = print
) -> list[IssueImport]:
    project_names = project_names or list_configured_projects(workspace)
    if not workspace.load_project_settings(project_names[0] if project_names else "").sonarqube_url:
        raise UsageError(
            "No SonarQube server is configured. Set SONARQUBE_URL and SONARQUBE_TOKEN in .env, "
            "or run `sonar intake --scan` or `sonar intake --file FILE`."
        )
    if not project_names:
        raise UsageError("No project is configured. Run `sonar intake KEY`, or set SONARQUBE_PROJECT_KEY in .env.")
    return map_in_parallel(
        lambda project_name: fetch_issues(workspace.load_project_settings(project_name), project_name, notify),
        project_names,
    )


def add_other_project_keys(workspace: Workspace, imports: Sequence[IssueImport]) -> list[IssueImport]:
    """Set `other_project_keys`. A legacy sheet records no project, so an absent issue may be in another project."""
    settings = workspace.settings
    if not settings.spreadsheet_id:
        return list(imports)
    database = workspace.database
    with database.connect() as connection:
        unresolved_filter = IssueFilter(states=set(State) - {State.MERGED, State.CLOSED})
        rows = issue_queries.read_columns(connection, unresolved_filter, "key", "source")
        legacy_keys = {row.key for row in rows if row.source == LEGACY_SHEET_SOURCE}
    updated_imports = []
    for issue_import in imports:
        absent_keys = sorted(legacy_keys - {issue.key for issue in issue_import.issues})
        open_keys = find_open_keys(workspace.load_project_settings(issue_import.project), absent_keys)
        updated_imports.append(replace(issue_import, other_project_keys=open_keys))
    return updated_imports


def import_from_scan(workspace: Workspace, project_names: Sequence[str], notify: Notifier = print) -> list[IssueImport]:
    project_names = project_names or list_configured_projects(workspace) or [find_default_project(workspace)]
    imports = [
        issue_import
        for project_name in project_names
        for issue_import in scan_project(Project(workspace, project_name))
    ]
    _report_scanner_errors(imports, notify)
    return imports


def import_from_file(
    workspace: Workspace, project_names: Sequence[str], path: Path, notify: Notifier, *, unfiltered: bool = False
) -> list[IssueImport]:
    """Read the issues in `path`. `unfiltered` asserts that `path` contains every issue that its source reports."""
    documents = read_documents(path)
    if documents and all(isinstance(document, dict) and "runs" in document for document in documents):
        project = Project(workspace, _select_sarif_project(workspace, project_names))
        imports = import_sarif_logs(project, workspace.database, path, documents)
        _report_scanner_errors(imports, notify)
    else:
        imports = _import_saved_search(workspace, project_names, path, documents, notify)
        if not unfiltered:
            imports = [
                replace(issue_import, trace_to_base=_create_tracer(workspace, issue_import, notify))
                for issue_import in imports
            ]
    return [replace(issue_import, may_be_filtered=not unfiltered) for issue_import in imports]


def list_configured_projects(workspace: Workspace) -> list[str]:
    """Return the projects in SONARQUBE_PROJECT_KEY, followed by those that have a file in `projects/`."""
    names_from_files = sorted(path.stem for path in workspace.root.glob("projects/*.env"))
    keys_from_files = {_get_server_key(workspace, name) for name in names_from_files}
    settings = workspace.settings
    keys_from_setting = split_names(settings.sonarqube_project_key or "")
    return [key for key in keys_from_setting if key not in keys_from_files] + names_from_files


def _report_scanner_errors(imports: Sequence[IssueImport], notify: Notifier) -> None:
    for issue_import in imports:
        if not issue_import.is_complete:
            scanner_name = issue_import.source.removeprefix("sarif:")
            notify(f"{scanner_name} reported an execution error, so issues that it did not report are left open.")


def _create_tracer(workspace: Workspace, issue_import: IssueImport, notify: Notifier) -> Tracer | None:
    """Return a line tracer only if `issue_import` can close a stored issue, which needs proof that its code changed."""
    database = workspace.database
    with database.connect() as connection:
        project_filter = IssueFilter(projects=[issue_import.project])
        if not (
            issue_import.is_complete and issue_queries.count_issues_by_columns(connection, project_filter, "project")
        ):
            return None
    try:
        project = Project(workspace, issue_import.project)
        return LineHistory(project.clone, project.base_commit).trace_lines
    except SonarError as error:
        notify(f"The issues of {issue_import.project} cannot be compared with its code. {error}")
        return None


def _import_saved_search(
    workspace: Workspace, project_names: Sequence[str], path: Path, documents: list[Any], notify: Notifier
) -> list[IssueImport]:
    saved_search = read_saved_search(path, documents)
    if not saved_search.is_complete:
        content_description = (
            f"{saved_search.issue_count:,} of {saved_search.total_count:,} issues"
            if saved_search.total_count
            else "issues but no total"
        )
        notify(f"{path} contains {content_description}, so issues that it omits are left open.")
    keys_in_file = list(saved_search.issues_by_project)
    if len(project_names) == len(keys_in_file) == 1:
        keys_by_name = {project_names[0]: keys_in_file[0]}
    else:
        keys_by_name = {name: _get_server_key(workspace, name) for name in project_names}
        names_by_key = {_get_server_key(workspace, name): name for name in list_configured_projects(workspace)}
        keys_by_name = keys_by_name or {names_by_key.get(key, key): key for key in keys_in_file}
    if missing_keys := sorted(set(keys_by_name.values()).difference(keys_in_file)):
        raise UsageError(f"{path} has no issues of {missing_keys[0]}. Specify one of {', '.join(keys_in_file)}.")
    return [
        saved_search.to_import(key, name, get_project_subdirectory(workspace.load_project_settings(name)))
        for name, key in keys_by_name.items()
    ]


def _select_sarif_project(workspace: Workspace, project_names: Sequence[str]) -> str:
    project_names = project_names or list_configured_projects(workspace)
    if len(project_names) > 1:
        raise UsageError(f"A SARIF file belongs to one project. Run `sonar intake {project_names[0]} --file FILE`.")
    return project_names[0] if project_names else find_default_project(workspace)


def _get_server_key(workspace: Workspace, project_name: str) -> str:
    return workspace.load_project_settings(project_name).sonarqube_project_key or project_name
