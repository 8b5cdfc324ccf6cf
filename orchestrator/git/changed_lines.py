"""Converts the line numbers of a file diff to the indexes that evidence stores."""

from collections.abc import Container

from orchestrator.domain.evidence import ChangedLines
from orchestrator.git.patches import FileDiff


def list_changed_line_numbers(diff: FileDiff) -> tuple[list[int], list[int]]:
    """Return the numbers of the removed lines in the old file, and of the added lines in the new file."""
    return (
        [edit.old_line + offset for edit in diff.edits for offset in range(len(edit.removed))],
        [edit.new_line + offset for edit in diff.edits for offset in range(len(edit.added))],
    )


def select_changed_lines(
    diff: FileDiff, old_line_numbers: Container[int], new_line_numbers: Container[int]
) -> ChangedLines:
    """Return the lines that `diff` removes among `old_line_numbers`, and those it adds among `new_line_numbers`."""
    removed_numbers, added_numbers = list_changed_line_numbers(diff)
    return ChangedLines(
        removed=[index for index, number in enumerate(removed_numbers) if number in old_line_numbers],
        added=[index for index, number in enumerate(added_numbers) if number in new_line_numbers],
    )
