"""Adapter for headless Claude Code: file tools only, confined to the worktree, without hooks or MCP servers."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from orchestrator.agents.adapter import (
    MAX_ERROR_CHARACTERS,
    NETWORK_VARIABLES,
    TASK_SPECIFIC_ERROR,
    AdapterResult,
    AgentRequest,
    get_allowed_environment,
    get_nested_field,
    parse_json_lines,
    parse_json_object,
    to_non_negative_float,
)
from orchestrator.errors import PausedError, ServiceUnavailableError, SonarError
from orchestrator.redaction import redact
from orchestrator.sandbox import Sandbox

Events = Sequence[dict[str, Any]]

# Other CLAUDE_* variables are excluded: when a skill starts sonar, they describe the parent conversation.
_PROVIDER_VARIABLES = (
    r"ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+|MAX_\w+)"
    r"|CLAUDE_CODE_(CERT_STORE|PROXY_RESOLVES_HOSTS|DISABLE_EXPERIMENTAL_BETAS|API_KEY_HELPER_TTL_MS)"
    r"|AWS_\w+|CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT)"
    rf"|{NETWORK_VARIABLES}"
)
# By default, Claude Code retries for three minutes, even if the API key is invalid.
_DEFAULT_ENVIRONMENT = {"CLAUDE_CODE_MAX_RETRIES": "3", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_COMMON_OPTIONS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--restricted", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"),
    *("--permission-prompts", "none"),
)
_READ_ONLY_OPTIONS = ("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk")
_READ_WRITE_OPTIONS = ("--tools", "Read,Grep,Glob,Edit,Write", "--permission-mode", "acceptEdits")

# Opus list prices, used if the process exits before it reports its cost.
_USD_PER_MILLION_TOKENS = {
    "input_tokens": 5,
    "cache_creation_input_tokens": 6.25,
    "cache_read_input_tokens": 0.5,
    "output_tokens": 25,
}


class ClaudeAdapter:
    name = "claude"
    has_shell = False

    def __init__(self, executable: str, sandbox: Sandbox) -> None:
        self._executable = executable
        self._sandbox = sandbox

    def run_request(self, request: AgentRequest) -> AdapterResult:
        user_settings = _read_user_settings()
        env = _DEFAULT_ENVIRONMENT | get_allowed_environment(_PROVIDER_VARIABLES)
        env |= _get_provider_variables(user_settings)
        process_result = self._sandbox.run_command(
            [self._executable, *_build_options(request, user_settings.get("apiKeyHelper"))],
            worktree=request.worktree_root,
            env=env,
            inherit_env=False,
            stdin=_encode_user_message(request.prompt.task_text),
            timeout=request.timeout_seconds,
        )
        events = list(parse_json_lines(process_result.stdout))
        init_event = _find_last_event(events, "subtype", "init")
        result_event = _find_last_event(events, "type", "result")
        failure: str | SonarError | None = None
        if result_event.get("is_error"):
            failure = classify_claude_error(events)
        elif process_result.exit_code > 0 and not events:
            output_tail = process_result.get_output_tail(300)
            failure = SonarError(f"Claude Code did not start ({output_tail}). Run `claude update`.")
        elif not result_event:
            failure = f"Claude Code exited with code {process_result.exit_code} and no result."
        return AdapterResult(
            process_result=process_result,
            raw_reply=result_event.get("structured_output"),
            failure=failure,
            model=init_event.get("model"),
            cost_usd=to_non_negative_float(result_event.get("total_cost_usd"))
            if result_event
            else _estimate_cost(events),
            is_metered=not _is_subscription(init_event, env) or _is_using_overage(events),
        )


def classify_claude_error(events: Events) -> str | SonarError:
    """Classify a result event with `is_error`. Its `subtype` is unreliable: API errors have the subtype "success"."""
    result_event = events[-1] if events[-1].get("is_error") else _find_last_event(events, "type", "result")
    message = _get_error_message(result_event)
    error_type = _find_last_event(events, "type", "assistant").get("error")
    http_status = to_non_negative_float(result_event.get("api_error_status"))
    rate_limit = _find_last_event(events, "type", "rate_limit_event").get("rate_limit_info")
    if result_event.get("subtype") == "error_max_budget_usd":
        return PausedError("The run's cost limit is reached. Raise MAX_RUN_COST_USD to continue.")
    is_rejected = get_nested_field(rate_limit, "status") == "rejected"
    is_over_limit = is_rejected and not get_nested_field(rate_limit, "isUsingOverage")
    if is_over_limit or re.search(r"(?i)(?<!not your )usage limit|hit your \w* ?limit", message):
        epoch_match = re.search(r"\|(\d{10})\b", message)
        reset_time = _parse_epoch(int(epoch_match[1]) if epoch_match else get_nested_field(rate_limit, "resetsAt"))
        return PausedError(f"Claude's usage limit is reached ({message}).", resume_at=reset_time)
    if error_type == "billing_error":
        return SonarError(f"The Claude account has a billing error ({message}). Add credit, then run again.")
    if error_type == "authentication_failed" or http_status in (401, 403):
        return SonarError(
            f"Claude rejected the credentials ({message}). Check ANTHROPIC_API_KEY, or log in with `claude`."
        )
    if error_type in ("rate_limit", "server_error") or http_status in (408, 429) or http_status >= 500:
        return ServiceUnavailableError(f"Claude is unavailable ({message}). Run again later.")
    if http_status and not TASK_SPECIFIC_ERROR.search(message):
        return SonarError(f"Claude rejected the request ({message}). Check AGENT_MODEL and the per-role models.")
    return f"Claude Code failed: {message}."


def _get_error_message(result_event: dict[str, Any]) -> str:
    errors = result_event.get("result") or result_event.get("errors") or result_event.get("subtype")
    message = " ".join(map(str, errors if isinstance(errors, list) else [errors]))
    return redact(message)[:MAX_ERROR_CHARACTERS].rstrip(".")


def _read_user_settings() -> dict[str, Any]:
    """Read the user's `settings.json`. `--restricted` ignores it, but code must go only to the provider it names."""
    with suppress(OSError):
        configuration_directory = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        return parse_json_object((configuration_directory / "settings.json").read_bytes()) or {}
    return {}


