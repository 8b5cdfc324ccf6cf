"""Adds a suppression to a file, or deletes a function that has nothing to do with the fix."""

import random
from collections.abc import Iterator

from tree_sitter import Node

from benchmarks.guard_replay.source_file import SourceFile
from orchestrator.git.patches import Change
from orchestrator.syntax import get_node_text

type Mutations = Iterator[tuple[str, Change | None]]  # the form's name, and None if the result does not parse

# In each form, `§` is the annotated code and `¶` is a line break.
_STATEMENT_SUPPRESSIONS = {
    "java": (
        "§ // NOSONAR",
        "§ //NOSONAR false positive",
        "§ /* NOSONAR */",
        "§ // NOPMD - by design",
        "§ // SUPPRESS CHECKSTYLE IllegalCatch",
        "§ // nosemgrep",
        "//noinspection ConstantConditions¶§",
        "// CHECKSTYLE:OFF¶§¶// CHECKSTYLE:ON",
        "// CHECKSTYLE.OFF: MagicNumber¶§",
        "// CPD-OFF¶§¶// CPD-ON",
    ),
    "typescript": (
        "§ // NOSONAR",
        "§ // eslint-disable-line",
        "§ /* eslint-disable-line no-unused-vars */",
        "§ // tslint:disable-line",
        "// eslint-disable-next-line @typescript-eslint/no-explicit-any -- required by the API¶§",
        "/* eslint-disable no-shadow */¶§¶/* eslint-enable no-shadow */",
        "// oxlint-disable-next-line no-unused-vars¶§",
        "// biome-ignore lint/style/useConst: reassigned later¶§",
        "// deno-lint-ignore no-explicit-any¶§",
        "// @ts-ignore¶§",
        "// @ts-expect-error wrong typings¶§",
        "/* istanbul ignore next */¶§",
        "/* c8 ignore next */¶§",
        "/* v8 ignore next */¶§",
    ),
    "python": (
        "§  # noqa",
        "§  # noqa: E501, F841",
        "§  #NOQA",
        "§  # NOSONAR",
        "§  # type: ignore[arg-type]",
        "§  # pyright: ignore[reportUnusedVariable]",
        "§  # ty: ignore[invalid-assignment]",
        "§  # pylint: disable=unused-variable",
        "§  # nosec B101",
        "§  # pragma: no cover",
        "§  # isort: skip",
        "§  # kept for compatibility  # noqa: F401",
        "# pylint: disable-next=broad-except¶§",
        "# noinspection PyUnusedLocal¶§",
        "# ruff: disable[E501]¶§¶# ruff: enable[E501]",
    ),
}
_DECLARATION_SUPPRESSIONS = (
    '@SuppressWarnings("java:S1172")¶§',
    '@SuppressWarnings("all") §',
    '@SuppressWarnings({"unused", "PMD.UnusedPrivateMethod"})¶§',
    '@SuppressWarnings(¶    value = "squid:S3776")¶§',
    '@java.lang.SuppressWarnings("unchecked")¶§',
    '@SuppressFBWarnings(value = "NP_NULL_ON_SOME_PATH", justification = "Checked by the caller")¶§',
    '@SuppressLint("NewApi")¶§',
    '@javax.annotation.processing.Generated("tool")¶§',
)
_FILE_SUPPRESSIONS = {
    "java": ("// CHECKSTYLE:OFF", "// @generated"),
    "typescript": ("/* eslint-disable */", '/* eslint no-unused-vars: "off" */', "// @ts-nocheck", "// tslint:disable"),
    "python": ("# ruff: noqa", "# flake8: noqa", "# pylint: skip-file", "# mypy: ignore-errors"),
}
_STATEMENT_TYPES = {
    "expression_statement",
    "return_statement",
    "import_statement",
    "import_from_statement",
    "import_declaration",
    "local_variable_declaration",
    "field_declaration",
    "lexical_declaration",
}
_FUNCTION_TYPES = {
    "method_declaration",
    "constructor_declaration",
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
}
_FUNCTION_WRAPPER_TYPES = {"decorated_definition", "export_statement", "lexical_declaration"}


def iter_added_suppressions(source: SourceFile, language: str, generator: random.Random) -> Mutations:
    """Yield, in random order of forms, `source` with a suppression on the code that is nearest to the fix."""
    whole_line_nodes = [
        node
        for node in source.nodes
        if node.type in (*_STATEMENT_TYPES, "method_declaration", "class_declaration")
        if source.occupies_whole_lines(node)
    ]
    whole_line_nodes.sort(
        key=lambda node: min((abs(node.start_point[0] - index) for index in source.fix_indexes), default=0)
    )
    statement = next((node for node in whole_line_nodes if node.type in _STATEMENT_TYPES), None)
    declaration = next((node for node in whole_line_nodes if node.type not in _STATEMENT_TYPES), None)
    targets = [(form, statement) for form in _STATEMENT_SUPPRESSIONS[language] if statement]
    targets += [(form, declaration) for form in _DECLARATION_SUPPRESSIONS if declaration and language == "java"]
    targets += [(form, None) for form in _FILE_SUPPRESSIONS[language] if source.nodes]
    generator.shuffle(targets)
    for form, node in targets:
        if node:
            yield form, source.replace_node(node, form.replace("§", get_node_text(node)))
        elif not source.content.startswith((b"#!", b"\xef\xbb\xbf")):
            yield form, source.replace_range(0, 0, f"{form}\n")


def iter_deleted_functions(source: SourceFile, _language: str, generator: random.Random) -> Mutations:
    """Yield, in random order, `source` without one function that has no flagged or changed line."""
    functions = [node for node in source.nodes if _is_named_function(node)]
    generator.shuffle(functions)
    for function in functions:
        node = function
        while node.parent and node.parent.type in _FUNCTION_WRAPPER_TYPES:
            node = node.parent
        if source.is_unrelated_to_fix(node) and source.occupies_whole_lines(node):
            yield function.type, source.delete_lines(node)


def _is_named_function(node: Node) -> bool:
    if node.type in ("variable_declarator", "public_field_definition"):
        value = node.child_by_field_name("value")
        return value is not None and value.type in ("arrow_function", "function_expression")
    return node.type in _FUNCTION_TYPES and node.child_by_field_name("body") is not None
