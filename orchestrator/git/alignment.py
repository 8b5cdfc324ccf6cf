"""Aligns the lines of two versions of a file."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

type Match = tuple[int, int]  # the index of a line in the old version, and in the new one


def align_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> dict[int, int]:
    """Map the index of each unchanged line in `old_lines` to its index in `new_lines`.

    This is the patience diff algorithm, except that it prefers a substitution to a deletion plus an insertion. In
    repetitive code, that preference prevents matching an edited line with its unedited duplicate.
    """
    mapping: dict[int, int] = {}
    regions = [(0, len(old_lines), 0, len(new_lines))]
    while regions:
        old_start, old_end, new_start, new_end = regions.pop()
        while old_start < old_end and new_start < new_end and old_lines[old_start] == new_lines[new_start]:
            mapping[old_start] = new_start
            old_start, new_start = old_start + 1, new_start + 1
        while old_start < old_end and new_start < new_end and old_lines[old_end - 1] == new_lines[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
            mapping[old_end] = new_end
        old_region, new_region = old_lines[old_start:old_end], new_lines[new_start:new_end]
        if not (old_region and new_region):
            continue
        anchors = _match_unique_lines(old_region, new_region)
        matches = [(old_start + i, new_start + j) for i, j in anchors or _match_repeated_lines(old_region, new_region)]
        mapping.update(matches)
        if anchors:
            bounds = [(old_start - 1, new_start - 1), *matches, (old_end, new_end)]
            regions += [(i + 1, next_i, j + 1, next_j) for (i, j), (next_i, next_j) in pairwise(bounds)]
    return mapping


def get_edit_distance(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> int:
    """Return the number of line insertions, deletions and substitutions that turn `old_lines` into `new_lines`."""
    return _count_edits(align_lines(old_lines, new_lines).items(), len(old_lines), len(new_lines))


def _count_edits(matches: Iterable[Match], old_length: int, new_length: int) -> int:
    bounds = [(-1, -1), *sorted(matches), (old_length, new_length)]
    return sum(max(next_i - i, next_j - j) - 1 for (i, j), (next_i, next_j) in pairwise(bounds))


def _match_unique_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> list[Match]:
    """Return the longest increasing subsequence of the lines that occur exactly once in each version."""
    old_counts, new_counts = Counter(old_lines), Counter(new_lines)
    new_indexes = {line: j for j, line in enumerate(new_lines) if old_counts[line] == new_counts[line] == 1}
    tails: list[Match] = []
    predecessors: dict[Match, Match | None] = {}
    for match in ((i, new_indexes[line]) for i, line in enumerate(old_lines) if line in new_indexes):
        length = bisect_left(tails, match[1], key=lambda tail: tail[1])
        predecessors[match] = tails[length - 1] if length else None
        tails[length : length + 1] = [match]
    subsequence = []
    last_match = tails[-1] if tails else None
    while last_match:
        subsequence.append(last_match)
        last_match = predecessors[last_match]
    return subsequence[::-1]


def _match_repeated_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> list[Match]:
    length_delta = len(new_lines) - len(old_lines)
    diagonals = [
        [
            (i, i + offset)
            for i, line in enumerate(old_lines)
            if 0 <= i + offset < len(new_lines) and line == new_lines[i + offset]
        ]
        for offset in (0, length_delta)
    ]
    blocks = SequenceMatcher(None, old_lines, new_lines).get_matching_blocks()
    block_matches = [(i + offset, j + offset) for i, j, size in blocks for offset in range(size)]
    return min(
        *diagonals,
        block_matches,
        key=lambda matches: (_count_edits(matches, len(old_lines), len(new_lines)), -len(matches)),
    )
