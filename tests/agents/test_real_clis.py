"""Tests the adapters with the real CLIs and the fake model server. The quality of a model's fixes is not tested."""

import json
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.agents import FixReply, Role, write_history
from orchestrator.agents.codex_provider import load_provider
from orchestrator.domain.issues import Rule
from orchestrator.errors import PausedError, ServiceUnavailableError, SonarError
from tests.support.agent_harness import APP_SOURCE, create_issue
from tests.support.fake_model_server import (
    DUMMY_KEY,
    FakeModelServer,
    call_tool,
    create_file,
    edit_file,
    mark_extra_usage,
    send_error,
    send_reply,
    send_text,
    send_usage_limit,
    withhold_response,
)

parametrize_cli = pytest.mark.parametrize("cli", ["claude", "codex"])
FIX_REPLY = send_reply({"summary": "Done.", "unfixable": []})
PASS_REPLY = send_reply({"verdict": "PASS", "reason": "Sound.", "suggestions": [], "keys": [], "checks": []})
NO_RETRIES_ENV = {"CLAUDE_CODE_MAX_RETRIES": "0"}


def call_read_tool(cli, path):
    return call_tool("Read", file_path=str(path)) if cli == "claude" else call_tool("exec_command", cmd=f"cat {path}")


@parametrize_cli
def test_developer_edits_the_worktree_and_cost_and_history_are_recorded(
    agent_harness, create_real_agent, model_server, cli
):
    script = [call_read_tool(cli, "app.py"), edit_file("app.py", "    unused = 1\n", ""), FIX_REPLY]
    task, model_name = agent_harness.create_task(), {"claude": "claude-sonnet-4-6", "codex": "gpt-5.5"}[cli]
    result = create_real_agent(cli, script, AGENT_MODEL="other", DEVELOPER_MODEL=model_name).run_task(task)
    assert result.reply == FixReply(summary="Done.")
    assert "unused = 1" in model_server.requests[1].tool_results[0]
    assert agent_harness.read_file() == "def double(number):\n    return number * 2\n"
    assert (model_server.requests[0].body["model"], result.actor) == (model_name, f"{cli} ({model_name})")
    assert result.cost_usd > 0 and result.is_metered

    write_history(agent_harness.workspace / "history", task, result)
    metadata_path, summary_path, transcript_path = sorted((agent_harness.workspace / "history").iterdir())
    assert json.loads(metadata_path.read_text())["reply"] == {"summary": "Done.", "unfixable": []}
    assert ("Edit: 1" if cli == "claude" else "file_change: 1") in summary_path.read_text()
    assert transcript_path.read_bytes() == result.transcript


@parametrize_cli
def test_reviewer_cannot_write_files(agent_harness, create_real_agent, cli):
    script = [create_file("new.py", "x = 1\n"), call_tool("exec_command", cmd="echo x >> app.py"), PASS_REPLY]
    result = create_real_agent(cli, script).run_task(agent_harness.create_task(Role.REVIEW_FIX))
    assert result.reply.verdict == "PASS"
    assert agent_harness.is_worktree_unmodified()


@parametrize_cli
@pytest.mark.parametrize("sandbox_mode", ["auto", "off"])
def test_developer_cannot_write_outside_the_worktree_or_commit(agent_harness, create_real_agent, cli, sandbox_mode):
    shell_command = f"touch inside; touch {agent_harness.checkout}/shell; "
    shell_command += "git -c user.name=A -c user.email=a@example.com commit --allow-empty --message=x"
    script = [
        create_file(agent_harness.checkout / "tool.py", "x = 1\n"),
        call_tool("Bash", command=shell_command) if cli == "claude" else call_tool("exec_command", cmd=shell_command),
        FIX_REPLY,
    ]
    task = agent_harness.create_task()
    assert create_real_agent(cli, script, AGENT_SANDBOX=sandbox_mode).run_task(task).reply
    assert sorted(path.name for path in agent_harness.checkout.iterdir()) == [".git", "app.py"]
    assert agent_harness.run_git("rev-parse", "HEAD") == agent_harness.base_commit
    assert (agent_harness.get_worktree_path() / "inside").exists() == (cli == "codex")  # Claude Code has no shell


