from dataclasses import replace
from typing import Annotated

import typer

from orchestrator import decisions
from orchestrator.backlog.sql import UNFINISHED_STATES
from orchestrator.cli.options import Keys, add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, print_message
from orchestrator.errors import UsageError
from orchestrator.store.issue_queries import IssueFilter


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    keys: Keys = None,
    owner: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="Release this person's unfinished issues.")
    ] = None,
) -> None:
    """Return issues to the queue, by key or by owner.

    Examples: `sonar release AZx1`, `sonar release --from B`
    """
    if bool(keys) == bool(owner):
        raise UsageError("Run either `sonar release KEY...` or `sonar release --from NAME`.")
    with open_synced_workspace(context) as workspace:
        if keys:
            issues, issues_with_finished_patch = workspace.resolve_keys(*keys), []
        else:
            owned_issues = workspace.find_issues(replace(issue_filter, assignee=owner))
            issues = [
                issue for issue in owned_issues if issue.state in UNFINISHED_STATES and not issue.has_finished_patch
            ]
            issues_with_finished_patch = [
                issue for issue in workspace.find_issues(IssueFilter(assignee=owner)) if issue.has_finished_patch
            ]
            if not owned_issues:
                raise UsageError(f"{owner} has no matching issues. `sonar status` shows the exact owner names.")
        decisions.release_issues(workspace, issues)
    print_message(f"Released {format_count(len(issues), 'issue')}.")
    if issues_with_finished_patch:
        fixed_count_text = format_count(len(issues_with_finished_patch), "fixed issue")
        print_message(f"{owner} keeps the files of {fixed_count_text} until those are merged or rejected.")
