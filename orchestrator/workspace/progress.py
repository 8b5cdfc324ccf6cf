"""The current activities and issue counts of a run, for the progress display. Thread-safe."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.domain.issues import IN_PROGRESS, Issue, State


@dataclass(frozen=True, slots=True)
class Activity:
    action: str
    subject: str
    started_at: float


class Progress:
    def __init__(self, print_message: Callable[[str], None]) -> None:
        self.print_message = print_message
        self.spent_usd = 0.0
        self.agent_run_count = 0
        self._started_at = time.monotonic()
        self._states_by_key: dict[str, State] = {}
        self._state_counts: Counter[State] = Counter()
        self._activities: dict[int, Activity] = {}
        self._lock = threading.Lock()

    def track_issues(self, issues: Iterable[Issue]) -> None:
        with self._lock:
            for issue in issues:
                if issue.key in self._states_by_key:
                    self._state_counts[self._states_by_key[issue.key]] -= 1
                self._states_by_key[issue.key] = issue.state
                self._state_counts[issue.state] += 1

    def record_agent_run(self, cost_usd: float) -> None:
        with self._lock:
            self.agent_run_count += 1
            self.spent_usd += cost_usd

    @contextmanager
    def track_activity(self, action: str, subject: str) -> Iterator[None]:
        with self._lock:
            self._activities[threading.get_ident()] = Activity(action, subject, time.monotonic())
        try:
            yield
        finally:
            with self._lock:
                self._activities.pop(threading.get_ident(), None)

    def list_activities(self) -> list[Activity]:
        with self._lock:
            return [activity for _, activity in sorted(self._activities.items())]

    def get_state_counts(self) -> dict[State, int]:
        with self._lock:
            return {state: self._state_counts[state] for state in State if self._state_counts[state]}

    def get_finished_and_total_counts(self) -> tuple[int, int]:
        state_counts = self.get_state_counts()
        total_count = sum(state_counts.values())
        return total_count - sum(state_counts.get(state, 0) for state in IN_PROGRESS | {State.CLAIMED}), total_count

    def estimate_remaining_seconds(self) -> float | None:
        finished_count, total_count = self.get_finished_and_total_counts()
        return (
            (time.monotonic() - self._started_at) * (total_count - finished_count) / finished_count
            if finished_count
            else None
        )


def describe_issues(issues: Iterable[Issue]) -> str:
    issue_list = list(issues)
    other_file_count = len({issue.path for issue in issue_list}) - 1
    file_summary = issue_list[0].path + (f" and {other_file_count} more" if other_file_count else "")
    return f"{issue_list[0].key}, {len(issue_list)} issue{'s' * (len(issue_list) != 1)} in {file_summary}"
