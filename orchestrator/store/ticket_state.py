"""The stored state of one project's Jira synchronization."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Row

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import OPEN_PATCH, Issue, State
from orchestrator.store import batches, issue_queries, key_value, secret_findings, tickets
from orchestrator.store.database import Database

# Key prefixes in the key-value table. Only the first is replicated through a sheet.
_REQUEST_TIME_PREFIX = "ticket:"  # + issue key: the timestamp of the last request to assign the issue a ticket
_NOT_APPLIED_PREFIX = "jira:void:"  # + that timestamp: the request is known to have had no effect
_ASSIGNED_TICKET_PREFIX = "jira:made:"  # + issue key: its ticket key, which a search may not return yet
_ATTACHED_PATCH_PREFIX = "jira:attached:"  # + batch id: an `AttachedPatch`
_DECISION_CURSOR_PREFIX = "jira:read:"  # + project: all decisions before this timestamp have been applied
_CLOSED_TICKET_PREFIX = "jira:closed:"  # + ticket key


class AttachedPatch(BaseModel):
    """A patch that is attached to a ticket. The field names are stored as JSON keys, so they must not change."""

    digest: str
    name: str  # the attachment's filename
    attachment_id: str
    at: datetime  # when the upload started


class TicketStateStore:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    def list_patches(self) -> Sequence[Row[Any]]:
        """Return the open patches, and TESTING patches, whose decision stays valid if they pass unchanged."""
        with self._database.connect() as connection:
            return tickets.list_patches(connection, self._project, OPEN_PATCH | {State.TESTING})

    def list_finished_tickets(self, owner: str | None) -> list[str]:
        with self._database.connect() as connection:
            return tickets.list_finished_tickets(connection, self._project, owner)

    def get_batch(self, batch_id: str) -> Batch | None:
        with self._database.connect() as connection:
            return next(iter(batches.find_batches_by_ids(connection, [batch_id])), None)

    def get_assignees(self, batch: Batch) -> set[str | None]:
        with self._database.connect() as connection:
            return {issue.assignee for issue in issue_queries.find_issues_by_keys(connection, batch.keys)}

    def may_contain_secret(self, batch: Batch) -> bool:
        with self._database.connect() as connection:
            secret_findings.register_finding_secrets(connection)
            return secret_findings.may_contain_secret(connection, batch)

    def record_unsent_request(self, issues: Sequence[Issue], timestamp: datetime) -> None:
        """Record a request to assign `issues` a ticket. `timestamp` identifies it in the other methods."""
        request_id = timestamp.isoformat()
        request_ids = {_REQUEST_TIME_PREFIX + issue.key: request_id for issue in issues}
        self._set_values(request_ids | {_NOT_APPLIED_PREFIX + request_id: "yes"})

    def mark_request_sent(self, timestamp: datetime) -> None:
        self._delete_value(_NOT_APPLIED_PREFIX + timestamp.isoformat())

    def mark_request_not_applied(self, timestamp: datetime) -> None:
        self._set_values({_NOT_APPLIED_PREFIX + timestamp.isoformat(): "yes"})

    def list_unconfirmed_request_times(self, issues: Sequence[Issue]) -> list[datetime]:
        """Return the timestamps of the requests for `issues` that Jira may have applied."""
        request_ids = set(self._get_values_by_issue(_REQUEST_TIME_PREFIX, issues).values())
        with self._database.connect() as connection:
            return [
                datetime.fromisoformat(request_id)
                for request_id in request_ids
                if not key_value.get_value(connection, _NOT_APPLIED_PREFIX + request_id)
            ]

    def get_assigned_tickets(self, issues: Sequence[Issue]) -> dict[str, str]:
        return self._get_values_by_issue(_ASSIGNED_TICKET_PREFIX, issues)

    def record_assigned_ticket(self, issues: Sequence[Issue], ticket_key: str) -> None:
        self._set_values({_ASSIGNED_TICKET_PREFIX + issue.key: ticket_key for issue in issues})

    def get_attached_patches(self) -> dict[str, AttachedPatch]:
        """Return the most recently attached patch of each batch, by batch id."""
        with self._database.connect() as connection:
            encoded_patches = tickets.get_values_by_prefix(connection, _ATTACHED_PATCH_PREFIX)
        return {
            batch_id: AttachedPatch.model_validate_json(encoded_patch)
            for batch_id, encoded_patch in encoded_patches.items()
        }

    def record_attached_patch(self, batch_id: str, ticket_key: str, patch: AttachedPatch) -> None:
        """Store `patch` for `batch_id`, and mark `ticket_key` as open, because submitting a patch reopens it."""
        with self._database.begin_transaction() as connection:
            key_value.set_value(connection, _ATTACHED_PATCH_PREFIX + batch_id, patch.model_dump_json())
            key_value.delete_value(connection, _CLOSED_TICKET_PREFIX + ticket_key)

    def get_closed_tickets(self) -> set[str]:
        with self._database.connect() as connection:
            return set(tickets.get_values_by_prefix(connection, _CLOSED_TICKET_PREFIX))

    def mark_ticket_closed(self, ticket_key: str) -> None:
        self._set_values({_CLOSED_TICKET_PREFIX + ticket_key: "yes"})

    def mark_ticket_open(self, ticket_key: str) -> None:
        self._delete_value(_CLOSED_TICKET_PREFIX + ticket_key)

    def get_decision_cursor(self) -> datetime | None:
        with self._database.connect() as connection:
            value = key_value.get_value(connection, _DECISION_CURSOR_PREFIX + self._project)
        return datetime.fromisoformat(value) if value else None

    def set_decision_cursor(self, timestamp: datetime) -> None:
        self._set_values({_DECISION_CURSOR_PREFIX + self._project: timestamp.isoformat()})

    def _get_values_by_issue(self, prefix: str, issues: Sequence[Issue]) -> dict[str, str]:
        with self._database.connect() as connection:
            return {
                issue.key: value for issue in issues if (value := key_value.get_value(connection, prefix + issue.key))
            }

    def _set_values(self, values_by_key: Mapping[str, str]) -> None:
        with self._database.begin_transaction() as connection:
            for key, value in values_by_key.items():
                key_value.set_value(connection, key, value)

    def _delete_value(self, key: str) -> None:
        with self._database.begin_transaction() as connection:
            key_value.delete_value(connection, key)
