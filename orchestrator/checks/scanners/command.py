"""Scans with `SCAN_COMMAND`, or with the bundled ruff."""

import json
import re
import shlex
import threading
from dataclasses import dataclass, field
from typing import Any, Self

lazy from ruff import find_ruff_bin  # type: ignore[import-untyped]

from orchestrator.checks.scanners.completion import (
    ScanSummary,
    build_shell_command,
    find_incomplete_scan_error,
    parse_shell_output,
    summarize_scan,
)
from orchestrator.checks.scanners.python_version import build_target_version_options
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.process import ProcessResult
from orchestrator.sandbox import Sandbox
from orchestrator.sarif import Finding, InvalidSarifError, SarifRun, compact_result, read_sarif
from orchestrator.sarif.paths import RepositoryLayout
from orchestrator.settings import Settings

# The project's configuration selects the rules. `--no-fix` overrides a `fix = true` in it.
_RUFF_OPTIONS = "check --no-cache --no-fix --no-fix-only --exit-zero --output-format sarif ."
_WORKTREE_HINT = "It runs in a worktree that has only committed files and dependencies."
_LOG_START = re.compile(r'\{\s*"(\$schema|version|runs)"\s*:')
_PYTHON_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "ruff.toml", ".ruff.toml", "requirements.txt")
_OTHER_PROJECT_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "package.json", "go.mod", "Cargo.toml")

# Parsing needs several times the report size in memory, so only one report is parsed at a time.
_parsing_lock = threading.Lock()


class ScanFailedError(SonarError):
    """The scanner produced no usable result. This is distinct from a scan with no findings."""

    @classmethod
    def from_result(cls, message: str, result: ProcessResult) -> Self:
        if result.timed_out:
            message = "The scan timed out. Raise TEST_TIMEOUT."
        return cls(
            f"{message} It exited with code {result.exit_code}:\n{result.get_output_tail(1500) or '(no output)'}"
        )


@dataclass
class CommandScanner:
    """Runs a command that prints SARIF. Its first scan, of the base commit, sets the tools that later scans require."""

    name: str
    command: str
    sandbox: Sandbox
    timeout_seconds: float
    _baseline: ScanSummary | None = field(default=None, init=False)

    def scan(self, worktree: Worktree) -> list[Finding]:
        return [finding for run in self.collect_runs(worktree) for finding in run.findings]

    def collect_runs(self, worktree: Worktree) -> list[SarifRun]:
        result = self.sandbox.run_command(
            build_shell_command(self.command),
            worktree=worktree.root,
            cwd=worktree.directory,
            timeout=self.timeout_seconds,
            is_agent=False,
            installs_packages=True,
        )
        layout = RepositoryLayout(
            worktree.root, get_subdirectory_prefix(worktree), lambda: set(worktree.list_tracked_paths())
        )
        try:
            with _parsing_lock:
                stdout_text, non_zero_exits = parse_shell_output(result)
                runs_with_offsets = [
                    (offset, run) for offset, log in _extract_sarif_logs(stdout_text) for run in read_sarif(log, layout)
                ]
        except InvalidSarifError as error:
            raise ScanFailedError.from_result(f"{self.name} printed no usable SARIF: {error}.", result) from None
        runs = [run for _, run in runs_with_offsets]
        if result.timed_out or not runs:
            hint = _WORKTREE_HINT if result.exit_code else "Configure it to write its report to stdout."
            raise ScanFailedError.from_result(f"{self.name} printed no SARIF. {hint}", result)
        if failed_tools := [run.tool for run in runs if not run.succeeded]:
            raise ScanFailedError.from_result(f"{failed_tools[0]} reports that it did not finish.", result)
        summary = summarize_scan(runs_with_offsets, non_zero_exits)
        if error_message := find_incomplete_scan_error(summary, self._baseline):
            raise ScanFailedError.from_result(error_message, result)
        self._baseline = self._baseline or summary
        return runs


def create_command_scanner(settings: Settings, sandbox: Sandbox, worktree: Worktree) -> CommandScanner | None:
    if command := settings.scan_command:
        return CommandScanner("SCAN_COMMAND", command, sandbox, settings.test_timeout)
    if settings.sonarqube_url or not _is_python_project(worktree):
        return None
    options = " ".join([_RUFF_OPTIONS, *build_target_version_options(worktree.directory)])
    command = f"{shlex.quote(find_ruff_bin())} {options}"
    return CommandScanner("ruff", command, sandbox, settings.test_timeout)


def get_subdirectory_prefix(worktree: Worktree) -> str:
    """Return the prefix that converts a project-relative path to a path relative to the repository root."""
    return "".join(f"{part}/" for part in worktree.directory.relative_to(worktree.root).parts)


def _extract_sarif_logs(stdout_text: str) -> list[tuple[int, Any]]:
    """Return each SARIF log in `stdout_text` with its offset. Other output, such as a build tool's, is skipped."""
    logs, offset = [], 0
    while match := _LOG_START.search(stdout_text, offset):
        try:
            log, offset = json.JSONDecoder(object_hook=compact_result).raw_decode(stdout_text, match.start())
        except (ValueError, RecursionError) as error:
            raise InvalidSarifError(f"it is truncated or malformed ({error})") from None
        if "runs" in log:
            logs.append((match.start(), log))
    return logs


def _is_python_project(worktree: Worktree) -> bool:
    """Whether `worktree` is a Python project. Python scripts do not count if it has another language's build file."""
    if any((worktree.directory / file_name).exists() for file_name in _PYTHON_PROJECT_FILES):
        return True
    if any((worktree.directory / file_name).exists() for file_name in _OTHER_PROJECT_FILES):
        return False
    return any(file_name.endswith(".py") for file_name in worktree.list_tracked_paths(worktree.directory))
