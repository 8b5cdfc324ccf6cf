"""Decides whether passing tests executed a source line. `docs/evidence.md` states the rules.

A coverage tool knows only the lines that have instructions, and reports a declaration as executed once it is loaded.
This module extends its result to signatures, declarations, imports and continuation lines.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

lazy from tree_sitter import Node

from orchestrator.checks.suite.coverage.model import FileExecution
from orchestrator.syntax import Definition, DefinitionKind, SyntaxTree, get_line_range, get_node_text, iter_nodes

_IMPORT_TYPES = frozenset(
    {"import_statement", "import_from_statement", "future_import_statement", "import_declaration", "import"}
)
_VARIABLE_TYPES = frozenset(
    {
        *("assignment", "type_alias_statement"),  # Python
        *("field_declaration", "constant_declaration", "enum_constant", "property_declaration"),  # JVM, and Go's fields
        *("lexical_declaration", "variable_declaration", "public_field_definition", "field_definition"),
        *("property_signature", "enum_assignment", "const_spec", "var_spec"),
    }
)
_ANONYMOUS_FUNCTION_TYPES = frozenset(
    {
        "arrow_function",
        "function_expression",
        "lambda_expression",
        "lambda_literal",
        "func_literal",
        "static_initializer",
    }
)
_INERT_STATEMENT_TYPES = frozenset({"global_statement", "nonlocal_statement", "empty_statement", "statement_list"})
_STRING_CONTENT_TYPES = frozenset({"string_content", "string_fragment", "multiline_string_fragment"})
_IMPORTED_NAME = re.compile(r"\w+(?![\w./])")  # the last part of each qualified name
# The maximum length of a chain of declarations that use each other. It also ends a cycle.
_MAX_DECLARATION_DEPTH = 4


class LineClassifier:
    """Classifies the one-based lines of the file version that `execution` was measured on."""

    def __init__(self, tree: SyntaxTree, execution: FileExecution, is_used_elsewhere: Callable[[str], bool]) -> None:
        """`is_used_elsewhere(name)` returns whether another file has an executed use of this file's `name`."""
        self._tree = tree
        self._execution = execution
        self._is_used_elsewhere = is_used_elsewhere
        self._measured_lines = sorted(execution.executed_lines | execution.missed_lines)
        self._results: dict[tuple[int, int], bool | None] = {}

    def has_code(self, line: int) -> bool:
        return line in self._tokens_by_line

    def is_executed(self, line: int, depth: int = 0) -> bool | None:
        """Return whether `line` was executed, or None if it is not executable."""
        if (line, depth) not in self._results:
            self._results[line, depth] = self._classify_line(line, depth) if self.has_code(line) else None
        return self._results[line, depth]

    def has_executed_use(self, name: str, excluded_lines: range = range(0), depth: int = 0) -> bool:
        return depth < _MAX_DECLARATION_DEPTH and any(
            self.is_executed(line, depth + 1) for line in self._find_uses(name) if line not in excluded_lines
        )

    def _classify_line(self, line: int, depth: int) -> bool | None:
        # A failed test may have loaded a declaration that a passing test uses, so its use decides.
        if line in self._execution.missed_lines and line not in self._execution.excluded_lines:
            return False
        if self._tokens_by_line[line][0].type == "package":  # the keyword, in Java, Kotlin and Go
            return None
        definition = self._tree.find_enclosing_definition(line)
        if definition and definition.kind is DefinitionKind.FUNCTION:
            if line < _get_first_statement_line(definition):
                return self._is_definition_executed(definition, depth)
            return self._is_statement_executed(line, definition.node)
        owners = {owner for token in self._tokens_by_line[line] if (owner := _find_owner(token))}
        if imports := [owner for owner in owners if owner.type in _IMPORT_TYPES]:
            return self._is_import_executed(line, imports[0], depth)
        if owners:
            return all(self._is_owner_executed(line, owner, depth) for owner in owners)
        if definition:
            return self._is_definition_executed(definition, depth)
        return self._is_statement_executed(line, None)

    def _is_statement_executed(self, line: int, scope: Node | None) -> bool:
        """Return the state of `line`, or else that of the nearest enclosing nodes with instructions, within `scope`."""
        if line in self._execution.executed_lines or line in self._execution.missed_lines:
            return line in self._execution.executed_lines
        return all(
            self._find_representative_line(token, line, scope) in self._execution.executed_lines
            for token in self._tokens_by_line[line]
        )

    def _find_representative_line(self, token: Node, line: int, scope: Node | None) -> int | None:
        node = token
        while node != scope and (parent := node.parent) and parent != self._tree.root:
            if _requires_instructions(node, parent) and not self._list_measured_lines(_get_lines(node)):
                return None
            node = parent
            if measured_lines := self._list_measured_lines(_get_lines(node)):
                # An operand belongs to the instruction before it; a keyword or a brace, to the start of its construct.
                preceding_count = bisect_left(measured_lines, line) if token.is_named else 0
                return measured_lines[max(preceding_count - 1, 0)]
        return None

    def _is_definition_executed(self, definition: Definition, depth: int) -> bool:
        """Return whether a function's body ran, or a method of a type. Without such code, whether a use of it ran."""
        if definition.kind is DefinitionKind.TYPE:
            methods = (member for member in self._members[definition] if member.kind is DefinitionKind.FUNCTION)
            if any(map(self._has_executed_body, methods)):
                return True
        elif self._list_measured_lines(_get_body_lines(definition)):
            return self._has_executed_body(definition)
        elif _get_first_statement_line(definition) <= definition.end_line:
            return False  # The tool omits this function, or no test loaded its file.
        return self._is_name_used(definition.name, definition.node, depth)

    def _has_executed_body(self, function: Definition) -> bool:
        body_lines = self._list_measured_lines(_get_body_lines(function))
        return not self._execution.executed_lines.isdisjoint(body_lines)

    def _is_owner_executed(self, line: int, owner: Node, depth: int) -> bool:
        names = _list_declared_names(owner) if owner.type in _VARIABLE_TYPES else []
        if not names:
            return self._is_statement_executed(line, owner)
        has_instructions = bool(self._list_measured_lines(_get_lines(owner)))
        if has_instructions and not (line in self._execution.excluded_lines or self._is_statement_executed(line, None)):
            return False
        return all(self._is_name_used(name, owner, depth) for name in names)

    def _is_import_executed(self, line: int, import_node: Node, depth: int) -> bool | None:
        line_text = "".join(f" {text} " if text.isidentifier() else text for text in self._list_token_texts(line))
        names = [name for name in _IMPORTED_NAME.findall(re.sub(r" *\. *", ".", line_text)) if self._find_uses(name)]
        if names:
            return any(self.has_executed_use(name, depth=depth) for name in names)
        if self._list_measured_lines(_get_lines(import_node)):
            return self._is_statement_executed(line, import_node)
        return None if self._execution.executed_lines else False

    def _is_name_used(self, name: str, declaration: Node, depth: int) -> bool:
        if self.has_executed_use(name, _get_lines(declaration), depth):
            return True
        is_private = "private" in self._list_token_texts(_get_lines(declaration).start)
        return depth < _MAX_DECLARATION_DEPTH and not is_private and self._is_used_elsewhere(name)

    def _find_uses(self, name: str) -> list[int]:
        """Return the lines that refer to `name`, except imports and exports, which run whether or not it is used."""
        uses = []
        for token in self._identifiers.get(name, ()):
            line, owner = token.start_point[0] + 1, _find_owner(token)
            is_export = not {"export", "exports"}.isdisjoint(self._list_token_texts(_get_statement_line(token)))
            if (owner.type not in _IMPORT_TYPES) if owner else (not is_export or self._is_in_definition(line)):
                uses.append(line)
        return uses

    def _is_in_definition(self, line: int) -> bool:
        return self._tree.find_enclosing_definition(line) is not None

    def _list_token_texts(self, line: int) -> list[str]:
        return [get_node_text(token) for token in self._tokens_by_line.get(line, ())]

    def _list_measured_lines(self, lines: range) -> list[int]:
        measured_lines = self._measured_lines
        return measured_lines[bisect_left(measured_lines, lines.start) : bisect_right(measured_lines, lines.stop - 1)]

    @cached_property
    def _tokens_by_line(self) -> dict[int, list[Node]]:
        tokens_by_line = defaultdict(list)
        for node in iter_nodes(self._tree.root, lambda node: not (_is_token(node) or _is_comment(node))):
            if _is_token(node) and not _is_comment(node) and node.type != "\n" and node.end_byte > node.start_byte:
                for line in _get_lines(node):
                    tokens_by_line[line].append(node)
        return dict(tokens_by_line)

    @cached_property
    def _identifiers(self) -> dict[str, list[Node]]:
        identifiers = defaultdict(list)
        for token in (token for tokens in self._tokens_by_line.values() for token in tokens):
            if "identifier" in token.type:
                identifiers[get_node_text(token)].append(token)
        return identifiers

    @cached_property
    def _members(self) -> dict[Definition | None, list[Definition]]:
        members = defaultdict(list)
        for definition in self._tree.definitions:
            members[definition.parent].append(definition)
        return members


