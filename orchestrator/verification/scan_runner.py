"""Runs a project's scanners. They have their own worktree and lock, so that a scan can run beside the tests."""

from functools import cached_property

from orchestrator.checks.rescan import Scan
from orchestrator.checks.scanners import Scanner, create_scanners
from orchestrator.checks.scanners.launch import build_scanner_command
from orchestrator.errors import RunInterruptedError, SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.sarif import Finding
from orchestrator.verification.check_worktrees import SCAN_LOCK_NAME, CheckWorktrees, RecordUsage
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
lazy from orchestrator.checks.scanners.local.scanner import LocalScanner

_WORKTREE_NAME = "scans"


class ScanRunner:
    def __init__(
        self,
        project: Project,
        base_commit: str,
        progress: Progress,
        record_usage: RecordUsage,
        *,
        use_cache: bool = True,  # whether the local re-scan may reuse an earlier run's analysis of the base
    ) -> None:
        self._settings, self._sandbox, self._clone, self._suite = (
            project.settings,
            project.sandbox,
            project.clone,
            project.suite,
        )
        self._base_commit = base_commit
        self._use_cache = use_cache
        self._worktrees = CheckWorktrees(project, base_commit, progress, record_usage, lock_name=SCAN_LOCK_NAME)

    def scan_commit(self, commit: str, issue_count: int = 0) -> Scan | None:
        """Scan `commit`, or return None if there is no scanner. `issue_count` is recorded with the duration."""
        findings = self.list_findings(commit, issue_count)
        return None if findings is None else Scan(self.scanner_name, findings)

    def list_findings(self, commit: str, issue_count: int = 0) -> list[Finding] | None:
        if not self._scanners:
            return None
        with self._worktrees.acquire_worktree(_WORKTREE_NAME, commit, "scan") as worktree:
            self._suite.prepare_worktree(worktree)
            with self._worktrees.record_duration("scan", issue_count):
                return [finding for scanner in self._scanners for finding in scanner.scan(worktree)]

    @property
    def scanner_name(self) -> str:
        return " and ".join(dict.fromkeys(scanner.name for scanner in self._scanners))

    @property
    def local_scanner(self) -> LocalScanner | None:
        """The calibrated local scanner, unless the local re-scan is off or unavailable."""
        return None if isinstance(self._local_scanner_or_error, SonarError) else self._local_scanner_or_error

    def describe_limitation(self) -> str:
        """Return why the local re-scan cannot verify all of the server's issues, or an empty string."""
        if isinstance(error := self._local_scanner_or_error, SonarError):
            return f"The local re-scan is unavailable, so SonarQube's issues are marked as not re-scanned. {error}"
        return self.local_scanner.calibration.disagreement if self.local_scanner else ""

    @cached_property
    def _scanners(self) -> list[Scanner]:
        with self._worktrees.acquire_worktree(_WORKTREE_NAME, self._base_commit, "set-up") as worktree:
            scanners = create_scanners(self._settings, self._sandbox, worktree)
        return [*scanners, self.local_scanner] if self.local_scanner else scanners

    @cached_property
    def _local_scanner_or_error(self) -> LocalScanner | SonarError | None:
        if not self._settings.uses_local_rescan:
            return None
        with self._worktrees.acquire_worktree(_WORKTREE_NAME, self._base_commit, "scan of the base") as worktree:
            try:
                return self._create_local_scanner(worktree)
            except RunInterruptedError:
                raise
            except SonarError as error:
                return error

    def _create_local_scanner(self, worktree: Worktree) -> LocalScanner:
        command = build_scanner_command(worktree.directory, self._settings.scanner_args)
        self._suite.prepare_worktree(worktree)
        return LocalScanner(self._settings, self._sandbox, self._clone, command, worktree, use_cache=self._use_cache)
