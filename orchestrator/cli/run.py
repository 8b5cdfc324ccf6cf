from collections import Counter
from dataclasses import replace
from typing import Annotated

import typer

from orchestrator.cli.decline import print_suggestions
from orchestrator.cli.display import display_progress
from orchestrator.cli.options import Keys, add_filter_options, get_workspace, open_synced_workspace
from orchestrator.cli.output import format_count, format_duration, print_message, print_table
from orchestrator.decisions import require_included_rules
from orchestrator.domain.issues import IN_PROGRESS, State
from orchestrator.errors import RunInterruptedError, SonarError
from orchestrator.pipeline.run import PipelineRun, RunRequest
from orchestrator.reports.estimate import Estimator
from orchestrator.reports.workload import measure_workload
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.workspace import Workspace

_MAX_LISTED_BATCHES = 40


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    keys: Keys = None,
    claim_waiting: Annotated[bool, typer.Option("--all", help="Claim waiting issues too.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10**9, help="At most N issues. With no model, only fixable ones count."),
    ] = None,
    no_jira: Annotated[bool, typer.Option("--no-jira", help="Do not contact Jira; write reports only.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until a usage limit or an outage ends.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the batches and the estimated cost.")] = False,
    renew_budget: Annotated[
        bool, typer.Option("--renew-budget", help="Reset the spend that counts towards MAX_RUN_COST_USD.")
    ] = False,
) -> None:
    """Turn your claimed issues into verified patches. Stop it at any time: the next run resumes.

    Examples: `sonar run`, `sonar run --all --limit 100`, `sonar run --all --dry-run`
    """
    workspace = get_workspace(context)
    if keys or dry_run:
        with open_synced_workspace(context) as workspace:
            issue_filter = replace(issue_filter, keys=_resolve_run_keys(workspace, keys)) if keys else issue_filter
    request = RunRequest(
        issue_filter=issue_filter,
        claim_waiting=claim_waiting or bool(keys),
        limit=limit,
        use_jira=not no_jira,
        wait=wait,
        renew_budget=renew_budget,
    )
    if dry_run:
        _print_plans(workspace, request)
        return
    try:
        with display_progress() as progress:
            run = PipelineRun(workspace, request, progress)
            run.process_issues()
    except KeyboardInterrupt:
        raise RunInterruptedError(
            "Interrupted. Finished steps are stored, and `sonar run` resumes from them."
        ) from None
    except SonarError:
        _print_totals(progress)
        raise
    _print_totals(progress)
    _print_next_steps(workspace, request, run, progress)


def _resolve_run_keys(workspace: Workspace, keys: list[str]) -> list[str]:
    issues = workspace.resolve_keys(*keys)
    require_included_rules(workspace, issues)
    for issue in issues:
        if issue.state not in IN_PROGRESS | {State.WAITING, State.CLAIMED}:
            retry_hint = f" `sonar retry {issue.key}` requeues it." * (issue.state in (State.BLOCKED, State.DECLINED))
            print_message(f"{issue.key} is {issue.state}, so there is nothing to run.{retry_hint}")
        elif issue.assignee not in (None, workspace.current_user):
            raise SonarError(
                f"{issue.key} belongs to {issue.assignee}. To reassign it, run `sonar release` with its key first."
            )
    return [issue.key for issue in issues]


def _print_totals(progress: Progress) -> None:
    if state_counts := progress.get_state_counts():
        state_summary = ", ".join(f"{count:,} {state}" for state, count in state_counts.items())
        print_message(
            f"\n{state_summary}. {format_count(progress.agent_run_count, 'agent run')}, ${progress.spent_usd:.2f}."
        )


def _print_next_steps(workspace: Workspace, request: RunRequest, run: PipelineRun, progress: Progress) -> None:
    state_counts = progress.get_state_counts()
    if run.issues_needing_model:
        rule_counts = Counter(issue.rule for issue in run.issues_needing_model.values())
        has_rejection = any(issue.rejections for issue in run.issues_needing_model.values())
        print_message(
            f"No fixer covers {format_count(len(run.issues_needing_model), 'issue')} "
            f"({', '.join(rule for rule, _ in rule_counts.most_common(6))}{', ...' * (len(rule_counts) > 6)})"
            f"{', or a person rejected its fix' * has_rejection}. "
            "They need a model: install Claude Code or Codex, or set AGENT_CLI."
        )
    elif not state_counts:
        hint = "`sonar status` shows the queue"
        hint = hint if request.claim_waiting else "`sonar claim N` or `sonar run --all` claims waiting issues"
        print_message(f"No issues to process for {workspace.current_user}. {hint}.")
    if State.DONE in state_counts:
        print_message("Next: `sonar dashboard --serve` to review, or `sonar approve --all` and `sonar apply`.")
    for state in (State.BLOCKED, State.DECLINED, State.CLAIMED):
        if state in state_counts:
            print_message(f"Reasons for {state}: sonar list --state {state}")
    if State.DECLINED in state_counts:
        print_suggestions(workspace, request.issue_filter)
    claimed_filter = replace(request.issue_filter, states=[State.CLAIMED], assignee=workspace.current_user)
    if excluded_issues := workspace.find_excluded_issues(workspace.find_issues(claimed_filter)):
        print_message(
            f"Skipped {format_count(len(excluded_issues), 'claimed issue')} in EXCLUDE_RULES. Their files stay "
            "assigned to you until you `sonar release` or `sonar decline` them."
        )


def _print_plans(workspace: Workspace, request: RunRequest) -> None:
    run = PipelineRun(workspace, request, Progress(print_message))
    plans_by_project = run.create_plans()
    plans = plans_by_project.values()
    batches = [batch for plan in plans for batch in plan.batches]
    rows = [
        (batch.project, len(batch.issues), batch.fixer or "agent", ", ".join(sorted(batch.flagged_paths)))
        for batch in batches[:_MAX_LISTED_BATCHES]
    ]
    if rows:
        print_table(("PROJECT", "ISSUES", "BY", "FILES"), rows)
    if len(batches) > len(rows):
        print_message(f"... and {len(batches) - len(rows):,} more.")
    workloads = {project_name: measure_workload(plan.batches) for project_name, plan in plans_by_project.items()}
    estimate = Estimator(workspace).estimate_workloads(workloads)
    print_message(
        f"{format_count(sum(len(batch.issues) for batch in batches), 'issue')} "
        f"in {format_count(len(batches), 'batch')}: about {format_count(estimate.agent_run_count, 'agent run')}, "
        f"{format_count(estimate.check_count, 'suite run')} and as many scans."
    )
    if estimate.cost_usd is None or estimate.duration_seconds is None:
        print_message("No comparable run is recorded. `sonar run --all --limit 20` measures the cost and the time.")
    else:
        duration_text = format_duration(estimate.duration_seconds)
        print_message(f"Based on this workspace's history: about ${estimate.cost_usd:.2f} and {duration_text}.")
    if blocked_count := sum(len(issues) for plan in plans for issues in plan.blocked_issues.values()):
        print_message(
            f"{format_count(blocked_count, 'issue')} would be BLOCKED, "
            "because the code is generated or not in the base."
        )
    if no_fixer_issue_count := len(run.issues_needing_model) + sum(len(plan.issues_needing_model) for plan in plans):
        print_message(f"{format_count(no_fixer_issue_count, 'issue')} would need a model, and none is configured.")
