"""Lists the members of a Go file."""

from collections.abc import Iterator

lazy from tree_sitter import Node

from orchestrator.checks.public_api.members import Member, Parameter, find_children, get_field_text, join_tokens
from orchestrator.syntax import SyntaxTree, get_node_text, iter_nodes

_CONTAINER_TYPES = ("source_file", "const_declaration", "var_declaration", "var_spec_list", "type_declaration")


def iter_members(path: str, tree: SyntaxTree) -> Iterator[Member]:
    # No other module can import these packages.
    is_command = any(join_tokens(clause) == "packagemain" for clause in find_children(tree.root, "package_clause"))
    if is_command or "/internal/" in f"/{path}":
        return
    for node in iter_nodes(tree.root, lambda parent: parent.type in _CONTAINER_TYPES):
        for member in _iter_declared_members(node, ""):
            if all(part[:1].isupper() for part in member.name.split(".")):
                yield member


def _iter_declared_members(node: Node, prefix: str) -> Iterator[Member]:
    name = prefix + get_field_text(node, "name")
    if node.type in ("function_declaration", "method_declaration", "method_elem"):
        if receiver := node.child_by_field_name("receiver"):
            name = f"{_get_base_type_name(receiver)}.{name}"
        result = node.child_by_field_name("result")
        is_list = result is not None and result.type == "parameter_list"
        result_types = [part.type_name for part in _list_parameters(result)] if is_list else [_get_type_name(result)]
        parameters = _list_parameters(node.child_by_field_name("parameters"))
        yield Member(name, parameters=parameters, type_name=f"({', '.join(result_types)})")
    elif node.type in ("const_spec", "var_spec", "field_declaration"):
        names = [get_node_text(child) for child in node.children_by_field_name("name") if child.is_named]
        type_name = _get_type_name(node.child_by_field_name("type"))
        yield from (Member(prefix + name, type_name=type_name) for name in names or [_get_base_type_name(node)])
    elif node.type in ("type_spec", "type_alias"):
        yield Member(name)
        type_node = node.child_by_field_name("type")
        for container in (type_node, *find_children(type_node, "field_declaration_list")):
            for child in find_children(container, "field_declaration", "method_elem"):
                yield from _iter_declared_members(child, f"{name}.")


def _list_parameters(parameter_list: Node | None) -> tuple[Parameter, ...]:
    parameters = []
    for node in find_children(parameter_list, "parameter_declaration", "variadic_parameter_declaration"):
        is_variadic = node.type == "variadic_parameter_declaration"
        type_name = "..." * is_variadic + _get_type_name(node.child_by_field_name("type"))
        names = [get_node_text(child) for child in node.children_by_field_name("name") if child.is_named] or ["_"]
        parameters += [Parameter(name, type_name, is_optional=is_variadic) for name in names]
    return tuple(parameters)


def _get_type_name(node: Node | None) -> str:
    return join_tokens(node).replace("interface{}", "any")


def _get_base_type_name(node: Node) -> str:
    return next((get_node_text(child) for child in iter_nodes(node) if child.type == "type_identifier"), "")
