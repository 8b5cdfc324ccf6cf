"""Adapter for `AGENT_CLI=command`: any command that reads one JSON object from stdin and prints one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from orchestrator.agents.adapter import AdapterResult, AgentRequest, to_non_negative_float
from orchestrator.agents.claude import classify_claude_error
from orchestrator.errors import SonarError
from orchestrator.process import ProcessResult
from orchestrator.redaction import redact, redact_json
from orchestrator.sandbox import Sandbox

_CANNOT_EXECUTE_EXIT_CODES = (126, 127)  # from the shell: not executable, not found
_MISSING_SCRIPT_ERROR = re.compile(rb"\S+: (0: cannot open|can't open file) ")  # from sh or Python
_OBJECT_START = re.compile(r'(?m)^[ \t]*(?=\{\s*["}])')
_LINE_END = re.compile(r"(?m)[ \t\r]*$")


class CommandAdapter:
    name = "command"
    has_shell = True

    def __init__(self, command: str, sandbox: Sandbox) -> None:
        self._command = command
        self._sandbox = sandbox

    def run_request(self, request: AgentRequest) -> AdapterResult:
        process_result = self._sandbox.run_command(
            self._command,
            worktree=request.worktree_root,
            env={"AGENT_MODEL": request.model} if request.model else None,
            stdin=_encode_request(request),
            timeout=request.timeout_seconds,
        )
        # The command may also log to stdout, or report its cost and then crash.
        events = list(_find_json_objects(process_result.stdout))
        costs = [
            to_non_negative_float(event.get(field)) for event in events for field in ("cost_usd", "total_cost_usd")
        ]
        raw_reply = events[-1] if events else None
        # A wrapper around Claude Code may forward its result event unchanged.
        is_claude_error = raw_reply and raw_reply.get("is_error")
        return AdapterResult(
            process_result=process_result,
            raw_reply=raw_reply,
            failure=classify_claude_error(events) if is_claude_error else _classify_exit_code(process_result),
            cost_usd=max(costs, default=0),
        )


def _encode_request(request: AgentRequest) -> bytes:
    task, prompt = request.task, request.prompt
    issues = [
        {"key": issue.key, "rule": issue.rule, "path": issue.path, "line": issue.line, "message": redact(issue.message)}
        for issue in task.issues
    ]
    payload = {
        "role": task.role,
        "prompt": f"{prompt.instructions}\n{prompt.task_text}",
        "schema": prompt.schema,
        "attempt": task.attempt,
        "feedback": redact_json(task.feedback),
        "issues": issues,
        **({"is_repair": True} if task.previous_patch else {}),
    }
    return json.dumps(payload).encode() + b"\n"


def _find_json_objects(output: bytes) -> Iterator[dict[str, Any]]:
    """Yield each JSON object in `output` that shares no line with other text. An object may span several lines."""
    decoded_output, offset = output.decode(json.detect_encoding(output), errors="replace"), 0
    while start_match := _OBJECT_START.search(decoded_output, offset):
        offset = start_match.end() + 1
        with suppress(ValueError, RecursionError):
            json_object, offset = json.JSONDecoder().raw_decode(decoded_output, start_match.end())
            if _LINE_END.match(decoded_output, offset):
                yield json_object


def _classify_exit_code(process_result: ProcessResult) -> str | SonarError | None:
    exit_code = process_result.exit_code
    if exit_code == 0:
        return None
    if exit_code in _CANNOT_EXECUTE_EXIT_CODES or _MISSING_SCRIPT_ERROR.match(process_result.stderr):
        return SonarError(
            f"AGENT_COMMAND cannot be started ({process_result.get_output_tail(300)}). "
            "It runs inside a worktree, so use absolute paths for its executable and script."
        )
    return f"The agent exited with code {exit_code}. {process_result.get_output_tail(1000)}"
