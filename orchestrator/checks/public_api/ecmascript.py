"""Lists the members that a JavaScript or TypeScript module exports, with `export` or through CommonJS."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

lazy from tree_sitter import Node

from orchestrator.checks.public_api.members import (
    Member,
    Parameter,
    Visibility,
    find_children,
    find_visibility,
    get_field_text,
)
from orchestrator.syntax import SyntaxTree, get_node_text, iter_nodes

_DECLARATION_CONTAINERS = ("export_statement", "ambient_declaration", "lexical_declaration", "variable_declaration")
_BODY_TYPES = ("class_body", "interface_body", "enum_body", "object_type", "object")
_PATTERN_TYPES = ("object_pattern", "array_pattern", "pair_pattern", "rest_pattern")
_COMMONJS_TARGET = re.compile(r"module\.exports|(?:module\.)?exports\.([\w$]+)")

type _Declarations = Mapping[str, Sequence[Node]]


def iter_members(_path: str, tree: SyntaxTree) -> Iterator[Member]:
    return _iter_exports(tree.root, "")


def _iter_exports(module: Node, prefix: str) -> Iterator[Member]:
    declarations = defaultdict(list)
    for statement in module.named_children:
        for name, node in _iter_declarations(statement):
            declarations[name].append(node)
    for statement in module.named_children:
        for name, node in _iter_exported_nodes(statement):
            yield from _iter_value_members(node, prefix + name, declarations)


def _iter_declarations(statement: Node) -> Iterator[tuple[str, Node]]:
    for node in iter_nodes(statement, lambda parent: parent.type in _DECLARATION_CONTAINERS):
        if name_node := node.child_by_field_name("name"):
            for part in iter_nodes(name_node, lambda parent: parent.type in _PATTERN_TYPES):
                if part.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
                    yield get_node_text(part), node


def _iter_exported_nodes(statement: Node) -> Iterator[tuple[str, Node]]:
    """Yield the name of each export in `statement`, with its declaration, its value or its local name."""
    if statement.type == "expression_statement" and statement.children[0].type == "assignment_expression":
        assignment = statement.children[0]
        target_match = _COMMONJS_TARGET.fullmatch(get_field_text(assignment, "left"))
        if target_match and (value := assignment.child_by_field_name("right")):
            yield f"exports.{target_match[1]}" if target_match[1] else "exports", value
    elif statement.type != "export_statement":
        return
    elif find_children(statement, "default", "="):
        yield "default", [child for child in statement.named_children if not child.is_extra][-1]
    elif clauses := find_children(statement, "export_clause"):
        for specifier in find_children(clauses[0], "export_specifier"):
            yield get_field_text(specifier, "alias") or get_field_text(specifier, "name"), specifier
    elif namespaces := find_children(statement, "namespace_export"):
        yield get_node_text(namespaces[0].children[-1]), namespaces[0]
    elif find_children(statement, "*"):
        yield f"* from {get_field_text(statement, 'source')[1:-1]}", statement
    else:
        yield from _iter_declarations(statement)


def _iter_value_members(node: Node, name: str, declarations: _Declarations) -> Iterator[Member]:
    """Yield the member `name` that `node` declares or refers to, and the members inside it."""
    if node.type in ("identifier", "shorthand_property_identifier", "export_specifier"):
        local_declarations = declarations.get(get_field_text(node, "name") or get_node_text(node), ())
        for declaration in local_declarations:
            yield from _iter_value_members(declaration, name, {})
        if local_declarations:
            return
    modifiers = {get_node_text(child) for child in find_children(node, "accessibility_modifier", "static", "readonly")}
    visibility = find_visibility(modifiers, Visibility.PUBLIC)
    value = node.child_by_field_name("value") or node
    if value != node and value.type == "identifier" and node.type == "pair":
        yield from _iter_value_members(value, name, declarations)
        return
    restrictions = frozenset(modifiers & {"static", "readonly"})
    is_override = bool(find_children(node, "override_modifier"))
    yield Member(name, visibility, _list_parameters(value), "", restrictions, is_override)
    body = value.child_by_field_name("body") or value
    if node.type == "internal_module":
        yield from _iter_exports(body, f"{name}.")
    elif body.type in _BODY_TYPES and value.type != "arrow_function" and visibility >= Visibility.PROTECTED:
        yield from _iter_body_members(body, name, declarations)


def _iter_body_members(body: Node, owner_name: str, declarations: _Declarations) -> Iterator[Member]:
    has_constructor = False
    for node in body.named_children:
        is_name = node.type in ("property_identifier", "shorthand_property_identifier")
        name = (
            get_node_text(node)
            if is_name
            else "".join(get_field_text(node, field) for field in ("name", "property", "key"))
        )
        name = name.strip("'\"")
        if name and not name.startswith(("#", "_")):
            yield from _iter_value_members(node, f"{owner_name}.{name}", declarations)
        if name == "constructor":
            has_constructor = True
            for parameter in find_children(
                node.child_by_field_name("parameters"), "required_parameter", "optional_parameter"
            ):
                if modifiers := set(map(get_node_text, find_children(parameter, "accessibility_modifier", "readonly"))):
                    visibility = find_visibility(modifiers, Visibility.PUBLIC)
                    property_name = f"{owner_name}.{get_field_text(parameter, 'pattern')}"
                    yield Member(property_name, visibility, restrictions=frozenset(modifiers & {"readonly"}))
    if body.type == "class_body" and not has_constructor:
        yield Member(f"{owner_name}.constructor")


def _list_parameters(function: Node) -> tuple[Parameter, ...] | None:
    parameter_list = function.child_by_field_name("parameters")
    if parameter_list is None:
        sole_name = get_field_text(function, "parameter")
        return (Parameter(sole_name),) if sole_name else None
    parameters = []
    for node in parameter_list.named_children:
        pattern = node.child_by_field_name("pattern") or node.child_by_field_name("left") or node
        if node.is_extra or pattern.type == "this":
            continue
        has_default = node.type in ("optional_parameter", "assignment_pattern") or node.child_by_field_name("value")
        parameters.append(
            Parameter(get_node_text(pattern), is_optional=bool(has_default) or pattern.type == "rest_pattern")
        )
    return tuple(parameters)
