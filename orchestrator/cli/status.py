from collections.abc import Mapping
from dataclasses import asdict

import typer

from orchestrator.cli.options import AsJson, add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, format_duration, print_json, print_message, print_table
from orchestrator.domain.issues import State, get_utc_now
from orchestrator.domain.levels import format_level_counts
from orchestrator.reports.status import BacklogStatus, get_status
from orchestrator.store.issue_queries import IssueFilter

_NEXT_STEPS = {
    State.APPROVED: "sonar apply, and after the merge, sonar sync",
    State.DONE: "sonar dashboard --serve",
    State.CLAIMED: "sonar run",
    State.WAITING: "sonar claim N, or sonar run --all",
}


@add_filter_options
def run_command(context: typer.Context, issue_filter: IssueFilter, as_json: AsJson = False) -> None:
    """Count the issues by state, person and project, with spend and time left.

    Example: `sonar status --project shop`
    """
    with open_synced_workspace(context) as workspace:
        status = get_status(workspace, issue_filter)
    if as_json:
        print_json(asdict(status))
    elif not any(status.counts.values()):
        print_message(
            "No issues match." if issue_filter.build_conditions() else "The queue is empty. Next: sonar intake"
        )
    else:
        _print_status(status)


def _print_status(status: BacklogStatus) -> None:
    states = [state for state, count in status.counts.items() if count]

    def format_row(row_label: str, state_counts: Mapping[str, int]) -> list[str]:
        return [row_label, *(f"{state_counts.get(state, 0):,}" for state in states)]

    project_rows = [format_row(f"project {name}", counts) for name, counts in status.projects.items()]
    person_rows = [format_row(f"person {name}", counts) for name, counts in status.people.items()]
    print_table(("", *states), [format_row("all", status.counts), *project_rows, *person_rows])
    print_message()
    cost_per_issue_usd = status.spend_per_fixed_issue_usd
    spend_summary = f"Spent ${status.spend_usd:.2f} on {format_count(status.agent_runs, 'agent run')}"
    if status.spend_usd:
        print_message(
            spend_summary
            + ("." if cost_per_issue_usd is None else f": ${cost_per_issue_usd:.3f} for each fixed issue.")
        )
    else:
        print_message(f"{format_count(status.agent_runs, 'agent run')}, with no cost reported.")
    if status.seconds_left:
        print_message(f"Estimated time remaining: {format_duration(status.seconds_left)}.")
    if level_counts_text := format_level_counts(status.evidence):
        print_message(f"Fixed issues by evidence level: {level_counts_text}.")
    if status.excluded:
        print_message(f"Never processed, because their rule is in EXCLUDE_RULES: {status.excluded:,}.")
    if status.not_rescanned:
        print_message(f"Fixed but not re-scanned: {status.not_rescanned:,}.")
    for name, last_heartbeat in status.running.items():
        elapsed_seconds = max(0, (get_utc_now() - last_heartbeat).total_seconds())
        print_message(f"{name}'s run sent its last heartbeat {format_duration(elapsed_seconds)} ago.")
    if next_step := next((next_step for state, next_step in _NEXT_STEPS.items() if status.counts[state]), None):
        print_message(f"Next: {next_step}")
