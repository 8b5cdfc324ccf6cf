import json

import pytest
from typer.testing import CliRunner

from orchestrator.cli.app import COMMANDS, build_app
from tests.support.harness import create_issue, generate_module


def list_issue_keys(harness, *filter_arguments):
    return [issue["key"] for issue in json.loads(harness.run_sonar("list", "--json", *filter_arguments).stdout)]


def test_distribute_balances_ten_files_over_three_members(create_harness):
    harness = create_harness({f"m{index}.py": generate_module(1) for index in range(10)})
    harness.add_issues(*(create_issue(f"k{index}", f"m{index}.py") for index in range(10)))

    harness.run_sonar("claim", "--distribute", "--members", "A, B,C")

    status = json.loads(harness.run_sonar("status", "--json").stdout)
    assert status["people"] == {"A": {"CLAIMED": 4}, "B": {"CLAIMED": 3}, "C": {"CLAIMED": 3}}
    assert (status["counts"]["CLAIMED"], status["counts"]["DONE"]) == (10, 0)
    assert "belongs to B" in harness.run_sonar("run", "k1", code=1).stderr


def test_list_applies_filters_and_prints_json_fields_in_order(create_harness):
    harness = create_harness(
        {"src/a_b.py": generate_module(1), "src/deep/c.py": generate_module(1), "srcx/d.py": generate_module(1)}
    )
    harness.add_issues(
        create_issue("one", "src/a_b.py", rule="python:S1481", severity="HIGH"),
        create_issue("two", "src/deep/c.py", None),
        create_issue("three", "srcx/d.py"),
    )

    assert list_issue_keys(harness, "--path", "./src/") == ["one", "two"]
    assert list_issue_keys(harness, "--path", "**/c.py", "--path", "srcx", "--state", "waiting") == ["two", "three"]
    assert list_issue_keys(harness, "--rule", "s1481", "--severity", "critical", "--project", "shop") == ["one"]
    (listed_issue,) = json.loads(harness.run_sonar("list", "--json", "--path", "src/deep").stdout)
    assert " ".join(listed_issue).startswith("key project path line rule severity message state assignee reason")
    assert listed_issue["line"] is None
    assert harness.run_sonar("group").stdout.splitlines()[1].split()[:3] == ["SMELL", "2", "2"]


def test_usage_errors_report_the_cause_and_change_no_state(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("key1", "a.py", 1), create_issue("key2", "a.py", 2))
    cases = [
        (["show", "key"], 2, "Pass a longer prefix"),
        (["diff", "nope"], 2, "sonar list"),
        (["approve", "key1"], 1, "is WAITING"),
        (["claim", "--distribute"], 2, "TEAM_MEMBERS"),
        (["list", "--state", "FINISHED"], 2, "DONE"),
        (["--workspace", "missing", "status"], 2, "not a directory"),
    ]
    for arguments, expected_exit_code, expected_message in cases:
        assert expected_message in harness.run_sonar(*arguments, code=expected_exit_code).stderr
    assert (
        "MAX_CONCURRENT_AGENTS"
        in harness.run_sonar("run", "--all", code=2, env={"MAX_CONCURRENT_AGENTS": "many"}).stderr
    )
    assert set(harness.get_states().values()) == {"WAITING"}


@pytest.mark.parametrize("command_name", [command_name for names in COMMANDS.values() for command_name in names])
def test_help_of_each_command_has_an_example(command_name):
    result = CliRunner().invoke(build_app([command_name]), [command_name, "--help"], env={"COLUMNS": "200"})
    assert (result.exit_code, "Example" in result.output) == (0, True)
