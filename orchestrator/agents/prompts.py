"""Builds the prompt for a task: static instructions first, so that providers cache them, then the task's data."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.agents.excerpts import build_excerpts, read_redacted_lines, redact_and_truncate
from orchestrator.agents.instructions import read_role_instructions, select_repository_rules
from orchestrator.agents.issue_rows import ROLES_WITH_LOCATIONS, build_issue_row, iter_secondary_lines
from orchestrator.agents.replies import build_reply_schema
from orchestrator.agents.rule_text import format_rules, format_rules_in_full
from orchestrator.agents.tasks import Role, Task
from orchestrator.redaction import MASK, redact, redact_json

# Character limits as (per task, per issue), applied separately to the rule descriptions and to the context of
# flagged lines outside a function.
# The other roles need less context than the analyst, because they receive the analysis and read the files.
_MAX_ANALYST_CONTEXT_CHARACTERS = (1200, 150)
_MAX_DEFAULT_CONTEXT_CHARACTERS = (700, 50)
_MAX_FEEDBACK_CHARACTERS = 12_000
_MAX_PATCH_CHARACTERS = 40_000
_MAX_TEST_CHARACTERS = 20_000  # for all characterization tests together
_MASK_NOTE = (
    f"\n{MASK} above may stand for a secret. The files have the real text, so edit from them. "
    f"Never write {MASK} in place of a value, and never quote a secret in your reply or in a test.\n"
)


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str
    task_text: str
    schema: Mapping[str, Any]

    @property
    def schema_text(self) -> str:
        return _to_compact_json(self.schema)

    @property
    def byte_count(self) -> int:
        return len(f"{self.instructions}{self.task_text}{self.schema_text}".encode())


def build_prompt(task: Task, temp_directory: Path, *, has_shell: bool, coding_rules: Mapping[str, str]) -> Prompt:
    """Build the prompt for `task`. Truncated rule descriptions or patches are saved in full in `temp_directory`."""
    role_instructions = read_role_instructions(task.role, has_shell)
    coding_rules = {**select_repository_rules(task.repository_rules, coding_rules), **coding_rules}
    instructions = _render_template(
        "instructions.md.j2", role_instructions=role_instructions, coding_rules=coding_rules
    )
    task_text = _render_task(task, temp_directory)
    if MASK in task_text:
        task_text += _MASK_NOTE
    return Prompt(instructions, task_text, build_reply_schema(task.role))


def _render_task(task: Task, temp_directory: Path) -> str:
    is_analyst = task.role is Role.ANALYZE
    characters_per_task, characters_per_issue = (
        _MAX_ANALYST_CONTEXT_CHARACTERS if is_analyst else _MAX_DEFAULT_CONTEXT_CHARACTERS
    )
    max_characters = characters_per_task + characters_per_issue * len(task.issues)
    rules = [task.rules[key] for key in dict.fromkeys(issue.rule for issue in task.issues) if key in task.rules]
    # The test author records the current behaviour, which no rule description affects.
    max_rule_characters = 0 if task.role is Role.CHARACTERIZE else max_characters
    rules_text = format_rules(rules, max_rule_characters, include_examples=task.role in (Role.ANALYZE, Role.DEVELOP))
    full_rules_text = format_rules_in_full(rules)
    has_omitted_text = max_rule_characters and len(full_rules_text) > len(rules_text)
    flagged_lines, secondary_lines = _collect_line_numbers(task)
    lines_by_path = {path: read_redacted_lines(task.worktree_root, path) for path in flagged_lines | secondary_lines}
    patch, previous_patch = _format_patch(task.patch or b""), _format_patch(task.previous_patch)
    rejection_texts = dict.fromkeys(rejection.text for issue in task.issues for rejection in issue.rejections)
    worktree = task.worktree
    return _render_template(
        "task.md.j2",
        task=task,
        subdirectory=os.path.relpath(worktree.directory, worktree.root),
        issues=_format_issues(task, lines_by_path),
        rules=rules_text,
        rules_file=has_omitted_text and _write_attachment(temp_directory / "rules.md", full_rules_text),
        # A patch has its own context lines.
        excerpts=build_excerpts(lines_by_path, flagged_lines, secondary_lines, 0 if patch else max_characters),
        original_tests={
            path: redact_and_truncate(text, _MAX_TEST_CHARACTERS // len(task.original_tests))
            for path, text in task.original_tests.items()
        },
        patch=redact_and_truncate(patch, _MAX_PATCH_CHARACTERS),
        patch_file=len(patch) > _MAX_PATCH_CHARACTERS and _write_attachment(temp_directory / "fix.patch", patch),
        previous_patch=redact_and_truncate(previous_patch, _MAX_PATCH_CHARACTERS),
        previous_patch_file=len(previous_patch) > _MAX_PATCH_CHARACTERS
        and _write_attachment(temp_directory / "previous.patch", previous_patch),
        rejections=_format_feedback(rejection_texts),
        feedback=_format_feedback(
            _label_feedback(task, message) for message in dict.fromkeys(task.feedback) if message not in rejection_texts
        ),
    )


def _render_template(template_name: str, **variables: object) -> str:
    rendered_text = _get_template_environment().get_template(template_name).render(variables)
    # A non-UTF-8 file name contains surrogates, which cannot be encoded.
    return redact(rendered_text).encode(errors="replace").decode()


@cache
def _get_template_environment() -> Environment:
    loader = PackageLoader(__package__)
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, auto_reload=False)
    environment.filters |= {"code_block": _format_code_block, "json": _to_compact_json}
    return environment


def _format_code_block(text: str) -> str:
    """Wrap `text` in a code fence longer than any of its backtick sequences, so that `text` cannot close the fence."""
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return f"{fence}\n{text}\n{fence}"


def _label_feedback(task: Task, message: str) -> str:
    """Prefix `message` with the keys that it concerns, unless it concerns all of `task.issues`."""
    keys = task.feedback_keys.get(message, ())
    return f"For {', '.join(keys)}: {message}" if 0 < len(keys) < len(task.issues) else message


def _format_feedback(messages: Iterable[str]) -> str:
    return redact_and_truncate("\n".join(f"- {message}" for message in messages), _MAX_FEEDBACK_CHARACTERS)


def _collect_line_numbers(task: Task) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
    """Return the flagged line numbers of `task` and those of its secondary locations, each by path."""
    flagged_lines: dict[str, set[int]] = {}
    secondary_lines: dict[str, set[int]] = {}
    for issue in task.issues:
        flagged_lines.setdefault(issue.path, set()).add(issue.line or 1)
        for path, line, _ in iter_secondary_lines(issue) if task.role in ROLES_WITH_LOCATIONS else ():
            secondary_lines.setdefault(path, set()).add(line)
    return flagged_lines, secondary_lines


def _format_issues(task: Task, lines_by_path: Mapping[str, Sequence[str]]) -> str:
    """Return each path followed by one JSON line per issue. JSON escapes any newlines in the values."""
    analyses_by_key = {analysis.key: analysis for analysis in task.analyses}
    rows_by_path: dict[str, list[str]] = {}
    for issue in task.issues:
        row = build_issue_row(
            issue,
            analyses_by_key.get(issue.key),
            task.role,
            lines_by_path[issue.path],
            task.flagged_line_states.get(issue.key),
        )
        rows_by_path.setdefault(issue.path, [_to_compact_json(issue.path)]).append(_to_compact_json(redact_json(row)))
    return "\n".join(row for rows in rows_by_path.values() for row in rows)


def _format_patch(patch: bytes) -> str:
    """Decode `patch` without its `index`, `---` and `+++` header lines, which only git needs."""
    stripped_patch = re.sub(rb"(?m)^index [0-9a-f]+\.\..*\n(--- .*\n\+\+\+ .*\n)?", b"", patch)
    return stripped_patch.decode(errors="replace").replace("\r\n", "\n").rstrip("\n")


def _write_attachment(path: Path, text: str) -> Path:
    path.write_bytes(redact(text).encode(errors="replace"))
    return path


def _to_compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
