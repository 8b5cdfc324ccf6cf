"""Locates the edits of one file's patch in another version of that file, and applies or reverts them there.

git's three-way merge reports a conflict for adjacent lines and for moved code, and `git apply` accepts a duplicate of
the patched code at any offset. Here an edit conflicts only if its own lines have changed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto

from orchestrator.git.alignment import align_lines, get_edit_distance
from orchestrator.git.patches import CONTEXT_LINE_COUNT, Edit, FileDiff, FileVersion, split_lines

# Sentinel lines: with _START and _END around a file, an index equals a line number and each line has two neighbours.
_START, _END, _UNKNOWN = b"\0start\n", b"\0end\n", b"\0unknown\n"
# The numbers of context lines (before, after) to try, in order, when searching for moved code.
_CONTEXT_SIZES = ((3, 3), (1, 1), (3, 0), (0, 3), (1, 0), (0, 1))


class EditStatus(Enum):
    APPLIED = auto()
    PENDING = auto()
    CONFLICT = auto()  # the target has neither the edit's old lines nor its new lines


@dataclass(frozen=True, slots=True)
class LocatedEdit:
    edit: Edit
    status: EditStatus
    line: int = 0  # in the target version; 0 for a conflict or a whole-file change
    restored_lines: tuple[bytes, ...] = ()  # for a conflict: removed lines that the target has, ignoring whitespace


class FileRebase:
    def __init__(self, diff: FileDiff, blobs: Mapping[str, bytes]) -> None:
        """`blobs` maps object ids to contents. If it lacks `diff.old_id`, only the lines in the hunks are known."""
        self.diff = diff
        old_content = blobs.get(diff.old_id) if diff.old_mode else b""
        self._is_complete = old_content is not None
        self._old_lines = _get_hunk_lines(diff) if old_content is None else _split_lines_with_sentinels(old_content)
        self._new_lines = _replace_ranges(
            self._old_lines, [(edit.old_line, edit.removed, edit.added) for edit in diff.edits]
        )
        self._is_whole_file = not (diff.edits and diff.old_mode and diff.new_mode)
        self.new_content = blobs.get(diff.new_id)
        if self.new_content is None and self._is_complete and not diff.is_binary:
            self.new_content = b"".join(self._new_lines[1:-1])

    def locate_edits(self, target_version: FileVersion | None) -> list[LocatedEdit]:
        diff = self.diff
        if self._is_whole_file or target_version is None:
            return [
                LocatedEdit(edit, self._get_file_status(target_version)) for edit in diff.edits or [Edit(0, 0, (), ())]
            ]
        if target_version.object_id == diff.old_id:
            return [LocatedEdit(edit, EditStatus.PENDING, edit.old_line) for edit in diff.edits]
        if target_version.object_id == diff.new_id:
            return [LocatedEdit(edit, EditStatus.APPLIED, edit.new_line) for edit in diff.edits]
        target_lines = _split_lines_with_sentinels(target_version.content)
        old_alignment, new_alignment = (
            _Alignment(source_lines, target_lines, is_complete=self._is_complete)
            for source_lines in (self._old_lines, self._new_lines)
        )
        located_edits = []
        for edit in diff.edits:
            located_edit = _locate_edit(edit, old_alignment, new_alignment)
            # One edit can contain the fixes of several issues, and `target_version` may have only a subset.
            line_edits = (
                [_locate_edit(line_edit, old_alignment, new_alignment) for line_edit in edit.split_by_line()]
                if not located_edit.line
                else []
            )
            located_edits += (
                line_edits if line_edits and all(line_edit.line for line_edit in line_edits) else [located_edit]
            )
        return located_edits

    def apply_edits(self, target_version: FileVersion | None, edits: Sequence[LocatedEdit]) -> FileVersion | None:
        """Return `target_version` with the pending `edits` applied. Raise `EditConflictError` on a conflict."""
        pending_edits = [located_edit for located_edit in edits if located_edit.status is not EditStatus.APPLIED]
        if any(located_edit.status is EditStatus.CONFLICT for located_edit in pending_edits):
            raise EditConflictError
        if not pending_edits:
            return target_version
        diff = self.diff
        if self._is_whole_file or target_version is None:
            if diff.new_mode is None:
                return None
            if self.new_content is None:
                raise EditConflictError
            return FileVersion.from_content(diff.new_mode, self.new_content, len(diff.new_id))
        replacements = [
            (located_edit.line, located_edit.edit.removed, located_edit.edit.added) for located_edit in pending_edits
        ]
        return _apply_replacements(
            target_version, replacements, diff.new_mode if diff.new_mode != diff.old_mode else None
        )

    def revert_edits(self, target_version: FileVersion | None, edits: Sequence[LocatedEdit]) -> FileVersion | None:
        """Return `target_version` with the applied `edits` reverted. A whole-file change is not reverted."""
        applied_edits = [
            located_edit for located_edit in edits if located_edit.status is EditStatus.APPLIED and located_edit.line
        ]
        replacements = [
            (located_edit.line, located_edit.edit.added, located_edit.edit.removed) for located_edit in applied_edits
        ]
        try:
            return (
                _apply_replacements(target_version, replacements, None)
                if target_version and replacements
                else target_version
            )
        except EditConflictError:
            return target_version

    def is_line_removed(
        self, target_version: FileVersion, predicate: Callable[[bytes], bool], reference_line: int
    ) -> bool:
        """Return whether `target_version` lacks the old line nearest to `reference_line` that matches `predicate`."""
        target_lines = _split_lines_with_sentinels(target_version.content)
        candidates = [line_number for line_number, line in enumerate(self._old_lines) if predicate(line)]
        if len(candidates) <= sum(map(predicate, target_lines)):
            return False
        line_number = min(candidates, key=lambda candidate: abs(candidate - reference_line))
        alignment = _Alignment(self._old_lines, target_lines, is_complete=self._is_complete)
        return not (alignment.find_aligned_line(line_number, 1) or alignment.find_moved_line(line_number, 1))

    def _get_file_status(self, target_version: FileVersion | None) -> EditStatus:
        diff = self.diff
        if target_version is None:
            if diff.new_mode is None:
                return EditStatus.APPLIED
            return EditStatus.CONFLICT if diff.old_mode else EditStatus.PENDING
        if (target_version.mode, target_version.object_id) == (diff.new_mode, diff.new_id):
            return EditStatus.APPLIED
        return EditStatus.PENDING if target_version.object_id == diff.old_id else EditStatus.CONFLICT


class EditConflictError(Exception):
    """The edits cannot be applied to the target version."""


class _Alignment:
    """One side of a patch (`source_lines`), aligned with the lines of the target version."""

    def __init__(self, source_lines: list[bytes], target_lines: list[bytes], *, is_complete: bool) -> None:
        self.source_lines, self.target_lines = source_lines, target_lines
        # Incomplete `source_lines` would align with any duplicate, so only `find_moved_line` can locate them.
        self._mapping = (
            align_lines(source_lines, target_lines)
            if is_complete
            else {0: 0, len(source_lines) - 1: len(target_lines) - 1}
        )

    def find_aligned_line(self, start_index: int, line_count: int) -> int | None:
        """Return the target line of `line_count` lines at `start_index`, or the insertion point for 0 lines."""
        if line_count:
            line = self._mapping.get(start_index, 0)
            return (
                line
                if all(self._mapping.get(start_index + offset) == line + offset for offset in range(line_count))
                else None
            )
        source_gap, target_gap = self.get_gap_ranges(start_index, 0)
        if len(target_gap) > len(source_gap):
            return None
        if source_gap.start == start_index:
            return target_gap.start
        return target_gap.stop if source_gap.stop == start_index else None

    def find_moved_line(self, start_index: int, line_count: int) -> int | None:
        """Like `find_aligned_line`, for a range that, with its context, occurs exactly once in each version."""
        for before_count, after_count in _CONTEXT_SIZES if line_count else _CONTEXT_SIZES[:2]:
            pattern_start = max(0, start_index - before_count)
            context = (
                self.source_lines[pattern_start:start_index]
                + self.source_lines[start_index + line_count : start_index + line_count + after_count]
            )
            pattern = self.source_lines[pattern_start : start_index + line_count + after_count]
            if any(line.strip() for line in context) and len(_find_occurrences(pattern, self.source_lines)) == 1:
                matches = _find_occurrences(pattern, self.target_lines)
                if len(matches) == 1:
                    return matches[0] + start_index - pattern_start
        return None

    def get_gap_ranges(self, start_index: int, line_count: int) -> tuple[range, range]:
        """Return the unaligned source and target ranges around `line_count` lines at `start_index`."""
        left_index = next(index for index in range(start_index - 1, -1, -1) if index in self._mapping)
        right_index = next(
            index for index in range(start_index + line_count, len(self.source_lines)) if index in self._mapping
        )
        return range(left_index + 1, right_index), range(self._mapping[left_index] + 1, self._mapping[right_index])

    def get_gap_lines(self, start_index: int, line_count: int) -> tuple[list[bytes], list[bytes]]:
        source_gap, target_gap = self.get_gap_ranges(start_index, line_count)
        return [self.source_lines[index] for index in source_gap], [self.target_lines[index] for index in target_gap]


def _locate_edit(edit: Edit, old_alignment: _Alignment, new_alignment: _Alignment) -> LocatedEdit:
    old_range, new_range = (edit.old_line, len(edit.removed)), (edit.new_line, len(edit.added))
    pending_line, applied_line = (
        old_alignment.find_aligned_line(*old_range),
        new_alignment.find_aligned_line(*new_range),
    )
    expected_lines, actual_lines = new_alignment.get_gap_lines(*new_range)
    if not edit.added:
        # A deletion adds no line to search for, and its lines may have been rewritten or moved instead of deleted.
        candidates = [*edit.removed, *expected_lines]
        closest_matches = (
            match for line in actual_lines if applied_line for match in get_close_matches(line, candidates, 1)
        )
        if any(match not in expected_lines for match in closest_matches):
            applied_line = None
        if not pending_line and (moved_line := old_alignment.find_moved_line(*old_range)):
            return LocatedEdit(edit, EditStatus.PENDING, moved_line)
    if not edit.removed:
        if applied_line and applied_line in old_alignment.get_gap_ranges(*old_range)[1]:
            return LocatedEdit(edit, EditStatus.APPLIED, applied_line)
        if not applied_line and (moved_line := new_alignment.find_moved_line(*new_range)):
            return LocatedEdit(edit, EditStatus.APPLIED, moved_line)
    if not (pending_line or applied_line):
        pending_line, applied_line = (
            old_alignment.find_moved_line(*old_range),
            new_alignment.find_moved_line(*new_range),
        )
    if pending_line and applied_line:  # repetitive code: choose the side with the smaller edit distance to the target
        edited_lines = _replace_ranges(old_alignment.source_lines, [(edit.old_line, edit.removed, edit.added)])
        if get_edit_distance(edited_lines, old_alignment.target_lines) < get_edit_distance(
            old_alignment.source_lines, old_alignment.target_lines
        ):
            pending_line = None
    if pending_line:
        return LocatedEdit(edit, EditStatus.PENDING, pending_line)
    if applied_line:
        return LocatedEdit(edit, EditStatus.APPLIED, applied_line)
    extra_lines = Counter(map(_strip_whitespace, actual_lines)) - Counter(map(_strip_whitespace, expected_lines))
    restored_lines = tuple(line for line in edit.removed if _strip_whitespace(line) in extra_lines)
    return LocatedEdit(edit, EditStatus.CONFLICT, restored_lines=restored_lines)


type _Replacement = tuple[int, Sequence[bytes], Sequence[bytes]]  # start index, old lines, new lines


def _apply_replacements(
    file_version: FileVersion, replacements: Iterable[_Replacement], mode: str | None
) -> FileVersion:
    lines = _replace_ranges(_split_lines_with_sentinels(file_version.content), replacements)[1:-1]
    if not all(line.endswith(b"\n") for line in lines[:-1]):
        raise EditConflictError  # two lines would be joined
    return FileVersion.from_content(mode or file_version.mode, b"".join(lines), len(file_version.object_id))


def _replace_ranges(lines: list[bytes], replacements: Iterable[_Replacement]) -> list[bytes]:
    edited_lines: list[bytes] = []
    next_index = 0
    for start_index, old_lines, new_lines in sorted(
        replacements, key=lambda replacement: (replacement[0], len(replacement[1]))
    ):
        if start_index < next_index:
            raise EditConflictError
        edited_lines += [*lines[next_index:start_index], *new_lines]
        next_index = start_index + len(old_lines)
    return edited_lines + lines[next_index:]


def _split_lines_with_sentinels(content: bytes) -> list[bytes]:
    return [_START, *split_lines(content), _END]


def _get_hunk_lines(diff: FileDiff) -> list[bytes]:
    last_line = max(diff.old_lines, default=0)
    lines = [diff.old_lines.get(line_number, _UNKNOWN) for line_number in range(1, last_line + 1)]
    edits_end = max((edit.old_line + len(edit.removed) for edit in diff.edits), default=0)
    reaches_end = last_line + 1 - edits_end < CONTEXT_LINE_COUNT
    return [_START, *lines, *([] if reaches_end else [_UNKNOWN]), _END]


def _find_occurrences(pattern: list[bytes], lines: list[bytes]) -> list[int]:
    first_line, length = pattern[0], len(pattern)
    return [
        index for index, line in enumerate(lines) if line == first_line and lines[index : index + length] == pattern
    ]


def _strip_whitespace(line: bytes) -> bytes:
    return b"".join(line.split())
