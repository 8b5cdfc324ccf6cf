import os
from contextlib import ExitStack

import pytest

from orchestrator.mcp_servers import ide
from orchestrator.mcp_servers.environment import read_settings
from orchestrator.mcp_servers.sonar import server as sonar
from tests.support.executables import TOOLS_DIRECTORY
from tests.support.mcp_client import connect_client, get_no_ide_settings, reserve_closed_port
from tests.support.sonarqube_reads import FakeSonarQubeWithReadApi, add_sample_project


@pytest.fixture
def closed_port():
    with reserve_closed_port() as port:
        yield port


@pytest.fixture
def sonarqube():
    with FakeSonarQubeWithReadApi() as server:
        server.key = add_sample_project(server)
        yield server


@pytest.fixture
def start_server(tmp_path, monkeypatch, closed_port):
    """Return a function that starts an in-process server and returns its client. Inherited settings are removed."""
    for name in [name for name in os.environ if name.startswith(("SONAR", "INTELLIJ", "IDE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}")
    default_settings = get_no_ide_settings(closed_port) | {
        "SONAR_MCP_DATA_DIR": tmp_path / "data",
        "XDG_CACHE_HOME": tmp_path / "cache",
    }

    def start_named_server(server_name, settings=(), directory=tmp_path):
        for variable, value in (default_settings | dict(settings)).items():
            monkeypatch.setenv(variable, str(value))
        catalog = {"sonar": sonar, "ide": ide}[server_name].create_catalog(read_settings(directory))
        return exit_stack.enter_context(connect_client(catalog.create_server()))

    with ExitStack() as exit_stack:
        yield start_named_server


@pytest.fixture
def client(start_server, sonarqube):
    return start_server(
        "sonar",
        {"SONAR_URL": sonarqube.url, "SONAR_TOKEN": sonarqube.token, "SONAR_DEFAULT_PROJECT_KEY": sonarqube.key},
    )
