"""Evaluates the expressions and templates of rules with Jinja, and defines their language-independent functions."""

import re
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template, Undefined, UndefinedError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from orchestrator.agents.fixers.declarative import comments, java, javascript, junit, operators
from orchestrator.agents.fixers.declarative.nodes import Node, Span

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")


def evaluate_expression(expression: str, variables: Mapping[str, object]) -> Any:
    return _compile_expression(expression)(variables)


def render_template(template: str, variables: Mapping[str, object]) -> str:
    """Render `template`. Raise `UndefinedError` if it prints a value that the matched code does not have."""
    return str(_compile_template(template).render(variables))


def convert_to_camel_case(name: Span | str) -> str:
    first_word, *other_words = _WORD.findall(str(name)) or [""]
    return str(first_word).lower() + "".join(word.capitalize() for word in other_words)


def convert_to_constant_case(name: Span | str) -> str:
    return "_".join(_WORD.findall(str(name))).upper()


def format_body(statement: Node) -> str:
    """Return `statement` as a block."""
    if statement.kind.endswith("block"):
        return str(statement)
    return "{\n" + textwrap.indent(str(statement), statement.file.indentation_unit) + "\n}"


def list_statements(block: Node) -> list[Node]:
    return block.children if block.kind.endswith("block") else [block]


def _require_value(value: object) -> object:
    if value is None or isinstance(value, Undefined):
        raise UndefinedError("The matched code has no value for the expression")
    return value


class _Environment(SandboxedEnvironment):
    def getitem(self, obj: Any, argument: Any) -> Any:
        """Prefer a node's attribute to a grammar field in filters such as `map`, as the dot operator does."""
        return self.getattr(obj, argument) if isinstance(obj, Span) else super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Skip the issue if an argument is a part that the matched code lacks."""
        return super().call(context, function, *map(_require_value, arguments), **keywords)


@cache
def _get_environment() -> _Environment:
    environment = _Environment(undefined=StrictUndefined, finalize=_require_value, autoescape=False)
    functions: list[Callable[..., object]] = [
        convert_to_camel_case,
        convert_to_constant_case,
        format_body,
        list_statements,
        *operators.FUNCTIONS,
        *comments.FUNCTIONS,
        *java.FUNCTIONS,
        *junit.FUNCTIONS,
        *javascript.FUNCTIONS,
    ]
    environment.globals |= {function.__name__: function for function in functions}
    environment.filters["sub"] = lambda text, pattern, replacement: re.sub(pattern, replacement, str(text))
    environment.tests["matching"] = lambda text, pattern: text is not None and bool(re.fullmatch(pattern, str(text)))
    return environment


@cache
def _compile_expression(expression: str) -> Callable[[Mapping[str, object]], Any]:
    return _get_environment().compile_expression(expression, undefined_to_none=False)


@cache
def _compile_template(template: str) -> Template:
    return _get_environment().from_string(template)
