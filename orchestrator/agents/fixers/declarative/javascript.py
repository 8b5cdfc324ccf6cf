"""Functions for rules on JavaScript and TypeScript. They return None or false where they are unsure."""

import re

from orchestrator.agents.fixers.declarative.nodes import Node
from orchestrator.agents.fixers.declarative.operators import get_operator

_HOISTED_FUNCTION_KINDS = ("function_declaration", "generator_function_declaration")
_FUNCTION_KINDS = (
    *_HOISTED_FUNCTION_KINDS,
    *("function_expression", "generator_function", "arrow_function", "method_definition", "class_body"),
)
_LOOP_KINDS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_PATTERN_KINDS = frozenset({"array_pattern", "object_pattern", "pair_pattern", "rest_pattern"})
_PRIMITIVE_MEMBERS = frozenset({"constructor", "toString", "valueOf", "toFixed", "indexOf", "slice", "trim", "split"})
_ASSIGNMENT_KINDS = frozenset(
    {"assignment_expression", "augmented_assignment_expression", "for_in_statement"}
    | {"assignment_pattern", "object_assignment_pattern"}
)


def find_variable_uses(name: Node, scope: Node) -> list[Node]:
    """Return the other identifiers in `scope` that have the text of `name`, except property names."""
    return [
        identifier
        for identifier in name.file.identifiers[name.text]
        if identifier != name and identifier.kind != "property_identifier" and scope.contains(identifier)
    ]


def is_variable_assigned(name: Node) -> bool:
    return any(map(_is_assignment_target, find_variable_uses(name, name.file.root)))


def is_property_assigned(name: Node) -> bool:
    members = [identifier.parent for identifier in name.file.identifiers[name.text]]
    return any(member and member.kind == "member_expression" and _is_assignment_target(member) for member in members)


def is_in_redundant_parentheses(expression: Node) -> bool:
    """Whether `expression` is in parentheses that a name, a member or a call in its place would not need."""
    parent = expression.parent
    return (
        parent is not None
        and parent.kind == "parenthesized_expression"
        and parent.parent is not None
        and (
            parent.parent.kind
            in ("member_expression", "subscript_expression", "ternary_expression", "binary_expression")
        )
    )


def starts_statement(expression: Node) -> bool:
    """Whether `expression` starts a statement, where a `/` would continue a previous line that has no semicolon."""
    statement = expression.get_ancestor("expression_statement")
    return statement is not None and statement.start == expression.start


def create_optional_chain(guard: Node, access: Node) -> str | None:
    """Return `access` with `?.` after its prefix `guard`, if the rest only reads properties that a primitive lacks."""
    suffix = access.text.removeprefix(guard.text)
    if not re.fullmatch(r"[\w$.?]+", guard.text) or not re.fullmatch(r"\.[\w$]+(\??\.[\w$]+)*", suffix):
        return None
    # If `guard` is false, 0 or '', `guard?.a.b` throws. Only TypeScript's compiler rules that out.
    if guard.file.grammar == "javascript" and re.search(r"[\w$]\.", suffix):
        return None
    return None if suffix.split(".")[1] in _PRIMITIVE_MEMBERS else f"{guard}?{suffix}"


def _is_assignment_target(expression: Node) -> bool:
    parent = expression.parent
    if parent is None:
        return False
    if parent.kind in ("parenthesized_expression", "non_null_expression", "as_expression"):
        return _is_assignment_target(parent)
    return (
        parent.kind in _PATTERN_KINDS
        or parent.kind == "update_expression"
        or get_operator(parent) == "delete"
        or (parent.kind in _ASSIGNMENT_KINDS and parent["left"] == expression)
    )


def is_condition(expression: Node) -> bool:
    """Whether only the truthiness of `expression` is used."""
    parent = expression.parent
    if parent is None:
        return False
    if parent["condition"] == expression or get_operator(parent) == "!":
        return True
    is_passed_on = parent.kind == "parenthesized_expression" or get_operator(parent) in ("&&", "||")
    return is_passed_on and is_condition(parent)


def choose_declaration_keyword(declaration: Node) -> str | None:
    """Return `const` or `let` for the `var` in `declaration`, if block scope changes nothing for its variables."""
    is_loop_variable = declaration.kind == "for_in_statement"
    block = declaration if is_loop_variable else declaration.parent
    if (
        block is None
        or block.kind not in ("statement_block", "program", *_LOOP_KINDS[:2])
        or block["body"] == declaration
    ):
        return None
    function = declaration.get_ancestor(*_FUNCTION_KINDS) or declaration.file.root
    is_global = function.kind == "program" and not _is_module(function)
    if is_global or declaration.get_ancestor("ambient_declaration") or "eval" in declaration.file.identifiers:
        return None
    loop = block if block.kind in _LOOP_KINDS else declaration.get_ancestor(*_LOOP_KINDS)
    is_in_loop = loop is not None and function.contains(loop)
    is_constant = block.kind != "for_statement"
    for declarator in [declaration] if is_loop_variable else declaration.children:
        name, value = (declarator[field] for field in (("left", "right") if is_loop_variable else ("name", "value")))
        if name is None or name.kind != "identifier" or (is_in_loop and value is None):
            return None
        uses = find_variable_uses(name, function)
        if any(not block.contains(use) or use.start < (value or name).end or _is_binding(use) for use in uses):
            return None
        closures = [closure for use in uses for closure in _list_closures(use, function)]
        # A closure in a loop would capture a new variable in each iteration, and a hoisted function may run early.
        is_hoisted = any(closure.kind in _HOISTED_FUNCTION_KINDS for closure in closures)
        if (closures and is_in_loop) or (is_hoisted and _has_call_before(declarator, block)):
            return None
        is_constant = is_constant and value is not None and not any(map(_is_assignment_target, uses))
    return "const" if is_constant else "let"


def _is_module(program: Node) -> bool:
    has_module_syntax = any(node.kind in ("import_statement", "export_statement") for node in program.children)
    return has_module_syntax or "require" in program.file.identifiers


def _is_binding(identifier: Node) -> bool:
    parent = identifier.parent
    return parent is not None and (
        parent["name"] == identifier
        or parent["parameter"] == identifier
        or parent["pattern"] == identifier
        or parent.kind in (*_PATTERN_KINDS, "formal_parameters")
        or (parent.kind == "for_in_statement" and parent["left"] == identifier)
    )


def _list_closures(node: Node, scope: Node) -> list[Node]:
    """Return the functions between `node` and `scope`."""
    closures = []
    while (closure := node.get_ancestor(*_FUNCTION_KINDS)) and closure.start > scope.start:
        closures.append(node := closure)
    return closures


def _has_call_before(declarator: Node, block: Node) -> bool:
    return any(
        call.start < declarator.end and not call.text.startswith("require(") and not _list_closures(call, block)
        for call in block.find_by_kind("call_expression", "new_expression")
    )


FUNCTIONS = (
    find_variable_uses,
    is_variable_assigned,
    is_property_assigned,
    is_in_redundant_parentheses,
    starts_statement,
    create_optional_chain,
    is_condition,
    choose_declaration_keyword,
)
