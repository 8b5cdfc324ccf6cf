"""Issue counts by state: in total, by person, project, rule, severity and file, and over time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from orchestrator.domain.issues import FIXED, IN_PROGRESS, SEVERITY_RANKS, UNKNOWN_SEVERITY_RANK, State
from orchestrator.store import issue_queries, statistics
from orchestrator.store.issue_queries import ALL_ISSUES

# The segments of a progress bar, from left to right: CSS color variable, label and states.
_SEGMENTS = (
    ("merged", "Merged", {State.MERGED}),
    ("approved", "Approved", {State.APPROVED}),
    ("done", "Awaiting a decision", {State.DONE}),
    ("in-progress", "In progress", IN_PROGRESS),
    ("blocked", "Blocked", {State.BLOCKED}),
    ("declined", "Declined", {State.DECLINED}),
    ("closed", "Closed elsewhere", {State.CLOSED}),
    ("claimed", "Claimed", {State.CLAIMED}),
    ("waiting", "Waiting", {State.WAITING}),
)
COLOR_BY_STATE = {state.value: color for color, _, states in _SEGMENTS for state in states}
BLOCKED_OR_DECLINED = (State.BLOCKED, State.DECLINED)

_RESOLVED_STATES = FIXED | {State.DECLINED, State.CLOSED}
_MAX_BURN_DOWN_POINT_COUNT = 240
_MAX_FILE_COUNT = 8


@dataclass(slots=True)
class StateCounts:
    name: str = ""
    by_state: Counter[str] = field(default_factory=Counter)

    @property
    def total_count(self) -> int:
        return self.by_state.total()

    @property
    def fixed_count(self) -> int:
        return self.count_issues(FIXED)

    @property
    def blocked_or_declined_count(self) -> int:
        return self.count_issues(BLOCKED_OR_DECLINED)

    @property
    def processed_count(self) -> int:
        return self.fixed_count + self.blocked_or_declined_count

    @property
    def success_rate(self) -> float | None:
        return self.fixed_count / self.processed_count if self.processed_count else None

    @property
    def segments(self) -> list[tuple[str, str, int]]:
        """The color, label and issue count of each non-empty segment of the progress bar."""
        return [(color, label, count) for color, label, states in _SEGMENTS if (count := self.count_issues(states))]

    def count_issues(self, states: Iterable[str]) -> int:
        return sum(self.by_state[state] for state in states)


class BurnDownPoint(NamedTuple):
    timestamp: datetime
    remaining_count: int
    fixed_count: int


def load_totals(connection: Connection) -> StateCounts:
    rows = issue_queries.count_issues_by_columns(connection, ALL_ISSUES, "state")
    return StateCounts(by_state=Counter({row[0]: row[1] for row in rows}))


def load_breakdowns(connection: Connection) -> dict[str, list[StateCounts]]:
    """Return the issue counts by dimension: rule, severity, person, project and file."""
    rows = issue_queries.count_issues_by_columns(
        connection, ALL_ISSUES, "rule", "severity", "assignee", "project", "state"
    )
    breakdowns = {
        dimension: _group_counts((row[index] or "Unassigned", row[4], row[5]) for row in rows)
        for index, dimension in enumerate(("rule", "severity", "person", "project"))
    }
    breakdowns["severity"].sort(key=lambda counts: SEVERITY_RANKS.get(counts.name, UNKNOWN_SEVERITY_RANK))
    has_several_projects = len(breakdowns["project"]) > 1
    breakdowns["file"] = _group_counts(
        (f"{project}: {path}" if has_several_projects else path, state, count)
        for project, path, state, count in statistics.list_top_files(connection, _MAX_FILE_COUNT)
    )
    return breakdowns


def load_burn_down(connection: Connection, totals: StateCounts) -> list[BurnDownPoint]:
    """Return the points of the burn-down chart in chronological order.

    The points are computed backwards from `totals`, because a queue shared through a sheet has no full local history.
    """
    remaining_deltas = Counter({row[0]: row[1] for row in statistics.count_imports_by_second(connection)})
    fixed_deltas: Counter[str] = Counter()
    for timestamp_text, old_state, new_state, transition_count in statistics.count_transitions_by_second(
        connection, _RESOLVED_STATES
    ):
        remaining_deltas[timestamp_text] += transition_count * (
            (old_state in _RESOLVED_STATES) - (new_state in _RESOLVED_STATES)
        )
        fixed_deltas[timestamp_text] += transition_count * ((new_state in FIXED) - (old_state in FIXED))
    remaining_count, fixed_count = totals.total_count - totals.count_issues(_RESOLVED_STATES), totals.fixed_count
    points = []
    for timestamp_text in sorted(remaining_deltas, reverse=True):
        points.append(BurnDownPoint(datetime.fromisoformat(timestamp_text), remaining_count, fixed_count))
        remaining_count -= remaining_deltas[timestamp_text]
        fixed_count -= fixed_deltas[timestamp_text]
    sampled_points = points[: -1 : len(points) // _MAX_BURN_DOWN_POINT_COUNT + 1] + points[-1:]
    return sampled_points[::-1]


def _group_counts(rows: Iterable[tuple[str, str, int]]) -> list[StateCounts]:
    """Group (name, state, count) `rows` by name, the largest group first."""
    counters_by_group: dict[str, Counter[str]] = defaultdict(Counter)
    for group_name, state, issue_count in rows:
        counters_by_group[group_name][state] += issue_count
    groups = (StateCounts(group_name, counter) for group_name, counter in counters_by_group.items())
    return sorted(groups, key=lambda group: (-group.total_count, group.name))
