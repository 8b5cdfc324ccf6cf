"""The status of the backlog: issue counts, cost and estimated remaining time."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from orchestrator.domain.issues import FIXED, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.reports.estimate import Estimator
from orchestrator.reports.workload import REMAINING_STATES, count_remaining_files
from orchestrator.store import history, issue_queries, leases
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class BacklogStatus:
    """A snapshot of the backlog. The field names are the JSON fields of `sonar status --json`."""

    counts: dict[str, int]  # issue count by state, zero counts included
    people: dict[str, dict[str, int]]
    projects: dict[str, dict[str, int]]
    evidence: dict[EvidenceLevel, int]  # fixed issue count by evidence level, zero counts included
    not_rescanned: int
    excluded: int  # unfinished issues whose rule is in `EXCLUDE_RULES`
    spend_usd: float
    spend_per_fixed_issue_usd: float | None
    agent_runs: int
    seconds_left: float | None  # estimated time for all unfinished issues, at this workspace's recorded throughput
    running: dict[str, datetime]  # the last heartbeat of each user who has an active run


def get_status(workspace: Workspace, issue_filter: IssueFilter) -> BacklogStatus:
    database = workspace.database
    with database.connect() as connection:
        rows = issue_queries.count_issues_by_columns(
            connection, issue_filter, "state", "project", "assignee", "evidence_level", "rescanned"
        )
        usage_totals = history.sum_usage_by_kind(connection, issue_filter.projects)
        heartbeats = leases.get_last_heartbeats(connection)
    counts_by_state: Counter[str] = Counter()
    counts_by_assignee: dict[str, Counter[str]] = defaultdict(Counter)
    counts_by_project: dict[str, Counter[str]] = defaultdict(Counter)
    counts_by_level: Counter[str | None] = Counter()
    for state, project, assignee, evidence_level, _, count in rows:
        counts_by_level[evidence_level] += count
        counts_by_state[state] += count
        counts_by_project[project][state] += count
        if assignee:
            counts_by_assignee[assignee][state] += count

    agent_totals = [usage_totals[role] for role in history.AGENT_ROLES if role in usage_totals]
    cost_usd = sum(total.cost_usd for total in agent_totals)
    # `cost_usd` covers only the issues that this workspace processed. Their `rescanned` column is not None.
    local_fixed_count = sum(count for state, *_, rescanned, count in rows if state in FIXED and rescanned is not None)
    estimator, seconds = Estimator(workspace), None
    if estimator.has_suite_history:
        remaining_files = count_remaining_files(workspace, issue_filter)
        seconds = estimator.estimate_files(remaining_files, assume_model=False).duration_seconds
    return BacklogStatus(
        counts={state.value: counts_by_state[state] for state in State},
        people={name: dict(state_counts) for name, state_counts in sorted(counts_by_assignee.items())},
        projects={name: dict(state_counts) for name, state_counts in sorted(counts_by_project.items())},
        evidence={level: counts_by_level[level] for level in EvidenceLevel},
        not_rescanned=sum(count for *_, rescanned, count in rows if rescanned is False),
        excluded=_count_excluded_issues(workspace, issue_filter, counts_by_state),
        spend_usd=round(cost_usd, 4),
        spend_per_fixed_issue_usd=round(cost_usd / local_fixed_count, 4) if local_fixed_count else None,
        agent_runs=sum(total.runs for total in agent_totals),
        seconds_left=seconds and round(seconds / max(1, len(heartbeats))),
        running=heartbeats,
    )


def _count_excluded_issues(workspace: Workspace, issue_filter: IssueFilter, counts_by_state: Counter[str]) -> int:
    included_filter = workspace.exclude_configured_rules(issue_filter)
    if not any(included_filter.excluded_rules_by_project.values()):
        return 0
    with workspace.database.connect() as connection:
        rows = issue_queries.count_issues_by_columns(connection, included_filter, "state")
    included_count = sum(issue_count for state, issue_count in rows if state in REMAINING_STATES)
    return sum(counts_by_state[state] for state in REMAINING_STATES) - included_count
