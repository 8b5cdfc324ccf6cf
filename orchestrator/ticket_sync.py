"""Synchronizes Jira with the store: creates a ticket per batch, attaches patches, reads decisions, closes tickets."""

import hashlib
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from sqlalchemy import Row

from orchestrator import reports
from orchestrator.domain.batches import Batch, Decision
from orchestrator.domain.issues import OPEN_PATCH, Issue, State, get_utc_now
from orchestrator.errors import ClaimLostError
from orchestrator.jira import JiraSettings
from orchestrator.jira.errors import JiraRequestError, RequestNotAppliedError
from orchestrator.store.ticket_state import AttachedPatch, TicketStateStore
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.jira.client import JiraClient
lazy from orchestrator.jira.project import JiraProject

log = logging.getLogger(__name__)

_Updates = dict[str, Callable[[], None]]  # pending writes to Jira, by an id that is the same in every sync


def open_ticket_sync(workspace: Workspace, project_name: str) -> TicketSync | None:
    """Return the `TicketSync` of `project_name`, or None in report mode. This function sends no request."""
    settings = JiraSettings.from_settings(workspace.load_project_settings(project_name))
    return TicketSync(workspace, project_name, settings) if settings else None


class TicketSync:
    """Thread-safe synchronizer of a project's tickets. State is in the store and Jira, so it resumes after a crash."""

    def __init__(self, workspace: Workspace, project_name: str, settings: JiraSettings) -> None:
        settings.require_complete_settings()
        self._workspace = workspace
        self._project = project_name
        workspace_settings = workspace.settings
        self._uses_sheet = bool(workspace_settings.spreadsheet_id)
        self._create_timeout_seconds = settings.jira_settle_seconds
        self._jira = JiraProject(JiraClient(settings), settings)
        self._sync_lock = threading.Lock()
        self._rejected_update_ids: set[str] = set()

    @cached_property
    def _store(self) -> TicketStateStore:
        """The ticket state store. It is created lazily, so that `check_configuration` does not open the queue."""
        return TicketStateStore(self._workspace.database, self._project)

    def check_configuration(self) -> str:
        return self._jira.check_configuration()

    def assign_tickets(self, batch: Batch) -> Batch | None:
        """Return an unsaved copy of `batch` with a ticket on it and on each issue. No issue gets a second ticket.

        Return None while a ticket from an earlier request, whose response was lost, may still appear in a search.
        """
        ticket_keys = self._store.get_assigned_tickets(batch.issues)
        ticket_keys |= {issue.key: issue.ticket for issue in batch.issues if issue.ticket}
        if unassigned_issues := [issue for issue in batch.issues if issue.key not in ticket_keys]:
            ticket_keys |= self._jira.find_tickets(unassigned_issues)
            unassigned_issues = [issue for issue in unassigned_issues if issue.key not in ticket_keys]
            if self._has_pending_request(unassigned_issues):
                return None
        ticket_key = next((ticket_keys[key] for key in batch.keys if key in ticket_keys), None)
        if ticket_key is None:
            fields = self._jira.build_ticket_fields(batch, may_contain_secret=self._store.may_contain_secret(batch))
            ticket_key = self._request_ticket(batch, unassigned_issues, partial(self._jira.create_ticket, fields))
        elif unassigned_issues:
            add_issues = partial(self._jira.add_issues, ticket_key, unassigned_issues)
            self._request_ticket(batch, unassigned_issues, add_issues)
        issues = tuple(replace(issue, ticket=ticket_keys.get(issue.key, ticket_key)) for issue in batch.issues)
        return replace(batch, ticket=ticket_key, issues=issues)

    def sync_tickets(self) -> list[Decision]:
        """Attach new patches, reopen and close tickets, and return the decisions that have not been applied yet."""
        with self._sync_lock:
            patch_rows = self._store.list_patches()
            updates = self._plan_patch_updates(patch_rows) | self._plan_ticket_closures()
            updates = {key: update for key, update in updates.items() if key not in self._rejected_update_ids}
            if updates:
                self._jira.verify_credentials()
            for update_id, apply_update in updates.items():
                try:
                    apply_update()
                except JiraRequestError as error:
                    # One rejected update must not block the other tickets. The next command retries it.
                    self._rejected_update_ids.add(update_id)
                    log.warning("%s", error)
            return self._fetch_decisions(patch_rows)

    def _has_pending_request(self, issues: Sequence[Issue]) -> bool:
        return any(
            (get_utc_now() - timestamp).total_seconds() < self._create_timeout_seconds
            for timestamp in self._store.list_unconfirmed_request_times(issues)
        )

    def _request_ticket(self, batch: Batch, issues: Sequence[Issue], send_request: Callable[[], str]) -> str:
        """Record the request, then call `send_request`, which assigns a ticket to `issues` and returns its key."""
        timestamp = get_utc_now()
        # Record the request as unsent, so that the next run does not wait for it after a crash in the ownership check.
        self._store.record_unsent_request(issues, timestamp)
        self._confirm_ownership(batch)
        self._store.mark_request_sent(timestamp)
        try:
            ticket_key = send_request()
        except RequestNotAppliedError:
            self._store.mark_request_not_applied(timestamp)
            raise
        self._store.record_assigned_ticket(issues, ticket_key)
        return ticket_key

    def _confirm_ownership(self, batch: Batch) -> None:
        """Publish the recorded request to any later owner, and raise if `batch` has been reassigned already."""
        backlog = self._workspace.backlog
        backlog.confirm_ownership()
        if self._store.get_assignees(batch) != {batch.owner}:
            raise ClaimLostError(f"{batch.keys[0]} has been reassigned, so its new owner creates the ticket.")

    def _plan_patch_updates(self, patch_rows: Sequence[Row[Any]]) -> _Updates:
        attached_patches, closed_tickets = self._store.get_attached_patches(), self._store.get_closed_tickets()
        updates: _Updates = {}
        for patch_row in patch_rows:
            if patch_row.owner != self._workspace.current_user or patch_row.state not in OPEN_PATCH:
                continue
            attached_patch = attached_patches.get(patch_row.id)
            if not _has_same_digest(attached_patch, patch_row):
                attach_patch = partial(self._attach_patch, patch_row.id, patch_row.digest, attached_patch)
                updates[f"attach {patch_row.id} {patch_row.digest}"] = attach_patch
            elif patch_row.ticket in closed_tickets:  # the fix was merged and then reverted
                updates[f"reopen {patch_row.ticket}"] = partial(self._reopen_ticket, patch_row.ticket)
        return updates

    def _plan_ticket_closures(self) -> _Updates:
        # With a sheet, each member has a separate store, and without this filter all would close the same tickets.
        finished_tickets = self._store.list_finished_tickets(self._workspace.current_user if self._uses_sheet else None)
        closed_tickets = self._store.get_closed_tickets()
        return {
            f"close {key}": partial(self._close_ticket, key) for key in finished_tickets if key not in closed_tickets
        }

    def _attach_patch(self, batch_id: str, digest: str, previous_patch: AttachedPatch | None) -> None:
        batch = self._store.get_batch(batch_id)
        if not (batch and batch.ticket and batch.digest == digest and batch.state in OPEN_PATCH):
            return
        # The filename is the same after a crash, but new for a patch that returns to an earlier digest.
        replaced_filename = previous_patch.name if previous_patch else None
        filename = f"fix-{hashlib.sha256(f'{batch.id} {digest} {replaced_filename}'.encode()).hexdigest()[:8]}.patch"
        may_contain_secret = self._store.may_contain_secret(batch)
        started_at = get_utc_now()
        attachment_id = self._jira.submit_patch(
            batch.ticket,
            batch,
            reports.render_reports(self._workspace, batch),
            filename=filename,
            replaced_filename=replaced_filename,
            may_contain_secret=may_contain_secret,
        )
        attached_patch = AttachedPatch(digest=digest, name=filename, attachment_id=attachment_id, at=started_at)
        self._store.record_attached_patch(batch.id, batch.ticket, attached_patch)
        for other_ticket_key in sorted({issue.ticket for issue in batch.issues if issue.ticket} - {batch.ticket}):
            self._jira.link_ticket(other_ticket_key, batch.ticket)

    def _reopen_ticket(self, ticket_key: str) -> None:
        self._jira.reopen_ticket(ticket_key)
        self._store.mark_ticket_open(ticket_key)

    def _close_ticket(self, ticket_key: str) -> None:
        self._jira.close_ticket(ticket_key)
        self._store.mark_ticket_closed(ticket_key)

    def _fetch_decisions(self, patch_rows: Sequence[Row[Any]]) -> list[Decision]:
        attached_patches, closed_tickets = self._store.get_attached_patches(), self._store.get_closed_tickets()
        # Skip closed tickets: if the done status is also the approved status, closing would count as an approval.
        reviewable_rows = [
            patch_row
            for patch_row in patch_rows
            if _has_same_digest(attached_patches.get(patch_row.id), patch_row)
            and patch_row.ticket not in closed_tickets
        ]
        if not reviewable_rows:
            return []
        started_at = get_utc_now()
        start_time = self._store.get_decision_cursor() or min(
            attached_patches[patch_row.id].at for patch_row in reviewable_rows
        )
        decided_tickets = {ticket.key: ticket for ticket in self._jira.search_decided_tickets(start_time)}
        self._jira.verify_credentials()
        decisions = []
        for patch_row in reviewable_rows:
            if ticket := decided_tickets.get(patch_row.ticket):
                attachment_id = attached_patches[patch_row.id].attachment_id
                decision = self._jira.get_decision(
                    ticket, attachment_id, batch_id=patch_row.id, digest=patch_row.digest
                )
                if decision and not (decision.approved and patch_row.state == State.APPROVED):
                    decisions.append(decision)
        if not decisions and self._jira.has_decision_statuses:
            self._store.set_decision_cursor(started_at)
        return decisions


def _has_same_digest(attached_patch: AttachedPatch | None, patch_row: Row[Any]) -> bool:
    return attached_patch is not None and attached_patch.digest == patch_row.digest
