from typing import Annotated

import typer

from orchestrator import decisions
from orchestrator.cli.approve import print_commit_and_pull_request_text, summarize_patches
from orchestrator.cli.display import display_progress
from orchestrator.cli.options import Keys, add_filter_options, open_synced_workspace
from orchestrator.cli.output import print_message, print_warning
from orchestrator.delivery.applied_patches import check_rejected_patches
from orchestrator.delivery.apply import apply_patches
from orchestrator.domain.issues import State
from orchestrator.reports.quality_gate import describe_gate_prediction
from orchestrator.store.issue_queries import IssueFilter


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    keys: Keys = None,
    commit: Annotated[bool, typer.Option("--commit", help="Also commit them, as one commit.")] = False,
) -> None:
    """Test approved patches together on your HEAD, then apply them to your checkout atomically.

    Examples: `sonar apply`, `sonar apply AZx1 --commit`
    """
    with open_synced_workspace(context) as workspace:
        if keys:
            requested_patches = decisions.get_issue_patches(workspace, workspace.resolve_keys(*keys))
        else:
            requested_patches = decisions.find_matching_patches(workspace, issue_filter, State.APPROVED)
    rejection_warnings = check_rejected_patches(workspace)
    for warning in rejection_warnings:
        print_warning(warning)
    if not requested_patches:
        print_message("There is no approved patch to apply. Next: `sonar dashboard --serve`, or `sonar approve KEY`.")
        return
    with display_progress() as progress:
        deliveries = apply_patches(workspace, requested_patches, progress, create_commit=commit)
    for delivery in deliveries:
        print_commit_and_pull_request_text(delivery.batches)
        action = "Committed" if commit else "Applied"
        print_message(f"{action} {summarize_patches(delivery.batches)} in {delivery.checkout_root}.")
        for project_name in dict.fromkeys(batch.project for batch in delivery.batches):
            for line in describe_gate_prediction(
                [batch for batch in delivery.batches if batch.project == project_name]
            ):
                print_message(line)
    if not deliveries:
        print_message("Your checkout already has every approved patch.")
    next_steps = "push" if commit else "commit, push"
    if rejection_warnings:
        next_steps = "remove the rejected patch, commit, push"
    print_message(f"Next: {next_steps} and open a pull request. After the merge: sonar sync")
