"""The five prompts. Their texts are in `templates/`, and none asks the agent to edit a file."""

import json

from pydantic import Field
lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.errors import UsageError
from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.mcp_servers.sonar.arguments import CONFLICTING_REFS_MESSAGE
from orchestrator.mcp_servers.sonar.session import Session

_PROJECT_FIELD = Field(None, description="Optional if a default is configured")
_BRANCH_FIELD = Field(None, description="The analysed branch")
_PULL_REQUEST_FIELD = Field(None, description="The analysed pull request; excludes branch")
_TOOL_ARGUMENT_NAMES = {"path": "componentPathPrefix", "filePath": "componentPathPrefix"}


# Clients pass a prompt's arguments by position, so each model declares its own fields to fix their order.
class AnalyzePath(Arguments):
    project_key: str | None = _PROJECT_FIELD
    path: str | None = Field(None, description="A directory or file. Default: the whole project")
    branch: str | None = _BRANCH_FIELD
    pull_request: str | None = _PULL_REQUEST_FIELD


class FixPath(Arguments):
    path: str = Field(description="A directory")
    project_key: str | None = _PROJECT_FIELD
    severities: str | None = Field(None, description="For example, BLOCKER,CRITICAL")
    branch: str | None = _BRANCH_FIELD
    pull_request: str | None = _PULL_REQUEST_FIELD


class FixFile(Arguments):
    file_path: str = Field(description="The file, relative to the project root")
    project_key: str | None = _PROJECT_FIELD
    branch: str | None = _BRANCH_FIELD
    pull_request: str | None = _PULL_REQUEST_FIELD


class InvestigateIssue(Arguments):
    issue_key: str = Field(description="The issue's key")
    branch: str | None = _BRANCH_FIELD
    pull_request: str | None = _PULL_REQUEST_FIELD


class ReviewPullRequest(Arguments):
    pull_request: str = Field(description="The pull request's key")
    project_key: str | None = _PROJECT_FIELD


def render_analyze_path(session: Session, arguments: AnalyzePath) -> str:
    """Survey the issues under a path: counts, top rules, worst files and a next step."""
    return _render_prompt("analyze-path", session, arguments)


def render_fix_path(session: Session, arguments: FixPath) -> str:
    """Plan the fixes for a directory: shared patterns, a plan for each file, and effects across files."""
    return _render_prompt("fix-path", session, arguments)


def render_fix_file(session: Session, arguments: FixFile) -> str:
    """A checklist of one file's issues in line order, each with its code and its fix."""
    return _render_prompt("fix-file", session, arguments)


def render_investigate_issue(session: Session, arguments: InvestigateIssue) -> str:
    """Explain one issue: its cause, code, fix, history and risk."""
    return _render_prompt("investigate-issue", session, arguments)


def render_review_pull_request(session: Session, arguments: ReviewPullRequest) -> str:
    """Assess a pull request by its quality gate, new issues and hotspots."""
    return _render_prompt("review-pull-request", session, arguments)


def _render_prompt(prompt_name: str, session: Session, arguments: Arguments) -> str:
    argument_values = arguments.model_dump(by_alias=True, exclude_none=True)
    if "branch" in argument_values and "pullRequest" in argument_values:
        raise UsageError(CONFLICTING_REFS_MESSAGE)

    def format_tool_call(tool_name: str, *omitted_names: str, **extra_arguments: object) -> str:
        """Describe a call of `tool_name`. Arguments are JSON-encoded, so no value is read as an instruction."""
        tool_arguments = {
            _TOOL_ARGUMENT_NAMES.get(argument_name, argument_name): value
            for argument_name, value in argument_values.items()
            if argument_name not in omitted_names
        }
        return f"`{tool_name}` with {json.dumps(tool_arguments | extra_arguments, ensure_ascii=False)}"

    environment = Environment(loader=PackageLoader(__name__, "templates"), undefined=StrictUndefined, trim_blocks=True)
    has_ref = "branch" in argument_values or "pullRequest" in argument_values or session.default_branch
    return environment.get_template(f"{prompt_name}.md").render(format_tool_call=format_tool_call, has_ref=has_ref)
