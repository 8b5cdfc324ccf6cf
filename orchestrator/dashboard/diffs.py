"""Converts a patch to display rows, and attaches each finding to the line on which it was reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import count, repeat
from typing import Literal, NamedTuple

from markupsafe import Markup

from orchestrator.dashboard.highlighting import Span, find_changed_spans, find_lexer, render_line
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import ChangedLines, Evidence
from orchestrator.domain.issues import Issue
from orchestrator.git.patches import Hunk
from orchestrator.reports.changes import FileChange
from orchestrator.reports.text import sanitize_text

_CSS_CLASS_BY_PREFIX = {"+": "add", "-": "del", " ": "context"}
_MIN_REINDENTED_LINE_COUNT = 3  # in a shorter block, the indentation may be the fix itself, so it is highlighted

type _FindingsByLine = dict[int | None, list[Issue]]
type LineStatus = Literal["equivalent", "executed", "unexecuted"]
# By line prefix: the status of each successive removed or added line. None means not executable or not measured.
type _LineStatuses = Mapping[str, Iterator[LineStatus | None]]


class DiffLine(NamedTuple):
    css_class: str
    old_number: int | None
    new_number: int | None
    html: Markup
    findings: list[Issue]
    status: LineStatus | None


@dataclass(frozen=True, slots=True)
class DiffHunk:
    lines: list[DiffLine]

    @property
    def changed_lines(self) -> list[DiffLine]:
        return [line for line in self.lines if (line.old_number is None) != (line.new_number is None)]

    @property
    def findings(self) -> list[Issue]:
        return [issue for line in self.lines for issue in line.findings]

    @property
    def is_equivalent(self) -> bool:
        return {line.status for line in self.changed_lines} == {"equivalent"}


@dataclass(frozen=True, slots=True)
class FileDiff:
    change: FileChange
    hunks: list[DiffHunk]
    findings_outside_hunks: list[Issue]  # includes the findings that have no line


def build_file_diffs(batch: Batch, changes: list[FileChange], *, highlight_syntax: bool) -> list[FileDiff]:
    """Return a diff for each changed or flagged file, with the flagged files first."""
    findings_by_path: dict[str, _FindingsByLine] = defaultdict(dict)
    for issue in batch.issues:
        findings_by_path[issue.path].setdefault(batch.evidence.lines.get(issue.key, issue.line), []).append(issue)
    unchanged_paths = sorted(findings_by_path.keys() - {change.path for change in changes})
    changes = [*changes, *(FileChange(path, "unchanged", [], 0, 0, []) for path in unchanged_paths)]
    diffs = []
    for change in sorted(changes, key=lambda change: change.path not in findings_by_path):
        remaining_findings = findings_by_path[change.path]
        lexer_path = change.path if highlight_syntax else None
        statuses = _iterate_line_statuses(batch.evidence, change.path)
        hunks = [DiffHunk(list(_build_lines(hunk, lexer_path, remaining_findings, statuses))) for hunk in change.hunks]
        diffs.append(FileDiff(change, hunks, [issue for issues in remaining_findings.values() for issue in issues]))
    return diffs


def _iterate_line_statuses(evidence: Evidence, path: str) -> _LineStatuses:
    equivalence, coverage = evidence.equivalence.get(path), evidence.coverage.get(path)
    if equivalence and equivalence.is_equivalent:
        return dict.fromkeys("-+", repeat("equivalent"))
    lines_by_status: dict[LineStatus, ChangedLines] = {}  # a later entry takes precedence
    if coverage:
        lines_by_status |= {"executed": coverage.executed, "unexecuted": coverage.unexecuted}
    if equivalence:
        lines_by_status["equivalent"] = equivalence.lines
    removed_statuses = {index: status for status, lines in lines_by_status.items() for index in lines.removed}
    added_statuses = {index: status for status, lines in lines_by_status.items() for index in lines.added}
    return {"-": map(removed_statuses.get, count()), "+": map(added_statuses.get, count())}


def _build_lines(
    hunk: Hunk, lexer_path: str | None, remaining_findings: _FindingsByLine, statuses: _LineStatuses
) -> Iterator[DiffLine]:
    """Yield the rows of `hunk`. Consume the entries of `remaining_findings` and `statuses` that belong to them."""
    lexer = find_lexer(lexer_path) if lexer_path else None
    lines = [sanitize_text(line.decode(errors="replace").removesuffix("\r")) for line in hunk.lines]
    changed_spans, reindented_indexes = _compare_lines(lines)
    old_number, new_number = hunk.old_start, hunk.new_start
    for index, line in enumerate(lines):
        prefix = line[:1]
        is_in_old_file, is_in_new_file = prefix in " -", prefix in " +"
        yield DiffLine(
            css_class=_CSS_CLASS_BY_PREFIX.get(prefix, "note") + " reindented" * (index in reindented_indexes),
            old_number=old_number if is_in_old_file else None,
            new_number=new_number if is_in_new_file else None,
            html=render_line(line[1:], lexer if is_in_old_file or is_in_new_file else None, changed_spans.get(index)),
            findings=remaining_findings.pop(old_number, []) if is_in_old_file else [],
            status=next(statuses[prefix]) if prefix in statuses else None,
        )
        old_number, new_number = old_number + is_in_old_file, new_number + is_in_new_file


def _compare_lines(lines: list[str]) -> tuple[dict[int, Span | None], set[int]]:
    """Pair the removed and added `lines` of a hunk.

    Return the changed span of each paired line by index, and the indexes of the lines that were only re-indented.
    """
    old_indexes, new_indexes = (
        [index for index, line in enumerate(lines) if line[:1] in (" ", prefix)] for prefix in "-+"
    )
    unindented_lines = [line[1:].lstrip() for line in lines]
    matcher = SequenceMatcher(
        None, [unindented_lines[index] for index in old_indexes], [unindented_lines[index] for index in new_indexes]
    )
    spans_by_index: dict[int, Span | None] = {}
    reindented_indexes: set[int] = set()
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        if old_stop - old_start != new_stop - new_start:
            continue
        for old_index, new_index in zip(old_indexes[old_start:old_stop], new_indexes[new_start:new_stop], strict=True):
            old_line, new_line = lines[old_index], lines[new_index]
            if old_line.startswith("-") and new_line.startswith("+"):
                spans_by_index[old_index], spans_by_index[new_index] = find_changed_spans(old_line[1:], new_line[1:])
                if tag == "equal":
                    reindented_indexes |= {old_index, new_index}
    if len(reindented_indexes) < 2 * _MIN_REINDENTED_LINE_COUNT:
        return spans_by_index, set()
    return {
        index: span for index, span in spans_by_index.items() if index not in reindented_indexes
    }, reindented_indexes
