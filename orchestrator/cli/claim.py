from collections.abc import Sequence
from typing import Annotated

import typer

from orchestrator.backlog.sql import Backlog
from orchestrator.cli.options import add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, print_message, print_table
from orchestrator.errors import UsageError
from orchestrator.settings import split_names
from orchestrator.store.issue_queries import IssueFilter


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    issue_count: Annotated[
        int | None, typer.Argument(metavar="[N]", min=1, max=10**9, help="Number of issues.")
    ] = None,
    distribute: Annotated[
        bool, typer.Option("--distribute", help="Distribute all waiting files among the team.")
    ] = False,
    members: Annotated[str | None, typer.Option(metavar="A,B,C", help="Overrides TEAM_MEMBERS.")] = None,
) -> None:
    """Claim waiting issues, most severe first, or distribute them among the team.

    Examples: `sonar claim 50`, `sonar claim --distribute --members A,B,C`
    """
    if distribute == (issue_count is not None) or (members and not distribute):
        raise UsageError("Run either `sonar claim N` or `sonar claim --distribute [--members A,B,C]`.")
    with open_synced_workspace(context) as workspace:
        backlog, settings, current_user = workspace.backlog, workspace.settings, workspace.current_user
        issue_filter = workspace.exclude_configured_rules(issue_filter)
        if issue_count is None:
            member_names = split_names(members) if members else settings.team_members
            _distribute_issues(backlog, member_names, current_user, issue_filter)
            return
        claimed_issues = backlog.claim_issues(current_user, issue_count, issue_filter)
    file_count = len({(issue.project, issue.path) for issue in claimed_issues})
    print_message(
        f"Claimed {format_count(len(claimed_issues), 'issue')} "
        f"in {format_count(file_count, 'file')} for {current_user}."
    )
    if len(claimed_issues) < issue_count:
        print_message("No more issues are waiting in files without another owner. `sonar status` shows the owners.")
    if claimed_issues:
        print_message("Next: sonar run")


def _distribute_issues(backlog: Backlog, member_names: Sequence[str], actor: str, issue_filter: IssueFilter) -> None:
    if not member_names:
        raise UsageError("No team members are configured. Pass --members A,B,C, or set TEAM_MEMBERS.")
    issue_counts = backlog.distribute_issues(member_names, actor, issue_filter)
    print_table(
        ("MEMBER", "ISSUES ASSIGNED"), ((member_name, issue_counts.get(member_name, 0)) for member_name in member_names)
    )
    if issue_counts:
        print_message("Next: each member sets ASSIGNEE_NAME to their name above, and runs `sonar run`.")
