"""The backlog by rule: what a fixer covers, how often the rule was declined, and what its other issues would cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import chain

from orchestrator.domain.issues import FIXED, State
from orchestrator.reports.estimate import Estimator
from orchestrator.reports.workload import count_remaining_files
from orchestrator.store import issue_queries
from orchestrator.store.file_sizes import FileSizeGroup
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace

_OPEN_STATES = set(State) - {State.MERGED, State.CLOSED}
_PROCESSED_STATES = FIXED | {State.BLOCKED, State.DECLINED}


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleSummary:
    """The field names are the JSON fields of `sonar group --json`."""

    rule: str
    issues: int
    files: int
    example: str
    remaining: int  # issues that a run would process
    fixer_issues: int  # the remaining issues whose rule a fixer supports
    decline_rate: float | None  # DECLINED among the fixed, BLOCKED and DECLINED issues; None if there is none
    agent_runs: int
    cost_usd: float | None


def summarize_rules(workspace: Workspace, issue_filter: IssueFilter) -> list[RuleSummary]:
    """Return the summaries of the matching rules, most frequent first. Each estimate is for a run of that rule only."""
    with workspace.database.connect() as connection:
        open_filter = replace(issue_filter, states=issue_filter.states or _OPEN_STATES)
        rule_rows = issue_queries.count_issues_by_rule(connection, open_filter)
        processed_filter = replace(issue_filter, states=_PROCESSED_STATES, evidence_levels=())
        outcome_rows = issue_queries.count_issues_by_columns(connection, processed_filter, "rule", "state")
    outcomes_by_rule: dict[str, Counter[str]] = defaultdict(Counter)
    for rule, state, issue_count in outcome_rows:
        outcomes_by_rule[rule][state] = issue_count
    groups_by_rule: dict[str, dict[str, list[FileSizeGroup]]] = defaultdict(dict)  # then by project
    for project, groups in count_remaining_files(workspace, issue_filter, by_rule=True).items():
        for group in groups:
            groups_by_rule[group.rule].setdefault(project, []).append(group)
    estimator = Estimator(workspace)
    summaries = []
    for rule, issue_count, file_count, example in rule_rows:
        groups, outcomes = list(chain(*groups_by_rule[rule].values())), outcomes_by_rule[rule]
        estimate = estimator.estimate_files(groups_by_rule[rule], assume_model=True)
        summaries.append(
            RuleSummary(
                rule=rule,
                issues=issue_count,
                files=file_count,
                example=example,
                remaining=sum(group.issue_count * group.file_count for group in groups),
                fixer_issues=sum(group.fixer_issue_count * group.file_count for group in groups),
                decline_rate=outcomes[State.DECLINED] / outcomes.total() if outcomes else None,
                agent_runs=estimate.agent_run_count,
                cost_usd=estimate.cost_usd and round(estimate.cost_usd, 4),
            )
        )
    return summaries
