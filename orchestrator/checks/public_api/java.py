"""Lists the members of a Java file."""

import re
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

_INTERFACE_TYPES = ("interface_declaration", "annotation_type_declaration")
_TYPE_TYPES = ("class_declaration", "enum_declaration", "record_declaration", *_INTERFACE_TYPES)
_METHOD_TYPES = ("method_declaration", "constructor_declaration", "annotation_type_element_declaration")
_ERASED_TYPES = ("type_arguments", "annotation", "marker_annotation")
_PACKAGE_PREFIX = re.compile(r"(?:\w+\.)+(?=\w)")


def iter_members(_path: str, tree: SyntaxTree) -> Iterator[Member]:
    for node in find_children(tree.root, *_TYPE_TYPES):
        yield from _iter_declared_members(node, "", tree.root, {})


def _iter_declared_members(node: Node, prefix: str, owner: Node, type_variables: dict[str, str]) -> Iterator[Member]:
    """Yield the members that `node` declares in `owner`. `type_variables` maps their names to positions."""
    modifiers = _get_modifiers(node)
    is_public_by_default = owner.type in _INTERFACE_TYPES or node.type == "enum_constant"
    visibility = find_visibility(modifiers, Visibility.PUBLIC if is_public_by_default else Visibility.INTERNAL)
    name = prefix + get_field_text(node, "name")
    for variable in find_children(node.child_by_field_name("type_parameters"), "type_parameter"):
        variable_name = join_tokens(find_children(variable, "type_identifier")[0])
        type_variables = type_variables | {variable_name: f"<type parameter {len(type_variables) + 1}>"}
    type_name = _get_erased_type(node.child_by_field_name("type"), node, type_variables)
    restrictions = modifiers & {"final", "static", "abstract", "sealed"}
    # These modifiers are implicit, so adding them is no change.
    if owner.type in _INTERFACE_TYPES:
        restrictions &= {"static"} if node.type in _METHOD_TYPES else set()
    elif node.type in _METHOD_TYPES and ("final" in _get_modifiers(owner) or "static" in modifiers):
        restrictions -= {"final"}
    if node.type in _TYPE_TYPES:
        yield Member(name, visibility, restrictions=frozenset(restrictions if node.type == "class_declaration" else ()))
        if visibility >= Visibility.PROTECTED:
            yield from _iter_type_members(node, name, visibility, type_variables)
    elif node.type in _METHOD_TYPES:
        parameters = _list_parameters(node, type_variables)
        yield Member(name, visibility, parameters, type_name, frozenset(restrictions), "@Override" in modifiers)
    elif node.type == "enum_constant":
        yield Member(name)
    for declarator in node.children_by_field_name("declarator"):
        field_type = _get_erased_type(node.child_by_field_name("type"), declarator, type_variables)
        yield Member(prefix + get_field_text(declarator, "name"), visibility, None, field_type, frozenset(restrictions))


def _iter_type_members(
    node: Node, name: str, visibility: Visibility, type_variables: dict[str, str]
) -> Iterator[Member]:
    body = node.child_by_field_name("body")
    bodies = [body, *find_children(body, "enum_body_declarations")] if body else []
    declarations = [child for container in bodies for child in container.named_children]
    constructor_name = f"{name}.{name.rpartition('.')[2]}"
    if node.type == "record_declaration":
        components = _list_parameters(node, type_variables)
        yield Member(constructor_name, visibility, components)
        yield from (Member(f"{name}.{part.name}", Visibility.PUBLIC, (), part.type_name) for part in components)
    elif node.type == "class_declaration" and not find_children(body, "constructor_declaration"):
        yield Member(constructor_name, _get_constructor_visibility(node, visibility), ())
    for declaration in declarations:
        for member in _iter_declared_members(declaration, f"{name}.", node, type_variables):
            if member.name == constructor_name:
                yield Member(member.name, _get_constructor_visibility(node, member.visibility), member.parameters)
            else:
                yield member


def _get_constructor_visibility(class_node: Node, visibility: Visibility) -> Visibility:
    """Return the effective `visibility`: only a subclass can call the constructor of an abstract class."""
    return min(visibility, Visibility.PROTECTED) if "abstract" in _get_modifiers(class_node) else visibility


def _get_modifiers(node: Node) -> set[str]:
    return {get_node_text(child) for modifiers in find_children(node, "modifiers") for child in modifiers.children}


def _list_parameters(node: Node, type_variables: dict[str, str]) -> tuple[Parameter, ...]:
    parameters = []
    for child in find_children(node.child_by_field_name("parameters"), "formal_parameter", "spread_parameter"):
        declarator = next(iter(find_children(child, "variable_declarator")), child)
        type_node = next(part for part in child.named_children if part.type != "modifiers" and not part.is_extra)
        is_variadic = child.type == "spread_parameter"
        type_name = _get_erased_type(type_node, declarator, type_variables) + "[]" * is_variadic
        parameters.append(Parameter(get_field_text(declarator, "name"), type_name))
    return tuple(parameters)


def _get_erased_type(type_node: Node | None, declarator: Node, type_variables: dict[str, str]) -> str:
    type_name = _PACKAGE_PREFIX.sub("", join_tokens(type_node, *_ERASED_TYPES))
    element_name, bracket, dimensions = type_name.partition("[")
    declarator_dimensions = join_tokens(declarator.child_by_field_name("dimensions"))
    return type_variables.get(element_name, element_name) + bracket + dimensions + declarator_dimensions
