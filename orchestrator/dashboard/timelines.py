"""Each issue's state transitions, and the time that it spent in each stage."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, Row

from orchestrator.domain.issues import Issue, State, get_utc_now
from orchestrator.store import statistics

# The CSS color variable and the label of each in-progress state, in pipeline order.
STAGES = {
    State.ANALYZING: ("analysis", "Analysis"),
    State.REVIEW_ANALYSIS: ("analysis-review", "Analysis review"),
    State.JIRA_CREATED: ("ticket", "Jira ticket"),
    State.REPORT_CREATED: ("ticket", "Ticket report"),
    State.DEVELOPING: ("fix", "Fix"),
    State.REVIEW_FIX: ("fix-review", "Fix review"),
    State.TESTING: ("tests", "Tests, re-scan"),
}


@dataclass(frozen=True, slots=True)
class StageInterval:
    color: str
    label: str
    start: datetime
    end: datetime

    @property
    def duration_seconds(self) -> float:
        return (self.end - self.start).total_seconds()


@dataclass(frozen=True, slots=True)
class Timeline:
    issue: Issue
    transitions: list[Row[Any]]
    intervals: list[StageInterval]

    @property
    def label(self) -> str:
        return self.issue.path.rpartition("/")[2] or self.issue.key

    @property
    def duration_seconds(self) -> float:
        return sum(interval.duration_seconds for interval in self.intervals)


def load_timelines(connection: Connection, issues: Sequence[Issue]) -> list[Timeline]:
    transitions_by_key: dict[str, list[Row[Any]]] = defaultdict(list)
    for transition in statistics.list_transitions(connection, [issue.key for issue in issues]):
        transitions_by_key[transition.issue_key].append(transition)
    return [
        Timeline(issue, transitions_by_key[issue.key], _build_intervals(transitions_by_key[issue.key]))
        for issue in issues
    ]


def _build_intervals(transitions: list[Row[Any]]) -> list[StageInterval]:
    time_ranges = pairwise([*(transition.transitioned_at for transition in transitions), get_utc_now()])
    return [
        StageInterval(*STAGES[transition.to_status], start_time, end_time)
        for transition, (start_time, end_time) in zip(transitions, time_ranges, strict=True)
        if transition.to_status in STAGES
    ]
