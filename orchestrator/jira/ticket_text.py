"""Formats ticket text as Jira wiki markup. Untrusted text appears only inside `{noformat}` blocks."""

import re
from collections.abc import Sequence

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue
from orchestrator.domain.levels import LEVEL_DESCRIPTIONS
from orchestrator.jira.classification import get_most_severe_issue
from orchestrator.redaction import redact, redact_message

PATCH_COMMENT_PREFIX = "A checked patch is ready"  # also identifies sonar's comments on existing tickets
REVERTED_COMMENT = "Reopened, because the base branch no longer has a fix that was merged for this ticket."

# Jira counts UTF-16 code units. It allows 255 in a summary, and 32,767 in a description or comment.
_MAX_SUMMARY_CODE_UNITS = 254
_MAX_TOTAL_BLOCK_CODE_UNITS = 30_000
_MAX_BLOCK_CODE_UNITS = 4_000
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def format_summary(issues: Sequence[Issue]) -> str:
    issue = get_most_severe_issue(issues)
    suffix = f" (and {len(issues) - 1} more)" if len(issues) > 1 else ""
    summary = f"[SonarQube][{issue.severity}] {redact_message(issue.rule, issue.message)}"
    single_line = " ".join(_CONTROL_CHARACTER_PATTERN.sub(" ", summary).split())
    return _truncate_text(single_line, _MAX_SUMMARY_CODE_UNITS - len(suffix)) + suffix


def format_description(batch: Batch, *, may_contain_secret: bool) -> str:
    analyses = {} if may_contain_secret else {analysis.key: analysis for analysis in batch.analyses}
    entries = []
    for issue in batch.issues:
        lines = [_format_location(issue), redact_message(issue.rule, issue.message)]
        lines += [f"{issue.rule}, {issue.severity}, {issue.type}", f"Issue {issue.key} of {issue.project}"]
        if analysis := analyses.get(issue.key):
            lines += [f"Cause: {analysis.cause}", f"Plan: {analysis.plan}"]
        entries.append("\n".join(lines))
    return (
        "Static analysis reports the following. The patch and its reports are attached here "
        f"once they have passed their checks.\n\n{_format_noformat_blocks(entries)}"
    )


def format_patch_comment(
    batch: Batch,
    *,
    patch_filename: str,
    approval_report_filename: str | None,
    replaced_filename: str | None,
    instructions: Sequence[str],
) -> str:
    """Return the comment for a new patch. Generated filenames need no escaping; status names in `instructions` do."""
    sentences = [f"{PATCH_COMMENT_PREFIX}: [^{patch_filename}]."]
    if replaced_filename:
        sentences.append(f"It replaces [^{replaced_filename}] and needs a new decision.")
    if approval_report_filename:
        sentences.append(f"Read [^{approval_report_filename}] first.")
    sentences.append(f"Evidence: *{batch.evidence_level}*. {LEVEL_DESCRIPTIONS[batch.evidence_level]}")
    if batch.evidence.api_changes:
        sentences.append("*It changes a public API.*")
    if not batch.rescanned:
        sentences.append("*Not every issue in it was re-scanned.*")
    if instructions:
        sentences.append(
            f'If this ticket has another patch, also comment "approve {patch_filename}" or "reject {patch_filename}", '
            "without the quotes and at the start of a line."
        )
    issue_list = "\n".join(f"{_format_location(issue)}  {issue.rule}" for issue in batch.issues)
    entries = ["\n".join(instructions), issue_list] if instructions else [issue_list]
    return f"{' '.join(sentences)}\n{_format_noformat_blocks(entries)}"


def format_withheld_patch(batch: Batch) -> str:
    return (
        "This patch and its reports may contain a secret, so they are not uploaded to Jira.\n"
        f"`sonar diff {batch.keys[0]}` in {batch.owner}'s workspace shows it. Its digest is {batch.digest}.\n"
    )


def format_link_comment(ticket_key: str) -> str:
    """Return a comment that refers to `ticket_key`. If its wording changes, `JiraProject.link_ticket` reposts it."""
    key_block = _format_noformat_block(ticket_key)
    return f"The patch for this ticket's issues is attached to another ticket. Approve or reject it there:\n{key_block}"


def _format_location(issue: Issue) -> str:
    return f"{issue.path}:{issue.line}" if issue.line else issue.path


def _format_noformat_blocks(entries: Sequence[str]) -> str:
    blocks: list[str] = []
    remaining_code_units = _MAX_TOTAL_BLOCK_CODE_UNITS
    for block in map(_format_noformat_block, entries):
        remaining_code_units -= _count_code_units(block) + 1
        if remaining_code_units < 0:
            blocks.append(f"There are {len(entries) - len(blocks)} more. The reports list them all.")
            break
        blocks.append(block)
    return "\n".join(blocks)


def _format_noformat_block(text: str) -> str:
    printable_text = _CONTROL_CHARACTER_PATTERN.sub("", redact(text))
    # The zero-width space keeps a `{noformat}` in the text from closing the block.
    escaped_text = re.sub(r"(?i)\{(?=\s*noformat)", "{\N{ZERO WIDTH SPACE}", printable_text)
    return f"{{noformat}}\n{_truncate_text(escaped_text, _MAX_BLOCK_CODE_UNITS)}\n{{noformat}}"


def _count_code_units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _truncate_text(text: str, max_code_units: int) -> str:
    if _count_code_units(text) <= max_code_units:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (max_code_units - 1)].decode("utf-16-le", "ignore") + "…"
