"""The canonical form of a Python file: its syntax tree, without positions and the names of local variables."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from orchestrator.checks.equivalence.program import Function, NotComparableError, Program
from orchestrator.checks.equivalence.python_locals import FunctionNode, number_local_variables

_FILE_NAME = "<compared>"
warnings.filterwarnings("ignore", module=_FILE_NAME)
# A project's interpreter may be older than ours, and reject a new spelling of the same tree, such as `except A, B:`.
_MINOR_VERSIONS = (7, 8, 9, 10, 11, 12, 13, 14, 15)
_VERSION_DEPENDENT_F_STRING_TEXT = re.compile(rb"""["'\\#\n]""")
# Comments that interpreters, compilers and notebooks read.
_DIRECTIVE_COMMENT = re.compile(
    rb"\A#!.*|^# /// \w+\r?\n(?:#.*\n)+"
    rb"|#[ \t]*(?:type:(?![ \t]*ignore)|cython:|distutils:|pythran|nuitka-|%%|MAGIC\b|COMMAND -).*",
    re.MULTILINE,
)
_ANNOTATION_FIELDS = frozenset({"annotation", "returns"})


def read_python_program(content: bytes) -> Program:
    module, minor_version = _parse_module(content)
    number_local_variables(module)
    serializer = _Serializer(content.removeprefix(b"\xef\xbb\xbf").split(b"\n"))
    parts = {
        "the syntax tree": serializer.serialize_node(module),
        "a comment that tools read": _DIRECTIVE_COMMENT.findall(content),
        "the oldest Python version that can parse the file": minor_version,
    }
    # The indentation of a function decides which class or block it belongs to.
    functions = [
        Function(_get_line_numbers(node), (form, node.col_offset, minor_version)) for node, form in serializer.functions
    ]
    return Program(parts, functions)


def _parse_module(content: bytes) -> tuple[ast.Module, int]:
    """Return the tree of `content`, and the minor number of the oldest Python 3 grammar that accepts it."""
    for minor_version in _MINOR_VERSIONS:
        with suppress(SyntaxError, ValueError, MemoryError):
            return ast.parse(content, _FILE_NAME, feature_version=(3, minor_version)), minor_version
    raise NotComparableError("The file has a syntax error.")


def _get_line_numbers(function: FunctionNode) -> range:
    first_node = function.decorator_list[0] if function.decorator_list else function
    return range(first_node.lineno, (function.end_lineno or 0) + 1)


class _Serializer:
    def __init__(self, lines: Sequence[bytes]) -> None:
        self._lines = lines
        self.functions: list[tuple[FunctionNode, str]] = []  # the outermost functions, with their canonical text

    def serialize_node(self, node: object, *, is_verbatim: bool = False) -> str:
        """Return the canonical text of `node`. `is_verbatim` marks a node whose spelling is observable."""
        match node:
            case None | str():
                pass
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                function_count = len(self.functions)
                form = self._serialize_fields(node, is_verbatim)
                self.functions[function_count:] = [(node, form)]
                return form
            case [ast.stmt() as first_statement, *other_statements]:
                # A string is a docstring only in the first statement, so a `pass` before a string is significant.
                statements = [statement for statement in node if not isinstance(statement, ast.Pass)]
                if other_statements and statements and _is_string_statement(statements[0]):
                    statements = list(dict.fromkeys([first_statement, *statements]))
                return self._serialize_items(statements, is_verbatim)
            case list():
                return self._serialize_items(node, is_verbatim)
            case ast.If(orelse=[]):
                conditions, body = _merge_nested_ifs(node)
                return f"If({self.serialize_node(conditions)},{self.serialize_node(body)})"
            case ast.JoinedStr(values=[ast.Constant() as constant]) if not is_verbatim:
                return self.serialize_node(constant)
            case ast.JoinedStr() if any(map(self._has_version_dependent_text, node.values)):
                return f"{self._get_source_text(node)!r}{self._serialize_fields(node, is_verbatim)}"
            case ast.AST():
                return self._serialize_fields(node, is_verbatim or _is_string_statement(node))
            case int() if type(node) is int:
                return hex(node)  # `repr` limits the number of digits.
        return repr(node)

    def _serialize_items(self, nodes: Sequence[object], is_verbatim: bool) -> str:
        return f"[{','.join([self.serialize_node(node, is_verbatim=is_verbatim) for node in nodes])}]"

    def _serialize_fields(self, node: ast.AST, is_verbatim: bool) -> str:
        fields = [
            self.serialize_node(value, is_verbatim=is_verbatim or field_name in _ANNOTATION_FIELDS)
            for field_name, value in ast.iter_fields(node)
        ]
        return f"{type(node).__name__}({','.join(fields)})"

    def _has_version_dependent_text(self, node: ast.expr) -> bool:
        """Return whether the f-string part `node` has characters that Python 3.11 may reject there."""
        return isinstance(node, ast.FormattedValue) and bool(
            _VERSION_DEPENDENT_F_STRING_TEXT.search(self._get_source_text(node))
        )

    def _get_source_text(self, node: ast.expr) -> bytes:
        lines = list(self._lines[node.lineno - 1 : node.end_lineno])
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"\n".join(lines)[node.col_offset :]


def _is_string_statement(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant | ast.JoinedStr)


def _merge_nested_ifs(statement: ast.If) -> tuple[list[ast.expr], list[ast.stmt]]:
    """Return the conditions that must all be true, in evaluation order, and the statements that then run."""
    conditions = _split_conjunction(statement.test)
    match statement.body:
        case [ast.If(orelse=[]) as inner_statement]:
            inner_conditions, body = _merge_nested_ifs(inner_statement)
            return conditions + inner_conditions, body
    return conditions, statement.body


def _split_conjunction(condition: ast.expr) -> list[ast.expr]:
    if isinstance(condition, ast.BoolOp) and isinstance(condition.op, ast.And):
        return [operand for value in condition.values for operand in _split_conjunction(value)]
    return [condition]
