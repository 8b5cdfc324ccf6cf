"""Adapter for headless Codex: its shell runs in Codex's own sandbox, and no configuration or plugins are loaded."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from orchestrator.agents.adapter import (
    MAX_ERROR_CHARACTERS,
    TASK_SPECIFIC_ERROR,
    AdapterResult,
    AgentRequest,
    get_nested_field,
    parse_json_lines,
    parse_json_object,
    to_non_negative_float,
)
from orchestrator.agents.codex_provider import Provider, load_provider
from orchestrator.errors import PausedError, ServiceUnavailableError, SonarError
from orchestrator.process import ProcessResult
from orchestrator.redaction import redact
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Section

_DISABLED_FEATURES = ("plugins", "apps", "hooks", "unbounded_connection_retries")
# Codex deprecates `--config`, but has no flags for these keys, and reads no other file under `--ignore-user-config`.
_CONFIGURATION: dict[str, object] = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "shell_environment_policy.inherit": "core",  # hides the API key from shell commands
}
_READ_ONLY_TMP_CONFIGURATION = {
    "sandbox_workspace_write.exclude_slash_tmp": True,
    "sandbox_workspace_write.exclude_tmpdir_env_var": True,
}
# This pattern is checked before `TASK_SPECIFIC_ERROR`, because capacity errors can contain "policy" or "too large".
_CAPACITY_ERROR = re.compile(r"(?i)rate limit exceeded:(?! request too large)|(policy-restricted|flex) capacity")
_TRANSIENT_ERROR = re.compile(
    r"(?i)status:? (5\d\d|408|429)|(retry|rate) limit|disconnected|connection|timed out|demand|capacity"
)
_BYTES_PER_TOKEN = 4


class CodexPrices(Section):
    """Dollars per million tokens. Codex reports only token counts, but `MAX_RUN_COST_USD` needs a cost."""

    codex_input_price: float = Field(5, ge=0, allow_inf_nan=False)
    codex_cached_price: float = Field(0.5, ge=0, allow_inf_nan=False)
    codex_output_price: float = Field(30, ge=0, allow_inf_nan=False)

    def calculate_cost(self, usage: object) -> float:
        input_tokens, cached_tokens, output_tokens = (
            to_non_negative_float(get_nested_field(usage, field))
            for field in ("input_tokens", "cached_input_tokens", "output_tokens")
        )
        return (
            max(input_tokens - cached_tokens, 0) * self.codex_input_price
            + cached_tokens * self.codex_cached_price
            + output_tokens * self.codex_output_price
        ) / 1e6


class CodexAdapter:
    name = "codex"
    has_shell = True

    def __init__(self, executable: str, sandbox: Sandbox, prices: CodexPrices) -> None:
        self._executable = executable
        self._sandbox = sandbox
        self._prices = prices
        self._uses_chatgpt_account: bool | None = None

    def run_request(self, request: AgentRequest) -> AdapterResult:
        provider = load_provider()
        options = _build_options(request, provider, self._build_sandbox_options(request, provider))
        process_result = self._run_codex(request, options, provider.env)
        events = list(parse_json_lines(process_result.stdout))
        final_event = next((event for event in events if event.get("type") in ("turn.completed", "turn.failed")), {})
        items = [event.get("item") for event in events]
        agent_messages = [item for item in items if get_nested_field(item, "type") == "agent_message"]
        failure: str | SonarError | None = None
        if final_event.get("type") == "turn.failed":
            error_message = redact(str(get_nested_field(final_event, "error", "message")))
            failure = _classify_error(error_message[:MAX_ERROR_CHARACTERS].rstrip("."))
        elif process_result.exit_code > 0 and not events:
            output_tail = process_result.get_output_tail(300)
            failure = SonarError(f"Codex did not start ({output_tail}). Update it, then run again.")
        elif not final_event:
            failure = f"Codex exited with code {process_result.exit_code} and no result."
        return AdapterResult(
            process_result=process_result,
            raw_reply=parse_json_object(str(get_nested_field(agent_messages[-1], "text"))) if agent_messages else None,
            failure=failure,
            cost_usd=self._prices.calculate_cost(final_event.get("usage") or _estimate_usage(request, events)),
            is_metered=not self._is_subscription(request, provider),
        )

    def _run_codex(self, request: AgentRequest, arguments: Sequence[str], env: dict[str, str]) -> ProcessResult:
        return self._sandbox.run_command(
            [self._executable, *arguments],
            worktree=request.worktree_root,
            env=env,
            inherit_env=False,
            stdin=request.prompt.task_text.encode(),
            timeout=request.timeout_seconds,
            self_confined=self._sandbox.prevents_nested_sandbox,
        )

    def _build_sandbox_options(self, request: AgentRequest, provider: Provider) -> list[str]:
        """Return the options for Codex's sandbox.

        macOS cannot nest sandboxes, so there Codex's sandbox replaces sonar's sandbox and must hide the same paths.
        """
        may_edit = request.task.role.may_edit
        if not self._sandbox.prevents_nested_sandbox:
            sandbox_mode = "workspace-write" if may_edit else "read-only"
            return ["--sandbox", sandbox_mode, *_format_configuration(_READ_ONLY_TMP_CONFIGURATION)]
        worktree_root = request.worktree_root.resolve()
        read_rules = self._sandbox.get_agent_read_rules(worktree_root, provider.env)
        hidden_paths = [path for path, is_readable in read_rules.items() if not is_readable and path.exists()]
        readable_subpaths = [
            path for path in read_rules if read_rules[path] and any(map(path.is_relative_to, hidden_paths))
        ]
        access_by_path: dict[Path, str] = {
            Path("/"): "read",
            **dict.fromkeys(filter(Path.exists, readable_subpaths), "read"),
            **dict.fromkeys(hidden_paths, "deny"),
            worktree_root: "write" if may_edit else "read",
            worktree_root / ".git": "read",
        }
        filesystem_permissions = {str(path): access for path, access in access_by_path.items()}
        return _format_configuration(
            {"default_permissions": "sonar", "permissions.sonar.filesystem": filesystem_permissions}
        )

    def _is_subscription(self, request: AgentRequest, provider: Provider) -> bool:
        if not provider.may_be_subscription:
            return False
        if self._uses_chatgpt_account is None:
            login_status = self._run_codex(request, ("login", "status"), provider.env)
            self._uses_chatgpt_account = "using ChatGPT" in login_status.get_output_tail()
        return self._uses_chatgpt_account


def _build_options(request: AgentRequest, provider: Provider, sandbox_options: Sequence[str]) -> list[str]:
    instructions_path = request.temp_directory / "instructions.md"
    instructions_path.write_text(request.prompt.instructions, encoding="utf-8")
    schema_path = request.temp_directory / "schema.json"
    schema_path.write_text(request.prompt.schema_text, encoding="utf-8")
    configuration = _CONFIGURATION | provider.configuration | {"model_instructions_file": str(instructions_path)}
    options = ["exec", "--json", "--ephemeral", "--ignore-user-config", "--ignore-rules"]
    options += [f"--disable={feature}" for feature in _DISABLED_FEATURES]
    options += ["--no-subagents", "--web-search=disabled", *_format_configuration(configuration), *sandbox_options]
    options += [f"--model={request.model}"] if request.model else []
    return [*options, "--output-schema", str(schema_path), "-"]


def _format_configuration(configuration: Mapping[str, object]) -> list[str]:
    return [f"--config={name}={_to_inline_toml(value)}" for name, value in configuration.items()]


def _to_inline_toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", "="))


def _classify_error(message: str) -> str | SonarError:
    """Classify a failed turn by the text of `message`, because Codex reports no error codes."""
    unavailable_error = ServiceUnavailableError(f"Codex is unavailable ({message}). Run again later.")
    if "usage limit" in message.lower():
        return PausedError(f"Codex's usage limit is reached ({message}).", resume_at=_parse_reset_time(message))
    if re.search(r"(?i)spend(ing)? (limit|cap)", message):
        return PausedError(f"Codex's spend limit is reached ({message}). Raise it, or wait until it resets.")
    if _CAPACITY_ERROR.match(message):
        return unavailable_error
    if re.search(r"(?i)quota exceeded|out of credits|status 402|upgrade to plus", message):
        return SonarError(f"The OpenAI account has a billing error ({message}). Add credit, then run again.")
    if re.search(r"(?i)status 40[13]|missing environment variable|(sign|log) in again", message):
        return SonarError(
            f"Codex's credentials were rejected ({message}). "
            "Check CODEX_API_KEY or CODEX_ACCESS_TOKEN, or run `codex login`."
        )
    # The body of a 5xx response can contain any word, but is never specific to the task.
    if TASK_SPECIFIC_ERROR.search(message) and not re.match(r"unexpected status 5\d\d", message):
        return f"Codex failed: {message}."
    if _TRANSIENT_ERROR.search(message):
        return unavailable_error
    return SonarError(f"Codex's request was rejected ({message}). Check AGENT_MODEL and the per-role models.")


def _parse_reset_time(message: str) -> datetime | None:
    """Convert the local time in `message` ("try again at Jan 6th, 2027 3:05 PM") to UTC. The date defaults to today."""
    if match := re.search(r"(?i)again at (?:(\w+ \d+)\w*, (\d+) )?(\d+:\d+ [AP]M)", message):
        date_text = f"{match[1]} {match[2]}" if match[1] else f"{datetime.now():%b %d %Y}"
        with suppress(ValueError):
            local_time = datetime.strptime(f"{date_text} {match[3]}", "%b %d %Y %I:%M %p").replace(second=59)
            return local_time.astimezone(UTC).replace(tzinfo=None)
    return None


def _estimate_usage(request: AgentRequest, events: Sequence[dict[str, Any]]) -> dict[str, float]:
    """Estimate the usage of an incomplete turn, which reports none: one prompt's tokens per completed item."""
    item_types = [get_nested_field(event, "item", "type") for event in events if event.get("type") == "item.completed"]
    item_count = sum(item_type != "error" for item_type in item_types)
    return {"input_tokens": item_count * request.prompt.byte_count / _BYTES_PER_TOKEN}
