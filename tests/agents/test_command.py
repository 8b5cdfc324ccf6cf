"""Tests `AGENT_CLI=command`, `FIXER_COMMAND`, and agent selection."""

import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from orchestrator.agents import Role, write_history
from orchestrator.errors import PausedError, SonarError, UsageError
from tests.support.agent_harness import create_issue


def create_shell_agent(agent_harness, script, **settings):
    (agent_harness.workspace / "agent.sh").write_text(script)
    return agent_harness.create_agent(
        AGENT_CLI="command", AGENT_COMMAND=f"sh {agent_harness.workspace}/agent.sh", **settings
    )


def build_print_command(payload):
    return f"printf '%s\\n' {shlex.quote(json.dumps(payload))}\n"


def test_command_receives_the_documented_request_in_the_worktree(agent_harness):
    agent = create_shell_agent(
        agent_harness, "cat >request.json\n" + build_print_command({"summary": "Done.", "cost_usd": 0.25})
    )
    result = agent.run_task(agent_harness.create_task(attempt=2, feedback=["Too long."]))
    request = json.loads(agent_harness.read_file("request.json"))
    prompt, schema = request.pop("prompt"), request.pop("schema")
    assert request == {
        "role": "develop",
        "attempt": 2,
        "feedback": ["Too long."],
        "issues": [{"key": "K1", "rule": "python:S1481", "path": "app.py", "line": 2, "message": "Remove 'unused'."}],
    }
    assert "2|    unused = 1" in prompt and schema["required"] == ["summary", "unfixable"]
    assert (result.reply.summary, result.cost_usd, result.actor) == ("Done.", 0.25, "command")
    assert result.prompt_bytes > len(prompt)


@pytest.mark.parametrize(
    "output",
    [
        '{\n "summary": "Done."\n}',
        'Working...\n{"summary": "Done."}\nBye.',
        '\ufeff{"summary": "Done."}\r',
        'Here it is:\r\n```json\r\n{\r\n "summary": "Done."\r\n}\r\n```\r\n{"summary": "No."} was wrong.',
    ],
)
def test_reply_is_parsed_from_multiline_or_mixed_output(agent_harness, output):
    assert (
        create_shell_agent(agent_harness, f"echo '{output}'").run_task(agent_harness.create_task()).reply.summary
        == "Done."
    )


@pytest.mark.parametrize(
    ("script", "expected_text"),
    [
        ("true", "no JSON reply"),
        ("echo '[1]'", "no JSON reply"),
        ("printf '\\377\\376{'", "no JSON reply"),
        (f"{sys.executable} -c \"print('[' * 100000)\"", "no JSON reply"),
        (build_print_command({"summary": 5}), "summary: Input should be a valid string"),
        (build_print_command({"summary": "Done."}) + "echo Out of memory >&2; exit 9", "Out of memory"),
        ("kill -9 $$", "exited"),
    ],
)
def test_invalid_output_or_exit_code_is_a_failure_with_a_reason(agent_harness, script, expected_text):
    task = agent_harness.create_task()
    result = create_shell_agent(agent_harness, script).run_task(task)
    assert expected_text in result.failure and not result.reply and not result.fatal_error
    write_history(agent_harness.workspace / "history", task, result)
    assert expected_text in next((agent_harness.workspace / "history").glob("*_summary.txt")).read_text()


@pytest.mark.parametrize("final_command", ["", "exit 1", "sleep 600"])
def test_cost_is_counted_without_a_reply(agent_harness, final_command):
    timeout_seconds = 2 if "sleep" in final_command else 600
    result = create_shell_agent(
        agent_harness, build_print_command({"cost_usd": 7}) + final_command, AGENT_TIMEOUT=timeout_seconds
    ).run_task(agent_harness.create_task())
    assert result.failure and result.cost_usd == 7


