"""Functions for rules on the expressions that Java and JavaScript share: precedence, negation and side effects."""

from orchestrator.agents.fixers.declarative.nodes import Node

_LOW_PRECEDENCE_KINDS = frozenset(
    {"ternary_expression", "assignment_expression", "augmented_assignment_expression", "sequence_expression"}
    | {"lambda_expression", "arrow_function", "yield_expression", "switch_expression"}
)
_OPERATOR_KINDS = _LOW_PRECEDENCE_KINDS | {
    *("binary_expression", "unary_expression", "update_expression", "cast_expression", "instanceof_expression"),
    *("as_expression", "satisfies_expression", "type_assertion", "await_expression"),
}
_INVERSE_OPERATORS = {"==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_CONSTANT_KINDS = frozenset({"true", "false", "null", "undefined", "this", "string", "number", "identifier"})


def strip_parentheses(expression: Node) -> Node:
    while expression.kind == "parenthesized_expression":
        expression = expression.children[0]
    return expression


def format_receiver(expression: Node) -> str:
    """Return `expression`, in parentheses if it has an operator, so that `.member` or a prefix can be added."""
    return f"({expression})" if expression.kind in _OPERATOR_KINDS else str(expression)


def format_conjunct(expression: Node) -> str:
    """Return `expression`, in parentheses if it needs them as an operand of `&&`."""
    expression = strip_parentheses(expression)
    needs_parentheses = expression.kind in _LOW_PRECEDENCE_KINDS or get_operator(expression) in ("||", "??")
    return f"({expression})" if needs_parentheses else str(expression)


def negate_condition(condition: Node) -> str | None:
    """Return the negation of `condition`, or None for an ordering, whose inverse operator differs for NaN."""
    condition = strip_parentheses(condition)
    operator = get_operator(condition)
    if operator in _INVERSE_OPERATORS:
        return f"{condition['left']} {_INVERSE_OPERATORS[operator]} {condition['right']}"
    if operator == "!":
        return str(strip_parentheses(condition.children[0]))
    return None if operator in ("<", "<=", ">", ">=") else f"!{format_receiver(condition)}"


def get_operator(expression: Node) -> str | None:
    operator = expression["operator"]
    return operator.text if operator else None


def is_constant_or_name(expression: Node) -> bool:
    """Whether `expression` is a literal or a variable, whose evaluation has no effect and cannot throw."""
    if get_operator(expression) == "-" and expression.kind == "unary_expression":
        expression = expression.children[0]
    return expression.kind in _CONSTANT_KINDS or expression.kind.endswith("_literal")


FUNCTIONS = (strip_parentheses, format_receiver, format_conjunct, negate_condition, get_operator, is_constant_or_name)
