import typer

from orchestrator import reports
from orchestrator.cli.options import Key, connect_to_queue, open_synced_workspace
from orchestrator.cli.output import format_count, print_message, print_table
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import FIXED, Issue
from orchestrator.reports.rendering import APPROVAL_REPORT
from orchestrator.store import batches, history
from orchestrator.workspace.workspace import Workspace


def run_command(context: typer.Context, key: Key) -> None:
    """Show an issue's history, its failed attempts and its reports.

    Example: `sonar show AZx1`
    """
    with open_synced_workspace(context) as workspace:
        issue = workspace.resolve_keys(key)[0]
    with connect_to_queue(workspace) as connection:
        transitions = history.get_transitions(connection, issue.key)
        errors = history.get_errors(connection, [issue.key])
        issue_batches = batches.find_batches_by_ids(connection, [issue.batch_id])
    _print_issue(issue)
    if transitions:
        print_message()
        rows = (
            (f"{transition.transitioned_at:%Y-%m-%d %H:%M:%S}", transition.to_status, transition.triggered_by)
            for transition in transitions
        )
        print_table(("WHEN (UTC)", "STATE", "BY"), rows)
    for error in errors:
        print_message(f"\nAttempt {error.attempt_number}, {error.error_type}: {error.error_message}")
        for suggestion in error.review_suggestions:
            print_message(f"  - {suggestion}")
    if issue_batches and issue.state in FIXED:
        _print_reports(workspace, issue, issue_batches[0])


def _print_issue(issue: Issue) -> None:
    print_message(f"{issue.key}  {issue.state}{' (not re-scanned)' * (issue.rescanned is False)}")
    print_message(f"{issue.project}: {issue.path}{f':{issue.line}' if issue.line else ''}")
    print_message(f"{issue.rule} ({issue.severity}, {issue.type}): {issue.message}")
    for label, value in (
        ("Evidence", issue.evidence_level),
        ("Owner", issue.assignee),
        ("Ticket", issue.ticket),
        ("Reason", issue.reason),
    ):
        if value:
            print_message(f"{label}: {value}")


def _print_reports(workspace: Workspace, issue: Issue, batch: Batch) -> None:
    report_directory = workspace.get_report_directory(issue.key)
    if not report_directory.exists():  # The patch was created on another machine.
        reports.write_reports(workspace, batch)
    print_message(
        f"\nIts patch fixes {format_count(len(batch.issues), 'issue')}: sonar diff {issue.key}\n"
        f"Reports in {report_directory}:"
    )
    for report_path in sorted(report_directory.glob("*.md")):
        print_message(f"  {report_path.name}")
    # Render the approval report again: its file may contain an outdated digest, or a secret registered later.
    print_message(f"\n{reports.render_reports(workspace, batch)[APPROVAL_REPORT]}")
