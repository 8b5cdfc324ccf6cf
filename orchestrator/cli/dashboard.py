import threading
import webbrowser
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import open_synced_workspace
from orchestrator.cli.output import print_message
from orchestrator.errors import UsageError
from orchestrator.workspace.generated_files import exclude_file
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.dashboard import static
lazy from orchestrator.dashboard.server import ReviewServer


def run_command(
    context: typer.Context,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Output path. Default: reports/dashboard_{time}.html.")
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Start the review UI, on loopback only.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="Port of the review UI. Default: any free port.")
    ] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the dashboard in your browser.")] = False,
) -> None:
    """Write the dashboard as one HTML file that needs no network, or serve the live review UI.

    Examples: `sonar dashboard --output backlog.html`, `sonar dashboard --serve --open`
    """
    if serve and output:
        raise UsageError("The review UI writes no file. Pass either --serve or --output.")
    if port and not serve:
        raise UsageError("--port applies only to the review UI. Add --serve, or omit --port.")
    with open_synced_workspace(context) as workspace:
        if serve:
            _serve_review_ui(workspace, port, open_browser=open_browser)
        else:
            _write_dashboard(workspace, output, open_browser=open_browser)


def _write_dashboard(workspace: Workspace, requested_path: Path | None, *, open_browser: bool) -> None:
    output_path = (
        requested_path or workspace.reports_directory / f"dashboard_{datetime.now():%Y%m%d_%H%M%S}.html"
    ).expanduser()
    if requested_path:
        exclude_file(output_path)
    static.write_dashboard(workspace, output_path)
    print_message(f"Wrote {output_path}")
    print_message("To review patches in the browser: sonar dashboard --serve")
    if open_browser:
        webbrowser.open(output_path.resolve().as_uri())


def _serve_review_ui(workspace: Workspace, port: int, *, open_browser: bool) -> None:
    server = ReviewServer(workspace, port)
    print_message(f"The review UI is at {server.url}")
    print_message(f"Anyone with this URL can approve and reject as {workspace.current_user}. Ctrl-C stops it.")
    if open_browser:
        # With some browsers, `webbrowser.open` blocks until the browser exits.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.run()
