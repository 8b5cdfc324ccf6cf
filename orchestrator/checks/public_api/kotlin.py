"""Lists the members of a Kotlin file."""

from collections.abc import Iterator
from itertools import pairwise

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

_TYPE_TYPES = ("class_declaration", "object_declaration", "companion_object", "type_alias")
_OPEN_MODIFIERS = frozenset({"open", "abstract", "sealed", "override"})


def iter_members(path: str, tree: SyntaxTree) -> Iterator[Member]:
    if not path.endswith(".kts"):
        yield from _iter_body_members(tree.root, "")


def _iter_body_members(body: Node, prefix: str) -> Iterator[Member]:
    for node in body.named_children:
        modifiers = _get_modifiers(node)
        visibility = find_visibility(modifiers, Visibility.PUBLIC)
        restrictions = frozenset(() if modifiers & _OPEN_MODIFIERS else {"final"})
        if node.type in _TYPE_TYPES:
            name = prefix + (_get_name(node) or "Companion")
            yield Member(name, visibility, restrictions=restrictions)
            if visibility >= Visibility.PROTECTED:
                yield from _iter_type_members(node, name)
        elif node.type in ("function_declaration", "secondary_constructor"):
            name = prefix + (get_field_text(node, "name") or "constructor")
            parameters = _list_parameters(find_children(node, "function_value_parameters"))
            yield Member(name, visibility, parameters, _get_type_name(node), restrictions, "override" in modifiers)
        elif node.type == "property_declaration":
            for variable in find_children(node, "variable_declaration"):
                yield _build_property(node, variable, prefix)
        elif node.type == "enum_entry":
            yield Member(prefix + _get_name(node))


def _iter_type_members(node: Node, name: str) -> Iterator[Member]:
    bodies = find_children(node, "class_body", "enum_class_body")
    constructors = find_children(node, "primary_constructor")
    for constructor in constructors:
        parameter_lists = find_children(constructor, "class_parameters")
        visibility = find_visibility(_get_modifiers(constructor), Visibility.PUBLIC)
        yield Member(f"{name}.constructor", visibility, _list_parameters(parameter_lists))
        for parameter in (child for parameters in parameter_lists for child in parameters.named_children):
            if find_children(parameter, "val", "var"):
                yield _build_property(parameter, parameter, f"{name}.")
    has_constructor = constructors or any(find_children(body, "secondary_constructor") for body in bodies)
    if find_children(node, "class") and not has_constructor:
        yield Member(f"{name}.constructor", parameters=())
    for body in bodies:
        yield from _iter_body_members(body, f"{name}.")


def _build_property(node: Node, variable: Node, prefix: str) -> Member:
    modifiers = _get_modifiers(node)
    visibility = find_visibility(modifiers, Visibility.PUBLIC)
    setter_visibilities = [
        find_visibility(_get_modifiers(setter), visibility) for setter in find_children(node, "setter")
    ]
    is_writable = find_children(node, "var") and min(setter_visibilities, default=visibility) == visibility
    restrictions = frozenset(() if is_writable else {"read-only"})
    return Member(
        prefix + _get_name(variable), visibility, None, _get_type_name(variable), restrictions, "override" in modifiers
    )


def _list_parameters(parameter_lists: list[Node]) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(
            _get_name(node),
            _get_type_name(node),
            is_optional=next_node.type == "=" or bool(find_children(node, "=")),
            is_named=True,
        )
        for parameter_list in parameter_lists
        for node, next_node in pairwise(parameter_list.children)
        if node.type in ("parameter", "class_parameter")
    )


def _get_modifiers(node: Node) -> set[str]:
    return {get_node_text(child) for modifiers in find_children(node, "modifiers") for child in modifiers.children}


def _get_name(node: Node) -> str:
    return next(map(get_node_text, find_children(node, "identifier")), "")


def _get_type_name(node: Node) -> str:
    """Return the type that follows the colon in `node`, or an empty string if it is inferred."""
    type_nodes = (next_child for child, next_child in pairwise(node.children) if child.type == ":")
    type_node = next(type_nodes, None)
    return "" if node.type == "secondary_constructor" else join_tokens(type_node)
