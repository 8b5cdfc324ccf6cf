"""The bridge backend, tested against a fake plugin. No real IDE is used."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

from orchestrator.ide.settings import IdeSettings
from tests.support.intellij import FakeBridge, create_project, create_test_case


@pytest.fixture
def project_directory(tmp_path):
    return create_project(tmp_path / "장바구니 shop")


@pytest.fixture
def bridge(project_directory, tmp_path):
    with FakeBridge(create_project(tmp_path / "other", "class Cart { BROKEN }"), project_directory) as bridge:
        yield bridge


@pytest.fixture
def client(start_server, bridge, project_directory):
    return start_server("ide", bridge.env, project_directory)


def edit_source(project_directory, source_text):
    """Write `source_text` to Cart.java. Backdate the class files by 5 s, because the mtime resolution may be low."""
    for class_file in project_directory.glob("out/*"):
        os.utime(class_file, (0, time.time() - 5))
    (project_directory / "src/main/java/Cart.java").write_text(source_text)


def test_compile_errors_are_parsed_from_a_500_response(client, project_directory):
    assert client.call_tool("intellij_compile")["backend"] == "bridge"
    edit_source(project_directory, "class Cart {\n  BROKEN }")
    (error,) = client.call_expecting_failure("intellij_compile")["errors"]
    assert (error["file"], error["line"], error["column"]) == (str(project_directory / "src/main/java/Cart.java"), 2, 3)


@pytest.mark.parametrize("relative_path", ["not-open", "장바구니 shop/src", "elsewhere/other"])
def test_a_request_for_an_unopened_project_runs_on_no_other_project(client, bridge, tmp_path, relative_path):
    (tmp_path / relative_path).mkdir(parents=True, exist_ok=True)
    calls = {"compile": {}, "errors": {}, "test": {"pattern": "*"}, "run_start": {"configName": "Shop"}}
    for tool_name, arguments in calls.items():
        assert "is not open" in client.call_expecting_error(
            f"intellij_{tool_name}", projectPath=str(tmp_path / relative_path), **arguments
        )
    assert bridge.project_requests == []


def test_another_project_with_the_same_path_suffix_is_not_built(client, bridge, project_directory, tmp_path):
    bridge.projects.insert(0, tmp_path / "copy" / project_directory.relative_to("/"))
    assert "another open project" in client.call_expecting_error("intellij_compile")
    assert bridge.project_requests == []


def test_a_project_is_resolved_through_a_symlink_and_by_name(client, bridge, project_directory, tmp_path):
    (link := tmp_path / "link").symlink_to(project_directory)
    bridge.projects[1] = link
    client.call_tool("intellij_compile")
    client.call_tool("intellij_run_start", configName="Shop", projectPath="other")
    assert [request[1] for request in bridge.project_requests] == [link, tmp_path / "other"]


def test_results_are_stored_per_project(client, tmp_path):
    assert client.read_resource("intellij://compile/last")["status"] == "no_compilation_yet"
    assert client.read_resource("intellij://test/last")["status"] == "no_tests_run_yet"
    client.call_tool("intellij_compile")
    client.call_expecting_failure("intellij_compile", projectPath=str(tmp_path / "other"))
    assert client.call_tool("intellij_compile_status")["success"]
    assert client.read_resource("intellij://diagnostics")["errors"] == []


def test_errors_are_current_and_keep_the_warnings_of_unchanged_files(client, project_directory):
    edit_source(project_directory, "class Cart { OLD }")
    assert [len(client.call_tool("intellij_errors")["warnings"]) for _ in range(3)] == [1, 1, 1]
    edit_source(project_directory, "class Cart { BROKEN }")
    diagnostics = client.call_expecting_failure("intellij_errors")
    assert (len(diagnostics["errors"]), diagnostics["warnings"]) == (1, [])


def test_the_diagnostics_resource_starts_no_build_and_reports_staleness(client, bridge, project_directory):
    assert client.read_resource("intellij://diagnostics")["status"] == "no_compilation_yet"
    client.call_tool("intellij_compile")
    assert not client.read_resource("intellij://diagnostics")["stale"]
    (project_directory / "src/main/java/Tax.java").touch()
    assert client.read_resource("intellij://diagnostics")["stale"] and len(bridge.project_requests) == 1


def test_an_edit_that_the_ide_missed_triggers_a_rebuild(client, bridge, project_directory):
    client.call_tool("intellij_compile")
    edit_source(project_directory, "class Cart { int noticed; }")
    client.call_tool("intellij_compile")
    assert [body["incremental"] for *_, body in bridge.project_requests] == [True, True]

    bridge.detects_edits = False
    edit_source(project_directory, "class Cart { BROKEN }")
    assert client.call_expecting_failure("intellij_test", pattern="CartTest")["compileErrors"][0]["line"] == 1
    edit_source(project_directory, "class Cart {}")
    client.call_tool("intellij_compile")


def test_a_busy_ide_is_not_reported_as_a_compile_error(client, bridge):
    with bridge.compile_lock:
        assert "The IDE did not start" in client.call_expecting_error("intellij_compile")


def test_requests_are_serialized_across_servers(client, start_server, bridge, project_directory):
    bridge.compile_seconds = 0.2
    with ThreadPoolExecutor() as pool:
        results = pool.map(
            lambda server_client: server_client.call_tool("intellij_compile"),
            [client, client, start_server("ide", bridge.env, project_directory)],
        )
        assert [result["success"] for result in results] == [True] * 3


def test_a_run_with_only_skipped_tests_fails(client, bridge):
    bridge.test_cases = [create_test_case("adds", "SKIPPED")]
    assert client.call_expecting_failure("intellij_test", pattern="CartTest")["error"] == "Every test was skipped."


def test_a_passed_test_without_a_duration_is_unconfirmed(client, start_server, bridge, project_directory):
    bridge.test_cases = [create_test_case("adds", "PASSED"), create_test_case("exits", "PASSED", timeMs=0)]
    assert "1 of the passed tests have no duration" in client.call_expecting_error("intellij_test", pattern="CartTest")
    bridge_only_client = start_server("ide", bridge.env | {"IDE_BACKEND": "bridge"}, project_directory)
    assert bridge_only_client.call_tool("intellij_test", pattern="CartTest")["unconfirmed"] == 1


def test_status_error_counts_as_a_failure_with_file_and_line(client, bridge, project_directory):
    trace = "Boom\n" + "\tat org.junit.Assert.fail(Assert.java:9)\n" * 20 + "\tat Cart.total(Cart.java:7)"
    bridge.test_cases = [create_test_case("adds", "PASSED"), create_test_case("totals", "ERROR", stackTrace=trace)]
    result = client.call_expecting_failure("intellij_test", pattern="CartTest", timeout=20)
    (failure,) = result["tests"]
    assert (result["passed"], result["failed"], bridge.project_requests[-1][2]["timeout"]) == (1, 1, 20)
    assert (failure["file"], failure["line"]) == (str(project_directory / "src/main/java/Cart.java"), 7)
    assert len(failure["stackTrace"]) < len(trace)
    assert client.call_tool("intellij_test_results", testName="TOTAL")["tests"][0]["stackTrace"] == trace
    assert len(client.read_resource("intellij://test/last")["tests"]) == 2
    assert "adds" in client.call_expecting_error("intellij_test_results", testName="nope")


def test_patterns_that_the_plugin_parses_incorrectly_are_not_sent(client, bridge, project_directory):
    for pattern in ("shop.CartTests", "shop.CartIT", "shop.CartTest$Empty"):
        assert "as a package" in client.call_expecting_error("intellij_test", pattern=pattern)
    for pattern in ("shop", "shop.CartIT#adds", "shop.CartTest.Empty#has no total"):
        client.call_tool("intellij_test", pattern=pattern)
    sent_patterns = [body["pattern"] for route, _, body in bridge.project_requests if route == "/test"]
    assert sent_patterns == ["shop.*", "shop.CartIT#adds", "shop.CartTest$Empty#has no total"]

    for module in ("api", "web"):
        (project_directory / module / "src/test").mkdir(parents=True)
        (project_directory / module / "src/test/OneTest.java").touch()
    assert "one module only" in client.call_expecting_error("intellij_test", pattern="shop.*")


@pytest.mark.parametrize("pattern", ["-Dx=1", "A; touch x", "shop.*#adds", "A,B", "A#", "$(id)"])
def test_a_pattern_with_option_or_shell_syntax_is_rejected(client, pattern):
    assert "is not a test pattern" in client.call_expecting_error("intellij_test", pattern=pattern)


def test_a_run_is_started_read_and_stopped(client):
    assert "Available: [Shop]" in client.call_expecting_error("intellij_run_start", configName="Nope")
    run_arguments = {"runId": client.call_tool("intellij_run_start", configName="Shop")["runId"]}
    assert [client.call_tool("intellij_run_output", **run_arguments, clear=True)["output"] for _ in range(2)] == [
        "Started\n",
        "",
    ]
    assert client.call_tool("intellij_run_stop", **run_arguments)["backend"] == "bridge"
    assert client.call_tool("intellij_run_list")["runs"][0]["exitCode"] == 130
    assert "not found" in client.call_expecting_error("intellij_run_stop", runId="../../plugin/restart?")


def test_the_ide_is_restarted_only_on_request(client, bridge):
    client.call_tool("intellij_compile")
    assert client.call_tool("intellij_plugin_info")["version"] == "1.1.0"
    assert not {"/reset", "/plugin/restart", "/plugin/reinstall"} & set(bridge.requested_routes)
    assert "/tmp/new.zip" in client.call_tool("intellij_plugin_reinstall", pluginPath="/tmp/new.zip")["message"]
    assert client.call_tool("intellij_plugin_restart")["backend"] == "bridge"
    assert client.list_tools()["intellij_plugin_restart"].annotations.destructive_hint


def test_another_server_on_the_port_causes_an_error_that_names_the_settings(start_server, sonarqube, project_directory):
    client = start_server(
        "ide", {"INTELLIJ_PORT": sonarqube.url.rpartition(":")[2], "INTELLIJ_MCP_URL": sonarqube.url}, project_directory
    )
    message = client.call_expecting_error("intellij_status")
    assert "Check INTELLIJ_PORT" in message and "Check INTELLIJ_MCP_URL" in message


def test_a_remote_host_requires_intellij_allow_remote():
    assert IdeSettings.model_validate({"INTELLIJ_HOST": "::1"}).bridge_url == "http://[::1]:10082"
    with pytest.raises(ValidationError, match="INTELLIJ_ALLOW_REMOTE"):
        IdeSettings.model_validate({"INTELLIJ_HOST": "ide.invalid"})
    assert IdeSettings.model_validate({"INTELLIJ_HOST": "ide.invalid", "INTELLIJ_ALLOW_REMOTE": "true"})
