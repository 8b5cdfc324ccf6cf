from typing import Annotated

import typer

from orchestrator.cli.display import display_progress
from orchestrator.cli.options import get_workspace
from orchestrator.cli.output import format_count, print_message
from orchestrator.domain.issues import IN_PROGRESS, State
from orchestrator.pipeline.run import PipelineRun, RunRequest
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.run_lease import WorkspaceBusyError

_UP_TO_DATE_MESSAGE = (
    "Up to date. A patch counts as merged once it is in the base branch, on the remote if there is one."
)
_BUSY_MESSAGE = (
    "Another `sonar run` or `sonar sync` is running in this workspace, so only merged patches were marked. "
    "The open patches wait for the next `sonar sync` or `sonar run`, which verifies them on the new base."
)


def run_command(
    context: typer.Context,
    project: Annotated[list[str] | None, typer.Option("--project", help="Only this project.")] = None,
    no_jira: Annotated[bool, typer.Option("--no-jira", help="Do not contact Jira.")] = False,
) -> None:
    """Sync with the team's decisions and with the base branch.

    Marks merged patches, rebases the open patches onto the new base and verifies them again. Runs no agent.

    Example: `sonar sync`
    """
    request = RunRequest(issue_filter=IssueFilter(projects=project or ()), use_jira=not no_jira)
    with display_progress() as progress:
        pipeline_run = PipelineRun(get_workspace(context), request, progress)
        try:
            still_reported_issues = pipeline_run.sync_patches()
        except WorkspaceBusyError:
            pipeline_run.mark_merged_patches()
            progress.print_message(_BUSY_MESSAGE)
            return
    state_counts = progress.get_state_counts()
    print_message(
        ", ".join(f"{count:,} {state}" for state, count in state_counts.items()) + "."
        if state_counts
        else _UP_TO_DATE_MESSAGE
    )
    if still_reported_issues:
        print_message(
            f"SonarQube still reports {format_count(len(still_reported_issues), 'merged issue')}: "
            "sonar list --state MERGED"
        )
    if state_counts.keys() & (IN_PROGRESS | {State.CLAIMED}):
        print_message("Some issues were requeued for a new fix. Next: sonar run")
