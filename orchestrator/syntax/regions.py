"""Finds the comments, string literals and statements of a syntax tree."""

from collections.abc import Iterator

lazy from tree_sitter import Node

from orchestrator.syntax.nodes import iter_nodes

_STRING_TYPES = frozenset(
    {
        *("string", "string_literal", "raw_string_literal", "interpreted_string_literal", "multiline_string_literal"),
        *("verbatim_string_literal", "interpolated_string_expression", "template_string", "encapsed_string"),
        *("char_literal", "character_literal", "rune_literal", "character", "regex", "jsx_text", "text"),
        *("heredoc", "nowdoc", "heredoc_body", "string_array", "system_lib_string"),
    }
)
_INTERPOLATION_TYPES = frozenset({"interpolation", "template_substitution"})
# Nodes whose children are statements or member declarations. So is every node whose type ends in `_body`.
_BLOCK_TYPES = frozenset(
    {
        *("block", "statement_block", "compound_statement", "statement_list", "body_statement", "lambda_literal"),
        *("declaration_list", "field_declaration_list", "enum_body_declarations", "then", "else", "do"),
    }
)


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def is_block(node: Node) -> bool:
    node_type = node.type
    return node_type in _BLOCK_TYPES or (node_type.endswith("_body") and node_type not in _STRING_TYPES)


def iter_text_ranges(root: Node) -> Iterator[tuple[int, int, bool]]:
    """Yield (start byte, end byte, is a comment) for each comment and string. An interpolation splits its string."""
    stack: list[Node | tuple[int, int, bool]] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, tuple):
            yield node
        elif is_comment(node):
            yield node.start_byte, node.end_byte, True
        elif node.type in _STRING_TYPES:
            parts: list[Node | tuple[int, int, bool]] = []
            start_byte = node.start_byte
            for child in node.named_children:
                if child.type in _INTERPOLATION_TYPES:
                    parts += [(start_byte, child.start_byte, False), child]
                    start_byte = child.end_byte
            stack += [(start_byte, node.end_byte, False), *reversed(parts)]
        else:
            stack += reversed(node.named_children)


def iter_statements(root: Node) -> Iterator[Node]:
    """Yield the statements and member declarations below `root`. A statement precedes those that it contains."""
    stack = [(child, True) for child in reversed(root.named_children)]
    while stack:
        node, is_in_block = stack.pop()
        has_statements = is_block(node)
        if not has_statements and not is_comment(node) and (is_in_block or node.type.endswith("_statement")):
            yield node
        stack += [(child, has_statements) for child in reversed(node.named_children)]


def iter_multiline_nodes(root: Node) -> Iterator[Node]:
    """Yield the named nodes that span several lines, except for blocks, which belong to their statement."""

    def is_multiline(node: Node) -> bool:
        return node.start_point[0] < node.end_point[0]

    for node in iter_nodes(root, is_multiline):
        if node is not root and node.is_named and is_multiline(node) and not is_block(node):
            yield node
