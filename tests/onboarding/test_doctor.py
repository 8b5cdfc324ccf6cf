import json
import re

import pytest

from orchestrator.domain.batches import Analysis
from tests.support.executables import require_executable
from tests.support.fake_model_server import FakeModelServer, send_reply
from tests.support.harness import PROJECT, PYTEST_PROJECT, generate_module
from tests.support.jira import FakeJira
from tests.support.sonarqube import FakeSonarQube


def parse_statuses(result):
    return {part: status for status, part in re.findall(r"(?m)^(ok|off|FAILED) +(\w+)", result.stdout)}


@pytest.fixture
def service_settings():
    with FakeSonarQube() as server, FakeJira() as jira:
        server.add_issue(PROJECT, "a.py")
        yield server.get_settings(PROJECT) | jira.settings


def test_doctor_checks_every_part_and_does_not_modify_the_checkout(create_harness, service_settings):
    harness = create_harness(
        {**PYTEST_PROJECT, "a.py": generate_module(3)}, TEST_COMMAND=None, AGENT_SANDBOX="off", **service_settings
    )

    result = harness.run_sonar("doctor")

    parts = ("settings", "queue", "sonarqube", "jira", "agent", "repository", "tests", "scanner")
    assert parse_statuses(result) == dict.fromkeys(parts, "ok") | {"sandbox": "off"}
    assert "1 pass" in result.stdout and "findings in the base: 3" in result.stdout
    assert [request["role"] for request in harness.get_agent_requests()] == ["analyze"]
    assert harness.run_git("status", "--porcelain", "--ignored") == ""


def test_doctor_continues_after_each_failure_and_prints_its_remedy(create_harness, service_settings):
    invalid_settings = {
        "SONARQUBE_TOKEN": "squ_wrong",
        "JIRA_TOKEN": "jira-wrong",
        "AGENT_COMMAND": "/no/such/agent",
        "TEST_COMMAND": "echo the database is down; false",
        "SETUP_COMMAND": "true to install",
        "SCAN_COMMAND": "echo nothing",
    }
    harness = create_harness({"a.py": generate_module(1)}, **service_settings | invalid_settings)
    (harness.workspace / "sonar.db").write_text("not a database" * 100)

    result = harness.run_sonar("doctor", code=1)

    failed_parts = [part for part, status in parse_statuses(result).items() if status == "FAILED"]
    assert failed_parts == ["queue", "sonarqube", "jira", "agent", "tests", "scanner"]
    for expected_hint in (
        "SONARQUBE_TOKEN",
        "JIRA_TOKEN",
        "absolute paths",
        "TEST_COMMAND",
        "database is down",
        "SARIF",
    ):
        assert expected_hint in result.stdout
    assert "The setup command was `true to install`" in result.stdout
    assert "-wrong" not in result.stdout and "_wrong" not in result.stdout


def test_scanner_check_counts_findings_like_intake_and_lists_unreadable_files(create_harness):
    def build_result(rule, path, **fields):
        location = {"physicalLocation": {"artifactLocation": {"uri": path}}}
        return {"ruleId": rule, "message": {"text": "x"}, "locations": [location], **fields}

    results = [
        build_result("A", "a.py"),
        build_result("B", "a.py", suppressions=[{"kind": "inSource"}]),
        build_result("E999", "b.py"),
    ]
    sarif_log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]}
    harness = create_harness({"a.py": "", "b.py": "", "log.sarif": json.dumps(sarif_log)}, SCAN_COMMAND="cat log.sarif")

    assert "findings in the base: 1; it could not read b.py" in harness.run_sonar("doctor", "scanner").stdout


def test_checks_that_need_a_missing_repository_are_skipped(create_harness):
    harness = create_harness({"a.py": ""}, REPO_BRANCH="nowhere")

    result = harness.run_sonar("doctor", code=1)

    assert [parse_statuses(result)[part] for part in ("agent", "repository", "tests")] == ["ok", "FAILED", "off"]
    assert "REPO_BRANCH" in result.stdout and "requires the repository" in result.stdout


def test_tests_check_does_not_reuse_an_earlier_result(create_harness):
    harness = create_harness({"a.py": ""}, TEST_COMMAND='test -z "$OUTAGE"')
    assert parse_statuses(harness.run_sonar("doctor", "tests")) == {"settings": "ok", "tests": "ok"}

    harness.run_sonar("doctor", "tests", code=1, env={"OUTAGE": "1"})
    assert "QUICK_CHECK" in harness.run_sonar("doctor", "tests", code=1, env={"QUICK_CHECK_COMMAND": "false"}).stdout


def test_every_project_is_checked_with_one_agent_call_in_total(create_harness):
    harness = create_harness({"a.py": ""})
    (harness.workspace / "projects").mkdir()
    (harness.workspace / "projects/invalid.env").write_text("ISSUES_PER_BATCH=many\n")
    (harness.workspace / "projects/missing.env").write_text("REPO_PATH=elsewhere\n")
    (harness.workspace / "projects/valid.env").write_text("")

    _, invalid_output, missing_output, valid_output = harness.run_sonar(
        "doctor", "agent", "repository", code=1
    ).stdout.split("\nProject ")

    assert "ISSUES_PER_BATCH" in invalid_output and "REPO_PATH" in missing_output and "FAILED" not in valid_output
    assert len(harness.get_agent_requests()) == 1


def test_invalid_setting_and_unknown_part_are_reported(create_harness):
    harness = create_harness({"a.py": ""}, AGENT_TIMEOUT="soon")

    assert "AGENT_TIMEOUT is invalid" in harness.run_sonar("doctor", code=1).stdout
    assert "Unknown part sheets" in harness.run_sonar("doctor", "sheets", code=2).stderr


def test_agent_check_verifies_the_credentials_of_the_real_claude_code(create_harness, tmp_path):
    require_executable("claude")
    harness = create_harness({"a.py": ""}, AGENT_CLI="claude", AGENT_COMMAND=None)
    analysis = Analysis(key="doctor", decision="fix", cause="Unused.", plan="Remove it.").model_dump()
    with FakeModelServer([send_reply({"issues": [analysis]})]) as model_server:
        env = model_server.build_environment("claude", tmp_path / "home")
        assert parse_statuses(harness.run_sonar("doctor", "agent", env=env))["agent"] == "ok"
        assert "import math" in model_server.requests[-1].text

        del env["ANTHROPIC_API_KEY"]
        assert re.search(r"FAILED +agent .*log(ged)? ?in", harness.run_sonar("doctor", "agent", code=1, env=env).stdout)