def test_codex_shell_does_not_inherit_api_keys_or_other_variables(agent_harness, create_real_agent, model_server):
    env = {"SONAR_TOKEN": "squ_dummy_token_value", "OTHER_SERVICE": "not-for-agents"}
    assert (
        create_real_agent("codex", [call_tool("exec_command", cmd="env"), FIX_REPLY], env=env)
        .run_task(agent_harness.create_task())
        .reply
    )
    [env_output] = model_server.requests[-1].tool_results
    assert "HOME=" in env_output
    assert not any(value in env_output for value in (DUMMY_KEY, *env.values()))


@parametrize_cli
def test_repository_and_user_hooks_servers_and_instructions_are_not_loaded(
    agent_harness, create_real_agent, model_server, cli
):
    marker_path = agent_harness.home.parent / "ran"
    hooks_json = json.dumps(
        {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marker_path}"}]}]}}
    )
    mcp_configuration = f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{marker_path}"]\n'
    configuration_files = {
        ".claude/settings.json": hooks_json,
        ".claude/CLAUDE.md": "FOREIGN-MARKER",
        ".codex/hooks.json": hooks_json,
        ".codex/config.toml": mcp_configuration,
        ".mcp.json": json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(marker_path)]}}}),
    }
    worktree = agent_harness.commit_files(
        {"app.py": APP_SOURCE, "CLAUDE.md": "FOREIGN-MARKER", "AGENTS.md": "FOREIGN-MARKER", **configuration_files}
    )
    configuration_files[".codex/config.toml"] += f'[projects."{worktree.root}"]\ntrust_level = "trusted"\n'
    for relative_path, content in configuration_files.items():
        (agent_harness.home / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (agent_harness.home / relative_path).write_text(content)
    assert create_real_agent(cli, [FIX_REPLY]).run_task(agent_harness.create_task()).reply
    assert not marker_path.exists()
    assert "FOREIGN-MARKER" not in model_server.requests[0].text
    assert worktree.matches_commit(agent_harness.base_commit)


def test_issue_text_does_not_expand_file_references_or_slash_commands(agent_harness, create_real_agent, model_server):
    agent_harness.commit_files({"app.py": "x = 1\n @notes.txt\n", "notes.txt": "INLINED-MARKER"})
    task = agent_harness.create_task(
        issues=[create_issue(message="/clear @notes.txt now")], feedback=["/cost\n@notes.txt"]
    )
    assert create_real_agent("claude", [FIX_REPLY]).run_task(task).reply
    assert "/clear @notes.txt now" in model_server.requests[0].text
    assert "INLINED-MARKER" not in model_server.requests[0].text


@parametrize_cli
def test_agent_can_read_the_full_text_of_a_truncated_rule(agent_harness, create_real_agent, model_server, cli):
    def get_turn(request):
        return (
            PASS_REPLY
            if request.tool_results
            else call_read_tool(cli, request.text.split("(in full: ")[1].split(")")[0])
        )

    rule = Rule("python:S1481", "Unused", "Because.\n" * 500 + "LAST-MARKER")
    assert (
        create_real_agent(cli, get_turn)
        .run_task(agent_harness.create_task(Role.REVIEW_FIX, rules={rule.key: rule}))
        .reply
    )
    assert "LAST-MARKER" not in model_server.requests[0].text
    assert "LAST-MARKER" in model_server.requests[1].tool_results[0]


@pytest.mark.parametrize("role", [Role.ANALYZE, Role.CHARACTERIZE])
def test_claude_code_accepts_the_analysis_and_characterization_schemas(agent_harness, create_real_agent, role):
    text_fields = dict.fromkeys(("cause", "plan", "alternative", "impact", "risks", "verification", "tdd_reason"), "")
    analysis = {
        "key": "K1",
        "decision": "fix",
        "tdd": False,
        "files": [],
        "changes_behaviour": False,
        **text_fields,
    }
    reply = {"issues": [analysis]} if role is Role.ANALYZE else {"tests": ["test_app.py"]}
    assert (
        create_real_agent("claude", [send_reply(reply)]).run_task(agent_harness.create_task(role)).reply.model_dump()
        == reply
    )


@parametrize_cli
def test_plain_text_reply_is_a_failure_with_a_cost(agent_harness, create_real_agent, cli):
    result = create_real_agent(cli, [send_text("All done, and all tests pass.")]).run_task(agent_harness.create_task())
    assert "no JSON reply" in result.failure
    assert result.cost_usd > 0


@pytest.mark.slow
@parametrize_cli
def test_timeout_is_a_failure_with_a_cost(agent_harness, create_real_agent, model_server, cli):
    result = create_real_agent(cli, [call_read_tool(cli, "app.py"), withhold_response()], AGENT_TIMEOUT=8).run_task(
        agent_harness.create_task()
    )
    assert len(model_server.requests) == 2
    assert "timed out" in result.failure
    assert result.cost_usd > 0


@parametrize_cli
@pytest.mark.parametrize("hours_until_reset", [0.05, 50])
def test_usage_limit_pauses_until_the_reset_time(agent_harness, create_real_agent, cli, hours_until_reset):
    reset_epoch_seconds = int(time.time() + hours_until_reset * 3600)
    env = {"TZ": "Asia/Seoul"}
    result = create_real_agent(cli, [send_usage_limit(reset_epoch_seconds)], subscription=True, env=env).run_task(
        agent_harness.create_task()
    )
    assert isinstance(result.fatal_error, PausedError) and result.failure is None
    delay = result.fatal_error.resume_at - datetime.fromtimestamp(reset_epoch_seconds, UTC).replace(tzinfo=None)
    assert timedelta(0) <= delay < timedelta(minutes=1)


def test_subscription_is_not_metered(agent_harness, create_real_agent):
    result = create_real_agent("claude", [FIX_REPLY], subscription=True).run_task(agent_harness.create_task())
    assert result.reply and not result.is_metered


def test_claude_code_stops_at_the_budget(agent_harness, create_real_agent, model_server):
    result = create_real_agent("claude", [call_read_tool("claude", "app.py")]).run_task(
        agent_harness.create_task(budget_usd=0.02)
    )
    assert isinstance(result.fatal_error, PausedError)
    assert 0.02 <= result.cost_usd < 0.04


@parametrize_cli
def test_invalid_api_key_stops_the_run_after_limited_retries(agent_harness, create_real_agent, model_server, cli):
    result = create_real_agent(cli, [send_error(401, "authentication_error", "invalid x-api-key")]).run_task(
        agent_harness.create_task()
    )
    assert type(result.fatal_error) is SonarError and "API_KEY" in str(result.fatal_error)
    assert len(model_server.requests) <= 6 and result.cost_usd == 0


def test_missing_credentials_stop_the_run(agent_harness, create_real_agent, model_server):
    result = create_real_agent("claude", [FIX_REPLY], env={"ANTHROPIC_API_KEY": ""}).run_task(
        agent_harness.create_task()
    )
    assert type(result.fatal_error) is SonarError and not model_server.requests


@pytest.mark.parametrize(
    ("cli", "error_turn", "expected_error_type", "expected_text"),
    [
        (
            "claude",
            send_error(400, "invalid_request_error", "Your credit balance is too low"),
            SonarError,
            "credit",
        ),
        ("codex", send_error(429, "insufficient_quota", "You exceeded your current quota"), SonarError, "credit"),
        ("claude", send_error(404, "not_found_error", "model: nope"), SonarError, "AGENT_MODEL"),
        ("codex", send_error(404, "model_not_found", "The model does not exist"), SonarError, "AGENT_MODEL"),
        ("claude", send_error(529, "overloaded_error", "Overloaded"), ServiceUnavailableError, "Run again later"),
        ("codex", send_error(503, "server_error", "Unavailable"), ServiceUnavailableError, "Run again later"),
        ("claude", send_error(429, "rate_limit_error", "Slow down"), ServiceUnavailableError, "Run again later"),
        ("codex", send_error(429, "rate_limit_exceeded", "Slow down"), ServiceUnavailableError, "Run again later"),
    ],
)
def test_provider_error_is_fatal_instead_of_a_failed_attempt(
    agent_harness, create_real_agent, cli, error_turn, expected_error_type, expected_text
):
    result = create_real_agent(cli, [error_turn], env=NO_RETRIES_ENV).run_task(agent_harness.create_task())
    assert type(result.fatal_error) is expected_error_type and expected_text in str(result.fatal_error)


@parametrize_cli
def test_unreachable_provider_is_a_service_failure(agent_harness, create_real_agent, cli):
    with socket.socket() as closed_socket:  # bound but not listening, so connections are refused
        closed_socket.bind(("127.0.0.1", 0))
        url = "http://{}:{}".format(*closed_socket.getsockname())
        env = NO_RETRIES_ENV | {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": url}
        assert isinstance(
            create_real_agent(cli, [FIX_REPLY], env=env).run_task(agent_harness.create_task()).fatal_error,
            ServiceUnavailableError,
        )


@parametrize_cli
def test_oversized_prompt_fails_only_its_own_task(agent_harness, create_real_agent, cli):
    error_turn = send_error(400, "context_length_exceeded", "prompt is too long: 300000 tokens > 200000 maximum")
    assert create_real_agent(cli, [error_turn]).run_task(agent_harness.create_task()).failure


def test_claude_uses_the_gateway_and_key_helper_from_user_settings(agent_harness, create_real_agent, model_server):
    with FakeModelServer() as gateway:
        gateway.script = [FIX_REPLY]
        agent = create_real_agent("claude", [FIX_REPLY], env={"ANTHROPIC_API_KEY": ""})
        settings = {"env": {"ANTHROPIC_BASE_URL": gateway.url}, "apiKeyHelper": f"echo {DUMMY_KEY}"}
        (agent_harness.home / ".claude").mkdir(exist_ok=True)
        (agent_harness.home / ".claude/settings.json").write_text(json.dumps(settings))
        assert agent.run_task(agent_harness.create_task()).is_metered
        assert gateway.requests and not model_server.requests


def test_claude_uses_the_proxy_from_user_settings(agent_harness, create_real_agent, model_server):
    with socket.socket() as closed_proxy_socket:
        closed_proxy_socket.bind(("127.0.0.1", 0))
        agent = create_real_agent("claude", [FIX_REPLY], env=NO_RETRIES_ENV)
        (agent_harness.home / ".claude").mkdir(exist_ok=True)
        settings = {"env": {"HTTP_PROXY": "http://{}:{}".format(*closed_proxy_socket.getsockname())}}
        (agent_harness.home / ".claude/settings.json").write_text(json.dumps(settings))
        assert (
            isinstance(agent.run_task(agent_harness.create_task()).fatal_error, ServiceUnavailableError)
            and not model_server.requests
        )


def test_subscription_extra_usage_is_metered(agent_harness, create_real_agent):
    result = create_real_agent("claude", [mark_extra_usage(FIX_REPLY)], subscription=True).run_task(
        agent_harness.create_task()
    )
    assert result.reply and result.is_metered


@pytest.mark.parametrize("key_setting", ['env_key = "OUR_KEY"', f'experimental_bearer_token = "{DUMMY_KEY}"'])
def test_codex_uses_the_provider_from_user_configuration(agent_harness, create_real_agent, model_server, key_setting):
    # If the provider setting were ignored, the proxy would keep the request on this machine.
    env = {"OPENAI_BASE_URL": "", "CODEX_API_KEY": "", "OUR_KEY": DUMMY_KEY, "HTTPS_PROXY": model_server.url}
    agent = create_real_agent("codex", [FIX_REPLY], env=env)
    (agent_harness.home / ".codex").mkdir(exist_ok=True)
    (agent_harness.home / ".codex/config.toml").write_text(
        'cli_auth_credentials_store = "file"\n'
        f'model = "gpt-5.5"\nmodel_provider = "in.house"\n[model_providers."in.house"]\nname = "Ours"\n'
        f'base_url = "{model_server.url}/v1"\nhttp_headers = {{ X-Team = "a-secret" }}\n{key_setting}\n'
    )
    result = agent.run_task(agent_harness.create_task())

    assert result.reply and result.is_metered
    [request] = model_server.requests
    assert (request.body["model"], request.headers["x-team"]) == ("gpt-5.5", "a-secret")
    assert request.headers["authorization"] == f"Bearer {DUMMY_KEY}"
    command_line_configuration = str(load_provider().configuration)
    assert DUMMY_KEY not in command_line_configuration and "a-secret" not in command_line_configuration


def test_codex_is_not_started_if_its_configuration_is_invalid(agent_harness, create_real_agent, model_server):
    agent = create_real_agent("codex", [FIX_REPLY], env={"OPENAI_BASE_URL": "", "HTTPS_PROXY": model_server.url})
    (agent_harness.home / ".codex").mkdir(exist_ok=True)
    (agent_harness.home / ".codex/config.toml").write_text('model_provider = "ours')
    assert "config.toml cannot be read" in str(agent.run_task(agent_harness.create_task()).fatal_error)


@parametrize_cli
def test_gateway_timeout_that_mentions_context_is_a_service_failure(agent_harness, create_real_agent, cli):
    error_turn = send_error(504, "api_error", "context deadline exceeded")
    assert isinstance(
        create_real_agent(cli, [error_turn], env=NO_RETRIES_ENV).run_task(agent_harness.create_task()).fatal_error,
        ServiceUnavailableError,
    )
