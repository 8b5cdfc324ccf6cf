"""The review UI's HTTP server, which listens on the loopback interface."""

import secrets
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from orchestrator.dashboard.auth import AuthMiddleware
from orchestrator.dashboard.review_service import (
    BulkApproveRequest,
    PatchReference,
    RejectRequest,
    RetryRequest,
    ReviewService,
)
from orchestrator.errors import SonarError, UsageError
from orchestrator.redaction import redact
from orchestrator.workspace.workspace import Workspace


class ReviewServer:
    """Serves the review UI. The constructor binds the socket, so a browser can open `url` before `run` is called."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        app = AuthMiddleware(_create_app(ReviewService(workspace)), token)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_level="error", access_log=False, lifespan="off", ws="none")
        )
        self._socket = _create_listener(port)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={token}"

    def run(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _create_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Omit --port to use a free port.") from None
    # Without TCP_NODELAY, a small response body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _create_app(service: ReviewService) -> Starlette:
    def create_get_route(path: str, handler: Callable[..., Any], *parameter_names: str) -> Route:
        """Create a route that passes the query parameters `parameter_names` to `handler`. Each defaults to ''."""

        def handle_request(request: Request) -> Response:
            service.register_secrets()
            return _create_response(handler(*(request.query_params.get(name, "") for name in parameter_names)))

        return Route(path, handle_request)

    def create_post_route(path: str, handler: Callable[[Any], Any], body_model: type[BaseModel]) -> Route:
        async def handle_request(request: Request) -> Response:
            body = body_model.model_validate_json(await request.body())
            response = _create_response(await run_in_threadpool(handler, body))
            response.background = BackgroundTask(service.push_updates)
            return response

        return Route(path, handle_request, methods=["POST"])

    routes = [
        create_get_route("/", service.render_page),
        create_get_route("/overview", service.render_overview),
        create_get_route("/issues", service.render_issues, "search"),
        create_get_route("/blocked", service.render_blocked_issues, "search"),
        create_get_route("/status", service.get_status),
        create_get_route("/patches", service.list_patches),
        create_get_route("/patch", service.render_patch, "id"),
        create_get_route("/report", service.render_report, "id", "name"),
        create_get_route("/rejection-effect", service.render_rejection_effect, "id"),
        create_post_route("/approve", service.approve_patch, PatchReference),
        create_post_route("/approve-all", service.approve_patches, BulkApproveRequest),
        create_post_route("/reject", service.reject_patch, RejectRequest),
        create_post_route("/retry", service.retry_issues, RetryRequest),
    ]
    return Starlette(
        routes=routes, exception_handlers={SonarError: _handle_sonar_error, ValidationError: _handle_validation_error}
    )


def _create_response(handler_result: object) -> Response:
    if isinstance(handler_result, str):
        return HTMLResponse(handler_result)
    return Response(to_json(handler_result), media_type="application/json")


def _handle_sonar_error(_request: Request, error: Exception) -> Response:
    return PlainTextResponse(redact(str(error)), 400 if isinstance(error, UsageError) else 409)


def _handle_validation_error(_request: Request, _error: Exception) -> Response:
    return PlainTextResponse("The request body is invalid. Reload the page.", 400)
