"""Validates the project's create screen and builds the field values of a new ticket."""

from collections.abc import Sequence
from typing import Any

from orchestrator.domain.batches import Batch
from orchestrator.errors import UsageError
from orchestrator.jira import ticket_text
from orchestrator.jira.classification import (
    LEGACY_PRIORITIES,
    PRIORITIES,
    get_identity_label,
    get_labels,
    get_priority,
)
from orchestrator.jira.models import IssueType, ScreenField
from orchestrator.jira.settings import JiraSettings

_ESSENTIAL_FIELD_IDS = ("summary", "description", "labels")
# Jira sets the reporter itself, although it may list that field as required and without a default.
_SUPPLIED_FIELD_IDS = {*_ESSENTIAL_FIELD_IDS, "project", "issuetype", "priority", "reporter"}


class TicketForm:
    def __init__(self, settings: JiraSettings, issue_type: IssueType, screen_fields: Sequence[ScreenField]) -> None:
        """Raise `UsageError` if `settings` do not suffice to create a ticket with this screen."""
        self._settings = settings
        self._issue_type = issue_type
        self._screen_fields = {field.field_id: field for field in screen_fields}
        self._issue_type_description = f"{settings.jira_project_key}'s {issue_type.name}"
        self._require_fields_on_screen()
        self._require_field_values()

    def build_fields(self, batch: Batch, *, may_contain_secret: bool) -> dict[str, Any]:
        extra_fields = self._settings.jira_fields
        labels = [*get_labels(batch.issues), *extra_fields.get("labels", []), *map(get_identity_label, batch.issues)]
        return {
            **self._build_priority_field(get_priority(batch.issues)),
            **extra_fields,
            "project": {"key": self._settings.jira_project_key},
            "issuetype": {"id": self._issue_type.id},
            "summary": ticket_text.format_summary(batch.issues),
            "description": ticket_text.format_description(batch, may_contain_secret=may_contain_secret),
            "labels": list(dict.fromkeys(labels)),
        }

    def _build_priority_field(self, priority_name: str) -> dict[str, Any]:
        """Select `priority_name`, or else the proportional index in the project's priorities, sorted by urgency."""
        choices = self._screen_fields.get("priority", ScreenField()).choices
        if not choices:
            return {}
        rank = PRIORITIES.index(priority_name)
        matching_choices = (
            choice for choice in choices if choice.has_name(priority_name) or choice.has_name(LEGACY_PRIORITIES[rank])
        )
        fallback_choice = choices[round(rank * (len(choices) - 1) / (len(PRIORITIES) - 1))]
        return {"priority": {"id": next(matching_choices, fallback_choice).id}}

    def _require_fields_on_screen(self) -> None:
        field_ids = (*_ESSENTIAL_FIELD_IDS, *self._settings.jira_fields)
        if missing_ids := [field_id for field_id in field_ids if field_id not in self._screen_fields]:
            raise UsageError(
                f"The create screen of {self._issue_type_description} lacks {', '.join(missing_ids)}. "
                "Ask a Jira administrator "
                "to add the fields, or correct JIRA_ISSUE_TYPE or JIRA_FIELDS. Labels are required, because they "
                "identify a ticket after a crash."
            )

    def _require_field_values(self) -> None:
        supplied_ids = _SUPPLIED_FIELD_IDS | self._settings.jira_fields.keys()
        required_fields = (field for field in self._screen_fields.values() if field.required)
        if missing_fields := [
            field for field in required_fields if not field.has_default_value and field.field_id not in supplied_ids
        ]:
            field_names = ", ".join(f"{field.name} ({field.field_id})" for field in missing_fields)
            raise UsageError(
                f"{self._issue_type_description} requires {field_names}. Set the values in .env, "
                f"for example JIRA_FIELDS='{{\"{missing_fields[0].field_id}\": ...}}'."
            )
