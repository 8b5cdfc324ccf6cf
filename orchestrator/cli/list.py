import typer

from orchestrator.cli.options import AsJson, add_filter_options, connect_to_queue, open_synced_workspace
from orchestrator.cli.output import print_json, print_message, print_table, truncate_text
from orchestrator.store import issue_queries
from orchestrator.store.issue_queries import AnyRow, IssueFilter

_FIELDS = ("key", "project", "path", "line", "rule", "severity", "message", "state", "assignee", "reason")
_EXTRA_FIELDS = ("type", "ticket", "rescanned")


@add_filter_options
def run_command(context: typer.Context, issue_filter: IssueFilter, as_json: AsJson = False) -> None:
    """List issues, one per line, with the reason for each that is blocked or declined.

    Example: `sonar list --state BLOCKED --path src/billing`
    """
    field_names = (*_FIELDS, *_EXTRA_FIELDS)
    with open_synced_workspace(context) as workspace, connect_to_queue(workspace) as connection:
        rows = list(issue_queries.read_columns(connection, issue_filter, *field_names, "evidence_level"))
    if as_json:
        print_json([dict(zip((*field_names, "evidence"), row, strict=True)) for row in rows])
    elif rows:
        print_table(
            ("KEY", "STATE", "EVIDENCE", "OWNER", "SEVERITY", "RULE", "WHERE", "MESSAGE OR REASON"),
            map(_format_row, rows),
        )
    else:
        print_message("No issues match.")


def _format_row(row: AnyRow) -> tuple[str, ...]:
    key, _, path, line, rule, severity, message, state, assignee, reason, _, _, rescanned, evidence_level = row
    state_label = f"{state} (not re-scanned)" if rescanned is False else state
    return (
        key,
        state_label,
        evidence_level,
        assignee,
        severity,
        rule,
        f"{path}:{line}" if line else path,
        truncate_text(reason or message, 300),
    )
