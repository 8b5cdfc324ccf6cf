"""The worktrees of agents and fixers. The pool grows to the peak number of worktrees in use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.checks.suite import Suite
from orchestrator.git.clone import Clone
from orchestrator.git.provisioning import open_worktree
from orchestrator.git.worktree import Worktree


class WorktreePool:
    def __init__(self, clone: Clone, suite: Suite, base_commit: str) -> None:
        self._clone = clone
        self._suite = suite
        self._base_commit = base_commit
        self._lock = threading.Lock()  # guards the three fields below
        self._idle_worktrees: list[Worktree] = []
        self._prepared_worktrees: set[Worktree] = set()
        self._worktree_count = 0

    @contextmanager
    def acquire_worktree(self, commit: str, *, needs_setup: bool = False) -> Iterator[Worktree]:
        """Yield a worktree at `commit`, for the caller's exclusive use until the block ends."""
        worktree = self._pop_or_create_worktree(commit)
        try:
            with self._lock:
                is_prepared = worktree in self._prepared_worktrees
            if needs_setup and not is_prepared:
                self.prepare_worktree(worktree, self._base_commit)
            worktree.reset(commit)
            yield worktree
        finally:
            with self._lock:
                self._idle_worktrees.append(worktree)

    def prepare_worktree(self, worktree: Worktree, commit: str) -> None:
        """Reset `worktree` to `commit`, and run the project's set-up in `worktree`."""
        with self._lock:
            self._prepared_worktrees.discard(worktree)
        worktree.reset(commit)
        self._suite.prepare_worktree(worktree)
        with self._lock:
            self._prepared_worktrees.add(worktree)

    def _pop_or_create_worktree(self, commit: str) -> Worktree:
        with self._lock:
            if self._idle_worktrees:
                # A worktree that is already clean at `commit` needs no reset.
                self._idle_worktrees.sort(key=lambda worktree: worktree.clean_commit == commit)
                return self._idle_worktrees.pop()
            self._worktree_count += 1
            worktree_name = f"slot-{self._worktree_count}"
        return open_worktree(self._clone, worktree_name, self._base_commit)
