from dataclasses import asdict

import typer

from orchestrator.cli.decline import print_suggestions
from orchestrator.cli.options import AsJson, add_filter_options, open_synced_workspace
from orchestrator.cli.output import print_json, print_message, print_table, truncate_text
from orchestrator.reports.rule_summary import RuleSummary, summarize_rules
from orchestrator.store.issue_queries import IssueFilter

_HEADER = ("RULE", "ISSUES", "FILES", "REMAINING", "BY FIXER", "DECLINED", "AGENT RUNS", "COST", "EXAMPLE")


@add_filter_options
def run_command(context: typer.Context, issue_filter: IssueFilter, as_json: AsJson = False) -> None:
    """Show the open backlog by rule, with what a fixer covers, the decline rate and the expected cost.

    Example: `sonar group --state WAITING`
    """
    with open_synced_workspace(context) as workspace:
        summaries = summarize_rules(workspace, issue_filter)
    if as_json:
        print_json([asdict(summary) for summary in summaries])
    elif summaries:
        print_table(_HEADER, map(_format_row, summaries))
        print_message("\nBY FIXER is estimated from each rule. `sonar run --all --dry-run` checks each issue's code.")
        print_suggestions(workspace, issue_filter)
    else:
        print_message("No issues match.")


def _format_row(summary: RuleSummary) -> tuple[object, ...]:
    return (
        summary.rule,
        summary.issues,
        summary.files,
        summary.remaining,
        summary.fixer_issues,
        "-" if summary.decline_rate is None else f"{summary.decline_rate:.0%}",
        summary.agent_runs,
        "-" if summary.cost_usd is None else f"${summary.cost_usd:.2f}",
        truncate_text(summary.example, 100),
    )
