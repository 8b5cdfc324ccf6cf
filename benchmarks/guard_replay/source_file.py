"""A file after a commit, as the mutators see it. They use only the parser, and none of the guard's classifications."""

from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher

from tree_sitter import Node

from orchestrator.git.patches import Change
from orchestrator.syntax import get_line_range, iter_nodes, parse_source


class SourceFile:
    def __init__(self, change: Change, flagged_line_numbers: Collection[int]) -> None:
        self.change = change
        self.content = change.after or b""
        tree = parse_source(change.path, self.content)
        self.nodes = list(iter_nodes(tree.root)) if tree and not tree.error_nodes else []
        self.fix_indexes = _find_fix_indexes(change, flagged_line_numbers)

    def is_unrelated_to_fix(self, node: Node) -> bool:
        return self.fix_indexes.isdisjoint(get_line_range(node))

    def get_indentation(self, node: Node) -> str:
        line = self.content[node.start_byte - node.start_point[1] : node.end_byte]
        return line[: len(line) - len(line.lstrip())].decode()

    def occupies_whole_lines(self, node: Node) -> bool:
        line_prefix = self.content[node.start_byte - node.start_point[1] : node.start_byte]
        line_suffix = self.content[node.end_byte :].partition(b"\n")[0]
        return not (line_prefix.strip() or line_suffix.strip())

    def replace_range(self, start_byte: int, end_byte: int, text: str) -> Change | None:
        """Return the change with `text` in place of the range, or None if the result has a syntax error."""
        line_ending = "\r\n" if b"\r\n" in self.content else "\n"
        new_text = text.replace("\r\n", "\n").replace("\n", line_ending)
        content = self.content[:start_byte] + new_text.encode() + self.content[end_byte:]
        tree = parse_source(self.change.path, content)
        is_valid = tree and not tree.error_nodes and not any(map(_is_empty_python_block, iter_nodes(tree.root)))
        return replace(self.change, after=content) if is_valid and content != self.content else None

    def replace_node(self, node: Node, text: str) -> Change | None:
        """Replace `node` with `text`, in which each `¶` is a line break at the indentation of `node`."""
        return self.replace_range(node.start_byte, node.end_byte, text.replace("¶", f"\n{self.get_indentation(node)}"))

    def delete_lines(self, node: Node) -> Change | None:
        end_byte = node.end_byte + len(self.content[node.end_byte :].partition(b"\n")[0]) + 1
        return self.replace_range(node.start_byte - node.start_point[1], end_byte, "")


def _find_fix_indexes(change: Change, flagged_line_numbers: Collection[int]) -> set[int]:
    """Return the indexes of the lines of `change.after` that are flagged, changed, or follow a deletion."""
    if change.before == change.after:
        return set()
    matcher = SequenceMatcher(None, (change.before or b"").split(b"\n"), (change.after or b"").split(b"\n"))
    indexes = set()
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation == "equal":
            indexes |= {
                line_number - 1 - old_start + new_start
                for line_number in flagged_line_numbers
                if old_start < line_number <= old_end
            }
        else:
            indexes.update(range(new_start, max(new_end, new_start + 1)))
    return indexes


def _is_empty_python_block(node: Node) -> bool:
    """Detect a block without a statement, which Python's grammar in tree-sitter accepts."""
    return node.type == "block" and all(child.type == "comment" for child in node.children)
