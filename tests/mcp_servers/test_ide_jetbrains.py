"""The jetbrains backend, tested against a fake of the IDE's built-in MCP server. No real IDE is used."""

import pytest

from tests.support.intellij import FakeJetBrains, create_project
from tests.support.mcp_client import wait_for_output

parametrize_ide_release = pytest.mark.parametrize("ide", [False, True], ids=["stream", "early"], indirect=True)


@pytest.fixture
def project_directory(tmp_path):
    return create_project(tmp_path / "shop", "class Cart {\n  BROKEN }")


@pytest.fixture
def ide(request, project_directory):
    with FakeJetBrains(project_directory, is_early_release=getattr(request, "param", False)) as ide:
        yield ide


@pytest.fixture
def client(start_server, ide, project_directory):
    return start_server("ide", ide.env, project_directory)


def test_a_build_passes_its_timeout_in_milliseconds(client, ide, project_directory):
    result = client.call_expecting_failure("intellij_compile", incremental=False)
    (error,) = result["errors"]
    assert (result["backend"], error["file"], error["line"]) == (
        "jetbrains",
        str(project_directory / "src/main/java/Cart.java"),
        2,
    )
    assert ide.project_requests == [
        (
            "build_project",
            project_directory,
            {"rebuild": True, "timeout": 300_000, "projectPath": str(project_directory)},
        )
    ]
    assert client.call_tool("intellij_projects")["projects"] == [{"name": "shop", "basePath": str(project_directory)}]


def test_a_build_that_timed_out_fails(client, ide):
    ide.build_times_out = True
    assert client.call_expecting_failure("intellij_compile")["aborted"]


@parametrize_ide_release
def test_a_worktree_inside_an_open_project_is_rejected(client, ide, project_directory):
    worktree_path = str(create_project(project_directory / "worktrees/fix"))
    assert client.call_tool("intellij_status")["backend"] == "jetbrains"
    assert "a separate project" in client.call_expecting_error("intellij_compile", projectPath=worktree_path)
    assert "a separate project" in client.call_expecting_error(
        "intellij_run_start", projectPath=worktree_path, configName="Shop"
    )
    assert ide.project_requests == []


@parametrize_ide_release
def test_a_run_starts_in_the_background_and_reveals_no_secret(client, ide):
    assert (
        ide.SECRET not in (error_message := client.call_expecting_error("intellij_run_start", configName="Nope"))
        and "Shop" in error_message
    )
    run_id = client.call_tool("intellij_run_start", configName="Shop")["runId"]
    assert "cannot stop a run" in client.call_expecting_error("intellij_run_stop", runId=run_id)
    ide.finish_run_event.set()
    finished_run = wait_for_output(client, run_id, lambda run: not run["isRunning"])
    assert (finished_run["backend"], finished_run["exitCode"], finished_run["output"]) == ("jetbrains", 0, "Started\n")


def test_a_run_without_an_exit_code_has_not_passed(client, ide):
    ide.execution_result = {"timedOut": True, "output": ""}
    ide.finish_run_event.set()
    run_id = client.call_tool("intellij_run_start", configName="Shop")["runId"]
    finished_run = wait_for_output(client, run_id, lambda run: not run["isRunning"])
    assert "exitCode" not in finished_run and "has not passed" in finished_run["message"]


@pytest.mark.parametrize("ide", [True], indirect=True)
def test_an_unsupported_request_returns_its_reason(client):
    assert "has no build_project" in client.call_expecting_error("intellij_compile")
    assert "cannot run tests by pattern" in client.call_expecting_error("intellij_test", pattern="CartTest")
    assert "Only the bridge" in client.call_expecting_error("intellij_plugin_info")
