from dataclasses import replace

import typer

from orchestrator import decisions
from orchestrator.cli.options import Keys, add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, print_message
from orchestrator.domain.issues import State
from orchestrator.errors import UsageError
from orchestrator.store.issue_queries import IssueFilter


@add_filter_options
def run_command(context: typer.Context, issue_filter: IssueFilter, keys: Keys = None) -> None:
    """Retry blocked or declined issues, with the last reason as feedback.

    Examples: `sonar retry AZx1`, `sonar retry --state BLOCKED --rule S3776`
    """
    if not keys and not issue_filter.build_conditions():
        raise UsageError("Specify the issues: `sonar retry KEY...`, or `sonar retry --state BLOCKED` for all.")
    with open_synced_workspace(context) as workspace:
        retry_filter = replace(issue_filter, states=issue_filter.states or [State.BLOCKED])
        retry_filter = workspace.exclude_configured_rules(retry_filter)
        retried_issues = decisions.retry_issues(
            workspace, workspace.resolve_keys(*keys) if keys else workspace.find_issues(retry_filter)
        )
    owners = sorted({issue.assignee or "" for issue in retried_issues})
    print_message(
        f"{format_count(len(retried_issues), 'issue')} claimed again"
        + (f" for {', '.join(owners)}." if owners else ".")
    )
    if workspace.current_user in owners:
        print_message("Next: sonar run")
