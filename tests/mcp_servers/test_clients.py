"""Tests the server processes through the official Python client, the MCP Inspector and raw JSON-RPC on pipes."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import httpx2
import psutil
import pytest
from mcp.client.streamable_http import streamable_http_client

from orchestrator.workspace.workspace import Workspace
from tests.support import seeding
from tests.support.executables import REPOSITORY_ROOT, require_executable
from tests.support.intellij import FakeBridge, create_project
from tests.support.mcp_client import (
    build_server_environment,
    connect_client,
    create_stdio_parameters,
    get_no_ide_settings,
    get_server_command,
)

FILE_ARGUMENTS, RUN_ARGUMENTS = {"path": "src/cart.py"}, {"runId": "run-1"}

REQUIRED_ARGUMENTS = {
    **dict.fromkeys(["getIssue", "getIssueSnippets", "investigate-issue"], {"issueKey": "CART-1"}),  # noqa: RUF024
    **dict.fromkeys(["getRawSource", "getFileCoverage", "getDuplications", "fix-path"], FILE_ARGUMENTS),
    **dict.fromkeys(["intellij_run_output", "intellij_run_stop"], RUN_ARGUMENTS),
    "getQueueIssue": {"key": "fixed"},
    "getQueueReport": {"key": "fixed"},
    "getRule": {"ruleKey": "python:S1481"},
    "getHotspot": {"hotspotKey": "HS00000000"},
    "fix-file": {"filePath": "src/cart.py"},
    "review-pull-request": {"pullRequest": "7"},
    "intellij_test": {"pattern": "CartTest"},
    "intellij_run_start": {"configName": "Shop"},
}
EXPECTED_COUNTS = {"sonar": (24, 5, 0), "ide": (14, 0, 3)}  # tools, prompts, resources
INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "pipe", "version": "1"},
}


@pytest.fixture
def project_directory(tmp_path):
    return create_project(tmp_path / "shop")


@pytest.fixture
def env(sonarqube, project_directory, closed_port, tmp_path):
    workspace = Workspace(project_directory)
    seeding.add_done_batch(workspace, seeding.build_issue("fixed"))
    workspace.get_report_directory("fixed").mkdir(parents=True)
    (workspace.get_report_directory("fixed") / "08_cto_approval.md").write_text("For approval")
    with FakeBridge(project_directory) as bridge:
        yield build_server_environment(
            tmp_path, sonarqube.get_settings(sonarqube.key) | get_no_ide_settings(closed_port) | bridge.env
        )


@pytest.mark.parametrize("server_name", EXPECTED_COUNTS)
def test_the_python_client_calls_every_tool_prompt_and_resource(server_name, project_directory, env):
    with connect_client(create_stdio_parameters(server_name, project_directory, env)) as client:
        tools, prompts = client.list_tools(), client.send_request("list_prompts").prompts
        resources = client.send_request("list_resources").resources
        assert (len(tools), len(prompts), len(resources)) == EXPECTED_COUNTS[server_name]
        for tool in tools:
            assert "nonsense" in client.call_expecting_error(tool, nonsense=1)
            result = client.call_tool(tool, **REQUIRED_ARGUMENTS.get(tool, {}))
            assert result.get("backend") == "bridge" if server_name == "ide" else result
        for prompt in prompts:
            reply = client.send_request("get_prompt", prompt.name, REQUIRED_ARGUMENTS.get(prompt.name))
            prompt_text = reply.messages[0].content.text
            calls = re.findall(r"`(\w+)` with (\{.*?\})", prompt_text)
            assert calls and all(client.call_tool(tool, **json.loads(arguments)) for tool, arguments in calls)
        assert all(client.read_resource(resource.uri)["success"] for resource in resources)


@pytest.mark.parametrize("server_name", EXPECTED_COUNTS)
@pytest.mark.slow
def test_the_inspector_calls_every_tool_prompt_and_resource(server_name, project_directory, env):
    inspector, warm_start_script = require_executable("mcp-inspector"), REPOSITORY_ROOT / "tests/support/warm_start.py"

    def run_inspector(method, *options):
        arguments = [inspector, "--cli", f"{temporary_directory}/start", "--method", method, *options]
        result = subprocess.run(arguments, cwd=project_directory, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    def format_argument_options(option, endpoint_name):
        return [
            argument
            for item in REQUIRED_ARGUMENTS.get(endpoint_name, {}).items()
            for argument in (option, "=".join(item))
        ]

    with tempfile.TemporaryDirectory() as temporary_directory:
        launcher = Path(temporary_directory, "start")
        launcher.write_text(
            f"#!/bin/sh\nexec '{sys.executable}' -S '{warm_start_script}' "
            f"{temporary_directory}/socket mcp {server_name}\n"
        )
        launcher.chmod(0o755)
        arguments = [sys.executable, "-P", warm_start_script, f"{temporary_directory}/socket"]
        # A pipe for stderr too: a fork inherits whether the stream is seekable, and gets a socket in its place.
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(arguments, cwd=project_directory, env=env, **pipes) as fork_server:
            try:
                fork_server.stdout.readline()
                tools = [tool["name"] for tool in run_inspector("tools/list", "--strict")["tools"]]
                prompts = [prompt["name"] for prompt in run_inspector("prompts/list")["prompts"]]
                resources = [resource["uri"] for resource in run_inspector("resources/list")["resources"]]
                assert (len(tools), len(prompts), len(resources)) == EXPECTED_COUNTS[server_name]
                for tool in tools:
                    result = run_inspector(
                        "tools/call", "--tool-name", tool, *format_argument_options("--tool-arg", tool)
                    )
                    assert result["structuredContent"] and not result.get("isError")
                for prompt in prompts:
                    assert run_inspector(
                        "prompts/get", "--prompt-name", prompt, *format_argument_options("--prompt-args", prompt)
                    )["messages"]
                for uri in resources:
                    assert "backend" in run_inspector("resources/read", "--uri", uri)["contents"][0]["text"]
            finally:
                fork_server.kill()


def send_request(server_process, request_id, method, params):
    server_process.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}) + "\n"
    )
    server_process.stdin.flush()
    reply = json.loads(server_process.stdout.readline())
    assert (reply["jsonrpc"], reply["id"]) == ("2.0", request_id)
    return reply["result"]


def start_piped_server(server_name, directory, env, *options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*get_server_command(server_name), *options], cwd=directory, env=env, text=True, **pipes)


def test_an_unreachable_sonarqube_is_a_tool_error_and_stdout_has_only_json_rpc(tmp_path, closed_port):
    (directory := tmp_path / "empty").mkdir()
    with start_piped_server(
        "sonar", directory, build_server_environment(tmp_path, {"SONAR_URL": f"127.0.0.1:{closed_port}"})
    ) as server:
        assert send_request(server, 1, "initialize", INITIALIZE_PARAMS)["serverInfo"]["name"] == "sonar-mcp-server"
        result = send_request(server, 2, "tools/call", {"name": "listProjects"})
        assert result["isError"] and "cannot be reached" in result["content"][0]["text"]
        assert send_request(server, 3, "ping", {}) == {}
        remaining_stdout, stderr = server.communicate()
    assert (remaining_stdout, server.returncode, list(directory.iterdir())) == ("", 0, [])
    assert "Traceback" not in stderr and (tmp_path / ".sonar-mcp-server/logs/sonar-mcp-server.log").exists()


@pytest.mark.parametrize("stop_signal", [None, signal.SIGTERM], ids=["closed", "terminated"])
def test_a_build_writes_nothing_to_stdout_and_is_killed_when_the_server_exits(
    project_directory, tmp_path, closed_port, stop_signal
):
    (project_directory / ".mvn/wrapper").mkdir(parents=True)
    (project_directory / "pom.xml").touch()
    (project_directory / "mvnw").write_text("echo noise; echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    with start_piped_server(
        "ide", project_directory, build_server_environment(tmp_path, get_no_ide_settings(closed_port))
    ) as server:
        send_request(server, 1, "initialize", INITIALIZE_PARAMS)
        request = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "intellij_compile"}}
        print(json.dumps(request), file=server.stdin, flush=True)
        while not (project_directory / "pid").exists():
            time.sleep(0.05)
        build_process = psutil.Process(int((project_directory / "pid").read_text()))
        if stop_signal:
            server.send_signal(stop_signal)
            server.wait()
        remaining_stdout, stderr = server.communicate()
    assert "noise" not in remaining_stdout and "Traceback" not in stderr
    while build_process.is_running() and build_process.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.05)


def test_http_listens_on_loopback_and_requires_the_token(sonarqube, tmp_path):
    token = "a-token-of-some-length"
    env = build_server_environment(tmp_path, sonarqube.get_settings(sonarqube.key))
    with start_piped_server("sonar", tmp_path, env, "--http", "--port", "0") as server_without_token:
        assert "SONAR_MCP_TOKEN" in server_without_token.communicate()[1] and server_without_token.returncode == 2
    with start_piped_server("sonar", tmp_path, env | {"SONAR_MCP_TOKEN": token}, "--http", "--port", "0") as server:
        try:
            url = server.stderr.readline().split()[-1]
            connections = psutil.Process(server.pid).net_connections()
            assert [connection.laddr.ip for connection in connections] == ["127.0.0.1"]
            valid_headers = {"Authorization": f"Bearer {token}"}
            for headers, expected_status_code in [
                ({}, 401),
                ({"Authorization": "Bearer x"}, 401),
                (valid_headers | {"Origin": "null"}, 403),
            ]:
                assert (
                    httpx.post(url, json={}, headers=headers, trust_env=False, timeout=60).status_code
                    == expected_status_code
                )
            http_client = httpx2.AsyncClient(headers=valid_headers, trust_env=False, timeout=60)
            with connect_client(streamable_http_client(url, http_client=http_client)) as client:
                assert client.call_tool("listIssues")["total"] == 6
        finally:
            server.terminate()
