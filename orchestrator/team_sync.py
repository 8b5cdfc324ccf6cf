"""Exchanges updates and decisions with the shared queue and Jira: before, during and after a run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from orchestrator.backlog.sql import Backlog
from orchestrator.domain.batches import Decision
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.process.periodic import run_periodically
from orchestrator.ticket_sync import TicketSync

_QUEUE_INTERVAL_SECONDS = 15
_JIRA_INTERVAL_SECONDS = 60


@dataclass
class TeamSync:
    _backlog: Backlog
    _apply_decisions: Callable[[Iterable[Decision]], object]
    _open_ticket_sync: Callable[[str], TicketSync | None]  # called with a project name
    _print_message: Callable[[str], None]
    _ticket_syncs: dict[str, TicketSync] = field(default_factory=dict)  # written by the main thread only

    def get_ticket_sync(self, project_name: str) -> TicketSync | None:
        """Return the `TicketSync` of `project_name`, and include it in every later synchronization."""
        if project_name not in self._ticket_syncs and (ticket_sync := self._open_ticket_sync(project_name)):
            self._ticket_syncs[project_name] = ticket_sync
        return self._ticket_syncs.get(project_name)

    @contextmanager
    def sync_in_background(self, projects: Iterable[str], *, allow_offline: bool) -> Iterator[None]:
        """Sync before, during and after the block. The tickets of `projects` may contain decisions on patches."""

        def run_sync_function(sync_function: Callable[[], None]) -> None:
            try:
                sync_function()
            except ServiceUnavailableError as error:
                if not allow_offline:
                    raise
                self._print_message(f"The next command will sync with the team. {error}")

        for project in projects:
            self.get_ticket_sync(project)
        run_sync_function(self._pull_updates)
        try:
            # Each sync has its own thread, so that a slow Jira cannot delay the lease announcement in a sheet.
            sync_queue = partial(self._sync_updates, is_periodic=True)
            with (
                run_periodically("queue sync", _QUEUE_INTERVAL_SECONDS, sync_queue, self._print_message),
                run_periodically("Jira sync", _JIRA_INTERVAL_SECONDS, self._sync_tickets, self._print_message),
            ):
                yield
        except SonarError:
            with suppress(SonarError):
                run_sync_function(self._sync_updates)
            raise
        run_sync_function(self._sync_updates)

    def _pull_updates(self) -> None:
        """Pull updates, and push only after a failure. Leaving the push to the periodic sync saves Sheets requests."""
        self._apply_decisions(self._backlog.pull_updates())
        try:
            self._sync_tickets()
        except SonarError:
            self._backlog.push_updates()
            raise

    def _sync_updates(self, *, is_periodic: bool = False) -> None:
        self._apply_decisions(self._backlog.pull_updates(is_periodic=is_periodic))
        try:
            if not is_periodic:
                self._sync_tickets()
        finally:
            self._backlog.push_updates(is_periodic=is_periodic)

    def _sync_tickets(self) -> None:
        for ticket_sync in list(self._ticket_syncs.values()):
            self._apply_decisions(ticket_sync.sync_tickets())
