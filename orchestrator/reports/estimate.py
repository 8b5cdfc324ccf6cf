"""Estimates the agent runs, checks, cost and duration of a workload from this workspace's recorded usage.

`run --dry-run`, `status` and `group` all use it.
"""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from orchestrator.agents import get_agent_name
from orchestrator.domain.stacks import MAX_STACK_DEPTH, MIN_STACKED_BATCH_COUNT
from orchestrator.reports.workload import Workload, approximate_workload
from orchestrator.store import history
from orchestrator.store.file_sizes import FileSizeGroup
from orchestrator.workspace.workspace import Workspace

_MIN_AGENT_RUNS_PER_BATCH = 4
_MAX_RECORD_COUNT = 5000


@dataclass(frozen=True, slots=True)
class Estimate:
    agent_run_count: int
    check_count: int  # the baselines and merge trains, each of which is one suite run and one scan
    cost_usd: float | None  # None if agents are needed and none has run in this workspace
    duration_seconds: float | None  # None then too, and until a suite has run


class Estimator:
    def __init__(self, workspace: Workspace) -> None:
        with workspace.database.connect() as connection:
            self._records = history.list_latest_usage(connection, _MAX_RECORD_COUNT)
        self._load_settings = cache(workspace.load_project_settings)
        self._worker_count = workspace.settings.max_concurrent_agents
        agent_records = [record for record in self._records if record.kind in history.AGENT_ROLES]
        self._has_agent_history = bool(agent_records)
        issue_counts = [record.issues for record in agent_records]
        self._seconds_line = _fit_line(issue_counts, [record.seconds for record in agent_records])
        self._cost_line = _fit_line(issue_counts, [record.cost_usd for record in agent_records])
        # The recorded ratio of agent runs to analyses includes retries and characterization tests.
        analysis_count = sum(record.kind == "analyze" for record in agent_records)
        self._runs_per_batch = len(agent_records) / analysis_count if analysis_count else 0
        self._get_mean_seconds = cache(self._compute_mean_seconds)

    @property
    def has_suite_history(self) -> bool:
        return any(record.kind == "suite" for record in self._records)

    def estimate_files(
        self, groups_by_project: Mapping[str, Iterable[FileSizeGroup]], *, assume_model: bool
    ) -> Estimate:
        """Estimate the files of each project. Without `assume_model`, a project with no agent has only fixer work."""
        workloads = {}
        for project, groups in groups_by_project.items():
            settings = self._load_settings(project)
            has_model = assume_model or get_agent_name(settings) != "none"
            workloads[project] = approximate_workload(groups, settings.issues_per_batch, has_model=has_model)
        return self.estimate_workloads(workloads)

    def estimate_workloads(self, workloads_by_project: Mapping[str, Workload]) -> Estimate:
        workloads = workloads_by_project.values()
        batch_count = sum(workload.agent_batch_count for workload in workloads)
        min_run_count = _MIN_AGENT_RUNS_PER_BATCH * batch_count + sum(load.defect_batch_count for load in workloads)
        run_count = max(min_run_count, round(batch_count * self._runs_per_batch))
        issues_per_batch = sum(workload.agent_issue_count for workload in workloads) / max(batch_count, 1)
        agent_seconds = run_count * self._seconds_line.predict_value(issues_per_batch)
        batch_seconds = agent_seconds / max(batch_count, 1)
        # All projects share the workers, and each project has its own merge trains.
        worker_seconds = max(batch_seconds, agent_seconds / self._worker_count)
        schedules = [
            self._schedule_checks(project, workload, worker_seconds, batch_seconds)
            for project, workload in workloads_by_project.items()
            if workload.max_file_batch_count
        ]
        is_cost_known = self._has_agent_history or not batch_count
        is_duration_known = is_cost_known and (not schedules or self.has_suite_history)
        return Estimate(
            run_count,
            sum(check_count for check_count, _ in schedules),
            run_count * self._cost_line.predict_value(issues_per_batch) if is_cost_known else None,
            max((seconds for _, seconds in schedules), default=0) if is_duration_known else None,
        )

    def _schedule_checks(
        self, project: str, workload: Workload, worker_seconds: float, batch_seconds: float
    ) -> tuple[int, float]:
        """Return the number of checks of `project`, its baseline included, and the seconds until the last one ends."""
        suite_seconds, scan_seconds, characterization_seconds = (
            self._get_mean_seconds(project, kind) for kind in ("suite", "scan", "pinning")
        )
        settings = self._load_settings(project)
        # Only the local re-scan runs beside the suite.
        is_sequential = settings.scan_command or settings.rescan_project_key
        train_seconds = suite_seconds + scan_seconds if is_sequential else max(suite_seconds, scan_seconds)
        batch_count = workload.agent_batch_count + workload.fixer_batch_count
        # The first patch usually starts a merge train alone. Each later train waits for one patch from each worker,
        # and takes all patches that arrive during the previous train.
        train_count = 1 + math.ceil((batch_count - 1) / self._worker_count)
        if train_seconds:
            train_count = min(train_count, 2 + int(worker_seconds / train_seconds))
        max_train_size = settings.patches_per_train or batch_count
        file_train_count, file_seconds = _schedule_largest_file(workload, batch_seconds, train_seconds)
        train_count = max(train_count, math.ceil(batch_count / max_train_size), file_train_count)
        seconds = max(
            worker_seconds + train_seconds,
            batch_seconds + train_count * train_seconds + workload.defect_batch_count * characterization_seconds,
            file_seconds,
        )
        return 1 + train_count, suite_seconds + scan_seconds + seconds

    def _compute_mean_seconds(self, project: str, kind: str) -> float:
        """Return the mean duration of the `kind` checks of `project`, or of all projects if it has had none."""
        records = [record for record in self._records if record.kind == kind]
        records = [record for record in records if record.project == project] or records
        return statistics.fmean(record.seconds for record in records) if records else 0


def _schedule_largest_file(workload: Workload, batch_seconds: float, train_seconds: float) -> tuple[int, float]:
    """Return the number of merge trains that the file with the most batches needs, and its total seconds."""
    batch_count, agent_seconds = workload.max_file_batch_count, workload.max_file_agent_batch_count * batch_seconds
    if batch_count < MIN_STACKED_BATCH_COUNT:
        return batch_count, agent_seconds + batch_count * train_seconds
    # The agents continue during a merge train. The running merge train and the next one share `MAX_STACK_DEPTH`.
    overlapping_train_count = math.ceil(agent_seconds / train_seconds) if train_seconds else batch_count
    train_count = min(batch_count, max(1 + overlapping_train_count, math.ceil(2 * batch_count / MAX_STACK_DEPTH), 2))
    return train_count, max(agent_seconds + train_seconds, batch_seconds + train_count * train_seconds)


@dataclass(frozen=True, slots=True)
class _Line:
    """The duration or cost of one agent run, as a function of the number of issues in its batch."""

    intercept: float
    slope: float

    def predict_value(self, issue_count: float) -> float:
        return self.intercept + self.slope * issue_count


def _fit_line(issue_counts: Sequence[int], values: Sequence[float]) -> _Line:
    """Fit `values` to `issue_counts`, between a constant for each run and a constant for each issue."""
    if len(set(issue_counts)) < 2:
        return _Line(statistics.fmean(values or [0]), 0)
    mean_value, mean_issue_count = statistics.fmean(values), statistics.fmean(issue_counts)
    slope = min(max(statistics.linear_regression(issue_counts, values).slope, 0), mean_value / mean_issue_count)
    return _Line(mean_value - slope * mean_issue_count, slope)
