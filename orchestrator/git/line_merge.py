"""A three-way merge by lines. Unlike `git merge-file`, it merges adjacent changes and ignores line endings."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple


class _Edit(NamedTuple):
    """Replaces the base's lines from index `start` to `end` (exclusive) with `lines`."""

    start: int
    end: int
    lines: list[bytes]

    def overlaps_edit(self, other_edit: _Edit) -> bool:
        if self.start == self.end:
            return other_edit.start <= self.start <= other_edit.end
        return other_edit.start < self.end and self.start < other_edit.end

    def contains_edit(self, other_edit: _Edit) -> bool:
        return self.start <= other_edit.start and other_edit.end <= self.end and self.start < self.end


@dataclass(frozen=True, slots=True)
class MergeResult:
    content: bytes
    has_conflicts: bool  # an incoming edit was skipped, and the local lines were kept
    has_overwrites: bool  # a local edit was replaced


def merge_lines(
    base_content: bytes, local_content: bytes, incoming_content: bytes, *, overwrite: bool = False
) -> MergeResult:
    """Apply the edits from `base_content` to `incoming_content` to `local_content`.

    With `overwrite`, an incoming edit replaces the local edits that lie entirely within its lines.
    """
    base_lines, local_lines = base_content.splitlines(keepends=True), local_content.splitlines(keepends=True)
    local_edits = _find_edits(base_lines, local_lines)
    newline = _detect_newline(local_content)
    needs_conversion = newline != _detect_newline(base_content)
    has_conflicts = has_overwrites = False
    for edit in reversed(_find_edits(base_lines, incoming_content.splitlines(keepends=True))):
        overlapping_edits = [local_edit for local_edit in local_edits if edit.overlaps_edit(local_edit)]
        lines = [_convert_newline(line, newline) for line in edit.lines] if needs_conversion else edit.lines
        if overlapping_edits == [edit._replace(lines=lines)]:
            continue
        if overlapping_edits and not (overwrite and all(map(edit.contains_edit, overlapping_edits))):
            has_conflicts = True
            continue
        has_overwrites |= bool(overlapping_edits)
        preceding_edits = [local_edit for local_edit in local_edits if local_edit.end <= edit.start]
        offset = _count_added_lines(preceding_edits)
        local_lines[edit.start + offset : edit.end + offset + _count_added_lines(overlapping_edits)] = lines
    return MergeResult(b"".join(local_lines), has_conflicts, has_overwrites)


def _find_edits(old_lines: list[bytes], new_lines: list[bytes]) -> list[_Edit]:
    old_keys, new_keys = ([_convert_newline(line, b"\n") for line in lines] for lines in (old_lines, new_lines))
    return [
        _Edit(start, end, new_lines[new_start:new_end])
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys).get_opcodes()
        if tag != "equal"
    ]


def _count_added_lines(edits: list[_Edit]) -> int:
    return sum(len(edit.lines) - (edit.end - edit.start) for edit in edits)


def _detect_newline(content: bytes) -> bytes:
    return b"\r\n" if 2 * content.count(b"\r\n") > content.count(b"\n") else b"\n"


def _convert_newline(line: bytes, newline: bytes) -> bytes:
    return line[:-1].removesuffix(b"\r") + newline if line.endswith(b"\n") else line
