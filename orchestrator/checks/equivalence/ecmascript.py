"""The canonical form of a JavaScript or TypeScript file: its syntax tree, after the rewrites that a minifier may make.

A minifier itself is unsuitable, because it discards parameter names, and the types that decorators can read.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

lazy from tree_sitter import Node

from orchestrator.checks.equivalence.ecmascript_locals import (
    FUNCTION_TYPES,
    SHORTHAND_TYPES,
    TRANSPARENT_TYPES,
    LocalVariables,
    get_operand,
    resolve_local_variables,
    strip_transparent_nodes,
)
from orchestrator.checks.equivalence.ecmascript_operators import is_redundant
from orchestrator.checks.equivalence.ecmascript_tokens import is_directive, scan_tokens
from orchestrator.checks.equivalence.program import Function, NotComparableError, Program, get_exclusive_line_numbers
from orchestrator.syntax import get_node_text, iter_nodes, parse_source

_DECLARATION_TYPES = frozenset({"lexical_declaration", "variable_declaration"})
_TERMINATED_TYPES = frozenset(
    {
        *("expression_statement", *_DECLARATION_TYPES, "return_statement"),
        *("throw_statement", "break_statement", "continue_statement", "import_statement", "export_statement"),
    }
)
_LIST_TYPES = frozenset({"arguments", "object", "array", "formal_parameters", "export_clause"})
_STATEMENT_LIST_TYPES = frozenset({"program", "statement_block"})
_VERBATIM_TYPES = frozenset({"string", "regex"})
_TEXT_CONTAINER_TYPES = frozenset({"template_string", "template_literal_type", "jsx_element"})
_BRANCH_POSITIONS = frozenset(
    {("if_statement", "consequence"), ("else_clause", None)}
    | {(node_type, "body") for node_type in ("for_statement", "for_in_statement", "while_statement")}
)
_NO_VARIABLES = LocalVariables({}, set())


def read_ecmascript_program(path: str, content: bytes) -> Program:
    tree = parse_source(path, content)
    if tree is None or tree.root.has_error or not _is_plain_utf8(content):
        raise NotComparableError("The file has syntax that the JavaScript or TypeScript grammar cannot parse.")
    serializer = _Serializer(tree.root, content)
    form = serializer.serialize_node(tree.root)
    return Program({"the syntax tree": form}, serializer.functions, frozenset(serializer.unused_imports))


def _is_plain_utf8(content: bytes) -> bool:
    """Return whether `content` is UTF-8 without U+2028 and U+2029, which end a line for JavaScript only."""
    return not re.search("[\u2028\u2029\udc80-\udcff]", content.decode(errors="surrogateescape"))


class _Serializer:
    def __init__(self, root: Node, content: bytes) -> None:
        self.functions: list[Function] = []
        self.unused_imports: set[str] = set()
        self._root = root
        self._content = content
        self._lines = content.split(b"\n")
        self._variables: LocalVariables | None = None  # None outside functions
        self._tokens = scan_tokens(root)

    def serialize_node(self, node: Node, parent: Node | None = None, field_name: str | None = None) -> str:
        node_type = node.type
        if node_type == "comment":
            return repr(node.text)
        if node_type in TRANSPARENT_TYPES and parent and self._can_unwrap(node, parent, field_name):
            return self.serialize_node(strip_transparent_nodes(node), parent, field_name)
        if node_type in FUNCTION_TYPES and self._variables is None:
            return self._serialize_outermost_function(node)
        if node_type in _VERBATIM_TYPES or not node.child_count:
            return self._serialize_token(node)
        if node_type in _TEXT_CONTAINER_TYPES:
            return self._serialize_text_container(node)
        if node_type == "named_imports" and parent and not any(child.is_extra for child in node.children):
            return self._serialize_imports(node, parent)
        if node_type in _DECLARATION_TYPES and parent and parent.type in (*_STATEMENT_LIST_TYPES, "export_statement"):
            return self._serialize_declaration(node)
        if node_type in _DECLARATION_TYPES and parent and parent.type == "for_statement":
            # The grammar inserts a missing semicolon here, and JavaScript does not.
            return f"{node_type}({''.join(self._iter_children(node))}{node.children[-1].type})"
        if node_type == "if_statement" and _is_simple_if(node):
            return self._serialize_if(node)
        if node_type == "statement_block" and parent and (parent.type, field_name) in _BRANCH_POSITIONS:
            statement = _unwrap_block(node)
            if statement != node:
                return self.serialize_node(statement, parent, field_name)
        return f"{node_type}({''.join(self._iter_children(node))})"

    def _can_unwrap(self, node: Node, parent: Node, field_name: str | None) -> bool:
        operand = strip_transparent_nodes(node)
        wrapper_nodes = iter_nodes(node, lambda descendant: descendant != operand)
        return is_redundant(node, parent, field_name) and not any(
            is_directive(wrapper_node) or wrapper_node.start_byte in self._tokens.line_break_offsets
            for wrapper_node in wrapper_nodes
        )

    def _iter_children(self, node: Node) -> Iterator[str]:
        children = [
            (child, node.field_name_for_child(index))
            for index, child in enumerate(node.children)
            if child.type != "comment" or is_directive(child)
        ]
        siblings = [None, *(child for child, _ in children), None]
        for index, (child, field_name) in enumerate(children):
            if node.type == "arrow_function" and (parameter := _get_sole_parameter(child, field_name)):
                yield self._serialize_token(parameter)
            elif not self._is_optional(child, node, siblings[index], siblings[index + 2]):
                yield self.serialize_node(child, node, field_name)

    def _is_optional(self, node: Node, parent: Node, previous_node: Node | None, next_node: Node | None) -> bool:
        """Return whether the emitted JavaScript is the same program without `node`."""
        match node.type:
            case ";":
                return parent.type in _TERMINATED_TYPES and node.start_byte in self._tokens.optional_semicolon_offsets
            case "empty_statement":  # It ends the directive prologue, which decides whether "use strict" applies.
                return parent.type in _STATEMENT_LIST_TYPES and not self._starts_with(next_node, b"'", b'"', b"/")
            case ",":  # After another comma it leaves a hole, and after a rest parameter it is an error.
                is_trailing = parent.type in _LIST_TYPES and self._starts_with(next_node, b")", b"]", b"}")
                follows_item = previous_node is not None and previous_node.is_named and not previous_node.is_extra
                return is_trailing and follows_item and not self._starts_with(previous_node, b"...")
            case "readonly":
                # Without an accessibility modifier, `readonly` makes a parameter a property.
                has_accessibility = previous_node is not None and previous_node.type == "accessibility_modifier"
                return (
                    has_accessibility or parent.type == "public_field_definition"
                ) and not self._tokens.has_decorator
            case "type_annotation":
                return parent.type == "variable_declarator" and self._variables is not None
        return False

    def _starts_with(self, node: Node | None, *prefixes: bytes) -> bool:
        return node is not None and self._content.startswith(prefixes, node.start_byte)

    def _serialize_token(self, node: Node) -> str:
        text = get_node_text(node)
        if node.type == "string" and not re.search(r"['\"\\]", text[1:-1]):
            text = text[1:-1]
        number = self._variables.numbers.get(node.id) if self._variables else None
        line_break = "\n" if node.start_byte in self._tokens.line_break_offsets else ""
        if node.type not in SHORTHAND_TYPES or text == "__proto__":
            return f"{line_break}{node.type}{text!r}" if number is None else f"{line_break}#{number};"
        pair_type = "pair_pattern" if node.type.endswith("pattern") else "pair"
        value = f"identifier{text!r}" if number is None else f"#{number};"
        return f"{pair_type}({line_break}property_identifier{text!r}:':'{value})"

    def _serialize_outermost_function(self, node: Node) -> str:
        self._variables = _NO_VARIABLES if self._tokens.has_name_lookup else resolve_local_variables(node)
        form = self.serialize_node(node)
        self._variables = None
        line_numbers = get_exclusive_line_numbers(self._lines, node.start_point, node.end_point)
        # The first line is omitted, because the other version may have a decorator or `export` there, outside `node`.
        self.functions.append(Function(range(node.start_point[0] + 2, line_numbers.stop), form))
        return form

    def _serialize_text_container(self, node: Node) -> str:
        """Return the form of a template or JSX element, including the whitespace that no child node contains."""
        parts, offset = [], node.start_byte
        for child in node.children:
            parts += [repr(self._content[offset : child.start_byte]), self.serialize_node(child, node)]
            offset = child.end_byte
        return f"{node.type}({''.join(parts)})"

    def _serialize_declaration(self, node: Node) -> str:
        """Return the form of a declaration statement, which equals one statement for each of its variables."""
        is_let = node.children[0].type == "let"
        constant_ids = (self._variables or self._module_variables).constant_ids if is_let else set()
        declarators = (child for child in node.children if child.type == "variable_declarator")
        keywords = ("const" if declarator.id in constant_ids else node.children[0].type for declarator in declarators)
        return "".join(
            f"{next(keywords)} {part}" if part.startswith("variable_declarator") else part
            for part in list(self._iter_children(node))[1:]
            if part != ",','"
        )

    @cached_property
    def _module_variables(self) -> LocalVariables:
        """The variables of the whole file. In a script they are global, so another file can assign them."""
        is_module = any(child.type in ("import_statement", "export_statement") for child in self._root.children)
        return resolve_local_variables(self._root) if is_module and not self._tokens.has_name_lookup else _NO_VARIABLES

    @cached_property
    def _word_counts(self) -> Counter[str]:
        return Counter(re.findall(r"[\w$]+", self._content.decode()))

    def _serialize_imports(self, node: Node, import_clause: Node) -> str:
        """Return the form of `{a, b}` without the unused names. Whether the module loads depends on the used names."""
        # JSX compiles to calls of a function that the file may import without naming it again.
        has_implicit_uses = self._tokens.has_name_lookup or self._tokens.has_jsx
        is_unused = {
            specifier: not has_implicit_uses and self._word_counts[get_node_text(specifier.children[-1])] == 1
            for specifier in node.named_children
        }
        used_specifiers = [specifier for specifier in is_unused if not is_unused[specifier]] or [*is_unused]
        source = import_clause.parent and import_clause.parent.child_by_field_name("source")
        self.unused_imports.update(
            f"{self.serialize_node(specifier)} {source and self.serialize_node(source)}"
            for specifier in is_unused.keys() - used_specifiers
        )
        return f"named_imports({''.join(map(self.serialize_node, used_specifiers))})"

    def _serialize_if(self, node: Node) -> str:
        """Return the form of an `if` without `else`, in which nested `if`s equal a conjunction."""
        conditions: list[str] = []
        parent = node
        while node.type == "if_statement" and _is_simple_if(node):
            _, condition, body = (child for child in node.children if not child.is_extra)
            conditions += self._iter_conjuncts(get_operand(condition), condition)
            parent, node = node, _unwrap_block(body)
        return f"if({','.join(conditions)}){self.serialize_node(node, parent, 'consequence')}"

    def _iter_conjuncts(self, node: Node, condition: Node) -> Iterator[str]:
        if any(child.is_extra for child in node.children):
            yield self.serialize_node(node, condition)
        elif node.type == "parenthesized_expression" and node.child_count == 3:
            yield from self._iter_conjuncts(node.children[1], condition)
        elif node.type == "binary_expression" and node.children[1].type == "&&":
            yield from self._iter_conjuncts(node.children[0], condition)
            yield from self._iter_conjuncts(node.children[2], condition)
        else:
            yield self.serialize_node(node, condition)


def _has_directive(node: Node) -> bool:
    return any(map(is_directive, node.children))


def _is_simple_if(node: Node) -> bool:
    """Return whether the `if` statement `node` has no `else`, and no directive comment that merging would omit."""
    condition = node.child_by_field_name("condition")
    has_directive = _has_directive(node) or bool(condition and _has_directive(condition))
    return node.child_by_field_name("alternative") is None and not has_directive


def _unwrap_block(node: Node) -> Node:
    """Return the only statement of the block `node`, unless it needs the block's scope. Otherwise return `node`."""
    if node.type != "statement_block" or _has_directive(node):
        return node
    statements = [child for child in node.named_children if not child.is_extra]
    is_plain_statement = len(statements) == 1 and statements[0].type.endswith("_statement")
    return statements[0] if is_plain_statement and statements[0].type != "labeled_statement" else node


def _get_sole_parameter(node: Node, field_name: str | None) -> Node | None:
    """Return the identifier of `node` if it is the parameter list `x` or `(x)` of an arrow function."""
    if field_name == "parameters" and node.child_count == 3:
        node = node.children[1]
        node = node.children[0] if node.type == "required_parameter" and node.child_count == 1 else node
    return node if field_name in ("parameter", "parameters") and node.type == "identifier" else None
