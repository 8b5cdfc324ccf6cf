"""Confines a formatter's output to the lines that a patch changed, for a file that was not formatted before."""

from collections.abc import Iterator, Sequence

from orchestrator.checks.guard.alignment import Hunk, compute_hunks
from orchestrator.checks.guard.indentation import get_indentation
from orchestrator.syntax import iter_nodes, parse_source

_MAX_SEPARATELY_CHECKED_HUNKS = 40  # each check parses the whole file
# Formatters add and remove these, and exchange the quotes.
_OPTIONAL_CHARACTERS = b" \t\r\n,;'\""
_OPTIONAL_TOKEN_TYPES = frozenset(",;()'\"") | {"parenthesized_expression", "parenthesized_type", "formal_parameters"}
_OPTIONAL_TOKEN_TYPES |= {"required_parameter"}


def confine_formatting(path: str, base_content: bytes, patched_content: bytes, formatted_content: bytes) -> bytes:
    """Return `patched_content` with those edits of `formatted_content` that touch no line of `base_content`.

    Part of a formatter's output may be wrong without the rest, as with a moved import, so an edit is taken only if the
    syntax tree stays the same. A file without a grammar gets all of the edits or none.
    """
    patched_lines, formatted_lines = patched_content.splitlines(True), formatted_content.splitlines(True)
    patch_hunks = compute_hunks(base_content.splitlines(), patched_content.splitlines())
    changed_indexes = {index for hunk in patch_hunks for index in hunk.new_range}
    boundaries = {boundary for hunk in patch_hunks for boundary in range(hunk.new_range.start, hunk.new_range.stop + 1)}
    format_hunks, line_pairs = _align_lines(patched_lines, formatted_lines)
    # Maps each unchanged line to whether the formatter keeps its indentation.
    keeps_indentation = {
        index: get_indentation(patched_lines[index]) == get_indentation(formatted_lines[formatted_index])
        for index, formatted_index in line_pairs
        if index not in changed_indexes and patched_lines[index].strip()
    }

    def is_in_patch(line_range: range) -> bool:
        is_adjacent = not boundaries.isdisjoint(range(line_range.start, line_range.stop + 1))
        return is_adjacent and all(index in changed_indexes or not patched_lines[index].strip() for index in line_range)

    def fits_surrounding_indentation(line_range: range) -> bool:
        searches = (range(line_range.start - 1, -1, -1), range(line_range.stop, len(patched_lines)))
        return all(
            next((keeps_indentation[index] for index in indexes if index in keeps_indentation), True)
            for indexes in searches
        )

    hunks = [
        hunk for hunk in format_hunks if is_in_patch(hunk.old_range) and fits_surrounding_indentation(hunk.old_range)
    ]
    if len(hunks) == len(format_hunks):
        return _apply_hunks(patched_lines, formatted_lines, hunks)
    if not hunks or (expected_structure := _describe_structure(path, patched_content)) is None:
        return patched_content

    def keeps_structure(selected_hunks: Sequence[Hunk]) -> bool:
        content = _apply_hunks(patched_lines, formatted_lines, selected_hunks)
        return _describe_structure(path, content) == expected_structure

    if not keeps_structure(hunks):
        candidate_hunks, hunks = hunks[:_MAX_SEPARATELY_CHECKED_HUNKS], []
        for hunk in candidate_hunks:
            hunks += [hunk] if keeps_structure([*hunks, hunk]) else []
    return _apply_hunks(patched_lines, formatted_lines, hunks)


def _align_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> tuple[list[Hunk], list[tuple[int, int]]]:
    """Return the smallest hunks from `old_lines` to `new_lines`, and the index pairs of lines with the same tokens."""
    old_keys, new_keys = (
        [line.translate(None, _OPTIONAL_CHARACTERS) for line in lines] for lines in (old_lines, new_lines)
    )
    end_hunk = Hunk(range(len(old_lines), len(old_lines)), range(len(new_lines), len(new_lines)))
    hunks: list[Hunk] = []
    line_pairs: list[tuple[int, int]] = []
    old_start = new_start = 0
    for hunk in [*compute_hunks(old_keys, new_keys), end_hunk]:
        for old_index, new_index in zip(
            range(old_start, hunk.old_range.start), range(new_start, hunk.new_range.start), strict=True
        ):
            line_pairs.append((old_index, new_index))
            if old_lines[old_index].rstrip(b"\r\n") != new_lines[new_index].rstrip(b"\r\n"):
                hunks.append(Hunk(range(old_index, old_index + 1), range(new_index, new_index + 1)))
        hunks += _split_hunk(hunk, old_keys, new_keys)
        old_start, new_start = hunk.old_range.stop, hunk.new_range.stop
    return hunks, line_pairs


def _split_hunk(hunk: Hunk, old_keys: Sequence[bytes], new_keys: Sequence[bytes]) -> Iterator[Hunk]:
    """Split `hunk` wherever both sides end a line after equally much code, which separates rewrapped statements."""
    old_start = old_index = hunk.old_range.start
    new_start = new_index = hunk.new_range.start
    length_difference = 0
    while old_index < hunk.old_range.stop and new_index < hunk.new_range.stop:
        takes_old_line, takes_new_line = length_difference <= 0, length_difference >= 0
        length_difference += len(old_keys[old_index].translate(None, b"()")) * takes_old_line
        length_difference -= len(new_keys[new_index].translate(None, b"()")) * takes_new_line
        old_index, new_index = old_index + takes_old_line, new_index + takes_new_line
        is_at_closing_line = any(
            index < stop and keys[index] and not keys[index].strip(b"()")
            for keys, index, stop in (
                (old_keys, old_index, hunk.old_range.stop),
                (new_keys, new_index, hunk.new_range.stop),
            )
        )
        if not (length_difference or is_at_closing_line):
            yield Hunk(range(old_start, old_index), range(new_start, new_index))
            old_start, new_start = old_index, new_index
    if old_start < hunk.old_range.stop or new_start < hunk.new_range.stop:
        yield Hunk(range(old_start, hunk.old_range.stop), range(new_start, hunk.new_range.stop))


def _apply_hunks(old_lines: Sequence[bytes], new_lines: Sequence[bytes], hunks: Sequence[Hunk]) -> bytes:
    lines: list[bytes] = []
    old_start = 0
    for old_range, new_range in hunks:
        lines += [*old_lines[old_start : old_range.start], *new_lines[new_range.start : new_range.stop]]
        old_start = old_range.stop
    *lines, last_line = [*lines, *old_lines[old_start:]] or [b""]
    # The last of `old_lines` may have no line ending, and a hunk may follow it.
    return b"".join(line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines) + last_line


def _describe_structure(path: str, content: bytes) -> list[tuple[str, int, bytes]] | None:
    """Return a value that is equal for two versions of `path` if they differ only in layout and optional tokens."""
    if (tree := parse_source(path, content)) is None:
        return None
    structure = [("errors", len(tree.error_nodes), b"")]
    for node in iter_nodes(tree.root, lambda parent: "comment" not in parent.type and parent.type != "string_content"):
        text = (
            content[node.start_byte : node.end_byte]
            if node.child_count == 0 or node.is_extra or node.type == "string_content"
            else b""
        )
        if "comment" in node.type or node.type in ("string_start", "string_end", "jsx_text"):
            structure.append((node.type, 0, text.translate(None, _OPTIONAL_CHARACTERS)))
        elif node.type not in _OPTIONAL_TOKEN_TYPES:
            structure.append((node.type, node.named_child_count, text))
    return structure
