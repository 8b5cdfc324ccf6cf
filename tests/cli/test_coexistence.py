"""Coexistence with SonarSource's CLI, which is also named `sonar`. A shell script fakes that CLI."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import executable
from orchestrator.cli.app import COMMANDS
from tests.support.executables import REPOSITORY_ROOT
from tests.support.forking import run_sonar

ORCHESTRATOR_BIN_DIRECTORY = Path(sys.executable).parent
FAKE_SONARSOURCE_CLI = 'printf "[%s]" "$@"; read -r line; echo "$line"; exit 7'


def install_script(directory, script_body):
    directory.mkdir()
    (directory / "sonar").write_text(f"#!/bin/sh\n{script_body}\n")
    (directory / "sonar").chmod(0o755)
    return directory


def build_environment(*directories):
    return {"PATH": os.pathsep.join(map(str, directories))}


@pytest.fixture
def sonarsource_directory(tmp_path):
    return install_script(tmp_path / "sonarsource", FAKE_SONARSOURCE_CLI)


def test_a_hook_is_forwarded_with_its_arguments_stdin_and_exit_code(sonarsource_directory):
    result = subprocess.run(
        [ORCHESTRATOR_BIN_DIRECTORY / "sonar", "hook", "git-pre-push", "--", "a b", "", "--help"],
        env=build_environment(ORCHESTRATOR_BIN_DIRECTORY, sonarsource_directory),
        input=b"refs/heads/main\n",
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (7, b"")
    assert result.stdout == b"[hook][git-pre-push][--][a b][][--help]refs/heads/main\n"


@pytest.mark.parametrize("command", ["run mcp --debug", "list issues", "auth login", "stats", "future-command"])
def test_a_sonarsource_command_is_forwarded(tmp_path, sonarsource_directory, command):
    result = run_sonar(command.split(), tmp_path, build_environment(ORCHESTRATOR_BIN_DIRECTORY, sonarsource_directory))
    assert result == (7, "".join(f"[{argument}]" for argument in command.split()).encode() + b"\n", b"")


@pytest.mark.parametrize(("command", "expected_exit_code"), [("run --help", 0), ("init --help", 0), ("aprove K1", 2)])
def test_our_commands_and_their_misspellings_are_not_forwarded(
    tmp_path, sonarsource_directory, command, expected_exit_code
):
    exit_code, _, _ = run_sonar(
        command.split(), tmp_path, build_environment(ORCHESTRATOR_BIN_DIRECTORY, sonarsource_directory)
    )
    assert exit_code == expected_exit_code


def test_a_shim_for_our_executable_causes_no_exec_loop(tmp_path, sonarsource_directory):
    shim_directory = install_script(tmp_path / "shims", f'exec "{ORCHESTRATOR_BIN_DIRECTORY}/sonar" "$@"')
    exit_code, stdout, _ = run_sonar(["hook", "x"], tmp_path, build_environment(shim_directory, sonarsource_directory))
    assert (exit_code, stdout) == (7, b"[hook][x]\n")
    assert run_sonar(["hook", "x"], tmp_path, build_environment(ORCHESTRATOR_BIN_DIRECTORY, shim_directory))[0] == 0


def test_without_sonarsource_a_hook_is_skipped_and_other_commands_fail(tmp_path):
    environment = build_environment(ORCHESTRATOR_BIN_DIRECTORY)
    exit_code, stdout, stderr = run_sonar(["hook", "git-pre-commit"], tmp_path, environment)
    assert (exit_code, stdout) == (0, b"") and b"nothing was scanned" in stderr
    exit_code, _, stderr = run_sonar(["run", "mcp"], tmp_path, environment)
    assert exit_code == 2 and b"SonarSource's CLI" in stderr


def test_hints_use_the_full_name_only_where_sonar_is_another_program(monkeypatch, sonarsource_directory):
    hints = [f"Next: sonar {name}" for names in COMMANDS.values() for name in names]
    monkeypatch.setattr(executable, "get_command_name", executable.get_command_name.__wrapped__)

    monkeypatch.setenv("PATH", build_environment(ORCHESTRATOR_BIN_DIRECTORY, sonarsource_directory)["PATH"])
    assert [*map(executable.rewrite_hints, hints)] == hints

    monkeypatch.setenv("PATH", build_environment(sonarsource_directory, ORCHESTRATOR_BIN_DIRECTORY)["PATH"])
    assert [*map(executable.rewrite_hints, hints)] == [hint.replace("sonar", "sonar-orchestrator") for hint in hints]
    assert executable.rewrite_hints("/sonar status, sonar.db") == "/sonar status, sonar.db"


def test_the_plugin_starts_only_sonar_orchestrator():
    servers = json.loads((REPOSITORY_ROOT / ".mcp.json").read_text())["mcpServers"]
    assert {server["command"] for server in servers.values()} == {"sonar-orchestrator"}
    for skill_path in REPOSITORY_ROOT.glob("skills/*/SKILL.md"):
        assert "`sonar " not in skill_path.read_text() and "Bash(sonar " not in skill_path.read_text(), skill_path


def test_a_printed_hint_starts_our_program_where_sonarsource_is_first_on_path(create_harness, sonarsource_directory):
    harness = create_harness({"a.py": ""})
    assert "Next: sonar intake" in harness.run_sonar("status").stdout
    environment = build_environment(sonarsource_directory, harness.env["PATH"])
    assert "Next: sonar-orchestrator intake" in harness.run_sonar("status", env=environment).stdout
