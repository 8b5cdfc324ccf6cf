"""Maps a project's statuses to review, approval, rejection and completion, and finds decisions in a changelog."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.errors import UsageError
from orchestrator.jira.models import Attachment, Change, Comment, Status, Ticket, Transition
from orchestrator.jira.settings import JiraSettings

# The pattern is anchored to the start of a line, so that neither a quotation nor `Workflow.instructions` match.
_DECISION_COMMENT_PATTERN = re.compile(r"(?im)^[ \t]*(approve|reject)((?:[ \t,]+fix-[0-9a-f]{8}(?:\.patch)?)+)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Workflow:
    review_status: Status | None
    approved_status: Status | None
    rejected_status: Status | None
    done_status: Status | None

    @classmethod
    def from_settings(cls, settings: JiraSettings, statuses: Sequence[Status]) -> Workflow:
        def find_status(setting_name: str, *default_names: str) -> Status | None:
            configured_name = getattr(settings, setting_name.lower())
            candidate_names = [configured_name] if configured_name else default_names
            matching_status = next(
                (status for name in candidate_names for status in statuses if status.has_name(name)), None
            )
            if configured_name and not matching_status:
                valid_names = ", ".join(status.name for status in statuses)
                raise UsageError(
                    f"The workflow has no status {configured_name!r}. Set {setting_name} to one of: {valid_names}."
                )
            return matching_status

        workflow = cls(
            review_status=find_status("JIRA_REVIEW_STATUS", "In Review", "Review", "Code Review"),
            approved_status=find_status("JIRA_APPROVED_STATUS", "Approved"),
            rejected_status=find_status("JIRA_REJECTED_STATUS", "Rejected"),
            done_status=find_status("JIRA_DONE_STATUS", "Done", "Closed", "Resolved"),
        )
        status_ids = _get_status_ids(workflow.review_status, workflow.approved_status, workflow.rejected_status)
        if len(set(status_ids)) < len(status_ids):
            raise UsageError(
                "Two settings refer to the same status. Set JIRA_REVIEW_STATUS, JIRA_APPROVED_STATUS and "
                "JIRA_REJECTED_STATUS to three different statuses."
            )
        return workflow

    @property
    def decision_status_ids(self) -> list[str]:
        """The ids of the statuses that approve or reject a patch."""
        return _get_status_ids(self.approved_status, self.rejected_status)

    @property
    def instructions(self) -> list[str]:
        actions = (
            (self.approved_status, "To approve, move"),
            (self.rejected_status, "To reject, add the reason as a comment and move"),
        )
        return [f"{action} this ticket to {status.name}." for status, action in actions if status]

    def is_approval(self, change: Change) -> bool:
        return change.status_id in _get_status_ids(self.approved_status)

    def find_decision(self, ticket: Ticket, patch_attachment: Attachment) -> Change | None:
        """Return the status change that currently decides `patch_attachment`, comparing only Jira's timestamps.

        A later status change withdraws a decision, unless it closes the ticket. Once another patch has been attached
        after a decision, further status changes refer to that other patch.
        """
        attachment_times = [attachment.created for attachment in list_patch_attachments(ticket)]
        deciding_change: Change | None = None
        for change in ticket.status_changes:
            if change.created <= patch_attachment.created:
                continue
            if deciding_change and any(
                deciding_change.created <= attachment_time <= change.created for attachment_time in attachment_times
            ):
                break
            if change.status_id in self.decision_status_ids:
                deciding_change = change
            elif change.status_id not in _get_status_ids(self.done_status):
                deciding_change = None
        return deciding_change

    def is_ambiguous_change(self, ticket: Ticket, change: Change) -> bool:
        """Whether `change` could refer to two patches, because one was attached while the other was undecided."""
        attachment_times = sorted(
            attachment.created for attachment in list_patch_attachments(ticket) if attachment.created < change.created
        )
        decision_times = [
            other_change.created
            for other_change in ticket.status_changes
            if other_change.status_id in self.decision_status_ids
        ]
        return not all(
            any(start_time < decision_time <= end_time for decision_time in decision_times)
            for start_time, end_time in pairwise(attachment_times)
        )

    def has_decision_comment(self, change: Change, comments: Sequence[Comment]) -> bool:
        """Whether the author of `change` has commented which patches it approves or rejects."""
        return any(
            (action.lower() == "approve") == self.is_approval(change)
            for comment in comments
            if comment.author == change.author
            for action, _ in _DECISION_COMMENT_PATTERN.findall(comment.body)
        )

    def find_named_decision(
        self, ticket: Ticket, patch_attachment: Attachment, comments: Sequence[Comment]
    ) -> Change | None:
        """Return the status change that confirms the last comment that approves or rejects `patch_attachment` by name.

        Anyone can comment, so a comment counts only if its author also transitioned the ticket to the matching status.
        """
        deciding_change = None
        for comment in comments:
            for action, patch_names in _DECISION_COMMENT_PATTERN.findall(comment.body):
                if patch_attachment.filename.removesuffix(".patch") in patch_names.lower():
                    status_ids = _get_status_ids(
                        self.approved_status if action.lower() == "approve" else self.rejected_status
                    )
                    for change in ticket.status_changes:
                        if (
                            change.author == comment.author
                            and change.status_id in status_ids
                            and change.created > patch_attachment.created
                        ):
                            deciding_change = change
        return deciding_change

    def find_review_transition(self, ticket: Ticket) -> Transition | None:
        """Return the transition to the review status, or else any transition that reopens a decided or closed ticket.

        An approver cannot transition a ticket to the status that it already has.
        """
        if self.review_status and ticket.status and ticket.status.id == self.review_status.id:
            return None
        if direct_transition := _find_transition(ticket, self.review_status):
            return direct_transition
        if ticket.status and self._is_decided_or_closed(ticket.status):
            return next(
                (transition for transition in ticket.transitions if not self._is_decided_or_closed(transition.to)), None
            )
        return None

    def find_done_transition(self, ticket: Ticket) -> Transition | None:
        return _find_transition(ticket, self.done_status)

    def is_closed(self, status: Status) -> bool:
        return status.id in _get_status_ids(self.done_status) or (
            status.category == "done" and status.id not in self.decision_status_ids
        )

    def _is_decided_or_closed(self, status: Status) -> bool:
        return status.id in self.decision_status_ids or self.is_closed(status)


def list_patch_attachments(ticket: Ticket) -> list[Attachment]:
    return [attachment for attachment in ticket.attachments if attachment.filename.endswith(".patch")]


def _find_transition(ticket: Ticket, target_status: Status | None) -> Transition | None:
    return next(
        (transition for transition in ticket.transitions if transition.to.id in _get_status_ids(target_status)), None
    )


def _get_status_ids(*statuses: Status | None) -> list[str]:
    return [status.id for status in statuses if status]
