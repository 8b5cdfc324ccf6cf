"""The JIRA_* settings."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AfterValidator, Field, Json

from orchestrator.errors import UsageError
from orchestrator.settings import HttpUrl, Section, Settings


def _validate_labels(fields: dict[str, Any]) -> dict[str, Any]:
    labels = fields.get("labels", [])
    if not (isinstance(labels, list) and all(isinstance(label, str) for label in labels)):
        raise ValueError('`labels` must be a list of strings, such as ["debt"]')
    return fields


def _validate_token(token: str) -> str:
    if not re.fullmatch("[!-~]+", token):
        raise ValueError("it contains whitespace or a non-ASCII character, so copy it again")
    return token


class _JiraEnabledSetting(Section):
    jira_enabled: bool = True


class JiraSettings(Section):
    jira_url: HttpUrl
    jira_site_url: HttpUrl | None = None  # the base URL of ticket links, if JIRA_URL is Atlassian's API gateway
    jira_id: str | None = None
    jira_password: str | None = Field(None, repr=False)
    jira_token: Annotated[str, AfterValidator(_validate_token)] | None = Field(None, repr=False)
    jira_project_key: Annotated[str, AfterValidator(str.upper)] = ""
    jira_issue_type: str = "Task"
    jira_fields: Annotated[Json[dict[str, Any]], AfterValidator(_validate_labels)] = Field({})

    # A configured status must exist. If a status setting is unset, a default name is used if the workflow has it.
    jira_review_status: str | None = None
    jira_approved_status: str | None = None
    jira_rejected_status: str | None = None
    jira_done_status: str | None = None

    jira_timeout: float = Field(30, gt=0, allow_inf_nan=False)
    jira_settle_seconds: float = Field(600, ge=0, allow_inf_nan=False)

    _missing_token_explanation: str | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> JiraSettings | None:
        """Load the JIRA_* settings. In report mode, return None without validating them."""
        if "JIRA_URL" not in settings.values or not settings.load_section(_JiraEnabledSetting).jira_enabled:
            return None
        jira_settings = settings.load_section(cls)
        jira_settings._missing_token_explanation = settings.credentials.explanations.get("JIRA_URL")
        return jira_settings

    def require_complete_settings(self) -> None:
        if self._missing_token_explanation and not (self.jira_token or self.jira_password):
            raise UsageError(self._missing_token_explanation)
        required_values = {
            "JIRA_PROJECT_KEY": self.jira_project_key,
            "JIRA_TOKEN": self.jira_token or self.jira_password,
            "JIRA_ID": self.jira_id or self.jira_token or not self.jira_password,
        }
        if missing_names := [name for name, value in required_values.items() if not value]:
            raise UsageError(
                f"JIRA_URL is set, so Jira also needs {' and '.join(missing_names)}. "
                "Add the missing settings to .env, or set JIRA_ENABLED=false to work without tickets."
            )


def get_ticket_url(settings: Settings, ticket_key: str) -> str | None:
    """Return the URL of the ticket's web page, or None in report mode."""
    if jira_settings := JiraSettings.from_settings(settings):
        return f"{jira_settings.jira_site_url or jira_settings.jira_url}/browse/{quote(ticket_key, safe='')}"
    return None
