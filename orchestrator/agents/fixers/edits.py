"""Text edits, and the selection of fixes that can be applied in one pass."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True, order=True)
class Edit:
    start: int
    end: int
    replacement: str


class Fix(Protocol):
    @property
    def edits(self) -> Sequence[Edit]: ...


def select_compatible_fixes[FixT: Fix](fixes: Iterable[FixT]) -> list[FixT]:
    """Return the `fixes` whose edits do not overlap. Identical edits, such as adding one import, do not conflict."""
    selected_fixes: list[FixT] = []
    sorted_edits: list[Edit] = []
    for fix in fixes:
        if fix.edits and not any(_has_conflict(edit, sorted_edits) for edit in fix.edits):
            selected_fixes.append(fix)
            for edit in fix.edits:
                index = bisect_right(sorted_edits, edit)
                if not index or sorted_edits[index - 1] != edit:
                    sorted_edits.insert(index, edit)
    return selected_fixes


def collect_edits(fixes: Iterable[Fix]) -> list[Edit]:
    return sorted({edit for fix in fixes for edit in fix.edits})


def apply_fixes(source: str, fixes: Iterable[Fix]) -> str:
    segments, offset = [], 0
    for edit in collect_edits(fixes):
        segments += [source[offset : edit.start], edit.replacement]
        offset = edit.end
    return "".join(segments) + source[offset:]


def _has_conflict(edit: Edit, sorted_edits: list[Edit]) -> bool:
    index = bisect_right(sorted_edits, edit)
    if index and sorted_edits[index - 1] == edit:
        return False
    return any(_is_overlapping(edit, neighbor) for neighbor in sorted_edits[max(index - 1, 0) : index + 1])


def _is_overlapping(first_edit: Edit, second_edit: Edit) -> bool:
    """Whether `first_edit` and `second_edit` intersect, or are adjacent with an insertion, whose order is ambiguous."""
    distance = max(first_edit.start, second_edit.start) - min(first_edit.end, second_edit.end)
    return distance < 0 or (
        distance == 0 and (first_edit.start == first_edit.end or second_edit.start == second_edit.end)
    )
