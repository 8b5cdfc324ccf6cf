"""Tools for projects and their components, branches and pull requests."""

from contextlib import suppress

from pydantic import Field

from orchestrator.errors import SonarError
from orchestrator.mcp_servers.sonar.arguments import (
    PageArguments,
    ProjectArguments,
    ProjectRefArguments,
    UpperCaseNameList,
)
from orchestrator.mcp_servers.sonar.measures import read_measures
from orchestrator.mcp_servers.sonar.paging import fetch_range, list_components_by_prefix
from orchestrator.mcp_servers.sonar.records import (
    AnalysisSummary,
    Branch,
    BranchAdvisory,
    Component,
    Listing,
    Record,
    create_aliased_field,
)
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.sonarqube.client import Json, SonarQubeRequestError, map_in_parallel

_OVERVIEW_METRIC_KEYS = (
    "ncloc bugs vulnerabilities security_hotspots code_smells sqale_index coverage duplicated_lines_density "
    "alert_status new_lines new_bugs new_vulnerabilities new_security_hotspots new_code_smells "
    "new_technical_debt new_coverage new_duplicated_lines_density"
)


class ProjectQuery(PageArguments):
    query: str | None = Field(None, description="Part of a name, or a full key")


class ComponentQuery(PageArguments, ProjectRefArguments):
    query: str | None = Field(None, description="Part of a path; also matches directories")
    qualifiers: UpperCaseNameList | None = Field(None, description="Any of DIR,FIL,UTS")


class ProjectName(Record):
    key: str
    name: str | None = None
    qualifier: str | None = None


class Condition(Record):
    metric_key: str
    comparator: str | None = None
    error_threshold: str | None = None
    actual_value: str | None = None
    status: str


class QualityGate(Record):
    status: str
    failed_conditions: list[Condition]


class Metrics(Record):
    ncloc: int | None = None
    bugs: int | None = None
    vulnerabilities: int | None = None
    security_hotspots: int | None = None
    code_smells: int | None = None
    technical_debt_minutes: int | None = create_aliased_field("sqale_index")
    coverage: float | None = None
    duplicated_lines_density: float | None = None
    alert_status: str | None = None
    new_lines: int | None = None
    new_bugs: int | None = None
    new_vulnerabilities: int | None = None
    new_security_hotspots: int | None = None
    new_code_smells: int | None = None
    new_technical_debt_minutes: int | None = create_aliased_field("new_technical_debt")
    new_coverage: float | None = None
    new_duplicated_lines_density: float | None = None


class ProjectOverview(Record):
    project_key: str | None = create_aliased_field("key")
    name: str | None = None
    qualifier: str | None = None
    visibility: str | None = None
    description: str | None = None
    version: str | None = None
    last_analysis_date: str | None = create_aliased_field("analysisDate")
    quality_gate: QualityGate
    metrics: Metrics


class BranchList(Record):
    project_key: str
    branches: list[Branch]


class PullRequest(AnalysisSummary):
    key: str
    title: str | None = None
    branch: str | None = None
    base: str | None = None
    url: str | None = None


class PullRequestList(Record):
    project_key: str
    pull_requests: list[PullRequest]


def list_projects(session: Session, arguments: ProjectQuery) -> Listing[ProjectName]:
    """Find projects and their keys."""
    client = session.client
    offset, limit = session.get_offset_and_limit(arguments)
    params = {"qualifiers": "TRK", "q": arguments.query, "organization": client.organization}
    reply = fetch_range(client, "components/search", "components", offset, limit, **params)
    return Listing[ProjectName](items=reply["components"], total=reply["total"], offset=offset, limit=limit)


def list_components(session: Session, arguments: ComponentQuery) -> Listing[Component]:
    """A project's directories and files. Their paths are valid values for componentPathPrefix."""
    client = session.client
    project, (offset, limit) = session.get_project(arguments), session.get_offset_and_limit(arguments)
    if arguments.query:
        # Filter locally: SonarQube's `q` parameter matches only names, and no directories.
        query = arguments.query.replace("\\", "/").lower()
        all_components = list_components_by_prefix(client, project, "", arguments.qualifiers)
        matching_components = [
            component
            for component in all_components
            if query in component.get("path", "").lower() or component["key"] == arguments.query
        ]
        page_components, total_count = matching_components[offset : offset + limit], len(matching_components)
    else:
        params = {"component": project.key, "qualifiers": arguments.qualifiers, "s": "path", **project.ref_params}
        reply = fetch_range(client, "components/tree", "components", offset, limit, **params)
        page_components, total_count = reply["components"], reply["total"]
    components = [Component.model_validate({"project": project.key} | component) for component in page_components]
    return Listing[Component](items=components, total=total_count, offset=offset, limit=limit)


def get_project(session: Session, arguments: ProjectRefArguments) -> ProjectOverview:
    """A project's quality gate and main metrics, on all code and on new code."""
    client, project = session.client, session.get_project(arguments)
    requests: list[tuple[str, Json]] = [
        ("components/show", {"component": project.key}),
        ("measures/component", {"component": project.key, "metricKeys": _OVERVIEW_METRIC_KEYS.split()}),
        ("qualitygates/project_status", {"projectKey": project.key}),
    ]
    component_reply, measures_reply, gate_reply = map_in_parallel(
        lambda request: client.get(request[0], **request[1], **project.ref_params), requests
    )
    gate_status = gate_reply.get("projectStatus", {})
    failed_conditions = [condition for condition in gate_status.get("conditions", []) if condition["status"] != "OK"]
    gate = QualityGate(status=gate_status.get("status", "NONE"), failed_conditions=failed_conditions)
    metrics = read_measures(measures_reply["component"])
    return ProjectOverview.model_validate(component_reply["component"] | {"qualityGate": gate, "metrics": metrics})


def list_branches(session: Session, arguments: ProjectArguments) -> BranchList:
    """The branches that have been analysed, with their quality gates."""
    client, project_key = session.client, session.get_project_key(arguments)
    return BranchList(
        project_key=project_key, branches=client.get("project_branches/list", project=project_key)["branches"]
    )


def list_pull_requests(session: Session, arguments: ProjectArguments) -> PullRequestList:
    """The pull requests that have been analysed, with their quality gates."""
    client = session.client
    # Validate the key first: an edition without pull requests returns the same 404 as an unknown key.
    project_key = client.get_project(session.get_project_key(arguments)).key
    try:
        pull_requests = client.get("project_pull_requests/list", project=project_key).get("pullRequests", [])
    except SonarQubeRequestError as error:
        if error.status != 404:
            raise
        pull_requests = []
    return PullRequestList(project_key=project_key, pull_requests=pull_requests)


def get_branch_advisory(session: Session, arguments: ProjectRefArguments) -> BranchAdvisory | None:
    """If the request names no branch or pull request, return a notice that lists the other analysed branches."""
    branches = []
    if not (arguments.pull_request or session.get_branch(arguments)):
        with suppress(SonarError):
            branches = list_branches(session, arguments).branches
    other_branches = [branch for branch in branches if not branch.is_main]
    if not other_branches:
        return None
    main_branch = next((branch.name for branch in branches if branch.is_main), "main")
    return BranchAdvisory(
        message=f"These results are for the main branch, {main_branch}. "
        f"Other analysed branches: {len(other_branches)}. If the work is on one of them, call again with branch.",
        effective_branch=main_branch,
        available_branches=sorted(other_branches, key=lambda branch: branch.analysis_date or "", reverse=True),
    )
