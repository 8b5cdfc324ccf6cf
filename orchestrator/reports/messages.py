"""Formats the commit message and the pull-request text for one patch, or for a squash of thousands."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue
from orchestrator.domain.levels import LEVEL_DESCRIPTIONS
from orchestrator.redaction import redact
from orchestrator.reports.allowed_changes import describe_allowed_changes
from orchestrator.reports.assessment import list_checks, list_known_flaky_tests
from orchestrator.reports.levels import describe_api_changes, describe_level
from orchestrator.reports.text import (
    escape_markdown,
    format_code_span,
    format_count,
    join_names,
    to_single_line,
    truncate_line,
)

_MAX_SUBJECT_LENGTH = 72
# These limits keep a pull request far below GitHub's maximum of 65,536 characters.
_MAX_BULLET_COUNT = 30
_MAX_REFERENCE_COUNT = 100
_MAX_FIELD_LENGTH = 160


def format_commit_message(batches: Sequence[Batch]) -> str:
    bullets = [f"- {label}: {description}" for label, description in _describe_changes(_list_issues(batches))]
    trailers = [f"Issue: {to_single_line(key)}" for key in _list_references(batches)]
    paragraphs = (
        format_subject(batches),
        _format_summary(batches),
        _join_lines(bullets),
        _join_lines(trailers, _MAX_REFERENCE_COUNT, "Issue:"),
    )
    return redact("\n\n".join(paragraphs)) + "\n"


def format_pull_request(batches: Sequence[Batch]) -> str:
    bullets = [
        f"- {format_code_span(label)}: {escape_markdown(description)}"
        for label, description in _describe_changes(_list_issues(batches))
    ]
    sections = {
        "Summary": _format_summary(batches),
        "Changes": _join_lines(bullets),
        "Evidence": "\n".join(_format_evidence(batches)),
        "Test Plan": "\n".join(_format_test_plan(batches)),
        "Related": _join_code_spans(_list_references(batches), _MAX_REFERENCE_COUNT),
    }
    return "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items()) + "\n"


def format_subject(batches: Sequence[Batch]) -> str:
    issues = _list_issues(batches)
    rules = sorted({issue.rule.rpartition(":")[2] for issue in issues})
    prefix = f"fix({_get_commit_scope({issue.path for issue in issues})}): resolve"
    if len(issues) == 1:
        return truncate_line(f"{prefix} {rules[0]}, {issues[0].message.rstrip('.')}", _MAX_SUBJECT_LENGTH)
    subject = to_single_line(f"{prefix} {len(issues):,} findings of {', '.join(rules)}")
    if len(rules) <= 3 and len(subject) <= _MAX_SUBJECT_LENGTH:
        return subject
    return truncate_line(f"{prefix} {format_count(len(issues), 'static-analysis finding')}", _MAX_SUBJECT_LENGTH)


def format_location(issue: Issue) -> str:
    return f"{issue.path}:{issue.line}" if issue.line else issue.path


def _list_issues(batches: Sequence[Batch]) -> list[Issue]:
    return [issue for batch in batches for issue in batch.issues]


def _list_references(batches: Sequence[Batch]) -> list[str]:
    """Return the ticket keys and then the issue keys of `batches`, without duplicates."""
    tickets = [batch.ticket for batch in batches if batch.ticket]
    return list(dict.fromkeys([*tickets, *(key for batch in batches for key in batch.keys)]))


def _get_commit_scope(paths: set[str]) -> str:
    common_path = posixpath.commonpath([path.lstrip("/") for path in paths] or [""])
    return posixpath.splitext(posixpath.basename(common_path))[0].strip("_")[:24] or "quality"


def _format_summary(batches: Sequence[Batch]) -> str:
    issues = _list_issues(batches)
    file_count = len({issue.path for issue in issues})
    lines = [f"Fixes {format_count(len(issues), 'static-analysis finding')} in {format_count(file_count, 'file')}."]
    if change_count := sum(bool(issue.analysis and issue.analysis.get("changes_behaviour")) for issue in issues):
        lines.append(f"Behaviour changes intentionally for {format_count(change_count, 'finding')}.")
    if api_change_count := sum(len(batch.evidence.api_changes) for batch in batches):
        lines.append(f"Changes {format_count(api_change_count, 'public API member')} incompatibly.")
    if not_rescanned_count := sum(not issue.rescanned for issue in issues):
        lines.append(f"Not re-scanned: {format_count(not_rescanned_count, 'finding')}.")
    return "\n".join(lines)


def _describe_changes(issues: Sequence[Issue]) -> list[tuple[str, str]]:
    """Return a (label, description) pair per issue, or per rule if `issues` exceeds `_MAX_BULLET_COUNT`."""
    if len(issues) <= _MAX_BULLET_COUNT:
        changes = [(format_location(issue), f"{truncate_line(issue.message, 110)} ({issue.rule})") for issue in issues]
    else:
        first_messages = {issue.rule: issue.message for issue in reversed(issues)}
        rule_counts = Counter(issue.rule for issue in issues).most_common()
        changes = [(rule, f"{count:,} fixed, such as: {first_messages[rule]}") for rule, count in rule_counts]
    return [
        (truncate_line(label, _MAX_FIELD_LENGTH), truncate_line(description, _MAX_FIELD_LENGTH))
        for label, description in changes
    ]


def _format_evidence(batches: Sequence[Batch]) -> Iterator[str]:
    if len(batches) == 1:
        yield f"- `{batches[0].evidence_level}`: {escape_markdown(truncate_line(describe_level(batches[0]), 500))}"
    else:
        level_counts = Counter(batch.evidence_level for batch in batches)
        for level, description in LEVEL_DESCRIPTIONS.items():
            if level_counts[level]:
                yield f"- `{level}`, {level_counts[level]:,} of {len(batches):,} patches: {description}"
    if api_changes := [description for batch in batches for description in describe_api_changes(batch)]:
        yield _join_lines(
            [f"- **Public API:** {escape_markdown(truncate_line(change, _MAX_FIELD_LENGTH))}" for change in api_changes]
        )
    if allowed_changes := [description for batch in batches for description in describe_allowed_changes(batch)]:
        yield _join_lines([f"- **Allowed:** {escape_markdown(truncate_line(text, 500))}" for text in allowed_changes])


def _format_test_plan(batches: Sequence[Batch]) -> Iterator[str]:
    for checks in zip(*map(list_checks, batches), strict=True):  # `checks` has the same check of every batch
        result_counts = Counter(check.result for check in checks)
        has_passed = set(result_counts) == {"passed"}
        if len(checks) == 1:
            detail = truncate_line(checks[0].detail, 500)
            detail = detail if has_passed else f"{checks[0].result}. {detail}"
        else:
            detail = ", ".join(f"{result} for {count:,}" for result, count in result_counts.most_common())
            detail += f" of {len(checks):,} patches."
        yield f"- [{'x' if has_passed else ' '}] {checks[0].name}: {escape_markdown(detail)}"
    suites = [batch.evidence.suite for batch in batches if batch.evidence.suite and len(batches) > 1]
    for label, test_ids in (
        ("Failing without these patches too", {test_id for suite in suites for test_id in suite.old_failures}),
        ("Flaky", {test_id for suite in suites for test_id in list_known_flaky_tests(suite)}),
        ("Failed once, and passed on a rerun", {test_id for suite in suites for test_id in suite.passed_on_rerun}),
    ):
        if test_ids:
            yield f"- {label}: {_join_code_spans(sorted(test_ids), 10)}"


def _join_code_spans(names: Sequence[str], max_count: int) -> str:
    return join_names([format_code_span(truncate_line(name, _MAX_FIELD_LENGTH)) for name in names], max_count)


def _join_lines(lines: list[str], max_count: int = _MAX_BULLET_COUNT, prefix: str = "-") -> str:
    """Join the first `max_count` of `lines`. A last line that starts with `prefix` counts the omitted lines."""
    overflow_lines = [f"{prefix} and {len(lines) - max_count:,} more"] if len(lines) > max_count else []
    return "\n".join([*lines[:max_count], *overflow_lines])
