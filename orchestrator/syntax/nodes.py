"""Traversal of tree-sitter nodes. It is iterative, because a long expression nests deeper than Python's stack."""

from collections.abc import Callable, Iterator

lazy from tree_sitter import Node


def iter_nodes(root: Node, should_descend: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Yield `root` and its descendants in source order, without the children of nodes that fail `should_descend`."""
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        if node.child_count and (should_descend is None or should_descend(node)):
            stack += reversed(node.children)


def get_node_text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def get_line_range(node: Node) -> range:
    """Return the zero-based line indexes of `node`. A trailing line break does not add a line."""
    start_index, (end_index, end_column) = node.start_point[0], node.end_point
    return range(start_index, max(end_index + bool(end_column), start_index + 1))
