"""Builds the row that describes an issue in a prompt."""

import posixpath
from collections.abc import Iterator, Sequence

from orchestrator.agents.excerpts import redact_and_truncate
from orchestrator.agents.tasks import Role
from orchestrator.domain.batches import Analysis
from orchestrator.domain.issues import Issue, hash_line
from orchestrator.domain.locations import decode_locations

# The fix reviewer reads the fixed code, and the test author needs only the function.
ROLES_WITH_LOCATIONS = (Role.ANALYZE, Role.REVIEW_ANALYSIS, Role.DEVELOP)

_MAX_MESSAGE_CHARACTERS = 600
_MAX_FLAGGED_TEXT_CHARACTERS = 60
_ANALYSIS_FIELDS = {
    Role.ANALYZE: ("decision", "cause", "plan", "files"),
    Role.REVIEW_ANALYSIS: ("decision", "cause", "plan", "tdd", "files", "changes_behaviour", "impact", "risks"),
    Role.CHARACTERIZE: ("plan", "tdd_reason", "changes_behaviour", "risks"),
    Role.DEVELOP: ("plan", "files", "changes_behaviour", "risks"),
    Role.REVIEW_FIX: ("plan", "files", "changes_behaviour", "risks"),
}


def build_issue_row(
    issue: Issue, analysis: Analysis | None, role: Role, lines: Sequence[str], is_executed: bool | None
) -> list[object]:
    """Return the fields of `issue` and `analysis` that `role` needs. `lines` are the redacted lines of its file."""
    row: list[object] = [issue.key, issue.line, issue.rule, redact_and_truncate(issue.message, _MAX_MESSAGE_CHARACTERS)]
    fields: dict[str, object] = {
        "type": issue.is_defect and issue.type,
        "quality": issue.quality in ("SECURITY", "RELIABILITY") and issue.quality,
        "framework": issue.rule_context,
        "tested": is_executed is not None and ("yes" if is_executed else "no"),
    }
    if role in ROLES_WITH_LOCATIONS:
        fields |= _describe_text_range(issue, lines) | {"secondary_lines": _group_secondary_lines(issue)}
    if analysis:
        fields |= {name: getattr(analysis, name) for name in _ANALYSIS_FIELDS[role]}
        if analysis.changes_behaviour:
            fields["impact"] = analysis.impact
    non_empty_fields = {name: value for name, value in fields.items() if value}
    return [*row, non_empty_fields] if non_empty_fields else row


def iter_secondary_lines(issue: Issue) -> Iterator[tuple[str, int, str]]:
    """Yield the path, the line number and the message of each secondary location of `issue`."""
    for line, message, relative_path in decode_locations(issue.locations).secondary_locations:
        if relative_path:
            yield posixpath.normpath(posixpath.join(posixpath.dirname(issue.path), relative_path)), line, message
        else:
            yield issue.path, (issue.line or 0) + line, message


def _group_secondary_lines(issue: Issue) -> dict[str, list[int | str]]:
    """Return the secondary lines of `issue` by message. A line in another file has the form "path:line"."""
    lines_by_message: dict[str, list[int | str]] = {}
    for path, line, message in iter_secondary_lines(issue):
        lines_by_message.setdefault(message or "related", []).append(line if path == issue.path else f"{path}:{line}")
    return lines_by_message


def _describe_text_range(issue: Issue, lines: Sequence[str]) -> dict[str, object]:
    """Return the one-based columns of the flagged text, and the text itself if it is a short part of one line."""
    text_range = decode_locations(issue.locations).text_range
    if not (text_range and issue.line and issue.line <= len(lines)):
        return {}
    line = lines[issue.line - 1].rstrip("\r")
    # The columns do not apply to a line that a patch has changed, or in which a secret is masked.
    if issue.line_hash and hash_line(line.encode(errors="replace")) != issue.line_hash:
        return {}
    start_column, end_line_offset, end_column = text_range
    if end_line_offset:
        return {"range": f"{issue.line}:{start_column + 1}-{issue.line + end_line_offset}:{end_column}"}
    flagged_text = line[start_column:end_column]
    if flagged_text.strip() in ("", line.strip()):
        return {}
    is_short = len(flagged_text) <= _MAX_FLAGGED_TEXT_CHARACTERS
    return {"columns": f"{start_column + 1}-{end_column}", "text": is_short and flagged_text}
