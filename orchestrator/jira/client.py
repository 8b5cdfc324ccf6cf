"""A client for Jira's REST API v2. It never repeats a write whose outcome is unknown."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

import requests
import stamina
from jira import JIRA, JIRAError
from pydantic import TypeAdapter

from orchestrator.errors import ServiceUnavailableError
from orchestrator.jira import models
from orchestrator.jira.error_mapping import (
    create_connection_error,
    create_invalid_response_error,
    create_response_error,
)
from orchestrator.jira.errors import JiraRateLimitError
from orchestrator.jira.gateway import resolve_api_url
from orchestrator.jira.models import Ticket
from orchestrator.jira.settings import JiraSettings
from orchestrator.tls import SystemTrustAdapter

_PAGE_SIZE = 100
_MAX_ATTEMPTS = 4
_MAX_RETRY_DELAY_SECONDS = 60

# stamina's default hook logs every retry, which would interleave with the command's output.
stamina.instrumentation.set_on_retry_hooks([])


class JiraClient:
    def __init__(self, settings: JiraSettings) -> None:
        self._url = settings.jira_url
        self._project_key = settings.jira_project_key
        self._settings = settings

    @cached_property
    def _jira(self) -> JIRA:
        """The `JIRA` client. Its constructor can send requests, so access it only inside `_send_with_retries`."""
        settings = self._settings
        secret = settings.jira_token or settings.jira_password or ""
        # The credentials are bytes, because `requests` would encode a str as Latin-1.
        basic_auth: Any = (settings.jira_id.encode(), secret.encode()) if settings.jira_id else None
        jira = JIRA(
            resolve_api_url(settings, basic_auth),
            basic_auth=basic_auth,
            token_auth=None if basic_auth else secret,
            get_server_info=False,
            logging=False,
            max_retries=0,  # the library's retries would resend a create request whose response was lost
            timeout=settings.jira_timeout,
        )
        jira._session.mount("https://", SystemTrustAdapter())
        return jira

    @cached_property
    def _is_cloud(self) -> bool:
        return self._get_resource(models.ServerInfo, "get the server version", "serverInfo").deployment_type == "Cloud"

    def verify_credentials(self) -> str:
        """Return the user's display name. With an expired token, a Cloud search succeeds and returns no tickets."""
        return self._get_resource(models.User, "get the current user", "myself").display_name

    def get_issue_types(self) -> list[models.IssueType]:
        path = f"project/{quote(self._project_key, safe='')}/statuses"
        return self._get_resource(list[models.IssueType], f"read the project {self._project_key}", path)

    def get_missing_permissions(self, permission_keys: tuple[str, ...]) -> list[str]:
        params = {"projectKey": self._project_key, "permissions": ",".join(permission_keys)}
        response = self._get_resource(models.Permissions, "list your permissions", "mypermissions", params)
        return [
            permission.name
            for key, permission in response.permissions.items()
            if key in permission_keys and not permission.have_permission
        ]

    def has_attachments_enabled(self) -> bool:
        return self._get_resource(models.AttachmentSettings, "read the attachment settings", "attachment/meta").enabled

    def get_create_fields(self, issue_type_id: str) -> list[models.ScreenField]:
        path = f"issue/createmeta/{quote(self._project_key, safe='')}/issuetypes/{quote(issue_type_id, safe='')}"
        fields: list[models.ScreenField] = []
        while True:
            page = self._get_resource(models.ScreenPage, "list a ticket's fields", path, {"startAt": len(fields)})
            fields += page.fields
            if not page.fields or len(fields) >= page.total:
                return fields

    def search_tickets(self, jql_condition: str, *, fields: str, expand: str | None = None) -> Iterator[Ticket]:
        """Yield the project's tickets that match `jql_condition`. Cloud's index can lag writes by minutes."""
        jql = f"project = {json.dumps(self._project_key)} AND {jql_condition} ORDER BY created ASC"
        params = {"jql": jql, "fields": fields, "expand": expand, "maxResults": _PAGE_SIZE}
        path = "search/jql" if self._is_cloud else "search"
        page_params: dict[str, Any] = {}
        ticket_count = 0
        while True:
            page = self._get_resource(models.SearchPage, "search for tickets", path, params | page_params)
            yield from map(self._complete_changelog, page.issues)
            ticket_count += len(page.issues)
            if page.next_page_token:
                page_params = {"nextPageToken": page.next_page_token}
            elif page.issues and ticket_count < page.total:
                page_params = {"startAt": ticket_count}
            else:
                return

    def get_ticket(self, ticket_key: str, *, fields: str, expand: str | None = None) -> Ticket:
        ticket = self._get_resource(
            Ticket, f"read {ticket_key}", _get_ticket_path(ticket_key), {"fields": fields, "expand": expand}
        )
        return self._complete_changelog(ticket)

    def create_ticket(self, fields: dict[str, Any]) -> str:
        def send_request() -> Any:
            return self._jira.create_issue(fields, prefetch=False).raw

        return self._send_with_retries(Ticket, "create a ticket", send_request).key

    def add_labels(self, ticket_key: str, labels: Sequence[str]) -> None:
        """Add `labels` in one request. The library's `Issue.update` sleeps four seconds and refetches the ticket."""
        body = json.dumps({"update": {"labels": [{"add": label} for label in labels]}})

        def send_request() -> Any:
            return self._jira._session.put(self._jira._get_url(_get_ticket_path(ticket_key)), data=body)

        self._send_with_retries(object, f"add labels to {ticket_key}", send_request, is_idempotent=True)

    def attach_files(self, ticket_key: str, contents_by_filename: Mapping[str, bytes]) -> list[models.Attachment]:
        """Send all `contents_by_filename` in one request. The library's `add_attachment` sends one request per file."""
        multipart_fields = [
            ("file", (filename, content, "text/plain; charset=utf-8"))
            for filename, content in contents_by_filename.items()
        ]

        def send_request() -> Any:
            url = self._jira._get_url(f"{_get_ticket_path(ticket_key)}/attachments")
            return self._jira._session.post(url, files=multipart_fields, headers={"Content-Type": None}).json()

        return self._send_with_retries(list[models.Attachment], f"attach a patch to {ticket_key}", send_request)

    def add_comment(self, ticket_key: str, comment_text: str) -> None:
        self._send_with_retries(
            object, f"comment on {ticket_key}", lambda: self._jira.add_comment(quote(ticket_key, safe=""), comment_text)
        )

    def transition_ticket(self, ticket_key: str, transition: models.Transition, fields: dict[str, Any]) -> None:
        def send_request() -> Any:
            return self._jira.transition_issue(quote(ticket_key, safe=""), transition.id, fields)

        self._send_with_retries(object, f"transition {ticket_key} to {transition.to.name}", send_request)

    def _complete_changelog(self, ticket: Ticket) -> Ticket:
        """Fetch the full changelog if Cloud has truncated the changelog that is embedded in `ticket`."""
        changelog = ticket.changelog
        if len(changelog.changes) < changelog.total:
            changelog.changes = []
        while len(changelog.changes) < changelog.total:
            path, params = f"{_get_ticket_path(ticket.key)}/changelog", {"startAt": len(changelog.changes)}
            page = self._get_resource(models.Changelog, f"read the changelog of {ticket.key}", path, params)
            changelog.changes += page.changes
            changelog.total = page.total if page.changes else len(changelog.changes)
        return ticket

    def _get_resource[T](
        self, response_model: type[T], action: str, path: str, params: dict[str, Any] | None = None
    ) -> T:
        return self._send_with_retries(
            response_model, action, lambda: self._jira._get_json(path, params), is_idempotent=True
        )

    def _send_with_retries[T](
        self, response_model: type[T], action: str, send_request: Callable[[], Any], *, is_idempotent: bool = False
    ) -> T:
        """Return the response validated as `response_model`. `action` describes the request in error messages."""

        def get_retry_delay(error: BaseException) -> bool | float:
            if isinstance(error, JiraRateLimitError):
                return error.retry_after_seconds <= _MAX_RETRY_DELAY_SECONDS and error.retry_after_seconds + 0.1
            return is_idempotent and isinstance(error, ServiceUnavailableError)

        retry_decorator = stamina.retry(
            on=get_retry_delay, attempts=_MAX_ATTEMPTS, timeout=2 * _MAX_RETRY_DELAY_SECONDS, wait_jitter=0.2
        )
        return retry_decorator(self._send_and_validate)(response_model, action, send_request)

    def _send_and_validate[T](self, response_model: type[T], action: str, send_request: Callable[[], Any]) -> T:
        try:
            return TypeAdapter(response_model).validate_python(send_request())
        except (JIRAError, requests.HTTPError) as error:
            if error.response is not None and not error.response.ok:
                raise create_response_error(error.response, self._url, action) from None
        except ValueError, TypeError:
            pass
        except requests.RequestException as error:
            raise create_connection_error(error, self._url) from None
        raise create_invalid_response_error(self._url, action)


def _get_ticket_path(ticket_key: str) -> str:
    return f"issue/{quote(ticket_key, safe='')}"
