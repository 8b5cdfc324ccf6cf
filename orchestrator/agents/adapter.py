"""The interface that every agent adapter implements, and helpers for parsing an agent's output."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from orchestrator.agents.prompts import Prompt
from orchestrator.agents.tasks import Task
from orchestrator.errors import SonarError
from orchestrator.process import ProcessResult

NETWORK_VARIABLES = r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
_BASIC_VARIABLES = rf"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|{NETWORK_VARIABLES}"
# Provider errors caused by one task's content. Other errors would affect every task, so they consume no attempt.
TASK_SPECIFIC_ERROR = re.compile(r"(?i)too (long|large)|context.(window|length|limit)|policy|flagged|filter|incomplete")
MAX_ERROR_CHARACTERS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentRequest:
    task: Task
    prompt: Prompt
    model: str | None  # None selects the CLI's default
    timeout_seconds: float
    temp_directory: Path  # outside the worktree; deleted after the request

    @property
    def worktree_root(self) -> Path:
        return self.task.worktree_root


@dataclass(frozen=True, slots=True, kw_only=True)
class AdapterResult:
    """The result of an agent process, before its reply is validated."""

    process_result: ProcessResult
    raw_reply: object = None  # parsed JSON
    failure: str | SonarError | None = None  # a string fails the attempt; an error stops the run
    model: str | None = None
    cost_usd: float = 0
    is_metered: bool = True


class AgentAdapter(Protocol):
    name: str
    has_shell: bool

    def run_request(self, request: AgentRequest) -> AdapterResult: ...


def get_allowed_environment(name_pattern: str) -> dict[str, str]:
    """Return the basic environment variables and those that match `name_pattern`.

    `.env` is not read, because its API keys may belong to the user's application.
    """
    allowed_name_pattern = re.compile(f"{_BASIC_VARIABLES}|{name_pattern}")
    return {name: value for name, value in os.environ.items() if value and allowed_name_pattern.fullmatch(name)}


def parse_json_object(json_text: str | bytes) -> dict[str, Any] | None:
    try:
        parsed_value = json.loads(json_text)
    except ValueError, RecursionError:
        return None
    return parsed_value if isinstance(parsed_value, dict) else None


def parse_json_lines(output: bytes) -> Iterator[dict[str, Any]]:
    return filter(None, map(parse_json_object, output.splitlines()))


def get_nested_field(document: object, *field_names: str) -> Any:
    """Return `document[field_names[0]][field_names[1]]...`, or None if a level is missing or is not a dict."""
    for field_name in field_names:
        document = document.get(field_name) if isinstance(document, dict) else None
    return document


def to_non_negative_float(value: object) -> float:
    """Clamp a reported cost or count, so that a negative, NaN or infinite `value` cannot corrupt a total."""
    return float(min(value, sys.maxsize)) if isinstance(value, int | float) and value > 0 else 0.0
