"""Detects, before the first agent call, the problems that would make every patch fail."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.batches import Batch
from orchestrator.pipeline.integration_branch import BranchSnapshot
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Settings
from orchestrator.ticket_sync import TicketSync
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.rescanner import Rescanner
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.worktree_pool import WorktreePool


@dataclass
class Preflight:
    _settings: Settings
    _sandbox: Sandbox
    _ticket_sync: TicketSync | None
    _check_runner: CheckRunner
    _worktree_pool: WorktreePool
    _rescanner: Rescanner
    _progress: Progress
    _has_model: bool

    def run_checks(self, batches: Sequence[Batch], snapshot: BranchSnapshot) -> None:
        if self._has_model and any(not (batch.fixer or batch.sequence) for batch in batches):
            self._sandbox.require_agent_confinement()
        if self._ticket_sync:
            self._ticket_sync.check_configuration()
        if self._settings.agent_sandbox == "auto" and not self._sandbox.is_active:
            self._progress.print_message(
                f"Sandbox: {self._sandbox.description}. Tests and fixers run with your own permissions."
            )
        self._check_runner.select_suites({path for batch in batches for path in batch.flagged_paths})
        if self._settings.quick_check_command:
            with self._worktree_pool.acquire_worktree(snapshot.base_commit, needs_setup=True) as worktree:
                self._check_runner.require_quick_check_pass(worktree)
        self._rescanner.get_scan(snapshot.head_commit)
        if warning := self._rescanner.describe_limitation():
            self._progress.print_message(warning)
