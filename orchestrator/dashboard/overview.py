"""The metrics and chart data of the Overview view."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Any

from sqlalchemy import Connection, Row

from orchestrator.dashboard import progress
from orchestrator.dashboard.charts import Bar
from orchestrator.dashboard.timelines import STAGES, Timeline, load_timelines
from orchestrator.domain.issues import FIXED
from orchestrator.reports.status import BacklogStatus
from orchestrator.reports.text import sanitize_text
from orchestrator.store import issue_queries, statistics

_MAX_GAP_WITHIN_RUN = timedelta(seconds=60)
_MAX_TIMELINE_ROW_COUNT = 16
_MAX_TABLE_ROW_COUNT = 8
_MAX_EXAMPLE_LENGTH = 160
_ROLE_LABELS = {
    "analyze": "Analysis",
    "review_analysis": "Analysis review",
    "characterize": "Characterization tests",
    "develop": "Fix",
    "review_fix": "Fix review",
}


@dataclass(slots=True)
class RunSummary:
    """A sequence of steps in which no gap exceeds `_MAX_GAP_WITHIN_RUN`."""

    start: datetime
    end: datetime
    owners: set[str]
    step_count: int = 0
    cost_usd: float = 0

    @property
    def duration_seconds(self) -> float:
        return (self.end - self.start).total_seconds()


@dataclass(frozen=True, slots=True)
class ErrorPattern:
    kind: str
    example: str
    issue_count: int
    failure_count: int


class Overview:
    """The metrics, tables and chart data that the template `overview.html` renders."""

    def __init__(self, connection: Connection, status: BacklogStatus) -> None:
        self.status = status
        self.totals = progress.StateCounts(by_state=Counter(status.counts))
        self.breakdowns = progress.load_breakdowns(connection)
        self.burn_down = progress.load_burn_down(connection, self.totals)
        self.error_patterns = _load_error_patterns(connection)
        self.latest_transitions = _load_latest_transitions(connection)
        self.timelines = _load_latest_timelines(connection)

        durations_by_phase = {row.phase: row for row in statistics.get_phase_durations(connection)}
        self.stages = [(*STAGES[state], durations_by_phase[state]) for state in STAGES if state in durations_by_phase]
        self.stage_bars = [Bar(label, float(row.mean), color) for color, label, row in self.stages]

        issue_counts = _count_issues_by_failures(connection)
        self.retried_count = issue_counts.total() - issue_counts[0]
        self.retry_bars = [
            Bar(f"{failure_count or 'None'} failed", issue_count, "done")
            for failure_count, issue_count in sorted(issue_counts.items())
        ]

        usage_rows = statistics.list_usage(connection)
        self.runs = _group_usage_into_runs(usage_rows)
        self.cost_bars = [
            Bar(_ROLE_LABELS.get(kind, kind), cost_usd, "accent")
            for kind, cost_usd in _sum_costs_by_kind(usage_rows).most_common()
        ]

    @property
    def mean_stage_seconds(self) -> float | None:
        execution_count = sum(row.number for *_, row in self.stages)
        total_seconds = sum(row.mean * row.number for *_, row in self.stages)
        return float(total_seconds / execution_count) if execution_count else None


def _count_issues_by_failures(connection: Connection) -> Counter[int]:
    """Count issues by their number of failed attempts. An issue without failures counts only once it is processed."""
    issue_counts: Counter[int] = Counter()
    for state, failure_count, issue_count in statistics.count_failed_attempts(connection):
        if failure_count or state in FIXED or state in progress.BLOCKED_OR_DECLINED:
            issue_counts[failure_count] += issue_count
    return issue_counts


def _load_error_patterns(connection: Connection) -> list[ErrorPattern]:
    """Group the logged errors whose messages differ only in identifiers, paths and numbers."""
    issue_keys_by_signature: dict[tuple[str, str], list[str]] = defaultdict(list)
    examples_by_signature: dict[tuple[str, str], str] = {}
    for kind, message, keys in statistics.group_errors(connection):
        signature = kind, re.sub(r"\S*(?:[\d/_]|\.\w)\S*", "", message[:_MAX_EXAMPLE_LENGTH])[:60]
        issue_keys_by_signature[signature] += keys
        examples_by_signature.setdefault(signature, message)
    patterns = [
        ErrorPattern(
            signature[0],
            sanitize_text(examples_by_signature[signature])[:_MAX_EXAMPLE_LENGTH],
            len(set(keys)),
            len(keys),
        )
        for signature, keys in issue_keys_by_signature.items()
    ]
    return sorted(patterns, key=lambda pattern: -pattern.issue_count)


def _group_usage_into_runs(usage_rows: statistics.Rows) -> list[RunSummary]:
    """Return the runs in `usage_rows`, the latest first."""
    runs: list[RunSummary] = []
    steps = [
        (end_time - timedelta(seconds=duration_seconds), end_time, owner, cost_usd)
        for end_time, duration_seconds, owner, _, cost_usd in usage_rows
    ]
    for start_time, end_time, owner, cost_usd in sorted(steps):
        if not runs or start_time - runs[-1].end > _MAX_GAP_WITHIN_RUN:
            runs.append(RunSummary(start_time, end_time, set()))
        run = runs[-1]
        run.end = max(run.end, end_time)
        run.step_count += 1
        run.cost_usd += cost_usd
        run.owners.add(owner)
    return runs[::-1]


def _sum_costs_by_kind(usage_rows: statistics.Rows) -> Counter[str]:
    costs_by_kind: Counter[str] = Counter()
    for row in usage_rows:
        costs_by_kind[row.kind] += row.cost_usd
    return +costs_by_kind  # unary plus removes the kinds whose cost is 0


def _load_latest_transitions(connection: Connection) -> list[tuple[Row[Any], int]]:
    """Return the latest transitions, each with the number of issues that entered the same state at the same time."""
    rows = statistics.list_latest_transitions(connection, 1000)
    groups = (list(group) for _, group in groupby(rows, lambda row: (row.transitioned_at, row.to_status)))
    return [(group[0], len(group)) for group in islice(groups, _MAX_TABLE_ROW_COUNT)]


def _load_latest_timelines(connection: Connection) -> list[Timeline]:
    keys = statistics.list_recently_processed_keys(connection, _MAX_TIMELINE_ROW_COUNT)
    timelines = load_timelines(connection, issue_queries.find_issues_by_keys(connection, keys))
    return sorted(
        (timeline for timeline in timelines if timeline.intervals),
        key=lambda timeline: (timeline.intervals[0].start, timeline.issue.path),
    )
