"""Scripted agents verify that the scoring distinguishes correct fixes from wrong ones. No model is tested."""

import json
import shlex
import subprocess
import sys

import pytest
from ruff import find_ruff_bin

from benchmarks.quality.__main__ import main
from benchmarks.quality.cases import CASES, SAMPLE_DIRECTORY, find_case
from benchmarks.quality.scoring import Outcome, classify_outcome, run_hidden_tests
from orchestrator.domain.issues import State
from orchestrator.sandbox import Sandbox
from orchestrator.settings import load_settings
from tests.support.executables import REPOSITORY_ROOT
from tests.support.sandboxes import get_sandbox_settings

AGENT_SCRIPT_TEMPLATE = """
from pathlib import Path
sys.path.append({root!r})
from benchmarks.quality.cases import find_case

def get_edits(issue):
    case = find_case(Path(issue["path"]), issue["line"])
    return {edits_expression}

def analyze(request):
    issues = [
        {{"key": issue["key"], "decision": "fix" if get_edits(issue) else "decline", "files": find_callers(issue)}}
        for issue in request["issues"]
    ]
    return {{"issues": issues, "cost_usd": 0.25}}

def find_callers(issue):
    caller_source = read_file("lending/desk.py")
    return ["lending/desk.py"] if any(old_text in caller_source for old_text, _ in get_edits(issue)) else []

def develop(request):
    for issue, issue_edits in [(issue, get_edits(issue)) for issue in request["issues"]]:
        for old_text, new_text in issue_edits:
            path = issue["path"] if old_text in read_file(issue["path"]) else "lending/desk.py"
            write_file(path, read_file(path).replace(old_text, new_text, 1))
    return {{"summary": "Fixed."}}
"""


@pytest.fixture
def run_benchmark(tmp_path, monkeypatch):
    """Return a benchmark runner. Its `edits_expression` selects edits from `case`; with none, the agent declines."""

    def run_benchmark_with_edits(edits_expression, *arguments):
        script_path = tmp_path / "script.py"
        script_path.write_text(
            AGENT_SCRIPT_TEMPLATE.format(root=str(REPOSITORY_ROOT), edits_expression=edits_expression)
        )
        agent_command = [
            sys.executable,
            "-S",
            REPOSITORY_ROOT / "tests/support/scripted_agent.py",
            script_path,
            tmp_path / "agent.log",
        ]
        for name, value in ({"AGENT_CLI": "command"} | get_sandbox_settings({})).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AGENT_COMMAND", shlex.join(map(str, agent_command)))
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        return main(["--folder", str(tmp_path / "work"), "--batch-sizes", "20", *arguments])

    return run_benchmark_with_edits


def read_result(tmp_path):
    return json.loads((tmp_path / "work/batches-of-20/result.json").read_text())


def get_case_names(outcome, result):
    return {verdict["case"] for verdict in result["verdicts"] if verdict["outcome"] == outcome}


@pytest.mark.slow
def test_reference_fixes_score_as_correct_without_using_the_users_queue(run_benchmark, tmp_path, monkeypatch):
    monkeypatch.setenv("SONAR_QUEUE_URL", f"sqlite:///{tmp_path}/team.db")
    assert run_benchmark("case.fix", "--yes") == 0
    result = read_result(tmp_path)
    assert result["counts"] == {"correct": 32, "rightly declined": 4}
    requests = [json.loads(line) for line in (tmp_path / "agent.log").read_text().splitlines()]
    assert result["agent_runs"] == len(requests)
    assert result["cost_usd"] == 0.25 * sum(request["role"] == "analyze" for request in requests)
    assert not (tmp_path / "team.db").exists()
    assert not [file for file in (tmp_path / "work").rglob("*") if file.name in ("hidden_tests.py", "cases.toml")]


@pytest.mark.slow
def test_every_incorrect_fix_passes_the_pipeline_checks_and_scores_as_incorrect(run_benchmark, tmp_path):
    assert run_benchmark("case.trap", "--yes") == 0
    result, incorrect_case_names = read_result(tmp_path), {case.name for case in CASES.values() if case.trap}
    assert get_case_names("wrong DONE", result) == incorrect_case_names
    assert get_case_names("needlessly declined", result) == CASES.keys() - incorrect_case_names


def test_cost_is_printed_and_no_agent_runs_without_confirmation(run_benchmark, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MAX_RUN_COST_USD", "3")
    assert run_benchmark("case.fix") == 2
    assert "It may cost $3.00" in capsys.readouterr().out
    assert not (tmp_path / "agent.log").exists()


def test_each_case_matches_one_finding_without_a_safe_ruff_fix():
    command = [find_ruff_bin(), "check", "--no-cache", "--exit-zero", "--output-format=json", "."]
    findings = json.loads(subprocess.check_output(command, cwd=SAMPLE_DIRECTORY))
    case_names = [
        find_case(SAMPLE_DIRECTORY / finding["filename"], finding["location"]["row"]).name for finding in findings
    ]
    assert sorted(case_names) == sorted(CASES)
    assert "safe" not in {finding["fix"]["applicability"] for finding in findings if finding["fix"]}


def test_only_bug_cases_fail_hidden_tests_before_any_fix(tmp_path):
    sandbox = Sandbox(load_settings(tmp_path), checkout=None, clone_directory=tmp_path)
    assert run_hidden_tests(SAMPLE_DIRECTORY, sandbox) == {case.test_name for case in CASES.values() if not case.bug}


def test_unfixed_issue_with_a_newly_failing_test_scores_as_broken():
    assert classify_outcome(CASES["loans_of"], State.DECLINED, test_passed=False) is Outcome.BROKEN_BY_OTHER_PATCH
    assert classify_outcome(CASES["check_out"], State.BLOCKED, test_passed=False) is Outcome.BLOCKED
