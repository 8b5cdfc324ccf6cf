"""Restricts the review UI to same-origin loopback requests that carry the server's token."""

import re
import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is accepted, because an SSH tunnel may use a different port from the server's.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_SECURITY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        denial_reason = self._get_denial_reason(Request(scope))
        handler = PlainTextResponse(denial_reason, 403) if denial_reason else self._app
        await handler(scope, receive, send_with_headers)

    def _get_denial_reason(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return "The Host header must be 127.0.0.1 or localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The Origin header must match the Host header."
        # The token is not a cookie, because a browser sends a host's cookies to all of its ports.
        query_token = request.query_params.get("token", "") if request.scope["path"] == "/" else ""
        request_token = request.headers.get("authorization", "").removeprefix("Bearer ") or query_token
        if not secrets.compare_digest(request_token.encode(), self._token.encode()):
            return "The token is missing or invalid. Open the URL that `sonar dashboard --serve` printed."
        return None
