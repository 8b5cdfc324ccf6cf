"""Finds the Java lines on which a branch of one or two instructions can do more than yield a constant or variable."""

import re
from collections.abc import Iterator

lazy from tree_sitter import Node

from orchestrator.syntax import SyntaxTree, get_node_text, iter_nodes

_CONTROL_TYPES = frozenset(
    {"if_statement", "while_statement", "for_statement", "enhanced_for_statement", "lambda_expression"}
)
_EFFECT_TYPES = frozenset({"method_invocation", "update_expression", "assignment_expression"})
# Any other call needs at least three instructions as an operand of `&&` or `||`.
_STATIC_CALL_WITHOUT_ARGUMENTS = re.compile(r"!?(?:[A-Z][\w.]*\.)?\w+\(\)")


def find_conditional_code_lines(tree: SyntaxTree) -> set[int]:
    """Return the one-based lines that may run without a statement, lambda body or call that is on them."""
    return {code.start_point[0] + 1 for node in iter_nodes(tree.root) for code in _iter_conditional_code(node)}


def _iter_conditional_code(node: Node) -> Iterator[Node]:
    if node.type in _CONTROL_TYPES:
        for branch in filter(None, map(node.child_by_field_name, ("consequence", "alternative", "body"))):
            statements = branch.named_children if branch.type == "block" else [branch]
            header_end = branch.prev_named_sibling or node
            yield from (
                statement
                for statement in statements
                if not statement.is_extra and statement.start_point[0] == header_end.end_point[0]
            )
    elif node.type == "ternary_expression":
        for operand in filter(None, map(node.child_by_field_name, ("consequence", "alternative"))):
            yield from (descendant for descendant in iter_nodes(operand) if descendant.type in _EFFECT_TYPES)
    elif node.type in ("&&", "||"):
        right_operand = node.parent and node.parent.child_by_field_name("right")
        if right_operand and _STATIC_CALL_WITHOUT_ARGUMENTS.fullmatch(get_node_text(right_operand)):
            yield right_operand
