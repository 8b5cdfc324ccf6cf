"""Arguments, options and workspace access that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any

import typer
from sqlalchemy import Connection

from orchestrator.cli.output import print_warning
from orchestrator.domain.issues import ISSUE_TYPES, SEVERITY_RANKS, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.secret_findings import register_stored_secrets
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.decisions import apply_current_decisions

_KEY_HELP = "An issue's key, a unique prefix of one, or a Jira key."
Key = Annotated[str, typer.Argument(metavar="KEY", help=_KEY_HELP)]
Keys = Annotated[list[str] | None, typer.Argument(metavar="[KEY]...", help=_KEY_HELP, show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_FILTER_HELP = {
    "project": "Only this project.",
    "rule": "Only this rule, such as java:S1481 or S1481.",
    "exclude_rule": "Not this rule.",
    "type": "Only this type: CODE_SMELL, BUG or VULNERABILITY.",
    "severity": "Only this severity. CRITICAL is HIGH, MAJOR is MEDIUM, MINOR is LOW.",
    "path": "Only this file, directory or pattern.",
    "state": "Only issues in this state.",
    "evidence": "Only fixed issues with this evidence level: equivalent, covered, unknown or uncovered.",
}
_FILTER_METAVARS = {"exclude_rule": "RULE", "evidence": "LEVEL"}


def get_workspace(context: typer.Context) -> Workspace:
    return Workspace(context.obj)


@contextmanager
def open_synced_workspace(context: typer.Context) -> Iterator[Workspace]:
    """Pull the team's updates before the block, and push the local updates after it."""
    workspace = get_workspace(context)
    backlog, settings = workspace.backlog, workspace.settings
    with _warn_if_unavailable():
        if decisions := backlog.pull_updates():
            apply_current_decisions(workspace, decisions)
    if settings.spreadsheet_id:  # the pull may have added issues that reveal secrets
        with connect_to_queue(workspace) as connection:
            register_stored_secrets(connection, workspace.root)
    yield workspace
    with _warn_if_unavailable():
        backlog.push_updates()


def connect_to_queue(workspace: Workspace) -> AbstractContextManager[Connection]:
    database = workspace.database
    return database.connect()


def add_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorator that replaces the `IssueFilter` parameter of `command` with one option per entry of `_FILTER_HELP`."""

    signature = inspect.signature(command)
    (filter_parameter,) = (
        parameter for parameter in signature.parameters.values() if parameter.annotation is IssueFilter
    )

    @functools.wraps(command)
    def call_with_filter(**arguments: Any) -> None:
        issue_filter = _build_issue_filter(
            {option_name: arguments.pop(option_name) or [] for option_name in _FILTER_HELP}
        )
        command(**arguments, **{filter_parameter.name: issue_filter})

    parameters = [parameter for parameter in signature.parameters.values() if parameter is not filter_parameter]
    for option_name, help_text in _FILTER_HELP.items():
        option = typer.Option(
            f"--{option_name.replace('_', '-')}",
            metavar=_FILTER_METAVARS.get(option_name, option_name.upper()),
            help=help_text,
            rich_help_panel="Filters (repeatable)",
        )
        annotation = Annotated[list[str] | None, option]
        parameters.append(
            inspect.Parameter(option_name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    call_with_filter.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call_with_filter.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call_with_filter


def _build_issue_filter(options: Mapping[str, list[str]]) -> IssueFilter:
    return IssueFilter(
        projects=options["project"],
        rules=_split_option_values(options["rule"]),
        excluded_rules=_split_option_values(options["exclude_rule"]),
        severities=_parse_choices("severity", options["severity"], list(SEVERITY_RANKS)),
        types=_parse_choices("type", options["type"], ISSUE_TYPES),
        evidence_levels=_parse_choices("evidence", options["evidence"], [level.value for level in EvidenceLevel]),
        paths=options["path"],
        states=[State(state_name) for state_name in _parse_choices("state", options["state"], list(State))],
    )


def _split_option_values(option_values: Sequence[str]) -> list[str]:
    return [item.strip() for value in option_values for item in value.split(",") if item.strip()]


def _parse_choices(option_name: str, option_values: Sequence[str], choices: Sequence[str]) -> list[str]:
    choices_by_upper_case = {choice.upper(): choice for choice in choices}
    selected_choices = [
        choices_by_upper_case.get(value.upper(), value) for value in _split_option_values(option_values)
    ]
    if unknown_choices := [choice for choice in selected_choices if choice not in choices]:
        raise UsageError(f"--{option_name} {unknown_choices[0]} is invalid. Use one of {', '.join(choices)}.")
    return selected_choices


@contextmanager
def _warn_if_unavailable() -> Iterator[None]:
    try:
        yield
    except ServiceUnavailableError as error:
        print_warning(f"The next command will sync with the team. {error}")
