"""Decides where parentheses and TypeScript's type assertions have no effect on the emitted JavaScript."""

lazy from tree_sitter import Node

from orchestrator.checks.equivalence.ecmascript_locals import (
    FUNCTION_TYPES,
    TRANSPARENT_TYPES,
    get_operand,
    strip_transparent_nodes,
)
from orchestrator.syntax import iter_nodes

# The positions that accept any expression without a comma: a node type, with a field name or None for every child.
_UNRESTRICTED_POSITIONS = frozenset(
    {
        *(("arguments", None), ("array", None), ("return_statement", None), ("throw_statement", None)),
        *(("template_substitution", None), ("parenthesized_expression", None), ("spread_element", None)),
        *(("variable_declarator", "value"), ("pair", "value"), ("subscript_expression", "index")),
        *(("assignment_expression", "right"), ("augmented_assignment_expression", "right")),
        *(("ternary_expression", "consequence"), ("ternary_expression", "alternative")),
        *(("arrow_function", "body"), ("jsx_expression", None)),
    }
)
_OPERAND_POSITIONS = frozenset(
    {
        *(("member_expression", "object"), ("subscript_expression", "object"), ("call_expression", "function")),
        *(("binary_expression", "left"), ("binary_expression", "right"), ("ternary_expression", "condition")),
        *(("unary_expression", "argument"), ("await_expression", None)),
    }
)
_ATOM_TYPES = frozenset({"identifier", "this", "true", "false", "null", "undefined", "string", "array"})
_ACCESS_FIELDS = {"member_expression": "object", "subscript_expression": "object", "call_expression": "function"}
# `**`, `??`, `in` and the shifts are absent: they have special rules, or conflict with TypeScript's type arguments.
_PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(("||", "&&", "|", "^", "&", "== != === !==", "< > <= >=", "+ -", "* / %"))
    for operator in operators.split()
}


def is_redundant(node: Node, parent: Node, field_name: str | None) -> bool:
    """Return whether `node`, whose type is one of `TRANSPARENT_TYPES`, can be replaced with its innermost operand."""
    is_unrestricted = bool({(parent.type, field_name), (parent.type, None)} & _UNRESTRICTED_POSITIONS)
    is_operand = bool({(parent.type, field_name), (parent.type, None)} & _OPERAND_POSITIONS)
    operand = strip_transparent_nodes(node)
    if is_unrestricted:
        # Parentheses can decide whether a function takes a name, or whether `{` starts a block.
        return operand.type not in (*FUNCTION_TYPES, "class", "sequence_expression") and not (
            parent.type == "arrow_function" and (operand.text or b"").startswith(b"{")
        )
    if not is_operand or node.type not in ("parenthesized_expression", "non_null_expression"):
        return False
    if _is_plain_access(operand):
        return True
    return node.type == "parenthesized_expression" and _binds_tighter(operand, parent, field_name)


def _is_plain_access(node: Node) -> bool:
    """Return whether `node` is an atom with any member accesses and calls. Parentheses end an optional chain."""
    while node.type in _ACCESS_FIELDS or node.type in TRANSPARENT_TYPES:
        if any(child.type in ("optional_chain", "?.") for child in node.children):
            return False
        node = get_operand(node) if node.type in TRANSPARENT_TYPES else node.children[0]
    return node.type in _ATOM_TYPES


def _binds_tighter(operand: Node, parent: Node, field_name: str | None) -> bool:
    operand_precedence = _get_precedence(operand)
    if operand_precedence is None or any(node.type == "in" for node in iter_nodes(operand)):
        return False
    if parent.type == "ternary_expression":
        return True
    parent_precedence = _get_precedence(parent)
    return parent_precedence is not None and operand_precedence + (field_name == "left") > parent_precedence


def _get_precedence(node: Node) -> int | None:
    operator = node.child_by_field_name("operator") if node.type == "binary_expression" else None
    return _PRECEDENCE.get(operator.type) if operator else None
