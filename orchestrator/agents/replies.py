"""Builds the JSON schema of each role's reply, and validates and normalizes an agent's reply."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.agents.tasks import AnalysisReply, AnalysisReview, CharacterizationReply, FixReply, Reply, Role, Task
from orchestrator.domain.batches import Analysis
from orchestrator.domain.evidence import Review

MAX_TEXT_CHARACTERS = 4000  # per string in a reply; the strings are copied into prompts, reports and spreadsheet cells
_MAX_NESTING_DEPTH = 4  # reply, issues, analysis, files
_MAX_REPORTED_ERRORS = 5
_CASE_CONVERTERS = {"verdict": str.upper, "decision": str.lower}  # without strict mode, a model may use any case

_REPLY_TYPES: dict[Role, type[Reply]] = {
    Role.ANALYZE: AnalysisReply,
    Role.REVIEW_ANALYSIS: AnalysisReview,
    Role.CHARACTERIZE: CharacterizationReply,
    Role.DEVELOP: FixReply,
    Role.REVIEW_FIX: Review,
}


class InvalidReplyError(Exception):
    """An agent's reply failed validation. The error message becomes feedback for the next attempt."""


@cache
def build_reply_schema(role: Role) -> dict[str, Any]:
    """Return a schema that the strict modes of both CLIs accept: no references, no defaults, every field required."""
    schema = _REPLY_TYPES[role].model_json_schema()

    def to_strict_schema(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        strict_node: dict[str, Any] = {keyword: node[keyword] for keyword in ("type", "enum") if keyword in node}
        if "items" in node:
            strict_node["items"] = to_strict_schema(node["items"])
        if "properties" in node:
            properties = {name: to_strict_schema(child) for name, child in node["properties"].items()}
            strict_node |= {"properties": properties, "required": list(properties), "additionalProperties": False}
        return strict_node

    return to_strict_schema(schema)


def parse_reply(task: Task, raw_reply: object) -> Reply:
    if not isinstance(raw_reply, dict):
        raise InvalidReplyError("The reply is not a JSON object.")
    try:
        reply = _REPLY_TYPES[task.role].model_validate(_sanitize_json(raw_reply))
    except ValidationError as error:
        error_details = error.errors()[:_MAX_REPORTED_ERRORS]
        messages = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error_details]
        raise InvalidReplyError(f"The reply does not match the schema ({'; '.join(messages)}).") from None
    match reply:
        case AnalysisReply():
            return AnalysisReply(issues=_normalize_analyses(task, reply.issues))
        case Review():
            return _normalize_review(task, reply)
        case CharacterizationReply():
            return CharacterizationReply(tests=_normalize_paths(task.worktree_root, reply.tests))
        case FixReply():
            return _normalize_fix(task, reply)


def sanitize_text(text: str) -> str:
    """Truncate `text` and remove NUL and lone surrogates, which JSON allows but databases and UTF-8 do not."""
    return text[:MAX_TEXT_CHARACTERS].replace("\0", "").encode(errors="replace").decode()


def _sanitize_json(value: object, depth: int = 0) -> object:
    """Sanitize every string in `value`, and drop null fields so that their defaults apply."""
    if isinstance(value, str):
        return sanitize_text(value)
    if isinstance(value, list) and depth < _MAX_NESTING_DEPTH:
        return [_sanitize_json(item, depth + 1) for item in value]
    if isinstance(value, dict) and depth < _MAX_NESTING_DEPTH:
        return {
            field_name: _sanitize_json(_normalize_case(field_name, item), depth + 1)
            for field_name, item in value.items()
            if item is not None
        }
    return value


def _normalize_case(field_name: str, value: object) -> object:
    return (
        _CASE_CONVERTERS[field_name](value.strip())
        if field_name in _CASE_CONVERTERS and isinstance(value, str)
        else value
    )


def _normalize_analyses(task: Task, analyses: list[Analysis]) -> list[Analysis]:
    """Return exactly one of `analyses` per issue, in the order of `task.issues`."""
    analyses_by_key: dict[str, Analysis] = {}
    for analysis in analyses:
        if analyses_by_key.setdefault(analysis.key, analysis).decision != analysis.decision:
            raise InvalidReplyError(f"The reply both fixes and declines {analysis.key}.")
    if missing_keys := [issue.key for issue in task.issues if issue.key not in analyses_by_key]:
        raise InvalidReplyError(f"The reply has no analysis for {', '.join(missing_keys)}. Every key needs one.")
    for issue in task.issues:
        analysis = analyses_by_key[issue.key]
        analysis.files = [path for path in _normalize_paths(task.worktree_root, analysis.files) if path != issue.path]
    return [analyses_by_key[issue.key] for issue in task.issues]


def _normalize_review(task: Task, review: Review) -> Review:
    """Set `review.verdict` to FAIL if a check failed, and drop the `review.keys` that are not in `task`."""
    failed_checks = [f"{check.name}: {check.remark or 'failed'}" for check in review.checks if not check.passed]
    if review.verdict == "PASS" and not failed_checks:
        return review.model_copy(update={"keys": []})
    reason = review.reason if review.verdict == "FAIL" else ""
    return review.model_copy(
        update={
            "verdict": "FAIL",
            "reason": reason.strip() or sanitize_text("; ".join(failed_checks)) or "The reviewer gave no reason.",
            "keys": [issue.key for issue in task.issues if issue.key in review.keys],
        }
    )


def _normalize_fix(task: Task, reply: FixReply) -> FixReply:
    """Drop the `reply.unfixable` keys that are not in `task`, and require a reason for the others."""
    keys = {issue.key for issue in task.issues}
    unfixable_issues = [issue for issue in reply.unfixable if issue.key in keys]
    if unexplained_keys := [issue.key for issue in unfixable_issues if not issue.reason.strip()]:
        raise InvalidReplyError(f"The reply lists {', '.join(unexplained_keys)} in `unfixable` without a `reason`.")
    return FixReply(summary=reply.summary, unfixable=unfixable_issues)


def _normalize_paths(worktree_root: Path, paths: Iterable[str]) -> list[str]:
    """Return the unique `paths` relative to `worktree_root`, except those that resolve outside it or into `.git`."""
    resolved_root = Path(os.path.realpath(worktree_root))
    resolved_paths = [Path(os.path.realpath(resolved_root / path.strip().replace("\\", "/"))) for path in paths]
    relative_paths = [
        path.relative_to(resolved_root).as_posix() for path in resolved_paths if resolved_root in path.parents
    ]
    return list(dict.fromkeys(path for path in relative_paths if ".git" not in path.lower().split("/")))
