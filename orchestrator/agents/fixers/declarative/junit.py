"""Functions for rules on JUnit tests."""

import re

from orchestrator.agents.fixers.declarative.java import find_declared_type, list_modifiers
from orchestrator.agents.fixers.declarative.nodes import Node
from orchestrator.agents.fixers.declarative.operators import get_operator, strip_parentheses

_TEST_ANNOTATION = re.compile(r"@(\w*Test|TestFactory|TestTemplate|(Before|After)(Each|All))")
_BOXED_EXPRESSION = re.compile(
    r"(?s)(new )?(Integer|Long|Short|Byte|Character)\b(?!\.(parse|M[AI][XN]_)).*|.*\.get\([^()]*\)"
)
_FLOAT_OR_BOOLEAN = re.compile(r"(?i)double|float|\d\.\d|\d[fd]\b|^true$|^false$")
_PRIMITIVE_METHOD = re.compile(r"size|length|(get|opt|parse)(Int|Long|Double|Float)|[a-z]+Value")


def list_assertion_operands(condition: Node, method_name: str, is_junit4: bool) -> list[Node] | None:
    """Return the arguments with which `method_name` asserts `condition`, or None if it might assert less or more."""
    condition = strip_parentheses(condition)
    while get_operator(condition) == "!":
        condition = strip_parentheses(condition.children[0])
    name, arguments = condition["name"], condition["arguments"]
    is_equals_call = name is not None and name.text == "equals"
    first: Node | None
    second: Node | None
    if is_equals_call and arguments and len(arguments.children) == 1:
        first, second = condition["object"], arguments.children[0]
    elif get_operator(condition) in ("==", "!="):
        first, second = condition["left"], condition["right"]
    else:
        return None
    if first is None or second is None:
        return None
    operands = [strip_parentheses(first), strip_parentheses(second)]
    non_null_operands = [operand for operand in operands if operand.kind != "null_literal"]
    if method_name.endswith("Null"):
        return non_null_operands if len(non_null_operands) == 1 else None
    is_unsafe = any(_is_overload_unsafe(operand, is_equals_call, is_junit4) for operand in operands)
    if len(non_null_operands) < 2 or (is_unsafe and method_name.endswith("Equals")):
        return None
    # The scanner reports an assertion on equal expressions, or on types that can never be equal.
    declared_types = {find_declared_type(operand) for operand in operands}
    has_one_type = len(declared_types) == 1 and None not in declared_types
    if operands[0].text == operands[1].text or (is_equals_call and "Not" in method_name and not has_one_type):
        return None
    if _is_expected_value(operands[1]) and not _is_expected_value(operands[0]):
        # A negative test of `equals` must call it on the same object.
        return None if is_equals_call and "Not" in method_name else operands[::-1]
    return operands


def list_test_modifiers(test_class: Node) -> list[Node]:
    """Return the `public` keywords of the test methods of `test_class`."""
    return [
        keyword
        for member in _list_members(test_class)
        if _is_test_method(member) and (modifiers := member.get_child("modifiers"))
        if (keyword := modifiers.get_child("public"))
    ]


def list_shared_members(test_class: Node) -> list[Node]:
    """Return the public and protected members of `test_class` that are not tests."""
    return [
        member
        for member in _list_members(test_class)
        if {"public", "protected"} & {*list_modifiers(member)} and not _is_test_method(member)
    ]


def _list_members(test_class: Node) -> list[Node]:
    body = test_class["body"]
    return body.children if body else []


def _is_test_method(member: Node) -> bool:
    modifiers = list_modifiers(member)
    return "@Override" not in modifiers and any(map(_TEST_ANNOTATION.fullmatch, modifiers))


def _is_expected_value(operand: Node) -> bool:
    return operand.kind.endswith("_literal") or bool(
        re.fullmatch(r"-[\d.]+\w?|([\w.]+\.)?[A-Z][A-Z\d_]+", operand.text)
    )


def _is_overload_unsafe(operand: Node, is_equals_call: bool, is_junit4: bool) -> bool:
    """Whether `operand` could select an overload of `assertEquals` that is ambiguous, or that compares differently."""
    declared_type = find_declared_type(operand) or ""
    if is_equals_call:
        has_primitive_type = operand["type"] is not None and str(operand["type"]).islower()  # a cast
        is_primitive_call = _PRIMITIVE_METHOD.fullmatch(str(operand["name"])) is not None
        is_literal = re.fullmatch(r"-?[\d'].*|true|false", operand.text) is not None
        return declared_type.islower() or has_primitive_type or is_primitive_call or is_literal
    description = f"{declared_type} {operand.text}".strip()
    # JUnit 4 has no overload for a primitive and a boxed number.
    return bool(_FLOAT_OR_BOOLEAN.search(description) or (is_junit4 and _BOXED_EXPRESSION.fullmatch(description)))


FUNCTIONS = (list_assertion_operands, list_test_modifiers, list_shared_members)
