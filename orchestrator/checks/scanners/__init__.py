"""The scanners that re-scan a worktree: a command that prints SARIF, or SonarQube's scanner."""

from typing import Protocol

from orchestrator.checks.scanners.command import CommandScanner, ScanFailedError, create_command_scanner
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.sarif import Finding
from orchestrator.settings import Settings
lazy from orchestrator.checks.scanners.sonar import SonarScanner

__all__ = ["CommandScanner", "ScanFailedError", "Scanner", "create_command_scanner", "create_scanners"]


class Scanner(Protocol):
    @property
    def name(self) -> str: ...

    def scan(self, worktree: Worktree) -> list[Finding]:
        """Return all findings, or raise `ScanFailedError`. An unreadable file produces a `SCAN_ERROR` finding."""


def create_scanners(settings: Settings, sandbox: Sandbox, worktree: Worktree) -> list[Scanner]:
    """Return the scanners other than the local re-scan. `worktree` must be at the base commit."""
    command_scanner = create_command_scanner(settings, sandbox, worktree)
    scratch_key = settings.rescan_project_key
    sonar_scanner = SonarScanner(settings, sandbox, worktree, scratch_key) if scratch_key else None
    return [scanner for scanner in (command_scanner, sonar_scanner) if scanner]
