"""The worktrees in which formatters, style checks and type checks run, so that they cannot change an agent's files."""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.checks.suite import SetupError, Suite
from orchestrator.checks.suite.discovery import SuiteSpec
from orchestrator.checks.suite.setup_state import compute_digest
from orchestrator.git.worktree import Worktree
from orchestrator.process import ProcessResult
from orchestrator.redaction import redact
from orchestrator.sandbox import Sandbox
from orchestrator.workspace.project import Project


@dataclass(frozen=True, slots=True)
class ToolWorktree:
    worktree: Worktree
    _sandbox: Sandbox
    _search_path: str
    _timeout_seconds: float

    def run_command(self, command: str, directory: str, writable_directory: Path | None = None) -> ProcessResult:
        """Run the shell `command` in the sandbox. `directory` is relative to the repository root."""
        if not (self.worktree.root / directory).is_dir():  # A patch can add a project.
            command, directory = "echo 'The directory does not exist.'; exit 1", ""
        return self._sandbox.run_command(
            command,
            worktree=self.worktree.root,
            cwd=self.worktree.root / directory,
            env={"PATH": self._search_path, "NO_COLOR": "1"},
            timeout=self._timeout_seconds,
            is_agent=False,
            writable_directory=writable_directory,
        )

    def decode_output(self, result: ProcessResult) -> str:
        """Return the redacted output of `result`, with paths relative to the repository root."""
        output = (result.stdout + b"\n" + result.stderr).decode(errors="replace")
        return redact(output).replace(f"{self.worktree.root.resolve()}/", "")


class ToolWorktrees:
    """Thread-safe. All workers share these worktrees, so that a formatter's dependencies are installed once."""

    def __init__(self, project: Project, name_prefix: str) -> None:
        self._project = project
        self._name_prefix = name_prefix
        self._lock = threading.Lock()  # guards `_worktree_locks`, whose locks guard the entries of `_worktrees`
        self._worktree_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._worktrees: dict[str, ToolWorktree | SetupError] = {}

    @contextmanager
    def acquire_worktree(self, spec: SuiteSpec | None, *, needs_setup: bool) -> Iterator[ToolWorktree]:
        """Yield a worktree with the environment of `spec`, or of the default suite. Raise `SetupError`.

        The caller must restore the tree that it needs.
        """
        name = f"{self._name_prefix}-{compute_digest(spec and [spec.directory, spec.ecosystem.name], needs_setup)[:8]}"
        with self._lock:
            worktree_lock = self._worktree_locks[name]
        with worktree_lock:
            if name not in self._worktrees:
                try:
                    self._worktrees[name] = self._create_worktree(name, spec, needs_setup)
                except SetupError as error:
                    self._worktrees[name] = error
            tool_worktree = self._worktrees[name]
            if isinstance(tool_worktree, SetupError):
                raise tool_worktree
            yield tool_worktree

    def _create_worktree(self, name: str, spec: SuiteSpec | None, needs_setup: bool) -> ToolWorktree:
        project = self._project
        worktree = project.open_worktree(name, project.base_commit)
        is_in_project = spec and (worktree.root / spec.directory).is_relative_to(worktree.directory)
        suite = Suite(project.settings, project.sandbox, spec if is_in_project else None)
        if needs_setup:
            suite.prepare_worktree(worktree)
        # The project's own version of a Python tool takes precedence over the ruff that is installed with sonar.
        environment = suite.find_python_environment(worktree)
        directories = [environment and environment / "bin", os.environ.get("PATH"), Path(sys.executable).parent]
        search_path = os.pathsep.join(str(directory) for directory in directories if directory)
        return ToolWorktree(worktree, project.sandbox, search_path, project.settings.test_timeout)
