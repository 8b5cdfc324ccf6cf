"""A fake Jira Cloud or Data Center server (REST v2), with the limits and the silent failures of each.

    with FakeJira(cloud=True) as jira:
        environment = jira.settings  # JIRA_URL, JIRA_ID, JIRA_TOKEN, JIRA_PROJECT_KEY
        jira.transition_ticket("FIX-1", "Approved", actor="A")

The hooks `before_request` and `after_request` receive the method and path of each request, and may raise a `Response`
or `DropConnection`. If `after_request` raises, the request has been applied and only its response is lost.
"""

import base64
import email.policy
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from email.parser import BytesParser

from tests.support.fake_server import FakeServer, Response

STATUS_CATEGORIES = {
    "To Do": "new",
    "In Progress": "indeterminate",
    "In Review": "indeterminate",
    "Approved": "indeterminate",
    "Rejected": "indeterminate",
    "Done": "done",
}
PERMISSIONS = ("CREATE_ISSUES", "CREATE_ATTACHMENTS", "ADD_COMMENTS", "TRANSITION_ISSUES", "BROWSE_PROJECTS")
ACCOUNT = "sonar-bot"
TIME_ZONE = timezone(timedelta(hours=9))
_TICKET_NOT_FOUND = "Issue does not exist or you do not have permission to see it."
_FIELD_NOT_ON_SCREEN = "Field '{}' cannot be set. It is not on the appropriate screen, or unknown."


class JiraErrorResponse(Response):
    """An error response. Unless `body` is passed, it has Jira's error object with `message` and per-field `errors`."""

    def __init__(self, status, message=None, *, errors=None, body=None, headers=None):
        error_object = {"errorMessages": [message] if message else [], "errors": errors or {}}
        super().__init__(status, json.dumps(error_object) if body is None else body, headers=headers)


@dataclass
class Ticket:
    id: int
    key: str
    fields: dict
    created: datetime
    status: str = "To Do"
    attachments: list = field(default_factory=list)  # dicts with id, filename, created and content
    comments: list = field(default_factory=list)
    history: list = field(default_factory=list)  # (timestamp, actor, field name, new value)

    @property
    def files(self):
        return {attachment["filename"]: attachment["content"] for attachment in self.attachments}

    @property
    def patch_names(self):
        return [name for name in self.files if name.endswith(".patch")]

    @property
    def patches(self):
        return [content for name, content in self.files.items() if name.endswith(".patch")]


def create_screen_field(name, *, required=False, has_default=False, choices=()):
    allowed_values = [{"id": str(number), "name": choice} for number, choice in enumerate(choices, 1)]
    metadata = {"name": name, "required": required, "hasDefaultValue": has_default}
    return metadata | ({"allowedValues": allowed_values} if allowed_values else {})


