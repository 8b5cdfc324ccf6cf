"""Tests intake through DONE with the real CLIs, a fake SonarQube and a fake model. Fix quality is not tested."""

import re

import pytest

from orchestrator.domain.issues import hash_line
from tests.support.executables import require_executable
from tests.support.fake_model_server import call_tool, create_file, edit_file, send_reply, send_usage_limit
from tests.support.harness import PROJECT, PYTEST_PROJECT
from tests.support.sonarqube import FakeSonarQube

RULE = "python:S1481"
UNUSED_LINE = '    label = "smell"\n'
SOURCE = f"def total(prices):\n{UNUSED_LINE}    return sum(prices)\n"
CHARACTERIZATION_TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
TEXT_FIELDS = ("cause", "plan", "alternative", "impact", "risks", "verification", "tdd_reason")
REJECTION_REASON = "Renaming leaves the variable unused."


def send_review(verdict, reason, **other_fields):
    return send_reply(
        {"verdict": verdict, "reason": reason, "suggestions": [], "keys": [], "checks": [], **other_fields}
    )


def get_role_and_attempt(request):
    role, attempt = re.search(r"# Task: (\w+), attempt (\d+)", request.text).groups()
    return role, int(attempt)


def get_turn_with_failing_first_fix(request):
    role, attempt = get_role_and_attempt(request)
    analysis = {"key": "AY1", "decision": "fix", "tdd": True, "files": [], "changes_behaviour": False}
    read_turn = (
        call_tool("Read", file_path="cart.py")
        if request.cli == "claude"
        else call_tool("exec_command", cmd="cat cart.py")
    )
    renamed_line = UNUSED_LINE.replace("label", "other")
    old_line, new_line = (UNUSED_LINE, renamed_line) if attempt == 1 else (renamed_line, "")
    turns = {
        "analyze": [send_reply({"issues": [analysis | dict.fromkeys(TEXT_FIELDS, "Remove the variable.")]})],
        "review_analysis": [send_review("PASS", "The plan fits.", tdd_keys=[])],
        "characterize": [
            create_file("tests/test_cart_characterization.py", CHARACTERIZATION_TEST),
            send_reply({"tests": ["tests/test_cart_characterization.py"]}),
        ],
        "develop": [
            read_turn,
            edit_file("cart.py", old_line, new_line),
            send_reply({"summary": "Removed the variable.", "unfixable": []}),
        ],
        "review_fix": [
            send_review("FAIL", REJECTION_REASON) if "other = " in request.text else send_review("PASS", "It is gone.")
        ],
    }
    return turns[role][len(request.tool_results)]


@pytest.fixture
def sonarqube():
    with FakeSonarQube() as server:
        server.add_rule(RULE, "Unused local variables", "<p>They <b>mislead</b> the reader.</p>")
        server.add_issue(
            PROJECT, "cart.py", line=2, rule=RULE, key="AY1", hash=hash_line(UNUSED_LINE.rstrip().encode())
        )
        yield server


def create_configured_harness(create_harness, sonarqube, model_server, cli, *, subscription=False):
    require_executable(cli)
    model_server.script = get_turn_with_failing_first_fix
    settings = {"AGENT_CLI": cli, "SCAN_COMMAND": None, "TEST_COMMAND": None, "DEBUG_MODE": "true"}
    harness = create_harness({**PYTEST_PROJECT, "cart.py": SOURCE}, **settings, **sonarqube.get_settings(PROJECT))
    harness.env |= model_server.build_environment(cli, harness.directory / "home", subscription=subscription) | {
        "PATH": harness.env["PATH"]
    }
    harness.run_sonar("intake")
    return harness


@pytest.mark.slow
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_issue_reaches_done_after_characterization_a_failed_review_and_a_retry(
    create_harness, sonarqube, model_server, cli
):
    harness = create_configured_harness(create_harness, sonarqube, model_server, cli)

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"AY1": "DONE"}
    first_requests = [request for request in model_server.requests if not request.tool_results]
    assert [get_role_and_attempt(request) for request in first_requests] == [
        *(("analyze", 1), ("review_analysis", 1), ("characterize", 1)),
        *(("develop", 1), ("review_fix", 1), ("develop", 2), ("review_fix", 2)),
    ]
    assert [
        get_role_and_attempt(request)
        for request in first_requests
        if "They **mislead** the reader." not in request.text
    ] == [("characterize", 1)]
    assert REJECTION_REASON in first_requests[5].text
    patch = harness.run_sonar("diff", "AY1").stdout
    assert f"-{UNUSED_LINE}" in patch and "+def test_total():" in patch and "other" not in patch
    assert harness.count_runs("pinning") == 1
    assert cli in harness.read_report("AY1", 4)
    assert len(list((harness.workspace / "history/AY1").iterdir())) == 3 * len(first_requests)
    assert harness.read_file("cart.py") == SOURCE


def test_usage_limit_pauses_the_run_and_the_next_run_resumes(create_harness, sonarqube, model_server):
    harness = create_configured_harness(create_harness, sonarqube, model_server, "claude", subscription=True)
    usage_limit_turn = send_usage_limit(4_000_000_000)
    model_server.script = lambda request: (
        usage_limit_turn if get_role_and_attempt(request)[0] == "develop" else get_turn_with_failing_first_fix(request)
    )

    paused_run = harness.run_sonar("run", "--all", code=3)

    assert "usage limit" in paused_run.stderr + paused_run.stdout
    assert (harness.get_issues()["AY1"].state, harness.get_issues()["AY1"].fix_attempts) == ("DEVELOPING", 0)
    model_server.script, model_server.requests = get_turn_with_failing_first_fix, []
    harness.run_sonar("run")
    assert get_role_and_attempt(model_server.requests[0]) == ("develop", 1)
    assert harness.get_states() == {"AY1": "DONE"}
