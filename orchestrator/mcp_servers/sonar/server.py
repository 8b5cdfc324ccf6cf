"""Registers the tools, by group, and the prompts of `sonar mcp sonar`."""

import logging

from orchestrator.mcp_servers.catalog import Catalog, Endpoint, Handler
from orchestrator.mcp_servers.sonar import counts, hotspots, issues, measures, projects, prompts, queue
from orchestrator.mcp_servers.sonar.arguments import MIN_VERSION_BY_IMPACT_FILTER
from orchestrator.mcp_servers.sonar.log import configure_logging
from orchestrator.mcp_servers.sonar.session import ServerSettings, Session
from orchestrator.settings import Settings

TOOL_GROUPS: dict[str, dict[str, Handler]] = {
    "project": {
        "listProjects": projects.list_projects,
        "listComponents": projects.list_components,
        "getProject": projects.get_project,
        "listProjectBranches": projects.list_branches,
        "listProjectPullRequests": projects.list_pull_requests,
    },
    "issue": {
        "listIssues": issues.list_issues,
        "getIssue": issues.get_issue,
        "getIssueSnippets": issues.get_snippets,
        "getProjectIssuesSummary": counts.get_summary,
        "getProjectIssuesBreakdown": counts.get_breakdown,
    },
    "rule": {"getRule": issues.get_rule},
    "hotspot": {"listHotspots": hotspots.list_hotspots, "getHotspot": hotspots.get_hotspot},
    "source": {"getRawSource": measures.get_source},
    "measure": {"getMeasures": measures.get_measures, "listMetrics": measures.list_metrics},
    "coverage": {
        "listFilesByCoverage": measures.list_files_by_coverage,
        "getFileCoverage": measures.get_coverage,
    },
    "duplication": {
        "listDuplicatedFiles": measures.list_duplicated_files,
        "getDuplications": measures.get_duplications,
    },
    "queue": {
        "getQueueStatus": queue.get_status,
        "listQueueIssues": queue.list_issues,
        "getQueueIssue": queue.get_issue,
        "getQueueReport": queue.get_report,
    },
}
PROMPTS: dict[str, Handler] = {
    "analyze-path": prompts.render_analyze_path,
    "fix-path": prompts.render_fix_path,
    "fix-file": prompts.render_fix_file,
    "investigate-issue": prompts.render_investigate_issue,
    "review-pull-request": prompts.render_review_pull_request,
}


def create_catalog(settings: Settings) -> Catalog:
    server_settings = settings.load_section(ServerSettings)
    configure_logging(settings.resolve_path(server_settings.sonar_mcp_data_dir))
    if not (settings.sonarqube_url and settings.sonarqube_token):
        logging.getLogger(__name__).warning("SONAR_URL or SONAR_TOKEN is not set.")
    disabled_arguments = () if server_settings.is_group_enabled("impact") else tuple(MIN_VERSION_BY_IMPACT_FILTER)
    enabled_groups = [tools for group, tools in TOOL_GROUPS.items() if server_settings.is_group_enabled(group)]
    return Catalog(
        name="sonar-mcp-server",
        instructions="Reads SonarQube, and the sonar tool's own queue of fixes. It changes nothing. "
        "Results are for the main branch unless you pass branch or pullRequest.",
        context=Session(settings, server_settings),
        tools=[
            Endpoint(name, tool, disabled_arguments=disabled_arguments)
            for tools in enabled_groups
            for name, tool in tools.items()
        ],
        prompts=[Endpoint(name, prompt) for name, prompt in PROMPTS.items()],
    )
