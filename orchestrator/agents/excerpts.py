"""Builds the code excerpts of a prompt: the function around each flagged line, or as much context as fits a limit."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from orchestrator.redaction import redact
from orchestrator.syntax import DefinitionKind, SyntaxTree, get_line_range, iter_nodes, parse_source

_CONTEXT_LINE_COUNTS = (0, 1, 2, 3, 4, 5, 8, 12, 20)  # before and after each flagged line
_MAX_LINE_CHARACTERS = 200
_MAX_FILE_BYTES = 8 * 1024 * 1024
_MAX_FUNCTION_CHARACTERS = 10_000
_MAX_TOTAL_FUNCTION_CHARACTERS = 24_000
_ANONYMOUS_FUNCTION_TYPES = ("arrow_function", "function_expression", "lambda_expression", "static_initializer")


def build_excerpts(
    lines_by_path: Mapping[str, Sequence[str]],
    flagged_lines: Mapping[str, set[int]],
    secondary_lines: Mapping[str, set[int]],
    max_context_characters: int,
) -> dict[str, str]:
    """Return the numbered lines to show, by path. `flagged_lines` and `secondary_lines` are always included.

    A flagged line whose function is not included gets context lines, within `max_context_characters` in total.
    """
    function_lines = _select_functions(lines_by_path, flagged_lines)
    context_lines: dict[str, set[int]] = {}
    for line_count in _CONTEXT_LINE_COUNTS:
        candidate_lines = {
            path: {
                line_number + offset
                for line_number in line_numbers - function_lines[path]
                for offset in range(-line_count, line_count + 1)
            }
            for path, line_numbers in flagged_lines.items()
        }
        character_count = sum(len(_format_lines(lines_by_path[path], candidate_lines[path])) for path in flagged_lines)
        if line_count and character_count > max_context_characters:
            break
        context_lines = candidate_lines
    selections = (function_lines, context_lines, secondary_lines)
    excerpts = {
        path: _format_lines(lines, {number for selection in selections for number in selection.get(path, ())})
        for path, lines in lines_by_path.items()
    }
    return {path: excerpt for path, excerpt in excerpts.items() if excerpt}


def redact_and_truncate(text: str, max_characters: int) -> str:
    """Redact `text` before truncating it to `max_characters`, because a truncated secret would not be detected."""
    return _truncate_text(redact(text), max_characters)


def read_redacted_lines(worktree_root: Path, path: str) -> list[str]:
    return redact(_read_text(worktree_root, path)).removesuffix("\n").split("\n")


def parse_file(worktree_root: Path, path: str) -> SyntaxTree | None:
    return parse_source(path, _read_text(worktree_root, path).encode(errors="replace"))


def _truncate_text(text: str, max_characters: int) -> str:
    return text if len(text) <= max_characters else text[:max_characters] + "[…]"


def _read_text(worktree_root: Path, path: str) -> str:
    """Return the text of `path`, or "" if it resolves outside `worktree_root`, because the read is not sandboxed."""
    if "\0" in path:
        return ""
    resolved_path = Path(os.path.realpath(worktree_root / path))
    if not (resolved_path.is_relative_to(os.path.realpath(worktree_root)) and resolved_path.is_file()):
        return ""
    with resolved_path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES)
    return content.decode(json.detect_encoding(content), "replace")


def _select_functions(
    lines_by_path: Mapping[str, Sequence[str]], flagged_lines: Mapping[str, set[int]]
) -> dict[str, set[int]]:
    """Return the line numbers of the functions around `flagged_lines`. The shortest ones fill the limit first."""
    function_sizes: dict[tuple[str, range], int] = {}
    for path, line_numbers in flagged_lines.items():
        lines = lines_by_path[path]
        if tree := parse_source(path, "\n".join(lines).encode(errors="replace")):
            function_ranges = filter(None, (_find_function_range(tree, line_number) for line_number in line_numbers))
            function_sizes |= {(path, numbers): len(_format_lines(lines, numbers)) for numbers in {*function_ranges}}
    selected_lines: dict[str, set[int]] = {path: set() for path in flagged_lines}
    remaining_characters = _MAX_TOTAL_FUNCTION_CHARACTERS
    for (path, numbers), size in sorted(function_sizes.items(), key=lambda item: (item[1], item[0][1].start)):
        if size <= min(remaining_characters, _MAX_FUNCTION_CHARACTERS):
            selected_lines[path].update(numbers)
            remaining_characters -= size
    return selected_lines


def _find_function_range(tree: SyntaxTree, line_number: int) -> range | None:
    """Return the line numbers of the innermost function of several lines around `line_number`, preferring a name."""
    definition = tree.find_enclosing_definition(line_number)
    for candidate in definition.iter_ancestors_and_self() if definition else ():
        if candidate.kind is DefinitionKind.FUNCTION and candidate.start_line < candidate.end_line:
            return range(candidate.start_line, candidate.end_line + 1)
    # A callback, such as the body of a JavaScript test, has no name.
    callback_ranges = [
        line_range
        for node in iter_nodes(tree.root, lambda parent: line_number - 1 in get_line_range(parent))
        if node.type in _ANONYMOUS_FUNCTION_TYPES
        and line_number - 1 in (line_range := get_line_range(node))
        and len(line_range) > 1
    ]
    return range(callback_ranges[-1].start + 1, callback_ranges[-1].stop + 1) if callback_ranges else None


def _format_lines(lines: Sequence[str], line_numbers: Iterable[int]) -> str:
    """Return the `lines` at `line_numbers`, each after its number. Blank lines are omitted: the numbers imply them."""
    return "\n".join(
        f"{line_number}|{_truncate_text(line, _MAX_LINE_CHARACTERS)}"
        for line_number in sorted(line_numbers)
        if 0 < line_number <= len(lines) and (line := lines[line_number - 1].rstrip())
    )
