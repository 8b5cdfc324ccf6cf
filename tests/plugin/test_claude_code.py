"""The plugin in the real Claude Code, with a fake model. How a real model follows a skill is not tested."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.executables import REPOSITORY_ROOT, require_executable
from tests.support.fake_model_server import FakeModelServer, call_tool, send_text
from tests.support.harness import create_issue, generate_module
from tests.support.intellij import FakeBridge
from tests.support.mcp_client import get_no_ide_settings, reserve_closed_port
from tests.support.sonarqube_reads import FakeSonarQubeWithReadApi, add_sample_project

SKILLS = ["sonar", *(f"sonar-{name}" for name in ("analyze", "common", "dashboard", "develop", "intake", "review"))]


@pytest.fixture
def run_claude(tmp_path):
    """Return a function that runs a conversation with `tool_calls`, and returns its events and last model request."""
    executable = require_executable("claude")

    def run_conversation(directory, prompt, tool_calls, *options, env=()):
        def get_turn(request):
            turn = [*tool_calls, send_text("Done.")][len(request.tool_results)]
            return turn(request) if callable(turn) else turn

        with FakeModelServer(get_turn) as model_server, reserve_closed_port() as port:
            environment = (
                get_no_ide_settings(port) | dict(env) | model_server.build_environment("claude", tmp_path / "home")
            )
            environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
            arguments = [
                executable,
                "-p",
                prompt,
                "--plugin-dir",
                REPOSITORY_ROOT,
                "--output-format",
                "stream-json",
                "--verbose",
            ]
            process = subprocess.run(
                [*arguments, *options], cwd=directory, env=environment, input="", capture_output=True, text=True
            )
        assert process.returncode == 0, process.stdout + process.stderr
        return [json.loads(line) for line in process.stdout.splitlines()], model_server.requests[-1]

    return run_conversation


NO_MCP_SERVERS_OPTION = "--strict-mcp-config"  # skips MCP server startup in tests that call no MCP tool


def test_plugin_validates_and_installs_without_copying_unrelated_files(tmp_path):
    clone_directory = tmp_path / "clone"
    for relative_path in (".claude-plugin", "hooks", "skills", "guides"):
        shutil.copytree(REPOSITORY_ROOT / relative_path, clone_directory / relative_path)
    for relative_path in (".mcp.json", "settings.json"):
        shutil.copy(REPOSITORY_ROOT / relative_path, clone_directory)
    shutil.copytree(REPOSITORY_ROOT / "plugin", clone_directory / "plugin", symlinks=True)
    (clone_directory / ".env").write_text("SONARQUBE_TOKEN=squ_private\n")
    (clone_directory / "team-key.json").write_text("{}")

    def run_plugin_command(*arguments):
        process = subprocess.run(
            [require_executable("claude"), "plugin", *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    with FakeModelServer() as model_server:
        env = model_server.build_environment("claude", tmp_path / "home")
        assert "Validation passed" in run_plugin_command(
            "validate", "--strict", REPOSITORY_ROOT / ".claude-plugin/marketplace.json"
        )
        assert "Validation passed" in run_plugin_command(
            "validate", "--strict", clone_directory / ".claude-plugin/plugin.json"
        )
        run_plugin_command("marketplace", "add", clone_directory)
        run_plugin_command("install", "sonar@sonar-orchestrator", "--scope", "local")
        details_output = run_plugin_command("details", "sonar")
    assert all(skill in details_output for skill in SKILLS)
    installed_names = {path.name for path in (tmp_path / "home").rglob("*") if path.is_file()}
    assert {"permissions.py", "start_run.py", "red-flags.md", ".mcp.json"} <= installed_names
    assert not {".env", "team-key.json"} & installed_names


def test_status_command_and_both_mcp_servers_work(run_claude, create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("k1", "a.py", 1), create_issue("k2", "a.py", 2))
    tool_names = ["mcp__plugin_sonar_sonar__listIssues", "mcp__plugin_sonar_ide__intellij_compile"]
    calls = [call_tool("Bash", command="sonar-orchestrator status"), *map(call_tool, tool_names)]
    with FakeSonarQubeWithReadApi() as sonarqube, FakeBridge(harness.workspace) as bridge:
        env = harness.env | sonarqube.get_settings(add_sample_project(sonarqube)) | bridge.env
        events, request = run_claude(
            harness.workspace, "/sonar status", calls, "--allowedTools", ",".join(tool_names), env=env
        )

    init_event = next(event for event in events if event.get("subtype") == "init")
    assert {server["name"] for server in init_event["mcp_servers"]} == {"plugin:sonar:sonar", "plugin:sonar:ide"}
    assert "sonar:sonar" in init_event["slash_commands"] and "The person asked for: status" in request.text
    status_output, issues_output, build_output = request.tool_results
    assert re.search(r"WAITING\D+2", status_output)
    assert '"total":6' in issues_output and '"backend":"bridge"' in build_output


def test_git_commit_is_denied_even_if_bash_is_allowed(run_claude, create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    identity_options = "-c user.name=A -c user.email=a@example.com"
    commands = [
        f"git {identity_options} commit --allow-empty -m x",
        f"sh -c 'git {identity_options} commit --allow-empty -m x'",
        "git rev-list --count HEAD",
    ]
    calls = [call_tool("Bash", command=command) for command in commands]
    _, request = run_claude(harness.repository, "Commit.", calls, "--allowedTools", "Bash", NO_MCP_SERVERS_OPTION)
    *denials, commit_count = request.tool_results
    assert all("The sonar plugin denies `git commit`" in result for result in denials)
    assert commit_count.strip() == "1"


@pytest.mark.slow
def test_workflow_from_intake_to_approval_requires_an_approval_in_the_user_prompt(run_claude, create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    release_file = harness.directory / "release"
    env = harness.env | {"AGENT_SANDBOX": "off", "SETUP_COMMAND": f"until [ -e '{release_file}' ]; do sleep 0.1; done"}

    def send_prompt(prompt, *calls, env=harness.env):
        calls = [call_tool("Bash", command=call) if isinstance(call, str) else call for call in calls]
        return run_claude(harness.workspace, prompt, calls, NO_MCP_SERVERS_OPTION, env=env)[1].tool_results

    def call_start_script(request):
        return call_tool("Bash", command=re.search(r'python3 "[^"]+start_run.py"', request.text)[0] + " --no-jira")

    send_prompt("/sonar-intake --scan", "sonar-orchestrator intake --scan")
    send_prompt("/sonar claim 1", "sonar-orchestrator claim 1")
    (key,) = harness.get_states()
    try:
        (start_output,) = send_prompt("/sonar run --no-jira", call_start_script, env=env)
        assert "The run continues" in start_output and harness.get_states()[key] != "DONE"
    finally:
        release_file.touch()
    log_path = Path(re.search(r"output is in (\S+)\.\n", start_output)[1])
    while harness.get_states()[key] != "DONE":
        assert Path(f"/proc/{re.search(r'process ([0-9]+)', start_output)[1]}").exists(), log_path.read_text()
        time.sleep(0.2)

    send_prompt("/sonar status", f"sonar-orchestrator approve {key}")
    assert harness.get_states() == {key: "DONE"}
    assert "Commit message" in send_prompt(f"/sonar approve {key}", f"sonar-orchestrator approve {key}")[0]
    assert harness.get_states() == {key: "APPROVED"}
    send_prompt("/sonar-dashboard --output board.html", "sonar-orchestrator dashboard --output board.html")
    assert (harness.workspace / "board.html").exists()
    log_path.unlink()