def _is_token(node: Node) -> bool:
    return not node.child_count or node.type in _STRING_CONTENT_TYPES


def _requires_instructions(node: Node, parent: Node) -> bool:
    """Return whether `node` is a statement that has instructions unless the compiler removed it as unreachable."""
    is_inert = node.type in _INERT_STATEMENT_TYPES or node.type.endswith("_declaration") or _is_docstring(node)
    return parent.type.endswith("block") and node.is_named and not is_inert


def _is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def _get_lines(node: Node) -> range:
    line_indexes = get_line_range(node)
    return range(line_indexes.start + 1, line_indexes.stop + 1)


def _get_first_statement_line(function: Definition) -> int:
    """Return the line at which the code of `function` starts, or the line after `function` if it has no code."""
    body = function.body
    is_block = body is not None and body.type.endswith(("block", "body"))
    statements = body.named_children if body and is_block else [body] if body else []
    lines = (_get_lines(node).start for node in statements if not (_is_comment(node) or _is_docstring(node)))
    return next(lines, function.end_line + 1)


def _is_docstring(node: Node) -> bool:
    return "string" in (node.type, node.type == "expression_statement" and node.children[0].type)


def _get_body_lines(function: Definition) -> range:
    """Return the lines that run only when `function` is called. For an empty function, that is its last line."""
    return range(min(_get_first_statement_line(function), function.end_line), function.end_line + 1)


