"""Launches Chromium and the review UI's server for browser tests."""

import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from orchestrator.dashboard.server import ReviewServer
from tests.support.executables import require_executable

_CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@contextmanager
def launch_chromium():
    executable = require_executable("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_CHROMIUM_ARGUMENTS) as browser,
    ):
        yield browser


@contextmanager
def serve_review_ui(workspace):
    """Run the review UI server in a thread, and yield its URL, which includes the token."""
    server = ReviewServer(workspace)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()
