"""Writes the transcript, summary and metadata of each agent call when `DEBUG_MODE` is on."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from orchestrator.agents.adapter import get_nested_field, parse_json_lines
from orchestrator.agents.tasks import AgentResult, Task
from orchestrator.domain.issues import get_utc_now
from orchestrator.redaction import redact, redact_bytes, redact_json

_MAX_LISTED_CALLS = 10
_MAX_LISTED_ERRORS = 5
_MAX_DETAIL_CHARACTERS = 200
_ERROR_STEP_TYPE = "error"


def write_history(history_directory: Path, task: Task, result: AgentResult) -> None:
    history_directory.mkdir(parents=True, exist_ok=True)
    file_prefix = f"{get_utc_now():%Y%m%d_%H%M%S_%f}_{task.role}"
    metadata = {
        "role": task.role,
        "attempt": task.attempt,
        "keys": [issue.key for issue in task.issues],
        "feedback": list(task.feedback),
        "reply": result.reply and result.reply.model_dump(),
        "fault": result.failure,
        "stop": result.fatal_error and str(result.fatal_error),
        "by": result.actor,
        "cost_usd": result.cost_usd,
        "metered": result.is_metered,
        "seconds": result.duration_seconds,
        "prompt_bytes": result.prompt_bytes,
    }
    (history_directory / f"{file_prefix}_transcript.jsonl").write_bytes(redact_bytes(result.transcript))
    (history_directory / f"{file_prefix}_metadata.json").write_bytes(
        json.dumps(redact_json(metadata), indent=2).encode()
    )
    (history_directory / f"{file_prefix}_summary.txt").write_bytes(
        redact(_format_summary(task, result)).encode(errors="replace")
    )


def _format_summary(task: Task, result: AgentResult) -> str:
    steps = [
        (step_type, " ".join(redact(str(detail)).split())[:_MAX_DETAIL_CHARACTERS])
        for step_type, detail in _parse_steps(result.transcript)
    ]
    tool_calls = [(step_type, detail) for step_type, detail in steps if step_type != _ERROR_STEP_TYPE]
    call_counts = Counter(tool_name for tool_name, _ in tool_calls)
    result_text = result.reply.model_dump_json(indent=2) if result.reply else str(result.fatal_error or result.failure)
    sections = {
        "Tool calls": [f"{tool_name}: {call_count}" for tool_name, call_count in call_counts.most_common()],
        "First calls": [f"{tool_name} {detail}" for tool_name, detail in tool_calls[:_MAX_LISTED_CALLS]],
        "Errors": [detail for step_type, detail in steps if step_type == _ERROR_STEP_TYPE][:_MAX_LISTED_ERRORS],
        "Result": [result_text],
    }
    usage_text = f"{result.duration_seconds:.1f} s, ${result.cost_usd:.4f}"
    title = f"{task.role}, attempt {task.attempt}, by {result.actor}: {usage_text}"
    return "\n\n".join([title, *("\n".join([heading, *lines]) for heading, lines in sections.items() if lines)]) + "\n"


def _parse_steps(transcript: bytes) -> Iterator[tuple[str, object]]:
    """Yield (tool name or "error", detail) for Claude Code's content blocks and Codex's items."""
    for event in parse_json_lines(transcript):
        blocks = get_nested_field(event, "message", "content")
        for block in blocks if isinstance(blocks, list) else ():
            if get_nested_field(block, "type") == "tool_use":
                yield str(block.get("name")), json.dumps(block.get("input"), ensure_ascii=False)
            elif get_nested_field(block, "is_error"):
                yield _ERROR_STEP_TYPE, block.get("content")
        item = event.get("item") if event.get("type") == "item.completed" else event
        if isinstance(item, dict) and item.get("type") in ("command_execution", "file_change", _ERROR_STEP_TYPE):
            yield item["type"], item.get("command") or item.get("changes") or item.get("message")