def _iter_ancestors(node: Node) -> Iterable[Node]:
    while parent := node.parent:
        yield (node := parent)


def _get_statement_line(token: Node) -> int:
    """Return the first line of the top-level statement that contains `token`."""
    return _get_lines([token, *_iter_ancestors(token)][-2]).start


def _find_owner(token: Node) -> Node | None:
    """Return the innermost import, variable declaration or anonymous function that contains `token`."""
    owner = None
    for node in _iter_ancestors(token):
        if node.type in _ANONYMOUS_FUNCTION_TYPES:
            return node  # A declaration inside it is local, and counts as a statement.
        if node.type in ("class_body", "class_definition") and owner:
            break
        if node.type in _IMPORT_TYPES or node.type in _VARIABLE_TYPES:
            owner = node
    return owner


def _list_declared_names(declaration: Node) -> list[str]:
    """Return the variables that `declaration` introduces. An assignment to an attribute or an item has none."""
    declarators = [child for child in declaration.named_children if child.type == "variable_declarator"]
    targets = [
        target
        for declarator in declarators or [declaration]
        for field_name in ("name", "left", "property")
        for target in declarator.children_by_field_name(field_name)
    ] or [child.children[0] for child in declaration.named_children if child.type == "variable_declaration"]  # Kotlin
    return [
        get_node_text(node)
        for target in targets
        if target.type not in ("attribute", "subscript")
        for node in iter_nodes(target)
        if "identifier" in node.type
    ]
