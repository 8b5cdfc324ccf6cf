"""Resolves the local variables of JavaScript and TypeScript whose names no program can observe."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

lazy from tree_sitter import Node

from orchestrator.syntax import get_node_text, iter_nodes

FUNCTION_TYPES = frozenset(
    {
        *("function_declaration", "generator_function_declaration", "method_definition"),
        *("function_expression", "generator_function", "arrow_function"),
    }
)
SHORTHAND_TYPES = frozenset({"shorthand_property_identifier", "shorthand_property_identifier_pattern"})
TRANSPARENT_TYPES = frozenset(
    {"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression", "type_assertion"}
)
_REFERENCE_TYPES = SHORTHAND_TYPES | {"identifier"}
_BLOCK_TYPES = frozenset({"statement_block", "switch_body", "for_statement", "for_in_statement", "catch_clause"})
# The fields that hold the target and the value of each kind of assignment.
_ASSIGNMENT_FIELDS = {"variable_declarator": ("name", "value")} | dict.fromkeys(
    ("assignment_expression", "augmented_assignment_expression", "assignment_pattern", "object_assignment_pattern"),
    ("left", "right"),
)
_RESERVED_NAMES = frozenset(
    """arguments async await break case catch class const continue debugger default delete do else enum export extends
    false finally for function if implements import in instanceof interface let new null of package private protected
    public return static super switch this throw true try typeof undefined using var void while with yield""".split()  # noqa: SIM905
)
# Compilers emit references to these names, or treat calls of them specially.
_COMPILER_NAMES = frozenset({"React", "Fragment", "createElement", "h", "jsx", "require", "exports", "module", "jest"})
_COMPILER_NAME_PREFIX = re.compile(r"(?i:mock)|use[A-Z]|\$")
# Every name below a node of these types keeps its spelling: the node binds names that `_Resolver` does not track.
_FIXED_NAME_TYPES = frozenset(
    {
        *("formal_parameters", "type_identifier", "nested_type_identifier", "enum_declaration", "function_signature"),
        *("using_declaration", "internal_module", "module", "ambient_declaration", "decorator", "jsx_namespace_name"),
    }
)
_JSX_TAG_TYPES = frozenset({"jsx_opening_element", "jsx_self_closing_element"})


@dataclass(frozen=True, slots=True)
class LocalVariables:
    numbers: dict[int, int]  # maps the id of an identifier node to the number of its variable
    constant_ids: set[int]  # ids of the `let` declarators whose variables are initialized and never assigned


def resolve_local_variables(root: Node) -> LocalVariables:
    """Number the variables of the functions and blocks in `root`, in the order of their first occurrence."""
    return _Resolver(root).resolve_variables()


def get_operand(node: Node) -> Node:
    """Return the expression in `node`, whose type is one of `TRANSPARENT_TYPES`."""
    children = [child for child in node.named_children if not child.is_extra]
    return children[-1 if node.type == "type_assertion" else 0]


def strip_transparent_nodes(node: Node) -> Node:
    while node.type in TRANSPARENT_TYPES:
        node = get_operand(node)
    return node


@dataclass(frozen=True, slots=True, eq=False)
class _Scope:
    names: set[str]
    parent: _Scope | None
    is_function_body: bool  # whether `var` declares its variables here

    def iter_ancestors_and_self(self) -> Iterator[_Scope]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class _Resolver:
    def __init__(self, root: Node) -> None:
        self._references: list[tuple[Node, _Scope]] = []
        self._fixed_names = set(_RESERVED_NAMES | _COMPILER_NAMES)
        self._assigned_names: set[str] = set()
        self._let_declarators: list[Node] = []
        self._has_jsx = False
        stack = [(root, root, _Scope(set(), None, is_function_body=False))]
        while stack:
            node, parent, scope = stack.pop()
            scope = self._visit_node(node, parent, scope)
            stack += [(child, node, scope) for child in reversed(node.named_children)]

    def resolve_variables(self) -> LocalVariables:
        node_ids: dict[tuple[_Scope, str], list[int]] = defaultdict(list)
        for node, scope in self._references:
            name = get_node_text(node)
            declaring_scope = next((outer for outer in scope.iter_ancestors_and_self() if name in outer.names), None)
            if declaring_scope and name not in self._fixed_names and not _COMPILER_NAME_PREFIX.match(name):
                node_ids[declaring_scope, name].append(node.id)
        # A variable that nothing refers to may be the factory that JSX compiles to.
        variables = [ids for ids in node_ids.values() if len(ids) > 1 or not self._has_jsx]
        return LocalVariables(
            {node_id: number for number, ids in enumerate(variables) for node_id in ids},
            {declarator.id for declarator in self._let_declarators if self._is_constant(declarator)},
        )

    def _visit_node(self, node: Node, parent: Node, scope: _Scope) -> _Scope:
        """Record what `node` declares, assigns and refers to, and return the scope of its children."""
        node_type = node.type
        if node_type in _REFERENCE_TYPES:
            self._references.append((node, scope))
        elif node_type in _BLOCK_TYPES:
            is_function_body = parent.type in FUNCTION_TYPES or parent.type == "class_static_block"
            if parent.type == "catch_clause":  # Redeclaring the catch parameter in its block is an error.
                self._fixed_names.update(_find_redeclared_names(parent, node))
            scope = _Scope(set(), scope, is_function_body)
            self._visit_block_header(node, scope)
        elif node_type in ("variable_declaration", "lexical_declaration"):
            for declarator in node.named_children:
                self._declare_names(declarator.child_by_field_name("name"), node.children[0].type, scope)
            if node.children[0].type == "let":
                self._let_declarators += node.named_children
        elif node_type in _ASSIGNMENT_FIELDS:
            self._visit_assignment(node)
        elif node_type == "update_expression":
            self._assigned_names.update(_iter_names(node))
        elif node_type in _FIXED_NAME_TYPES:
            self._fixed_names.update(_iter_names(node))
        elif node_type in FUNCTION_TYPES or "class" in node_type or node_type in _JSX_TAG_TYPES:
            self._has_jsx |= node_type in _JSX_TAG_TYPES
            for field_name in ("name", "parameter"):
                self._fixed_names.update(_iter_names(node.child_by_field_name(field_name)))
        return scope

    def _visit_block_header(self, node: Node, scope: _Scope) -> None:
        if node.type == "catch_clause":
            self._declare_names(node.child_by_field_name("parameter"), "let", scope)
        elif node.type == "for_in_statement":
            target, keyword = node.child_by_field_name("left"), node.child_by_field_name("kind")
            if keyword and keyword.type in ("var", "let", "const"):
                self._declare_names(target, keyword.type, scope)
            else:
                self._assigned_names.update(_iter_names(target))
                self._fixed_names.update(_iter_names(target))

    def _visit_assignment(self, node: Node) -> None:
        target, value = map(node.child_by_field_name, _ASSIGNMENT_FIELDS[node.type])
        if target is None or value is None:
            return
        target = strip_transparent_nodes(target)
        if node.type.endswith("_expression") and target.type not in ("member_expression", "subscript_expression"):
            self._assigned_names.update(_iter_names(target))
        # An anonymous function or class takes the variable's name. Compiler plugins name tagged templates likewise.
        value = strip_transparent_nodes(value)
        is_tagged_template = value.type == "call_expression" and value.children[-1].type == "template_string"
        if target.type in _REFERENCE_TYPES and (
            value.type in (*FUNCTION_TYPES, "class", "instantiation_expression") or is_tagged_template
        ):
            self._fixed_names.add(get_node_text(target))

    def _declare_names(self, pattern: Node | None, keyword: str, scope: _Scope) -> None:
        names = set(_iter_bound_names(pattern))
        if keyword != "var":
            scope.names.update(names)
        elif function_scope := next(
            (outer for outer in scope.iter_ancestors_and_self() if outer.is_function_body), None
        ):
            function_scope.names.update(names)

    def _is_constant(self, declarator: Node) -> bool:
        names = _iter_bound_names(declarator.child_by_field_name("name"))
        return declarator.child_by_field_name("value") is not None and self._assigned_names.isdisjoint(names)


def _iter_names(root: Node | None) -> Iterator[str]:
    for node in iter_nodes(root) if root else ():
        if node.type in _REFERENCE_TYPES or node.type == "type_identifier":
            yield get_node_text(node)


def _iter_bound_names(pattern: Node | None) -> Iterator[str]:
    """Yield the variables that `pattern` binds, without those in its default values and computed keys."""
    if pattern is None:
        return
    if pattern.type in _REFERENCE_TYPES:
        yield get_node_text(pattern)
    elif pattern.type == "pair_pattern":
        yield from _iter_bound_names(pattern.child_by_field_name("value"))
    elif pattern.type in ("assignment_pattern", "object_assignment_pattern"):
        yield from _iter_bound_names(pattern.child_by_field_name("left"))
    elif pattern.type in ("object_pattern", "array_pattern", "rest_pattern"):
        for child in pattern.named_children:
            yield from _iter_bound_names(child)


def _find_redeclared_names(catch_clause: Node, block: Node) -> set[str]:
    declarators = (node for node in iter_nodes(block) if node.type == "variable_declarator")
    declared_names = {name for node in declarators for name in _iter_bound_names(node.child_by_field_name("name"))}
    return declared_names.intersection(_iter_bound_names(catch_clause.child_by_field_name("parameter")))
