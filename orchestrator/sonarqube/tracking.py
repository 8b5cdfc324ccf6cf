"""SonarQube's issue tracking: which issues of a file's new analysis continue issues of its previous one.

An issue that continues none is new. The steps and their order are those of the server's `Tracker`.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from orchestrator.domain.issues import hash_line

_BLOCK_RADIUS = 5  # a block is a line with this many lines on each side
_MAX_LINE_PAIRS = 250_000


@dataclass(frozen=True, slots=True)
class TrackedIssue:
    rule: str
    line: int | None
    line_hash: str  # empty for a blank line, or an issue on the whole file
    message: str


@dataclass(frozen=True, slots=True)
class TrackedFile:
    issues: Sequence[TrackedIssue]
    line_hashes: Sequence[str] = ()  # without them, moved code is matched only by its own line


def hash_lines(content: bytes) -> list[str]:
    return [hash_line(line) or "" for line in content.splitlines()]


def match_issues(old_file: TrackedFile, new_file: TrackedFile) -> dict[int, int]:
    """Map the index of each issue in `new_file` that is not new to the index of its issue in `old_file`."""
    matcher = _IssueMatcher(old_file, new_file)
    matcher.match_by_key(attrgetter("rule", "line", "line_hash", "message"))
    matcher.match_by_key(attrgetter("rule", "line", "line_hash"))
    matcher.match_moved_lines()
    matcher.match_by_key(attrgetter("rule", "line_hash", "message"))
    matcher.match_by_key(attrgetter("rule", "line", "message"))
    matcher.match_by_key(attrgetter("rule", "line_hash"))
    return matcher.matches


class _IssueMatcher:
    def __init__(self, old_file: TrackedFile, new_file: TrackedFile) -> None:
        self.matches: dict[int, int] = {}
        self._old_hashes, self._new_hashes = old_file.line_hashes, new_file.line_hashes
        # The issues that are still unmatched, by index.
        self._old_issues, self._new_issues = dict(enumerate(old_file.issues)), dict(enumerate(new_file.issues))

    def match_by_key(self, get_key: Callable[[TrackedIssue], Hashable]) -> None:
        self._match_indexes(list(self._old_issues), list(self._new_issues), get_key)

    def match_moved_lines(self) -> None:
        old_indexes = _group_by_line(self._old_issues, len(self._old_hashes))
        new_indexes = _group_by_line(self._new_issues, len(self._new_hashes))
        old_lines_by_block = _find_unique_blocks(self._old_hashes, list(old_indexes))
        for block, new_line in _find_unique_blocks(self._new_hashes, list(new_indexes)).items():
            if old_line := old_lines_by_block.get(block):
                self._match_indexes(old_indexes.pop(old_line), new_indexes.pop(new_line), attrgetter("rule"))
        if len(old_indexes) * len(new_indexes) >= _MAX_LINE_PAIRS:
            return
        line_pairs = [
            (-run_length, abs(old_line - new_line), old_line, new_line)
            for old_line in old_indexes
            for new_line in new_indexes
            if (run_length := self._measure_common_run(old_line - 1, new_line - 1))
        ]
        for *_, old_line, new_line in sorted(line_pairs):
            self._match_indexes(old_indexes[old_line], new_indexes[new_line], attrgetter("rule"))

    def _match_indexes(
        self, old_indexes: list[int], new_indexes: list[int], get_key: Callable[[TrackedIssue], Hashable]
    ) -> None:
        candidates: dict[Hashable, deque[int]] = defaultdict(deque)
        for old_index in filter(self._old_issues.__contains__, old_indexes):
            candidates[get_key(self._old_issues[old_index])].append(old_index)
        for new_index in filter(self._new_issues.__contains__, new_indexes):
            if candidate_indexes := candidates.get(get_key(self._new_issues[new_index])):
                self.matches[new_index] = candidate_indexes.popleft()
                del self._old_issues[self.matches[new_index]], self._new_issues[new_index]

    def _measure_common_run(self, old_index: int, new_index: int) -> int:
        """Return the length of the run of equal lines that contains the two line indexes, or 0 if they differ."""
        old_hashes, new_hashes = self._old_hashes, self._new_hashes
        if old_hashes[old_index] != new_hashes[new_index]:
            return 0
        forward_offsets = range(1, min(len(old_hashes) - old_index, len(new_hashes) - new_index))
        backward_offsets = range(-1, -min(old_index, new_index) - 1, -1)
        run_length = 1
        for offsets in (forward_offsets, backward_offsets):
            for offset in offsets:
                if old_hashes[old_index + offset] != new_hashes[new_index + offset]:
                    break
                run_length += 1
        return run_length


def _group_by_line(issues: dict[int, TrackedIssue], line_count: int) -> dict[int, list[int]]:
    indexes_by_line = defaultdict(list)
    for index, issue in issues.items():
        if issue.line and issue.line <= line_count:
            indexes_by_line[issue.line].append(index)
    return indexes_by_line


def _find_unique_blocks(line_hashes: Sequence[str], line_numbers: list[int]) -> dict[tuple[str, ...], int]:
    """Map each block that surrounds exactly one of `line_numbers` to that line number."""
    padding = [""] * _BLOCK_RADIUS
    padded_hashes = [*padding, *line_hashes, *padding]
    blocks = [tuple(padded_hashes[number - 1 : number + 2 * _BLOCK_RADIUS]) for number in line_numbers]
    block_counts = Counter(blocks)
    return {block: number for block, number in zip(blocks, line_numbers, strict=True) if block_counts[block] == 1}