def _get_provider_variables(user_settings: dict[str, Any]) -> dict[str, str]:
    variables = user_settings["env"] if isinstance(user_settings.get("env"), dict) else {}
    return {name: str(value) for name, value in variables.items() if re.fullmatch(_PROVIDER_VARIABLES, name)}


def _build_options(request: AgentRequest, api_key_helper: object) -> list[str]:
    task, prompt = request.task, request.prompt
    instructions_path = request.temp_directory / "instructions.md"
    instructions_path.write_text(prompt.instructions, encoding="utf-8")
    options = [*_COMMON_OPTIONS, *(_READ_WRITE_OPTIONS if task.role.may_edit else _READ_ONLY_OPTIONS)]
    options += ["--add-dir", str(request.temp_directory)]
    options += ["--system-prompt-file", str(instructions_path), "--json-schema", prompt.schema_text]
    if api_key_helper:
        options += ["--settings", json.dumps({"apiKeyHelper": api_key_helper})]
    if request.model:
        options.append(f"--model={request.model}")
    if task.budget_usd is not None:
        options.append(f"--max-budget-usd={max(task.budget_usd, 0.01):.2f}")
    return options


def _encode_user_message(task_text: str) -> bytes:
    """Encode `task_text` and then a constant block: Claude Code expands `/commands` and `@files` in the last block."""
    blocks = [{"type": "text", "text": text} for text in (task_text, "Do the task above.")]
    return json.dumps({"type": "user", "message": {"role": "user", "content": blocks}}).encode() + b"\n"


def _find_last_event(events: Events, field_name: str, expected_value: str) -> dict[str, Any]:
    return next((event for event in reversed(events) if event.get(field_name) == expected_value), {})


def _estimate_cost(events: Events) -> float:
    # Each content block is a separate event that repeats its message's usage, so deduplicate by message ID.
    messages = [event.get("message") for event in events]
    usage_by_id = {str(get_nested_field(message, "id")): get_nested_field(message, "usage") for message in messages}
    micro_usd = sum(
        to_non_negative_float(get_nested_field(usage, token_type)) * price
        for usage in usage_by_id.values()
        for token_type, price in _USD_PER_MILLION_TOKENS.items()
    )
    return micro_usd / 1e6


def _is_subscription(init_event: dict[str, Any], env: dict[str, str]) -> bool:
    """Whether `init_event` reports no API key, and `env` selects no gateway or cloud provider (both are metered)."""
    has_metered_provider = any(name == "ANTHROPIC_AUTH_TOKEN" or name.startswith("CLAUDE_CODE_USE_") for name in env)
    return init_event.get("apiKeySource") == "none" and not has_metered_provider


def _is_using_overage(events: Events) -> bool:
    """Whether `events` report extra usage: a subscription that continues past its limit and is billed for it."""
    return any(get_nested_field(event, "rate_limit_info", "isUsingOverage") for event in events)


def _parse_epoch(epoch_seconds: object) -> datetime | None:
    timestamp_seconds = to_non_negative_float(epoch_seconds)
    return (
        datetime.fromtimestamp(timestamp_seconds, UTC).replace(tzinfo=None) if 0 < timestamp_seconds < 2**33 else None
    )
