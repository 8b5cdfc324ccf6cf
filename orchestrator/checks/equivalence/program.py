"""The canonical form of a source file, which is the same in every language, and the comparison of two forms."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.domain.evidence import ChangedLines, FileEquivalence
from orchestrator.git.changed_lines import list_changed_line_numbers, select_changed_lines
from orchestrator.git.patches import FileDiff

_LONE_CARRIAGE_RETURN = re.compile(rb"\r(?!\n)")


class NotComparableError(Exception):
    """A file has no canonical form. The message says why, as a sentence."""


@dataclass(frozen=True, slots=True)
class Function:
    """A function that no other function encloses."""

    line_numbers: range  # the lines that contain no code outside the function
    form: object  # equal only for equivalent functions


@dataclass(frozen=True, slots=True)
class Program:
    """Two files are equivalent if all their `parts` are equal."""

    parts: Mapping[str, object]  # keyed by a noun phrase, which names the part if it differs
    functions: Sequence[Function]  # in source order
    unused_imports: frozenset[str] = frozenset()  # not in `parts`; one may be removed, but a new one may not exist


def compare_programs(method: str, before: Program, after: Program, diff: FileDiff) -> FileEquivalence:
    """Compare the programs `before` and `after` the change `diff`. `method` names their canonical form."""
    part_names = [name for name in {**before.parts, **after.parts} if before.parts.get(name) != after.parts.get(name)]
    if not after.unused_imports <= before.unused_imports:
        part_names.append("an import")
    if not part_names:
        return FileEquivalence(method=method, is_equivalent=True)
    lines = _find_equivalent_lines(before.functions, after.functions, diff)
    difference = f"The patch changes {part_names[0]}."
    return FileEquivalence(method=method, is_equivalent=False, lines=lines, difference=difference)


def require_git_line_breaks(content: bytes) -> None:
    """Raise if compilers and git would divide `content` into different lines."""
    if _LONE_CARRIAGE_RETURN.search(content):
        raise NotComparableError("The file has a carriage return without a line feed.")


def get_exclusive_line_numbers(lines: Sequence[bytes], start: tuple[int, int], end: tuple[int, int]) -> range:
    """Return the numbers of the `lines` that have nothing outside the (line index, byte column) `start` and `end`."""
    shares_first_line = bool(lines[start[0]][: start[1]].strip())
    shares_last_line = bool(lines[end[0]][end[1] :].strip())
    return range(start[0] + 1 + shares_first_line, end[0] + 2 - shares_last_line)


def _find_equivalent_lines(
    old_functions: Sequence[Function], new_functions: Sequence[Function], diff: FileDiff
) -> ChangedLines:
    """Return the changed lines of the functions that keep their form.

    An unchanged line pairs the two versions of a function. A moved function has none, and its position may matter.
    """
    removed_numbers = set(list_changed_line_numbers(diff)[0])
    old_edit_ends = [edit.old_line + len(edit.removed) for edit in diff.edits]
    new_edit_ends = [edit.new_line + len(edit.added) for edit in diff.edits]
    new_functions_by_line = {number: function for function in new_functions for number in function.line_numbers}
    old_numbers: set[int] = set()
    new_numbers: set[int] = set()
    for old_function in old_functions:
        unchanged_number = next((number for number in old_function.line_numbers if number not in removed_numbers), None)
        if unchanged_number is None:
            continue
        edit_count = bisect_right(old_edit_ends, unchanged_number)
        shift = new_edit_ends[edit_count - 1] - old_edit_ends[edit_count - 1] if edit_count else 0
        new_function = new_functions_by_line.get(unchanged_number + shift)
        if new_function and new_function.form == old_function.form:
            old_numbers.update(old_function.line_numbers)
            new_numbers.update(new_function.line_numbers)
    return select_changed_lines(diff, old_numbers, new_numbers)
