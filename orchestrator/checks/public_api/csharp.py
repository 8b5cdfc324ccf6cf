"""Lists the members of a C# file."""

from collections.abc import Iterator

lazy from tree_sitter import Node

from orchestrator.checks.public_api.members import (
    Member,
    Parameter,
    Visibility,
    find_children,
    find_visibility,
    get_field_text,
    join_tokens,
)
from orchestrator.syntax import SyntaxTree, get_node_text

_TYPE_TYPES = tuple(f"{kind}_declaration" for kind in ("class", "struct", "interface", "enum", "record"))
_CONTAINER_TYPES = ("namespace_declaration", "declaration_list", "preproc_if", "preproc_else", "preproc_elif")
_IMPLICIT_NAMES = {
    "indexer_declaration": "this[]",
    "operator_declaration": "operator",
    "conversion_operator_declaration": "operator",
}
_RESTRICTING_MODIFIERS = frozenset({"static", "sealed", "abstract", "readonly", "const"})


def iter_members(_path: str, tree: SyntaxTree) -> Iterator[Member]:
    return _iter_body_members(tree.root, "", Visibility.INTERNAL)


def _iter_body_members(body: Node, prefix: str, default_visibility: Visibility) -> Iterator[Member]:
    for node in body.named_children:
        modifiers = set(map(get_node_text, find_children(node, "modifier")))
        # Another part of a partial type may declare its visibility.
        is_partial_type = "partial" in modifiers and node.type in _TYPE_TYPES
        visibility = find_visibility(modifiers, Visibility.PUBLIC if is_partial_type else default_visibility)
        restrictions = frozenset(modifiers & _RESTRICTING_MODIFIERS)
        name = prefix + (_IMPLICIT_NAMES.get(node.type) or get_field_text(node, "name"))
        if node.type in _CONTAINER_TYPES:
            yield from _iter_body_members(node, prefix, default_visibility)
        elif node.type in _TYPE_TYPES:
            yield Member(name, visibility, restrictions=restrictions)
            if visibility >= Visibility.PROTECTED:
                yield from _iter_type_members(node, name, modifiers)
        elif node.type in ("field_declaration", "event_field_declaration"):
            for variables in find_children(node, "variable_declaration"):
                type_name = join_tokens(variables.child_by_field_name("type"))
                for variable in find_children(variables, "variable_declarator"):
                    yield Member(prefix + get_field_text(variable, "name"), visibility, None, type_name, restrictions)
        elif node.type.endswith("_declaration") and name != prefix and "namespace" not in node.type:
            if node.type in ("property_declaration", "indexer_declaration") and not _has_setter(node):
                restrictions |= {"read-only"}
            type_name = join_tokens(node.child_by_field_name("returns") or node.child_by_field_name("type"))
            parameters = _list_parameters(node.child_by_field_name("parameters"))
            yield Member(name, visibility, parameters, type_name, restrictions, "override" in modifiers)


def _iter_type_members(node: Node, name: str, modifiers: set[str]) -> Iterator[Member]:
    body = node.child_by_field_name("body")
    constructor_name = f"{name}.{name.rpartition('.')[2]}"
    parameter_lists = find_children(node, "parameter_list")
    for parameter_list in parameter_lists:
        yield Member(constructor_name, parameters=_list_parameters(parameter_list))
    has_constructor = parameter_lists or find_children(body, "constructor_declaration")
    if node.type == "class_declaration" and not (has_constructor or modifiers & {"static", "partial", "abstract"}):
        yield Member(constructor_name, parameters=())
    if body:
        is_public_by_default = node.type in ("interface_declaration", "enum_declaration")
        yield from _iter_body_members(
            body, f"{name}.", Visibility.PUBLIC if is_public_by_default else Visibility.PRIVATE
        )


def _has_setter(node: Node) -> bool:
    accessors = find_children(node.child_by_field_name("accessors"), "accessor_declaration")
    return any(find_children(accessor, "set") and not find_children(accessor, "modifier") for accessor in accessors)


def _list_parameters(parameter_list: Node | None) -> tuple[Parameter, ...] | None:
    if parameter_list is None:
        return None
    # The grammar puts the fields of a `params` array directly in the list.
    nodes = find_children(parameter_list, "parameter") + [parameter_list] * len(find_children(parameter_list, "params"))
    return tuple(
        Parameter(
            get_field_text(node, "name"),
            " ".join(
                [*map(get_node_text, find_children(node, "modifier")), join_tokens(node.child_by_field_name("type"))]
            ),
            is_optional=bool(find_children(node, "=", "params")),
            is_named=True,
        )
        for node in nodes
    )
