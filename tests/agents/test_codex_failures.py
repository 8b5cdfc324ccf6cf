"""Tests the real Codex against the fake model server: limit messages, the access token, and the macOS sandbox."""

import os
from dataclasses import replace

import pytest

from orchestrator.agents import Role
from orchestrator.errors import PausedError, ServiceUnavailableError
from orchestrator.sandbox import backends
from tests.support.executables import require_executable
from tests.support.fake_model_server import call_tool, edit_file, send_error, send_reply
from tests.support.suites import require_sandbox, write_files

FIX_REPLY = send_reply({"summary": "Done."})
PASS_REPLY = send_reply({"verdict": "PASS", "reason": "Sound.", "suggestions": [], "keys": [], "checks": []})
ACCESS_TOKEN = "at-dummy-access-token"


@pytest.mark.parametrize(
    ("error_turn", "expected_error_type", "expected_text"),
    [
        (
            send_error(503, "slow_down", "Reduce your request rate per our policy"),
            ServiceUnavailableError,
            "rate limit exceeded",
        ),
        (
            send_error(503, "policy_capacity_unavailable", "Unavailable"),
            ServiceUnavailableError,
            "Policy-restricted capacity",
        ),
        (
            send_error(502, "bad_gateway", "Incomplete response from the upstream filter"),
            ServiceUnavailableError,
            "502",
        ),
        (send_error(429, "project_spend_limit_exceeded", "Request denied"), PausedError, "reached its spend limit"),
        (
            send_error(429, "usage_limit_reached", "", code="spend_limit_reached"),
            PausedError,
            "reached your spend limit",
        ),
    ],
)
def test_provider_limit_stops_the_run_without_failing_the_attempt(
    agent_harness, create_real_agent, error_turn, expected_error_type, expected_text
):
    result = create_real_agent("codex", [error_turn]).run_task(agent_harness.create_task())
    assert (type(result.fatal_error), result.failure) == (expected_error_type, None)
    assert expected_text in str(result.fatal_error)


def test_access_token_is_passed_to_codex_but_not_to_tests(agent_harness, create_real_agent, model_server, tmp_path):
    # The wrapper sends token validation to the fake server, and the proxy catches all other requests.
    wrapper_script = f'#!/bin/sh\nCODEX_AUTHAPI_BASE_URL={model_server.url} exec {require_executable("codex")} "$@"\n'
    write_files(tmp_path, {"bin/codex": wrapper_script})
    (tmp_path / "bin/codex").chmod(0o755)
    env = {
        "CODEX_ACCESS_TOKEN": ACCESS_TOKEN,
        "CODEX_API_KEY": "",
        "OPENAI_API_KEY": "dummy",
        "HTTPS_PROXY": model_server.url,
    }
    agent = create_real_agent(
        "codex", [FIX_REPLY], env=env | {"PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}"}
    )
    task = agent_harness.create_task()
    agent.run_task(task)
    assert f"Bearer {ACCESS_TOKEN}" in [
        request.headers["Authorization"] for request in model_server.unsupported_requests
    ]

    require_sandbox()
    sandbox = agent_harness.create_sandbox()
    assert (
        sandbox.run_command('test -z "$CODEX_ACCESS_TOKEN"', worktree=task.worktree.root, is_agent=False).exit_code == 0
    )


@pytest.mark.parametrize("role", [Role.DEVELOP, Role.REVIEW_FIX])
def test_untried_on_macos_codex_runs_in_a_single_sandbox_that_hides_secrets(
    agent_harness, create_real_agent, model_server, monkeypatch, role
):
    """Codex's Linux sandbox enforces the command line that is generated for macOS."""
    require_sandbox()
    backend = replace(
        backends.detect_backend(),
        can_nest=False,
        build_arguments=lambda *_: pytest.fail("a second sandbox was started"),
    )
    monkeypatch.setattr(backends, "detect_backend", lambda: backend)
    command = (
        f"cat ~/.ssh/id {agent_harness.workspace}/.env; git log --format=commit-%h; touch {agent_harness.checkout}/new"
    )
    script = [
        call_tool("exec_command", cmd=command),
        edit_file("app.py", "    unused = 1\n", ""),
        FIX_REPLY if role.may_edit else PASS_REPLY,
    ]
    agent = create_real_agent("codex", script, APPLICATION_KEY="hidden-value")
    write_files(agent_harness.home, {".ssh/id": "hidden-value"})

    assert agent.run_task(agent_harness.create_task(role)).reply
    assert "commit-" in model_server.requests[1].tool_results[0]
    assert "hidden-value" not in model_server.requests[-1].text
    assert not (agent_harness.checkout / "new").exists()
    assert ("unused" not in agent_harness.read_file()) == role.may_edit
