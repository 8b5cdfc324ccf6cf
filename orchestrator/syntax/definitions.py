"""Finds the functions and types that a syntax tree defines."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

lazy from tree_sitter import Node

from orchestrator.syntax.declared_tests import CALL_TYPES, find_declared_test
from orchestrator.syntax.languages import Language
from orchestrator.syntax.nodes import get_line_range, get_node_text


class DefinitionKind(StrEnum):
    FUNCTION = "function"  # also a method, a constructor, a C# property, and a variable whose value is a function
    TYPE = "type"
    # Only `SyntaxTree.definitions_with_tests` has these two kinds.
    TEST = "test"  # a call such as `it("title", ...)`
    SUITE = "suite"  # a call such as `describe("title", ...)`


@dataclass(frozen=True, slots=True, eq=False)
class Definition:
    """A named function or type. Line numbers start at 1, and `end_line` is inclusive."""

    name: str
    kind: DefinitionKind
    node: Node  # the function or type itself; for `const f = () => 1`, the arrow function
    body: Node | None  # None for a declaration without a body
    parent: Definition | None
    # The innermost lambda, anonymous class or initializer block between this definition and `parent`.
    anonymous_scope: Node | None
    is_local: bool  # whether a function or an anonymous scope encloses this definition
    start_byte: int  # the range includes annotations, decorators and `export`, but no documentation comment
    end_byte: int
    start_line: int
    name_line: int
    end_line: int

    @property
    def qualified_name(self) -> str:
        """The names of the enclosing definitions and of this one, joined by dots. Overloads share it."""
        return ".".join(reversed([definition.name for definition in self.iter_ancestors_and_self()]))

    @property
    def is_callable(self) -> bool:
        return self.kind in (DefinitionKind.FUNCTION, DefinitionKind.TEST)

    def iter_ancestors_and_self(self) -> Iterator[Definition]:
        definition: Definition | None = self
        while definition:
            yield definition
            definition = definition.parent


def _map_kinds(function_types: str, type_types: str) -> dict[str, DefinitionKind]:
    return dict.fromkeys(function_types.split(), DefinitionKind.FUNCTION) | dict.fromkeys(
        type_types.split(), DefinitionKind.TYPE
    )


_ECMASCRIPT_KINDS = _map_kinds(
    "function_declaration generator_function_declaration method_definition function_signature method_signature"
    " abstract_method_signature function_expression generator_function arrow_function",
    "class_declaration abstract_class_declaration class interface_declaration enum_declaration type_alias_declaration",
)
_C_KINDS = _map_kinds("function_definition", "class_specifier struct_specifier union_specifier enum_specifier")
_KINDS_BY_NODE_TYPE = {
    Language.JAVA: _map_kinds(
        "method_declaration constructor_declaration compact_constructor_declaration"
        " annotation_type_element_declaration",
        "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
    ),
    Language.KOTLIN: _map_kinds("function_declaration secondary_constructor", "class_declaration object_declaration"),
    Language.PYTHON: _map_kinds("function_definition lambda", "class_definition"),
    Language.JAVASCRIPT: _ECMASCRIPT_KINDS,
    Language.TYPESCRIPT: _ECMASCRIPT_KINDS,
    Language.TSX: _ECMASCRIPT_KINDS,
    Language.GO: _map_kinds("function_declaration method_declaration method_elem", "type_spec"),
    Language.CSHARP: _map_kinds(
        "method_declaration constructor_declaration destructor_declaration local_function_statement"
        " property_declaration operator_declaration conversion_operator_declaration indexer_declaration",
        "class_declaration struct_declaration interface_declaration enum_declaration record_declaration"
        " delegate_declaration",
    ),
    Language.C: _C_KINDS,
    Language.CPP: _C_KINDS,
    Language.RUST: _map_kinds(
        "function_item function_signature_item macro_definition",
        "struct_item enum_item union_item trait_item impl_item",
    ),
    Language.PHP: _map_kinds(
        "function_definition method_declaration",
        "class_declaration interface_declaration trait_declaration enum_declaration",
    ),
    Language.RUBY: _map_kinds("method singleton_method", "class module"),
}
# An expression of these types is a definition only if its parent binds it to a name.
_EXPRESSION_TYPES = frozenset({"function_expression", "generator_function", "arrow_function", "lambda"})
_BINDING_FIELDS = {
    "variable_declarator": "name",
    "public_field_definition": "name",
    "field_definition": "property",
    "pair": "key",
    "assignment_expression": "left",
    "assignment": "left",
}
_ANONYMOUS_SCOPE_TYPES = _EXPRESSION_TYPES | {
    *("lambda_expression", "object_creation_expression", "static_initializer", "lambda_literal", "object_literal"),
    *("func_literal", "anonymous_method_expression", "closure_expression", "anonymous_function", "anonymous_class"),
}
# Nodes that add modifiers or decorators to the one definition that they contain.
_WRAPPER_TYPES = frozenset(
    {
        *("decorated_definition", "export_statement", "ambient_declaration", "template_declaration"),
        *("lexical_declaration", "variable_declaration", "expression_statement", "type_declaration"),
        *_BINDING_FIELDS,
    }
)
_PREFIX_TYPES = frozenset({"decorator", "attribute_item"})  # siblings that belong to the definition after them
_BODY_TYPES = frozenset(
    {"function_body", "block", "class_body", "enum_class_body", "accessor_list", "arrow_expression_clause"}
)
_IMPLICIT_NAMES = {
    "secondary_constructor": "constructor",
    "indexer_declaration": "this[]",
    "operator_declaration": "operator",
    "conversion_operator_declaration": "operator",
}
_MAX_NAME_BYTES = 500


class _Signature(NamedTuple):
    name: str
    kind: DefinitionKind
    name_node: Node
    body: Node | None


def find_definitions(root: Node, language: Language, test_content: bytes | None = None) -> list[Definition]:
    """Return the definitions below `root` in source order. An enclosing definition precedes its members.

    If `test_content` is the content of the file, also return the tests and suites that it declares by a call.
    """
    kinds = _KINDS_BY_NODE_TYPE[language]
    definitions = []
    # Each entry holds a node, its parent node, the first and last node of its range, and its enclosing scopes.
    stack: list[tuple[Node, Node, Node, Node, Definition | None, Node | None]] = [(root, root, root, root, None, None)]
    while stack:
        node, parent_node, first_node, last_node, parent, anonymous_scope = stack.pop()
        node_type, signature = node.type, None
        if node_type in kinds and (name_node := _find_name_node(node, parent_node, language)):
            name = _IMPLICIT_NAMES.get(node_type) or get_node_text(name_node).strip("`'\"")
            signature = _Signature(name, kinds[node_type], name_node, _find_body(node))
        elif test_content and node_type in CALL_TYPES and (test := find_declared_test(node, test_content)):
            kind = DefinitionKind.SUITE if test.is_suite else DefinitionKind.TEST
            signature = _Signature(test.title, kind, node, test.callback and _find_body(test.callback))
        if signature:
            parent = Definition(
                name=signature.name,
                kind=signature.kind,
                node=node,
                body=signature.body,
                parent=parent,
                anonymous_scope=anonymous_scope,
                is_local=bool(anonymous_scope or (parent and (parent.is_local or parent.is_callable))),
                start_byte=first_node.start_byte,
                end_byte=last_node.end_byte,
                start_line=first_node.start_point[0] + 1,
                name_line=signature.name_node.start_point[0] + 1,
                end_line=get_line_range(last_node).stop,
            )
            definitions.append(parent)
            anonymous_scope = None
        elif node_type in _ANONYMOUS_SCOPE_TYPES and not _is_test_callback(node, parent):
            anonymous_scope = node
        children = node.named_children
        is_wrapper = node_type in _WRAPPER_TYPES and (len(children) == 1 or not node_type.endswith("_declaration"))
        is_wrapper |= node_type == "template_declaration"
        entries, prefix_node = [], None
        for child in children:
            if child.named_child_count:
                child_range = (first_node, last_node) if is_wrapper else (prefix_node or child, child)
                entries.append((child, node, *child_range, parent, anonymous_scope))
            if not child.is_extra:
                prefix_node = (prefix_node or child) if child.type in _PREFIX_TYPES else None
        stack += reversed(entries)
    return definitions


def _is_test_callback(node: Node, parent: Definition | None) -> bool:
    return bool(parent and parent.body and parent.body == node.child_by_field_name("body"))


def _find_name_node(node: Node, parent_node: Node, language: Language) -> Node | None:
    name_node: Node | None
    if node.type in _IMPLICIT_NAMES:
        return node
    if node.type in _EXPRESSION_TYPES or (node.type == "class" and language is not Language.RUBY):
        field_name = _BINDING_FIELDS.get(parent_node.type)
        name_node = parent_node.child_by_field_name(field_name) if field_name else None
        if name_node is None and parent_node.type == "export_statement":
            name_node = next((child for child in parent_node.children if child.type == "default"), None)
        if name_node:
            name_node = (
                name_node.child_by_field_name("property") or name_node.child_by_field_name("attribute") or name_node
            )
    elif node.type == "impl_item":
        name_node = node.child_by_field_name("type")
        name_node = name_node and (name_node.child_by_field_name("type") or name_node)
    elif language in (Language.C, Language.CPP):
        name_node = _find_c_name_node(node)
    else:
        name_node = node.child_by_field_name("name")
    return name_node if name_node and name_node.end_byte - name_node.start_byte <= _MAX_NAME_BYTES else None


def _find_c_name_node(node: Node) -> Node | None:
    if node.type != "function_definition":
        # Without a body, `struct point` only refers to the type.
        return node.child_by_field_name("body") and node.child_by_field_name("name")
    name_node = node.child_by_field_name("declarator")
    while name_node and name_node.type.endswith(("_declarator", "qualified_identifier")) and name_node.named_children:
        name_node = (
            name_node.child_by_field_name("declarator")
            or name_node.child_by_field_name("name")
            or name_node.named_children[0]
        )
    return name_node


def _find_body(node: Node) -> Node | None:
    return node.child_by_field_name("body") or next(
        (child for child in node.named_children if child.type in _BODY_TYPES), None
    )
