"""The worktrees in which suites and scanners run. No agent works in them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from orchestrator.git.provisioning import open_worktree
from orchestrator.git.worktree import Worktree
from orchestrator.store.history import UsageRecord
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project

RecordUsage = Callable[[UsageRecord], None]

SCAN_LOCK_NAME = "scans.lock"


class CheckWorktrees:
    def __init__(
        self,
        project: Project,
        base_commit: str,
        progress: Progress,
        record_usage: RecordUsage,
        *,
        lock_name: str = "bench.lock",
    ) -> None:
        self._project_name = project.name
        self._owner = project.current_user
        self._clone = project.clone
        self._base_commit = base_commit
        self._progress = progress
        self._record_usage = record_usage
        self._lock = FileLock(self._clone.directory / lock_name)
        self._worktrees: dict[str, Worktree] = {}

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Acquire the inter-process lock of these worktrees. Suites need it because they share ports and databases."""
        try:
            acquired_lock = self._lock.acquire(blocking=False)
        except Timeout:
            self._progress.print_message(f"waiting  for another test run or scan of {self._project_name} to finish")
            acquired_lock = self._lock.acquire()
        with acquired_lock:
            yield

    @contextmanager
    def acquire_worktree(self, worktree_name: str, commit: str, activity: str) -> Iterator[Worktree]:
        with self.acquire_lock(), self._progress.track_activity(activity, self._project_name):
            if worktree_name not in self._worktrees:
                self._worktrees[worktree_name] = open_worktree(self._clone, worktree_name, self._base_commit)
            self._worktrees[worktree_name].reset(commit)
            yield self._worktrees[worktree_name]

    @contextmanager
    def record_duration(self, usage_kind: str, issue_count: int) -> Iterator[None]:
        started_at = time.monotonic()
        yield
        duration_seconds = time.monotonic() - started_at
        self._record_usage(
            UsageRecord(
                project=self._project_name,
                owner=self._owner,
                kind=usage_kind,
                issues=issue_count,
                seconds=duration_seconds,
            )
        )
