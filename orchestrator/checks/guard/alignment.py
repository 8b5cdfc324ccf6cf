"""A line diff based on the patience algorithm. Unlike `difflib`, it is not quadratic on long, repetitive files."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_MAX_RECURSION_DEPTH = 8  # each recursion level reads every line at most once


class Hunk(NamedTuple):
    """A change that replaces the lines in `old_range` with the lines in `new_range`."""

    old_range: range
    new_range: range

    def split_by_line(self) -> list[Hunk]:
        """Split a hunk with equally long sides into one hunk per line. Any other hunk stays whole."""
        if len(self.old_range) != len(self.new_range):
            return [self]
        pairs = zip(self.old_range, self.new_range, strict=True)
        return [
            Hunk(range(old_index, old_index + 1), range(new_index, new_index + 1)) for old_index, new_index in pairs
        ]


def compute_hunks(old_lines: Sequence[Hashable], new_lines: Sequence[Hashable]) -> list[Hunk]:
    """Return the hunks in line order. The lines between hunks are equal in `old_lines` and `new_lines`."""
    return list(_iter_hunks(old_lines, new_lines, range(len(old_lines)), range(len(new_lines)), _MAX_RECURSION_DEPTH))


def _iter_hunks(
    old_lines: Sequence[Hashable],
    new_lines: Sequence[Hashable],
    old_range: range,
    new_range: range,
    remaining_depth: int,
) -> Iterator[Hunk]:
    prefix_length = _count_common_lines(old_lines, new_lines, old_range, new_range)
    old_range, new_range = old_range[prefix_length:], new_range[prefix_length:]
    if suffix_length := _count_common_lines(old_lines, new_lines, old_range[::-1], new_range[::-1]):
        old_range, new_range = old_range[:-suffix_length], new_range[:-suffix_length]
    anchors = (
        _find_anchors(old_lines, new_lines, old_range, new_range) if old_range and new_range and remaining_depth else []
    )
    if not anchors:
        if old_range or new_range:
            yield Hunk(old_range, new_range)
        return
    old_start, new_start = old_range.start, new_range.start
    for old_stop, new_stop in [*anchors, (old_range.stop, new_range.stop)]:
        if old_start < old_stop or new_start < new_stop:
            yield from _iter_hunks(
                old_lines, new_lines, range(old_start, old_stop), range(new_start, new_stop), remaining_depth - 1
            )
        old_start, new_start = old_stop + 1, new_stop + 1


def _count_common_lines(
    old_lines: Sequence[Hashable], new_lines: Sequence[Hashable], old_range: range, new_range: range
) -> int:
    for common_count, (old_index, new_index) in enumerate(zip(old_range, new_range, strict=False)):
        if old_lines[old_index] != new_lines[new_index]:
            return common_count
    return min(len(old_range), len(new_range))


def _find_anchors(
    old_lines: Sequence[Hashable], new_lines: Sequence[Hashable], old_range: range, new_range: range
) -> list[tuple[int, int]]:
    """Return index pairs of equal lines, preferring unique lines, then equally frequent lines, then any."""
    old_indexes_by_line, new_indexes_by_line = (
        _group_indexes_by_line(old_lines, old_range),
        _group_indexes_by_line(new_lines, new_range),
    )
    common_line_indexes = [
        (indexes, new_indexes_by_line[line])
        for line, indexes in old_indexes_by_line.items()
        if line in new_indexes_by_line
    ]
    equally_frequent_line_indexes = [
        (old_indexes, new_indexes)
        for old_indexes, new_indexes in common_line_indexes
        if len(old_indexes) == len(new_indexes)
    ]
    unique_line_indexes = [
        (old_indexes, new_indexes)
        for old_indexes, new_indexes in equally_frequent_line_indexes
        if len(old_indexes) == 1
    ]
    index_pairs = [
        pair
        for old_indexes, new_indexes in unique_line_indexes or equally_frequent_line_indexes or common_line_indexes
        for pair in zip(old_indexes, new_indexes, strict=False)
    ]
    return _find_longest_increasing_subsequence(sorted(index_pairs))


def _group_indexes_by_line(lines: Sequence[Hashable], index_range: range) -> dict[Hashable, list[int]]:
    indexes_by_line = defaultdict(list)
    for index in index_range:
        indexes_by_line[lines[index]].append(index)
    return indexes_by_line


def _find_longest_increasing_subsequence(index_pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest subsequence of the sorted `index_pairs` whose second elements increase."""
    tails: list[int] = []
    ranks = []
    for _, new_index in index_pairs:
        rank = bisect_left(tails, new_index)
        tails[rank : rank + 1] = [new_index]
        ranks.append(rank)
    subsequence: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(index_pairs), reversed(ranks), strict=True):
        if rank == len(tails) - 1 - len(subsequence):
            subsequence.append(pair)
    return subsequence[::-1]
