from enum import StrEnum
from typing import Annotated

import typer

from orchestrator.errors import UsageError
lazy from orchestrator.mcp_servers import transports
lazy from orchestrator.mcp_servers.environment import read_settings
lazy from orchestrator.mcp_servers.ide import create_catalog as create_ide_catalog
lazy from orchestrator.mcp_servers.sonar.server import create_catalog as create_sonar_catalog

_DEFAULT_PORT = 8080


class ServerName(StrEnum):
    SONAR = "sonar"
    IDE = "ide"


def run_command(
    context: typer.Context,
    server_name: Annotated[ServerName, typer.Argument(metavar="sonar|ide", help="The server to start.")],
    http: Annotated[bool, typer.Option("--http", help="Streamable HTTP on loopback. Needs SONAR_MCP_TOKEN.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Port for --http. Default: {_DEFAULT_PORT}.")
    ] = None,
) -> None:
    """Serve MCP on stdio: SonarQube and the queue (sonar), or compiling and testing (ide).

    Examples: `claude mcp add sonar -- sonar mcp sonar`, `sonar mcp ide`
    """
    if port is not None and not http:
        raise UsageError("--port applies only to HTTP. Add --http, or omit --port.")
    create_catalog = create_sonar_catalog if server_name is ServerName.SONAR else create_ide_catalog
    settings = read_settings(context.obj)
    server = create_catalog(settings).create_server()
    if http:
        token = settings.values.get("SONAR_MCP_TOKEN", "")
        transports.serve_http(server, port=_DEFAULT_PORT if port is None else port, token=token)
    else:
        transports.serve_stdio(server)
