"""Jira integration. Importing this package does not import the HTTP client, which report mode does not need."""

from orchestrator.jira.classification import get_labels, get_priority
from orchestrator.jira.settings import JiraSettings, get_ticket_url

__all__ = [
    "JiraSettings",
    "get_labels",
    "get_priority",
    "get_ticket_url",
]
