"""Serves an MCP server on stdio, or on loopback HTTP with bearer token authentication."""

import hmac
import os
import signal
import socket
import sys
from typing import Any

import anyio
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import AnyHttpUrl
lazy import uvicorn

from orchestrator import process
from orchestrator.errors import UsageError

MIN_TOKEN_LENGTH = 16


def serve_stdio(server: Server[Any]) -> None:
    async def run_server() -> None:
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, lambda signal_number, _: _exit_immediately(128 + signal_number))
    try:
        anyio.run(run_server)
    finally:
        process.kill_all_processes()


def _exit_immediately(exit_code: int) -> None:
    """Kill the builds, which have their own process groups. `os._exit` avoids waiting for the blocked stdin thread."""
    process.kill_all_processes()
    os._exit(exit_code)


def serve_http(server: Server[Any], *, port: int, token: str) -> None:
    if len(token) < MIN_TOKEN_LENGTH:
        raise UsageError(
            f"--http needs SONAR_MCP_TOKEN, of {MIN_TOKEN_LENGTH} characters or more. "
            "Generate one with `openssl rand -hex 24`, and have clients send it as a Bearer token."
        )
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        auth=AuthSettings(issuer_url=AnyHttpUrl(url), resource_server_url=None),
        token_verifier=_StaticTokenVerifier(token),
    )
    print(f"Serving MCP at {url}/mcp", file=sys.stderr, flush=True)
    try:
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
    finally:
        process.kill_all_processes()


class _StaticTokenVerifier:
    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def verify_token(self, token: str) -> AccessToken | None:
        if hmac.compare_digest(token.encode(), self._token):
            return AccessToken(token=token, client_id="local", scopes=[])
        return None
