"""Tools for issues, their source snippets and their rules."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

from pydantic import Field

from orchestrator.errors import UsageError
from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.mcp_servers.sonar.arguments import (
    IssueFilterArguments,
    PageArguments,
    ProjectRefArguments,
    RefArguments,
)
from orchestrator.mcp_servers.sonar.projects import get_branch_advisory
from orchestrator.mcp_servers.sonar.records import (
    BranchAdvisory,
    ChangelogEntry,
    Issue,
    Listing,
    Record,
    create_aliased_field,
    get_component_path,
)
from orchestrator.mcp_servers.sonar.search import IssueSearch
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeRequestError
from orchestrator.sonarqube.issue_paths import add_issue_paths
from orchestrator.sonarqube.rules import has_description


class IssueQuery(PageArguments, IssueFilterArguments):
    pass


class IssueArguments(RefArguments):
    issue_key: str


class ProjectIssueArguments(IssueArguments, ProjectRefArguments):
    pass


class RuleArguments(Arguments):
    rule_key: str = Field(description="For example, java:S1234")


class IssueList(Listing[Issue]):
    branch_advisory: BranchAdvisory | None = None
    path_prefix_truncated: bool = False


class IssueDetails(Record):
    issue: Issue
    changelog: list[ChangelogEntry]


class SourceLine(Record):
    line: int
    code: str
    scm_author: str | None = None
    scm_date: str | None = None
    scm_revision: str | None = None
    is_new: bool | None = None


class Snippet(Record):
    component_path: str | None = None
    language: str | None = None
    lines: list[SourceLine]


class Snippets(Record):
    issue_key: str
    snippets: list[Snippet]


class Framework(Record):
    key: str
    display_name: str | None = None


class DescriptionSection(Record):
    key: str
    content: str = ""
    context: Framework | None = None


class Rule(Record):
    key: str
    repo: str | None = None
    name: str | None = None
    severity: str | None = None
    type: str | None = None
    status: str | None = None
    lang: str | None = None
    lang_name: str | None = None
    tags: tuple[str, ...] = ()
    description_sections: tuple[DescriptionSection, ...] = ()
    html_description: str | None = create_aliased_field("htmlDesc")


def list_issues(session: Session, arguments: IssueQuery) -> IssueList:
    """A project's issues by file and line; by default only open ones. The offset has no maximum."""
    search = IssueSearch(session.client, session.get_project(arguments), arguments)
    offset, limit = session.get_offset_and_limit(arguments, is_capped=not arguments.component_path_prefix)
    with ThreadPoolExecutor(1) as executor:
        advisory_future = executor.submit(get_branch_advisory, session, arguments)
        issues, total_count = search.fetch_range(offset, limit, session.result_cache)
    items = list(map(Issue.from_json, issues))
    return IssueList(
        items=items, total=total_count, offset=offset, limit=limit, branch_advisory=advisory_future.result()
    )


def get_issue(session: Session, arguments: ProjectIssueArguments) -> IssueDetails:
    """One issue, with its flows and its history."""
    client = session.client
    ref_params = {"branch": session.get_branch(arguments), "pullRequest": arguments.pull_request}
    # Older servers search a branch only if the request also names the project.
    scopes = [ref_params]
    if any(ref_params.values()) and (project_key := arguments.project_key or session.default_project_key):
        scopes.append(ref_params | {"componentKeys": project_key})
    for scope in scopes:
        organization = client.organization
        reply = client.get("issues/search", issues=arguments.issue_key, organization=organization, **scope)
        if matching_issues := [issue for issue in add_issue_paths(reply) if issue["key"] == arguments.issue_key]:
            changelog = client.get("issues/changelog", issue=arguments.issue_key).get("changelog", [])
            return IssueDetails(issue=Issue.from_json(matching_issues[0]), changelog=changelog)
    raise UsageError(
        f"Sonar issue not found: {arguments.issue_key}. If it is on a branch or pull request, pass that and projectKey."
    )


def get_snippets(session: Session, arguments: IssueArguments) -> Snippets:
    """The code around each of an issue's locations, as plain text, from the issue's own branch."""
    snippets_by_component = fetch_resource(
        session.client, "issue", arguments.issue_key, "sources/issue_snippets", issueKey=arguments.issue_key
    )
    return Snippets(
        issue_key=arguments.issue_key,
        snippets=[
            _parse_snippet(component_key, snippet_json) for component_key, snippet_json in snippets_by_component.items()
        ],
    )


def get_rule(session: Session, arguments: RuleArguments) -> Rule:
    """Why a rule exists and how to satisfy it. A section with a context applies only to that framework."""
    rule_key, rule_cache = arguments.rule_key, session.rule_cache
    if not has_description(rule_cache.get(rule_key, {})):
        client = session.client
        reply = fetch_resource(client, "rule", rule_key, "rules/show", key=rule_key, organization=client.organization)
        rule_cache[rule_key] = reply["rule"]
    rule = rule_cache[rule_key]
    return Rule.model_validate(rule | {"tags": [*rule.get("sysTags", []), *rule.get("tags", [])]})


def fetch_resource(client: SonarQube, resource_type: str, key: str, api_path: str, /, **params: str | None) -> Json:
    """GET `api_path`. Report a 404 as a usage error that names `resource_type` and `key`."""
    try:
        return client.get(api_path, **params)
    except SonarQubeRequestError as error:
        if error.status == 404:
            raise UsageError(f"Sonar {resource_type} not found: {key}. Check the key.") from None
        raise


def _parse_snippet(component_key: str, snippet_json: Json) -> Snippet:
    component = snippet_json.get("component", {})
    return Snippet(
        component_path=component.get("path") or get_component_path(component_key, component.get("project", "")),
        language=component.get("language"),
        lines=[line | {"code": _strip_html(line.get("code", ""))} for line in snippet_json.get("sources", [])],
    )


def _strip_html(highlighted_code: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", highlighted_code))