class FakeJira(FakeServer):
    def __init__(self, *, cloud=True, project_key="FIX", tls_context=None):
        super().__init__(tls_context=tls_context)
        self.is_cloud, self.project_key, self.token = cloud, project_key, "jira-test-token"
        self._context_path = "" if cloud else "/jira"
        self.url += self._context_path
        self.gateway_url = f"{self.url}/ex/jira"
        self.cloud_id = "11223344-a1b2-3b33-c444-def123456789"
        self.is_token_scoped = False  # a scoped token is accepted only under `gateway_url`
        self.tickets = {}
        self.requests = []  # (method, path)
        self.before_request = self.after_request = lambda method, path: None
        self.search_lag = timedelta()  # the delay until a write appears in searches
        self.clock_skew = timedelta()  # the offset of the server's clock from the system clock
        self.statuses = dict(STATUS_CATEGORIES)
        self.allowed_transitions = None  # target statuses by source status; None allows every transition
        self.requires_resolution = False
        self.permissions = {*PERMISSIONS, "EDIT_ISSUES"}
        self.max_upload_bytes = 10 * 2**20
        priorities = "Highest High Medium Low Lowest" if cloud else "Blocker Critical Major Minor Trivial"
        self.screen = {
            "project": create_screen_field("Project", required=True),
            "issuetype": create_screen_field("Issue Type", required=True),
            "summary": create_screen_field("Summary", required=True),
            "reporter": create_screen_field("Reporter", required=True, has_default=cloud),
            "description": create_screen_field("Description"),
            "labels": create_screen_field("Labels"),
            "priority": create_screen_field("Priority", has_default=True, choices=priorities.split()),
        }
        self._ids, self._ticket_numbers = itertools.count(10001), itertools.count(1)
        self._last_timestamp = datetime.min.replace(tzinfo=UTC)
        self._lock = threading.RLock()

    @property
    def settings(self):
        user_settings = {"JIRA_ID": f"{ACCOUNT}@example.com"} if self.is_cloud else {}
        return {"JIRA_URL": self.url, "JIRA_TOKEN": self.token, "JIRA_PROJECT_KEY": self.project_key, **user_settings}

    # Actions of a user in Jira's web UI

    def transition_ticket(self, key, status, *, actor="A", comment=None):
        with self._lock:
            ticket = self.tickets[key]
            if comment:
                self._append_comment(ticket, comment, actor)
            ticket.status = status
            ticket.history.append((self._generate_timestamp(), actor, "status", self._serialize_status(status)["id"]))

    def add_comment(self, key, comment_text, *, actor="A"):
        with self._lock:
            self._append_comment(self.tickets[key], comment_text, actor)

    def edit_description(self, key, *, actor="A"):
        self.tickets[key].history.append((self._generate_timestamp(), actor, "description", None))

    def add_ticket(self, fields):
        with self._lock:
            key = f"{self.project_key}-{next(self._ticket_numbers)}"
            self.tickets[key] = Ticket(next(self._ids), key, fields, self._generate_timestamp())
            return self.tickets[key]

    def find_keys_by_label(self, label):
        return [key for key, ticket in self.tickets.items() if label in ticket.fields["labels"]]

    def get_priority(self, key):
        return self.screen["priority"]["allowedValues"][int(self.tickets[key].fields["priority"]["id"]) - 1]["name"]

    # The REST API

    def handle_request(self, request):
        path = request.path.removeprefix(f"{self._context_path}/rest/api/2/")
        self.requests.append((request.method, path))
        self.before_request(request.method, path)
        with self._lock:
            result = self._route_request(request, path)
        self.after_request(request.method, path)
        return Response(204) if result is None else Response.from_json(result, 201 if request.method == "POST" else 200)

    def _route_request(self, request, path):
        if self.is_cloud and path == "/_edge/tenant_info":
            return {"cloudId": self.cloud_id}
        gateway_prefix = f"/ex/jira/{self.cloud_id}/rest/api/2/"
        is_gateway, path = path.startswith(gateway_prefix), path.removeprefix(gateway_prefix)
        if not self._has_valid_credentials(request) or (self.is_token_scoped and not is_gateway):
            # On endpoints that allow anonymous access, Cloud treats invalid credentials as an anonymous request.
            if self.is_cloud and path == "search/jql":
                return {"issues": [], "isLast": True}
            if self.is_cloud and path.startswith(("issue/", "project/")):
                raise JiraErrorResponse(404, _TICKET_NOT_FOUND)
            if not (self.is_cloud and path == "serverInfo"):
                raise JiraErrorResponse(401, body=b"Client must be authenticated to access this resource.")
        expects_json = request.method != "GET" and not path.endswith("/attachments")
        if expects_json and request.headers.get_content_type() != "application/json":
            raise JiraErrorResponse(415)
        routes = {
            "GET serverInfo": self._get_server_info,
            "GET myself": lambda _: {"displayName": ACCOUNT, "active": True},
            "GET mypermissions": self._get_permissions,
            "GET attachment/meta": lambda _: {
                "enabled": bool(self.max_upload_bytes),
                "uploadLimit": self.max_upload_bytes,
            },
            "GET project/([^/]+)/statuses": self._get_issue_types,
            "GET issue/createmeta/([^/]+)/issuetypes/3": self._get_create_screen,
            "GET (search|search/jql)": self._search_tickets,
            "POST issue": self._create_ticket,
            "GET issue/([^/]+)": lambda _, key: self._serialize_ticket(self._get_ticket(key), request.query, 100),
            "PUT issue/([^/]+)": self._add_labels,
            "GET issue/([^/]+)/changelog": self._get_changelog,
            "POST issue/([^/]+)/attachments": self._attach_files,
            "POST issue/([^/]+)/comment": lambda _, key: self._append_comment(
                self._get_ticket(key), request.json["body"], ACCOUNT
            ),
            "POST issue/([^/]+)/transitions": self._apply_transition,
        }
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {path}"):
                return handler(request, *match.groups())
        raise JiraErrorResponse(404, body=b"<html>Oops, you've found a dead link.</html>")

    def _has_valid_credentials(self, request):
        credentials = base64.b64encode(f"{ACCOUNT}@example.com:{self.token}".encode()).decode()
        return request.headers["Authorization"] == (f"Basic {credentials}" if self.is_cloud else f"Bearer {self.token}")

    def _get_server_info(self, _):
        version = "1001.0.0" if self.is_cloud else "10.3.1"
        return {"version": version, "deploymentType": "Cloud" if self.is_cloud else "Server"}

    def _get_permissions(self, request):
        if self.is_cloud and "permissions" not in request.query:
            raise JiraErrorResponse(400, "The 'permissions' query parameter is required.")
        keys = request.query["permissions"].split(",") if self.is_cloud else (*PERMISSIONS, "ADMINISTER")
        return {
            "permissions": {
                key: {"name": key.replace("_", " ").title(), "havePermission": key in self.permissions} for key in keys
            }
        }

    def _require_project(self, key):
        if key != self.project_key:
            raise JiraErrorResponse(404, f"No project could be found with key '{key}'.")

    def _get_issue_types(self, _, project_key):
        self._require_project(project_key)
        statuses = [self._serialize_status(name) for name in self.statuses]
        return [{"id": type_id, "name": name, "statuses": statuses} for type_id, name in (("1", "Bug"), ("3", "Task"))]

    def _get_create_screen(self, request, project_key):
        self._require_project(project_key)
        fields = [{"fieldId": field_id, **metadata} for field_id, metadata in self.screen.items()]
        start_index = int(request.query.get("startAt", 0))
        return {"total": len(fields), "fields" if self.is_cloud else "values": fields[start_index : start_index + 50]}

    def _create_ticket(self, request):
        fields = request.json["fields"]
        errors = {field_id: _FIELD_NOT_ON_SCREEN.format(field_id) for field_id in fields.keys() - self.screen.keys()}
        for field_id, metadata in self.screen.items():
            if metadata["required"] and not metadata["hasDefaultValue"] and field_id not in {*fields, "reporter"}:
                errors[field_id] = f"{metadata['name']} is required."
        if _count_code_units(fields["summary"]) > 255 or re.search("[\r\n]", fields["summary"]):
            errors["summary"] = "Summary must be one line of less than 255 characters."
        if _count_code_units(fields.get("description", "")) > 32_767:
            errors["description"] = "The entered text is too long. It exceeds the limit of 32,767 characters."
        if any(re.search(r"\s", label) for label in fields.get("labels", ())):
            errors["labels"] = "A label contains spaces which is invalid."
        if errors:
            raise JiraErrorResponse(400, errors=errors)
        ticket = self.add_ticket(fields)
        return {"id": str(ticket.id), "key": ticket.key, "self": f"{self.url}/rest/api/2/issue/{ticket.id}"}

    def _add_labels(self, request, key):
        ticket = self._get_ticket(key)
        if "EDIT_ISSUES" not in self.permissions:
            raise JiraErrorResponse(400, errors={"labels": _FIELD_NOT_ON_SCREEN.format("labels")})
        new_labels = (operation["add"] for operation in request.json["update"]["labels"])
        ticket.fields["labels"] = list(dict.fromkeys([*ticket.fields["labels"], *new_labels]))

    def _search_tickets(self, request, path):
        if self.is_cloud and path == "search":
            raise JiraErrorResponse(410, "The requested API has been removed.")
        if not self.is_cloud and path == "search/jql":
            raise JiraErrorResponse(404)
        query, indexed_until = request.query, self._get_current_time() - self.search_lag
        is_match = self._parse_jql(query["jql"], indexed_until)
        tickets = [ticket for ticket in self.tickets.values() if ticket.created <= indexed_until and is_match(ticket)]
        start_index = int(query.get("nextPageToken" if self.is_cloud else "startAt", 0))
        end_index = start_index + min(int(query.get("maxResults", 50)), 100)
        page = {"issues": [self._serialize_ticket(ticket, query, 40) for ticket in tickets[start_index:end_index]]}
        if not self.is_cloud:
            return page | {"startAt": start_index, "total": len(tickets)}
        return page | ({"nextPageToken": str(end_index)} if end_index < len(tickets) else {"isLast": True})

    def _parse_jql(self, jql, indexed_until):
        """Return a predicate on tickets. Only the two query forms that `JiraProject` sends are supported."""
        query_match = re.fullmatch(rf'project = "{self.project_key}" AND (.+) ORDER BY created ASC', jql)
        condition = query_match[1] if query_match else ""
        if labels_match := re.fullmatch(r"labels in \((.+)\)", condition):
            labels = set(json.loads(f"[{labels_match[1]}]"))
            return lambda ticket: not labels.isdisjoint(ticket.fields.get("labels", ()))
        clause_pattern = r'status CHANGED TO (\d+) AFTER "-(\d+)m" OR \(status = \1 AND updated >= "-\2m"\)'
        clause_matches = [
            re.fullmatch(clause_pattern, clause_text) for clause_text in re.split(" OR (?=status)", condition[1:-1])
        ]
        if not all(clause_matches):
            raise JiraErrorResponse(400, f"Error in the JQL Query: {jql}")
        start_times = {
            clause[1]: self._get_current_time() - timedelta(minutes=int(clause[2])) for clause in clause_matches
        }

        def is_match(ticket):
            current_status_id = self._serialize_status(ticket.status)["id"]
            events = [
                (timestamp, value if field_name == "status" else current_status_id)
                for timestamp, _, field_name, value in ticket.history
            ]
            events += [(datetime.fromisoformat(comment["created"]), current_status_id) for comment in ticket.comments]
            return any(
                status_id in start_times and start_times[status_id] < timestamp <= indexed_until
                for timestamp, status_id in events
            )

        return is_match

    def _serialize_ticket(self, ticket, query, max_cloud_change_count):
        fields = {
            "labels": ticket.fields.get("labels", []),
            "status": self._serialize_status(ticket.status),
            "attachment": list(map(_serialize_attachment, ticket.attachments)),
            "comment": {"comments": ticket.comments},
        }
        requested_names, expansions = query.get("fields", "").split(","), query.get("expand", "").split(",")
        requested_fields = {name: value for name, value in fields.items() if name in requested_names}
        result = {"id": str(ticket.id), "key": ticket.key, "fields": requested_fields}
        if "changelog" in expansions:
            changes = _serialize_history(ticket)
            embedded_changes = changes[::-1][:max_cloud_change_count] if self.is_cloud else changes
            result["changelog"] = {"total": len(changes), "histories": embedded_changes}
        if {"transitions", "transitions.fields"} & set(expansions):
            result["transitions"] = self._list_transitions(ticket, include_fields="transitions.fields" in expansions)
        return result

    def _get_changelog(self, request, key):
        if not self.is_cloud:
            raise JiraErrorResponse(404)
        changes, start_index = _serialize_history(self._get_ticket(key)), int(request.query.get("startAt", 0))
        return {"total": len(changes), "values": changes[start_index : start_index + 100]}

    def _attach_files(self, request, key):
        ticket = self._get_ticket(key)
        if request.headers["X-Atlassian-Token"] != "no-check":
            raise JiraErrorResponse(403, body=b"XSRF check failed")
        if request.headers.get_content_type() != "multipart/form-data":
            raise JiraErrorResponse(415)
        mime_header = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        parts = BytesParser(policy=email.policy.compat32).parsebytes(mime_header + request.body).get_payload()
        files = [(part.get_filename(), part.get_payload(decode=True)) for part in parts]
        if any(len(content) > self.max_upload_bytes for _, content in files):
            raise JiraErrorResponse(413, "The attachment exceeds the maximum size.")
        for filename, content in files:
            timestamp, attachment_id = self._generate_timestamp(), str(next(self._ids))
            ticket.attachments.append(
                {"id": attachment_id, "filename": filename, "created": _format_timestamp(timestamp), "content": content}
            )
            ticket.history.append((timestamp, ACCOUNT, "Attachment", attachment_id))
        return list(map(_serialize_attachment, ticket.attachments[-len(files) :]))

    def _append_comment(self, ticket, comment_text, actor):
        if _count_code_units(comment_text) > 32_767:
            raise JiraErrorResponse(400, errors={"comment": "The entered text is too long."})
        comment = {"id": str(next(self._ids)), "author": {"displayName": actor}, "body": comment_text}
        ticket.comments.append(comment | {"created": _format_timestamp(self._generate_timestamp())})
        return ticket.comments[-1]

    def _list_transitions(self, ticket, *, include_fields):
        transitions = []
        for status_name in (
            self.allowed_transitions.get(ticket.status, ()) if self.allowed_transitions else self.statuses
        ):
            status, screen = self._serialize_status(status_name), {}
            if self.requires_resolution and self.statuses[status_name] == "done":
                screen = {"resolution": create_screen_field("Resolution", required=True, choices=["Won't Do", "Fixed"])}
            transition = {"id": f"{status['id'][-1]}1", "name": f"Go to {status_name}", "to": status}
            transitions.append(transition | ({"fields": screen} if include_fields else {}))
        return transitions

    def _apply_transition(self, request, key):
        transitions = self._list_transitions(self._get_ticket(key), include_fields=True)
        transition_id, fields = str(request.json["transition"]["id"]), request.json.get("fields", {})
        transition = next((candidate for candidate in transitions if candidate["id"] == transition_id), None)
        if transition is None:
            raise JiraErrorResponse(400, "You have tried to perform a workflow operation that is not valid.")
        if invalid_ids := transition["fields"].keys() ^ fields.keys():
            raise JiraErrorResponse(400, errors=dict.fromkeys(invalid_ids, "The field is required, or not on screen."))
        self.tickets[key].fields |= fields
        self.transition_ticket(key, transition["to"]["name"], actor=ACCOUNT)

    def _get_ticket(self, key):
        if key not in self.tickets:
            raise JiraErrorResponse(404, _TICKET_NOT_FOUND)
        return self.tickets[key]

    def _serialize_status(self, status_name):
        status_id = 10_001 + list(self.statuses).index(status_name)
        return {"id": str(status_id), "name": status_name, "statusCategory": {"key": self.statuses[status_name]}}

    def _get_current_time(self):
        return max(datetime.now(UTC) + self.clock_skew, self._last_timestamp)

    def _generate_timestamp(self):
        """Return a timestamp that strictly increases at Jira's millisecond resolution, so events have a total order."""
        self._last_timestamp = max(self._get_current_time(), self._last_timestamp + timedelta(milliseconds=1))
        return self._last_timestamp


def _serialize_history(ticket):
    return [
        {
            "created": _format_timestamp(timestamp),
            "author": {"displayName": actor},
            "items": [{"field": field_name, "to": value}],
        }
        for timestamp, actor, field_name, value in ticket.history
    ]


def _serialize_attachment(attachment):
    return {name: value for name, value in attachment.items() if name != "content"}


def _format_timestamp(timestamp):
    return f"{timestamp.astimezone(TIME_ZONE):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "+0900"


def _count_code_units(text):
    return len(text.encode("utf-16-le")) // 2
