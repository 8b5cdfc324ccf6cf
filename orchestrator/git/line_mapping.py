"""Maps reported line numbers to a changed file: by line content, or through the hunks of a diff."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from orchestrator.domain.issues import ReportedLine, hash_line
from orchestrator.git.line_history import STALE_LINE_STATES, pair_nearest_lines
from orchestrator.git.patches import Hunk

_MAX_SAMPLED_LINES = 20


def estimate_line_numbers(
    issues: Sequence[ReportedLine], content: bytes, sibling_issues: Iterable[ReportedLine] = ()
) -> dict[str, int | None]:
    """Return by key the line in `content` of each of `issues` whose code still exists, without using git history.

    The file's `sibling_issues` are mapped too, so that no issue is mapped to another issue's equal line.
    """
    lines = content.splitlines()
    hashed_issues = [(issue, issue.line) for issue in issues if issue.line and issue.line_hash]
    unhashed_lines = {issue.key: issue.line for issue in issues if not (issue.line and issue.line_hash)}
    unhashed_lines = {key: line for key, line in unhashed_lines.items() if (line or 0) <= len(lines) + 1}
    hashed_siblings = [
        (sibling_issue, sibling_issue.line)
        for sibling_issue in exclude_issues(sibling_issues, issues)
        if sibling_issue.line and sibling_issue.line_hash
    ]
    if not has_moved_lines(issues, lines, [sibling_issue for sibling_issue, _ in hashed_siblings]):
        return unhashed_lines | {issue.key: line for issue, line in hashed_issues}

    new_lines = defaultdict(list)  # by hash
    for line_number, line_text in enumerate(lines, 1):
        new_lines[hash_line(line_text)].append(line_number)
    old_lines: dict[str | None, set[int]] = defaultdict(set)
    for issue, line in (*hashed_issues, *hashed_siblings):
        old_lines[issue.line_hash].add(line)
    # A line that is unique before and after shows the shift of its surroundings, which distinguishes equal lines.
    shifts = {
        line: new_lines[issue.line_hash][0] - line
        for issue, line in (*hashed_issues, *hashed_siblings)
        if len(old_lines[issue.line_hash]) == len(new_lines[issue.line_hash]) == 1
    }
    pairs = {
        line_hash: _pair_equal_lines(sorted(line_numbers), new_lines[line_hash], shifts)
        for line_hash, line_numbers in old_lines.items()
    }
    return unhashed_lines | {
        issue.key: pairs[issue.line_hash][line] for issue, line in hashed_issues if line in pairs[issue.line_hash]
    }


def has_moved_lines(
    issues: Sequence[ReportedLine], lines: Sequence[bytes], sibling_issues: Iterable[ReportedLine]
) -> bool:
    """Return whether any of `issues`, or of `sibling_issues` with an equal hash, has moved in `lines`."""
    hashes = {issue.line_hash for issue in issues}
    same_hash_siblings = [
        sibling_issue
        for sibling_issue in sibling_issues
        if sibling_issue.line_hash in hashes and sibling_issue.state not in STALE_LINE_STATES
    ]
    return any(
        issue.line > len(lines) or hash_line(lines[issue.line - 1]) != issue.line_hash
        for issue in (*issues, *exclude_issues(same_hash_siblings, issues))
        if issue.line and issue.line_hash
    )


def exclude_issues(locations: Iterable[ReportedLine], issues: Sequence[ReportedLine]) -> list[ReportedLine]:
    keys = {issue.key for issue in issues}
    return [location for location in locations if location.key not in keys]


def map_line(line: int, line_hash: str | None, hunks: Iterable[Hunk]) -> int:
    """Return the number of `line` after `hunks`, which have no context. A rewritten line maps into its replacement."""
    shift = 0
    for hunk in hunks:
        first_line = hunk.old_start + (not hunk.old_count)
        if line < first_line:
            break
        if line < first_line + hunk.old_count:
            added_lines = [line_text[1:].rstrip(b"\r") for line_text in hunk.lines if line_text.startswith(b"+")]
            equal_offsets = [
                offset for offset, line_text in enumerate(added_lines) if hash_line(line_text) == line_hash
            ]
            offsets = equal_offsets or range(len(added_lines))
            return max(1, hunk.new_start + min(offsets, key=lambda offset: abs(offset - line + first_line), default=0))
        shift += hunk.new_count - hunk.old_count
    return line + shift


def _pair_equal_lines(old_lines: list[int], new_lines: list[int], shifts: dict[int, int]) -> dict[int, int]:
    """Pair `old_lines` and `new_lines`, the line numbers of one text, using each new line at most once."""
    if len(old_lines) == len(new_lines):
        return dict(zip(old_lines, new_lines, strict=True))
    # With no unique line as a reference, use the smallest shift that matches the most lines.
    shift_counts = Counter(new_line - old_line for old_line in old_lines[:_MAX_SAMPLED_LINES] for new_line in new_lines)
    default_shift = min(shift_counts, key=lambda shift: (-shift_counts[shift], abs(shift)), default=0)

    def get_nearest_shift(line: int) -> int:
        return shifts.get(min(shifts, key=lambda unique_line: abs(unique_line - line), default=0), default_shift)

    return pair_nearest_lines({line: line + get_nearest_shift(line) for line in old_lines}, new_lines)
