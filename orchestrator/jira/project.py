"""Operations on one Jira project: find and create tickets, attach patches, read decisions, close and reopen."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import batched
from typing import Any

from orchestrator.domain.batches import Batch, Decision
from orchestrator.domain.issues import Issue, get_utc_now
from orchestrator.errors import UsageError
from orchestrator.jira import ticket_text
from orchestrator.jira.classification import get_identity_label
from orchestrator.jira.client import JiraClient
from orchestrator.jira.error_mapping import create_invalid_response_error
from orchestrator.jira.errors import JiraRequestError
from orchestrator.jira.form import TicketForm
from orchestrator.jira.models import Attachment, Change, IssueType, Ticket, Transition
from orchestrator.jira.settings import JiraSettings
from orchestrator.jira.workflow import Workflow, list_patch_attachments

log = logging.getLogger(__name__)

_REQUIRED_PERMISSIONS = ("CREATE_ISSUES", "CREATE_ATTACHMENTS", "ADD_COMMENTS", "TRANSITION_ISSUES")
_MAX_LABELS_PER_SEARCH = 100  # keeps the URL within the length limit of common proxies
_MAX_INDEX_LAG = timedelta(minutes=30)
_MAX_REASON_CHARACTERS = 2_000


class JiraProject:
    def __init__(self, client: JiraClient, settings: JiraSettings) -> None:
        self._client = client
        self._settings = settings
        self._warned_attachment_ids: set[str] = set()

    @cached_property
    def _issue_type(self) -> IssueType:
        issue_types, type_name = self._client.get_issue_types(), self._settings.jira_issue_type
        if matching_type := next((issue_type for issue_type in issue_types if issue_type.has_name(type_name)), None):
            return matching_type
        raise UsageError(
            f"{self._settings.jira_project_key} has no issue type {type_name!r}. "
            f"Set JIRA_ISSUE_TYPE to one of: {', '.join(issue_type.name for issue_type in issue_types)}."
        )

    @cached_property
    def _form(self) -> TicketForm:
        return TicketForm(self._settings, self._issue_type, self._client.get_create_fields(self._issue_type.id))

    @cached_property
    def _workflow(self) -> Workflow:
        return Workflow.from_settings(self._settings, self._issue_type.statuses)

    @property
    def has_decision_statuses(self) -> bool:
        return bool(self._workflow.decision_status_ids)

    def verify_credentials(self) -> None:
        self._client.verify_credentials()

    def check_configuration(self) -> str:
        """Return a one-line description of the configuration, or raise if tickets cannot be created with it."""
        user_name, project_key = self._client.verify_credentials(), self._settings.jira_project_key
        approved_status = self._workflow.approved_status
        if missing_permissions := self._client.get_missing_permissions(_REQUIRED_PERMISSIONS):
            raise JiraRequestError(
                f"In {project_key}, {user_name} lacks these permissions: {', '.join(missing_permissions)}. "
                "Ask a Jira administrator to grant them."
            )
        if not self._client.has_attachments_enabled():
            raise JiraRequestError("Attachments are disabled in Jira. Ask a Jira administrator to enable them.")
        self._form  # noqa: B018 (its constructor validates the create screen)
        approval_hint = (
            f"{approved_status.name} approves" if approved_status else "set JIRA_APPROVED_STATUS to approve in Jira"
        )
        return f"{self._issue_type.name} tickets in {project_key}, as {user_name}; {approval_hint}"

    def find_tickets(self, issues: Sequence[Issue]) -> dict[str, str]:
        """Map each issue key to the key of the oldest ticket that has the issue's identity label."""
        issue_keys_by_label = {get_identity_label(issue): issue.key for issue in issues}
        tickets_by_issue: dict[str, dict[int, str]] = defaultdict(dict)
        for labels in batched(issue_keys_by_label, _MAX_LABELS_PER_SEARCH, strict=False):
            quoted_labels = ", ".join(f'"{label}"' for label in labels)
            for ticket in self._client.search_tickets(f"labels in ({quoted_labels})", fields="labels"):
                for label in issue_keys_by_label.keys() & ticket.labels:
                    tickets_by_issue[issue_keys_by_label[label]][ticket.id] = ticket.key
        self._client.verify_credentials()
        sorted_tickets = {
            issue_key: tuple(tickets[ticket_id] for ticket_id in sorted(tickets))
            for issue_key, tickets in tickets_by_issue.items()
        }
        for oldest_key, *duplicate_keys in set(sorted_tickets.values()):
            if duplicate_keys:
                log.warning("%s is the ticket in use. Close its duplicates: %s.", oldest_key, ", ".join(duplicate_keys))
        return {issue_key: tickets[0] for issue_key, tickets in sorted_tickets.items()}

    def build_ticket_fields(self, batch: Batch, *, may_contain_secret: bool) -> dict[str, Any]:
        return self._form.build_fields(batch, may_contain_secret=may_contain_secret)

    def create_ticket(self, fields: dict[str, Any]) -> str:
        return self._client.create_ticket(fields)

    def add_issues(self, ticket_key: str, issues: Sequence[Issue]) -> str:
        """Add the identity labels of `issues` to the ticket `ticket_key`, and return `ticket_key`."""
        try:
            self._client.add_labels(ticket_key, [get_identity_label(issue) for issue in issues])
        except JiraRequestError as error:
            log.warning("%s The queue still records the ticket.", error)
        return ticket_key

    def submit_patch(
        self,
        ticket_key: str,
        batch: Batch,
        reports: Mapping[str, str],
        *,
        filename: str,
        replaced_filename: str | None,
        may_contain_secret: bool,
    ) -> str:
        """Attach the patch and `reports`, comment, transition the ticket to review, and return the attachment's id.

        Steps that the ticket shows as complete are skipped, so the call can be repeated after a crash.
        """
        ticket = self._client.get_ticket(ticket_key, fields="status,attachment,comment", expand="changelog,transitions")
        report_files = {
            f"{filename.removesuffix('.patch')}-{report_name}": comment_text.encode()
            for report_name, comment_text in reports.items()
        }
        patch_content = batch.patch or b""
        if may_contain_secret:
            report_files, patch_content = {}, ticket_text.format_withheld_patch(batch).encode()
        patch_attachment = _find_attachment(ticket.attachments, filename)
        patch_attachment = patch_attachment or _find_attachment(
            self._client.attach_files(ticket_key, report_files | {filename: patch_content}), filename
        )
        if patch_attachment is None:
            raise create_invalid_response_error(self._settings.jira_url, f"attach a patch to {ticket_key}")
        if not any(filename in comment.body for comment in ticket.comments):
            comment_text = ticket_text.format_patch_comment(
                batch,
                patch_filename=filename,
                approval_report_filename=max(report_files, default=None),
                replaced_filename=replaced_filename,
                instructions=self._workflow.instructions,
            )
            self._client.add_comment(ticket_key, comment_text)
        has_later_status_change = any(change.created > patch_attachment.created for change in ticket.status_changes)
        if not has_later_status_change and (transition := self._workflow.find_review_transition(ticket)):
            try:
                self._client.transition_ticket(ticket_key, transition, {})
            except JiraRequestError as error:
                log.warning("%s The patch is still attached.", error)
        return patch_attachment.id

    def link_ticket(self, ticket_key: str, patch_ticket_key: str) -> None:
        """Comment on `ticket_key`, at most once, that its patch is attached to `patch_ticket_key`."""
        comment_text = ticket_text.format_link_comment(patch_ticket_key)
        if all(
            comment.body != comment_text for comment in self._client.get_ticket(ticket_key, fields="comment").comments
        ):
            self._client.add_comment(ticket_key, comment_text)

    def search_decided_tickets(self, start_time: datetime) -> Iterator[Ticket]:
        if status_ids := self._workflow.decision_status_ids:
            # A relative time is independent of clock skew and of the Jira account's time zone.
            lookback_minutes = math.ceil(
                (max(get_utc_now() - start_time, timedelta()) + _MAX_INDEX_LAG) / timedelta(minutes=1)
            )
            # The `updated` clause finds a comment that names a patch after the status change.
            condition = " OR ".join(
                f'status CHANGED TO {status_id} AFTER "-{lookback_minutes}m" '
                f'OR (status = {status_id} AND updated >= "-{lookback_minutes}m")'
                for status_id in status_ids
            )
            yield from self._client.search_tickets(f"({condition})", fields="attachment", expand="changelog")

    def get_decision(self, ticket: Ticket, attachment_id: str, *, batch_id: str, digest: str) -> Decision | None:
        patch_attachment = next(
            (attachment for attachment in ticket.attachments if attachment.id == attachment_id), None
        )
        if patch_attachment is None or (change := self._find_deciding_change(ticket, patch_attachment)) is None:
            return None
        is_approval = self._workflow.is_approval(change)
        return Decision(
            batch_id=batch_id,
            digest=digest,
            approved=is_approval,
            by=change.author.display_name,
            via="jira",
            reason=None if is_approval else self._get_rejection_reason(ticket.key, patch_attachment, change),
            at=change.created.astimezone(UTC).replace(tzinfo=None),
        )

    def close_ticket(self, ticket_key: str) -> None:
        ticket = self._client.get_ticket(ticket_key, fields="status", expand="transitions.fields")
        if ticket.status and self._workflow.is_closed(ticket.status):
            return
        if transition := self._workflow.find_done_transition(ticket):
            self._client.transition_ticket(ticket_key, transition, _build_resolution_field(transition))
        elif not (ticket.status and ticket.status.category == "done"):
            target_names = (
                ", ".join(available_transition.to.name for available_transition in ticket.transitions) or "none"
            )
            raise JiraRequestError(
                f"The fixes of {ticket_key} are merged, but no transition closes the ticket (available targets: "
                f"{target_names}). Close it manually, or set JIRA_DONE_STATUS."
            )

    def reopen_ticket(self, ticket_key: str) -> None:
        ticket = self._client.get_ticket(ticket_key, fields="status", expand="transitions")
        if not (ticket.status and self._workflow.is_closed(ticket.status)):
            return
        if not (transition := self._workflow.find_review_transition(ticket)):
            raise JiraRequestError(
                f"A fix of {ticket_key} was reverted, but no transition reopens the ticket. Reopen it manually."
            )
        self._client.transition_ticket(ticket_key, transition, {})
        self._client.add_comment(ticket_key, ticket_text.REVERTED_COMMENT)

    def _find_deciding_change(self, ticket: Ticket, patch_attachment: Attachment) -> Change | None:
        """Return the status change that decides `patch_attachment`, if it is unambiguous or a comment confirms it."""
        change = self._workflow.find_decision(ticket, patch_attachment)
        if len(list_patch_attachments(ticket)) == 1:
            return change
        all_comments = self._client.get_ticket(ticket.key, fields="comment").comments
        comments = [comment for comment in all_comments if comment.created > patch_attachment.created]
        named_change = self._workflow.find_named_decision(ticket, patch_attachment, comments)
        if change is None or self._workflow.has_decision_comment(change, comments):
            return named_change
        if named_change and (named_change.created > change.created or named_change.status_id == change.status_id):
            return named_change
        if not self._workflow.is_ambiguous_change(ticket, change):
            return change
        if patch_attachment.id not in self._warned_attachment_ids:
            self._warned_attachment_ids.add(patch_attachment.id)
            action = "approve" if self._workflow.is_approval(change) else "reject"
            log.warning(
                "%s has several patches, so its status change is ambiguous. %s can add the comment: %s %s",
                *(ticket.key, change.author.display_name, action, patch_attachment.filename),
            )
        return None

    def _get_rejection_reason(self, ticket_key: str, patch_attachment: Attachment, rejection_change: Change) -> str:
        comment_texts = [
            comment.body.strip()
            for comment in self._client.get_ticket(ticket_key, fields="comment").comments
            if comment.author == rejection_change.author
            and comment.created > patch_attachment.created
            and not comment.body.startswith(ticket_text.PATCH_COMMENT_PREFIX)
        ]
        return " ".join(comment_texts)[-_MAX_REASON_CHARACTERS:] or f"No reason was given in {ticket_key}."


def _find_attachment(attachments: Sequence[Attachment], filename: str) -> Attachment | None:
    return next((attachment for attachment in attachments if attachment.filename == filename), None)


def _build_resolution_field(transition: Transition) -> dict[str, Any]:
    """Return the resolution Done or Fixed if the screen of `transition` offers one."""
    choices = transition.fields["resolution"].choices if "resolution" in transition.fields else []
    resolution = next((choice for choice in choices if choice.has_name("Done") or choice.has_name("Fixed")), None)
    return {"resolution": {"id": resolution.id}} if resolution else {}