@pytest.mark.parametrize("cost_usd", [-5, float("nan"), "free", None, [1]])
def test_invalid_cost_counts_as_zero(agent_harness, cost_usd):
    assert (
        create_shell_agent(agent_harness, build_print_command({"summary": "", "cost_usd": cost_usd}))
        .run_task(agent_harness.create_task())
        .cost_usd
        == 0
    )


def test_usage_limit_with_success_subtype_pauses_the_run(agent_harness):
    result_event = {"type": "result", "subtype": "success", "is_error": True}
    result = create_shell_agent(
        agent_harness, build_print_command(result_event | {"result": "Claude AI usage limit reached|1800000000"})
    ).run_task(agent_harness.create_task())
    assert isinstance(result.fatal_error, PausedError)
    assert result.fatal_error.resume_at == datetime(2027, 1, 15, 8)


@pytest.mark.parametrize("command", ["no-such-agent-program", f"{sys.executable} agent.py", "sh agent.sh"])
def test_command_that_cannot_start_stops_the_run(agent_harness, command):
    result = agent_harness.create_agent(AGENT_CLI="command", AGENT_COMMAND=command).run_task(
        agent_harness.create_task()
    )
    assert type(result.fatal_error) is SonarError and "AGENT_COMMAND" in str(result.fatal_error)


def test_concurrent_tasks_use_the_model_of_their_role(agent_harness):
    agent = create_shell_agent(
        agent_harness, "true", AGENT_MODEL="default", REVIEWER_MODEL="reviewer", ANALYST_MODEL="analyst"
    )
    with ThreadPoolExecutor() as pool:
        results = pool.map(agent.run_task, [agent_harness.create_task(role) for role in Role])
    expected_models = ["analyst", "reviewer", "default", "default", "reviewer"]
    assert [result.actor for result in results] == [f"command ({model})" for model in expected_models]


def test_default_agent_is_the_first_cli_on_path(agent_harness, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert agent_harness.create_agent() is None
    with pytest.raises(UsageError, match="npm install -g @openai/codex"):
        agent_harness.create_agent(AGENT_CLI="codex")
    for cli_name in ("codex", "claude"):
        (tmp_path / cli_name).touch(0o755)
        assert agent_harness.create_agent().name == cli_name
    assert agent_harness.create_agent(AGENT_CLI="none") is None


def test_command_agent_requires_agent_command(agent_harness):
    with pytest.raises(UsageError, match="AGENT_COMMAND"):
        agent_harness.create_agent(AGENT_CLI="command")


def test_fixer_command_receives_quoted_paths_in_the_project_directory(agent_harness):
    file_path = "web/-$(touch pwned) 앱.js"
    worktree = agent_harness.commit_files({file_path: "var a;\n", "web/other.js": "var b;\n"}, subdirectory="web")
    fixer, *_ = agent_harness.create_fixers(
        FIXER_COMMAND="sed -i s/var/let/ {files}; exit 1", FIXER_RULES="no-var, js:*"
    )
    issues = [create_issue(rule, file_path, 1, rule) for rule in ("no-var", "js:S3504", "eqeqeq")]
    assert fixer.find_fixable_keys(worktree, issues) == {"no-var", "js:S3504"}
    assert "no-var" in fixer.fix_issues(worktree, issues[:1]).summary
    assert agent_harness.read_file(file_path) == "let a;\n"
    assert worktree.git.get_entries("status", "--porcelain", "-z") == [f" M {file_path}"]


def test_fixer_command_fails_if_it_changes_nothing(agent_harness):
    fixer, *_ = agent_harness.create_fixers(FIXER_COMMAND="echo No such recipe; exit 2", FIXER_RULES="*")
    with pytest.raises(SonarError, match="No such recipe"):
        fixer.fix_issues(agent_harness.worktree, [create_issue()])


def test_fixer_command_requires_fixer_rules(agent_harness):
    with pytest.raises(UsageError, match="FIXER_RULES"):
        agent_harness.create_fixers(FIXER_COMMAND="eslint --fix {files}")
