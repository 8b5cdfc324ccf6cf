"""Converts the indentation of changed lines to the file's own style: tabs or spaces."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from orchestrator.checks.guard.alignment import compute_hunks
from orchestrator.syntax import Language, SyntaxTree, get_line_range, iter_nodes, parse_source

_TAB_WIDTHS = (4, 2, 8, 3)  # in order of preference
_MIN_STYLE_SHARE = 0.8  # of the indented lines; a file with less has no style to restore
_TAB_INDENTED_LINE = re.compile(rb"(?m)^\t")
_SPACE_INDENTED_LINE = re.compile(rb"(?m)^  +\S")  # One space continues a top-level block comment.
# Nodes in which the whitespace at the start of a line is data.
_LITERAL_NODE_TYPE = re.compile(r"string|heredoc|nowdoc|text|uninterpreted|preproc_arg|regex|template_literal")


def restore_indentation(path: str, old_content: bytes, new_content: bytes) -> bytes:
    """Return `new_content` with its changed lines indented as `old_content` is. Both are UTF-8 or a superset of ASCII.

    A file without a grammar is returned unchanged, because its string literals cannot be found.
    """
    tab_count, space_count = _count_indented_lines(old_content)
    new_tab_count, new_space_count = _count_indented_lines(new_content)
    uses_tabs = tab_count > space_count
    has_style = max(tab_count, space_count) >= _MIN_STYLE_SHARE * (tab_count + space_count) > 0
    has_foreign_lines = new_space_count > space_count if uses_tabs else new_tab_count > tab_count
    if not (has_style and has_foreign_lines and (tree := parse_source(path, new_content))):
        return new_content
    old_lines, new_lines = old_content.split(b"\n"), new_content.split(b"\n")
    counterparts = dict(_iter_counterparts(old_lines, new_lines))
    literal_indexes = _find_literal_lines(tree)
    indexes = [
        index
        for index, line in enumerate(new_lines)
        if line.strip()
        and (line.startswith(b"  ") if uses_tabs else b"\t" in get_indentation(line))
        and index not in literal_indexes
        and line != counterparts.get(index)
    ]
    indentation_pairs = [
        (get_indentation(counterparts[index]), get_indentation(new_lines[index]))
        for index in indexes
        if index in counterparts
    ]
    tab_width = _infer_tab_width(indentation_pairs, _TAB_WIDTHS if uses_tabs else [_infer_indent_size(old_lines)])
    for index in indexes:
        indentation = get_indentation(new_lines[index])
        width = len(indentation.expandtabs(tab_width))
        tabs, spaces = divmod(width, tab_width) if uses_tabs else (0, width)
        new_lines[index] = b"\t" * tabs + b" " * spaces + new_lines[index].removeprefix(indentation)
    restored_content = b"\n".join(new_lines)
    return restored_content if _keeps_meaning(path, tree, restored_content, old_content) else new_content


def get_indentation(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _count_indented_lines(content: bytes) -> tuple[int, int]:
    return len(_TAB_INDENTED_LINE.findall(content)), len(_SPACE_INDENTED_LINE.findall(content))


def _iter_counterparts(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield indexes of `new_lines`, each with the old line that probably has the same nesting depth."""
    old_index = new_index = 0
    for old_range, new_range in compute_hunks(*([line.strip() for line in lines] for lines in (old_lines, new_lines))):
        yield from zip(range(new_index, new_range.start), old_lines[old_index : old_range.start], strict=True)
        old_index, new_index = old_range.stop, new_range.stop
        # The first line of a hunk replaces the first old line, or is inserted before or after a sibling.
        nearby_range = old_range[:1] or range(max(old_range.start - 1, 0), min(old_range.start + 1, len(old_lines)))
        if new_range and nearby_range:
            yield new_range.start, max((old_lines[index] for index in nearby_range), key=get_indentation)
    yield from enumerate(old_lines[old_index:], new_index)


def _infer_tab_width(indentation_pairs: Sequence[tuple[bytes, bytes]], tab_widths: Sequence[int]) -> int:
    """Return the first of `tab_widths` at which the most `indentation_pairs` are equally wide."""
    return max(
        tab_widths,
        key=lambda width: sum(
            old_indentation.expandtabs(width) == new_indentation.expandtabs(width)
            for old_indentation, new_indentation in indentation_pairs
        ),
    )


def _infer_indent_size(lines: Sequence[bytes]) -> int:
    """Return the most common increase in indentation from one of `lines` to the next."""
    widths = [len(get_indentation(line)) for line in lines if line.strip()]
    increases = Counter(next_width - width for width, next_width in pairwise(widths) if next_width > width + 1)
    return max(increases, key=increases.__getitem__, default=_TAB_WIDTHS[0])


def _find_literal_lines(tree: SyntaxTree) -> set[int]:
    """Return the indexes of the lines that start inside a literal."""
    multiline_nodes = iter_nodes(tree.root, lambda node: node.start_point[0] < node.end_point[0])
    return {
        index
        for node in multiline_nodes
        if node.is_named and _LITERAL_NODE_TYPE.search(node.type)
        for index in get_line_range(node)[bool(node.start_point[1]) :]
    }


def _keeps_meaning(path: str, edited_tree: SyntaxTree, restored_content: bytes, old_content: bytes) -> bool:
    if edited_tree.language is Language.PYTHON:
        # Inconsistent indentation is a syntax error in Python, so the edited file may have no meaning yet.
        restored_dump = _dump_python_tree(restored_content)
        return restored_dump is not None and _dump_python_tree(edited_tree.content) in (None, restored_dump)
    # Near a new syntax error, the tree may not show where a literal ends.
    old_tree = parse_source(path, old_content) if edited_tree.error_nodes else None
    return len(edited_tree.error_nodes) <= (len(old_tree.error_nodes) if old_tree else 0)


def _dump_python_tree(content: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(content))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None
