"""Selects the project name for scanned issues when neither the command line nor the settings specify one."""

from orchestrator.domain.issues import SONARQUBE_SOURCE, sanitize_identifier
from orchestrator.git.line_history import LineHistory
from orchestrator.git.repository import find_repository
from orchestrator.store import issue_queries
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter, IssueLocation
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

_MAX_SAMPLE_SIZE = 200


def find_default_project(workspace: Workspace) -> str:
    """Return the repository's name, unless the queue has this repository's issues under an earlier directory name."""
    settings = workspace.settings
    repository_name, database = find_repository(settings).name, workspace.database
    with database.connect() as connection:
        rows = issue_queries.count_issues_by_columns(connection, ALL_ISSUES, "project", "source", "assignee")
    if any(row.project == repository_name for row in rows):
        return repository_name
    candidate_projects = {row.project for row in rows if row.source != SONARQUBE_SOURCE}
    if settings.spreadsheet_id or settings.sonar_queue_url:
        # A shared queue may have other members' repositories that were created from the same template.
        assigned_projects = {row.project for row in rows if row.assignee == workspace.current_user}
        candidate_projects = {
            project_name
            for project_name in candidate_projects
            if project_name in assigned_projects
            or (workspace.cache_directory / sanitize_identifier(project_name)).exists()
        }
    match_ratios = {
        project_name: _get_match_ratio(Project(workspace, project_name), database)
        for project_name in sorted(candidate_projects)
    }
    return max(
        (project_name for project_name in match_ratios if match_ratios[project_name] > 0.5),
        key=match_ratios.__getitem__,
        default=repository_name,
    )


def _get_match_ratio(project: Project, database: Database) -> float:
    """Return the fraction of the issues of `project` whose flagged line is in the configured repository's history."""
    with database.connect() as connection:
        rows = list(
            issue_queries.read_columns(connection, IssueFilter(projects=[project.name]), *IssueLocation._fields)
        )
    sampled_locations = [IssueLocation._make(row) for row in rows[:: len(rows) // _MAX_SAMPLE_SIZE + 1]]
    repository = project.repository
    path_prefix = f"{repository.subdirectory}/".lstrip("/")
    locations = [location for location in sampled_locations if location.path.startswith(path_prefix)]
    return len(LineHistory(project.clone, project.base_commit).trace_lines(locations)) / len(sampled_locations)
