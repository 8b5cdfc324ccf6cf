import shlex
from dataclasses import replace
from typing import Annotated

import typer

from orchestrator import declines
from orchestrator.cli.options import Keys, add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, print_message
from orchestrator.domain.issues import FILE_OWNING
from orchestrator.errors import UsageError
from orchestrator.reports.text import truncate_line
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter
from orchestrator.workspace.workspace import Workspace

_MAX_SUGGESTION_COUNT = 3
_MAX_SUGGESTED_REASON_LENGTH = 300


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the issues should not be fixed.")],
    keys: Keys = None,
) -> None:
    """Decline waiting, claimed or blocked issues, with no agent run. `sonar retry` undoes it.

    Examples: `sonar decline AZx1 --reason "Public API"`, `sonar decline --rule S2699 --reason "Helpers assert"`
    """
    if bool(keys) == bool(issue_filter.build_conditions()):
        raise UsageError("Pass either keys or filters: `sonar decline KEY...` or `sonar decline --rule RULE`.")
    with open_synced_workspace(context) as workspace:
        if keys:
            issues = matching_issues = workspace.resolve_keys(*keys)
        else:
            states = issue_filter.states or {*FILE_OWNING, *declines.DECLINABLE_STATES}
            matching_issues = workspace.find_issues(replace(issue_filter, states=states))
            issues = [issue for issue in matching_issues if declines.can_decline_issue(issue, workspace.current_user)]
        declines.decline_issues(workspace, issues, reason)
    print_message(f"Declined {format_count(len(issues), 'issue')}.")
    if skipped_count := len(matching_issues) - len(issues):
        print_message(f"Skipped because started, fixed or claimed by another member: {skipped_count:,}.")
    if keys:  # a filter has already selected the intended part of a rule
        print_suggestions(workspace, replace(ALL_ISSUES, rules={issue.rule for issue in issues}))


def print_suggestions(workspace: Workspace, issue_filter: IssueFilter) -> None:
    for suggestion in declines.find_suggestions(workspace, issue_filter)[:_MAX_SUGGESTION_COUNT]:
        reason = truncate_line(suggestion.reason, _MAX_SUGGESTED_REASON_LENGTH)
        arguments = ["--project", suggestion.project, "--rule", suggestion.rule, "--reason", reason]
        print_message(
            f"{format_count(suggestion.declined_count, 'issue')} of {suggestion.rule} were declined for similar "
            f"reasons. To decline the other {suggestion.remaining_count:,} with no agent run:\n"
            f"  sonar decline {shlex.join(arguments)}"
        )
