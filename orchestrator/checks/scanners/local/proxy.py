"""A loopback server that the scanner takes for SonarQube. It forwards the scanner's reads, and keeps its report."""

import base64
import hmac
import json
import re
import secrets
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import IO
from urllib.parse import parse_qsl

from orchestrator.errors import SonarError
from orchestrator.sonarqube.client import SonarQube, SonarQubeRequestError

# The GET paths in the source of the scanners, and of the scanner engines from SonarQube 9.9 to 26.4.
_ALLOWED_PATH = re.compile(
    r"""/(?:
        batch/(?:index|file)
        | api/v2/analysis/(?:version|engine|active_rules|ncloc-by-language|jres(?:/[\w-]+)?)
        | api/(?:
            server/version | features/list | languages/list | metrics/search | plugins/(?:installed|download)
            | (?:settings/values|qualityprofiles/search|rules/(?:list|search)|new_code_periods/show)(?:\.protobuf)?
            | project_branches/list | project_pull_requests/list | editions/is_valid_license
        )
    )""",
    re.VERBOSE | re.ASCII,
)
_PROJECT_PARAMETERS = frozenset({"component", "project", "projectKey"})
_FORWARDED_RESPONSE_HEADERS = ("Content-Type", "Sonar-MD5", "SonarQube-Version")
_SUBMIT_PATH = "/api/ce/submit"
_MAX_CACHED_RESPONSE_BYTES = 4 * 1024 * 1024  # larger responses are programs, which the scanner caches itself
_CHUNK_BYTES = 1024 * 1024


@dataclass(frozen=True, slots=True)
class _Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


# These paths describe the previous analysis. Without it, the scanner analyzes every file again.
_LOCAL_RESPONSES = {
    "/api/analysis_cache/get": _Response(HTTPStatus.NOT_FOUND),
    "/batch/project.protobuf": _Response(HTTPStatus.OK),
}
_SUBMIT_RESPONSE = _Response(HTTPStatus.OK, b"\x0a\x05local\x12\x05local")  # protobuf: a task id and a project id


@dataclass
class ProxySession:
    """The URL and the secret for one scan, and the outcome of its requests."""

    url: str
    upload_file: IO[bytes]  # receives the body of the scanner's upload
    secret: str = field(default_factory=lambda: secrets.token_hex(20), repr=False)
    has_upload: bool = False
    refused_requests: list[str] = field(default_factory=list)
    server_errors: list[SonarError] = field(default_factory=list)


class ScannerProxy:
    """Serves the scans of `project_key`. Responses are cached, so that all scans use the same rules and settings."""

    def __init__(self, server: SonarQube, project_key: str) -> None:
        self._server = server
        self._project_key = project_key
        self._cached_responses: dict[tuple[str, str], _Response] = {}

    @contextmanager
    def open_session(self, upload_file: IO[bytes]) -> Iterator[ProxySession]:
        with _HttpServer(self, upload_file) as http_server:
            threading.Thread(target=http_server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield http_server.session
            finally:
                http_server.shutdown()

    def answer_get(self, session: ProxySession, target: str, accept_header: str) -> _Response:
        """Return the response to a GET of `target`, which is a path with an optional query."""
        path, _, query = target.partition("?")
        if path in _LOCAL_RESPONSES:
            return _LOCAL_RESPONSES[path]
        project_keys = {value for name, value in parse_qsl(query) if name in _PROJECT_PARAMETERS}
        if not _ALLOWED_PATH.fullmatch(path) or project_keys - {self._project_key}:
            return _refuse_request(session, f"GET {target}")
        if cached_response := self._cached_responses.get((target, accept_header)):
            return cached_response
        try:
            server_response = self._server.get_raw_response(target, accept_header)
        except SonarError as error:
            status = error.status if isinstance(error, SonarQubeRequestError) else HTTPStatus.BAD_GATEWAY
            if status != HTTPStatus.NOT_FOUND:  # the scanner detects an older server by a 404
                session.server_errors.append(error)
            return _create_error_response(status, str(error))
        headers = {name: value for name in _FORWARDED_RESPONSE_HEADERS if (value := server_response.headers.get(name))}
        response = _Response(server_response.status_code, server_response.content, headers)
        if len(response.body) <= _MAX_CACHED_RESPONSE_BYTES:
            self._cached_responses[target, accept_header] = response
        return response


class _HttpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, proxy: ScannerProxy, upload_file: IO[bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.proxy = proxy
        self.session = ProxySession(f"http://127.0.0.1:{self.server_address[1]}", upload_file)


class _RequestHandler(BaseHTTPRequestHandler):
    """Handles GET and POST. The base class answers any other method with 501."""

    server: _HttpServer

    def do_GET(self) -> None:
        if self._check_secret():
            accept_header = self.headers.get("Accept", "*/*")
            self._send_response(self.server.proxy.answer_get(self.server.session, self.path, accept_header))

    def do_POST(self) -> None:
        session = self.server.session
        if not self._check_secret():
            return
        content_length = self.headers.get("Content-Length", "")
        if self.path.partition("?")[0] != _SUBMIT_PATH or not content_length.isdecimal() or session.has_upload:
            self._send_response(_refuse_request(session, f"POST {self.path}"))
            return
        session.has_upload, remaining_bytes = True, int(content_length)
        while remaining_bytes and (chunk := self.rfile.read(min(remaining_bytes, _CHUNK_BYTES))):
            remaining_bytes -= session.upload_file.write(chunk)
        self._send_response(_SUBMIT_RESPONSE)

    def log_message(self, format: str, *args: object) -> None:
        """Disable the access log, which the base class writes to stderr."""

    def _check_secret(self) -> bool:
        """Return whether the request has the session's secret. If it does not, respond with 401."""
        secret = self.server.session.secret.encode()
        header = self.headers.get("Authorization", "").encode(errors="replace")
        # Scanner engines before SonarQube 10 send the token as the user name of basic authentication.
        valid_headers = (b"Bearer " + secret, b"Basic " + base64.b64encode(secret + b":"))
        if any(hmac.compare_digest(header, valid_header) for valid_header in valid_headers):
            return True
        self._send_response(_create_error_response(HTTPStatus.UNAUTHORIZED, "The request lacks this scan's secret."))
        return False

    def _send_response(self, response: _Response) -> None:
        with suppress(ConnectionError):  # the scanner may have been killed
            self.send_response(response.status)
            for name, value in (response.headers | {"Content-Length": str(len(response.body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)


def _refuse_request(session: ProxySession, request_line: str) -> _Response:
    """Record `request_line` and return a 404. The scanner stops at a 403, even for an optional request."""
    session.refused_requests.append(request_line)
    return _create_error_response(HTTPStatus.NOT_FOUND, "The local re-scan does not forward this request.")


def _create_error_response(status: int, message: str) -> _Response:
    return _Response(status, json.dumps({"errors": [{"msg": message}]}).encode(), {"Content-Type": "application/json"})
