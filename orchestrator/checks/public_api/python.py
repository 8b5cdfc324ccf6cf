"""Lists the members of a Python module. A name is public unless it has a leading underscore."""

from collections.abc import Iterator

lazy from tree_sitter import Node

from orchestrator.checks.public_api.members import Member, Parameter, find_children, get_field_text
from orchestrator.syntax import SyntaxTree, get_node_text, iter_nodes

_SCOPE_TYPES = ("function_definition", "class_definition", "lambda")
_TARGET_LIST_TYPES = ("pattern_list", "tuple_pattern", "list_pattern")


def iter_members(path: str, tree: SyntaxTree) -> Iterator[Member]:
    exported_names = set(_iter_exported_names(tree.root))
    members = list(_iter_scope_members(tree.root, ""))
    if path.rpartition("/")[2] == "__init__.py":
        members += map(Member, _iter_imported_names(tree.root))
    # `__all__` may list a name that the module imports.
    members += map(Member, sorted(exported_names - {member.name for member in members}))
    for member in members:
        module_name, *attribute_names = member.name.split(".")
        is_exported = module_name in exported_names if exported_names else _is_public(module_name)
        if is_exported and all(map(_is_public, attribute_names)):
            yield member


def _is_public(name: str) -> bool:
    return not name.startswith("_") or (name.startswith("__") and name.endswith("__") and name != "__all__")


def _iter_scope_nodes(body: Node) -> Iterator[Node]:
    """Yield the statements and assignments in `body`, without nested scopes and the code of a script's main block."""
    return iter_nodes(
        body,
        lambda node: (
            node.type not in _SCOPE_TYPES
            and not (node.type == "if_statement" and get_field_text(node, "condition").startswith("__name__"))
        ),
    )


def _iter_scope_members(body: Node, prefix: str) -> Iterator[Member]:
    for node in _iter_scope_nodes(body):
        node_body = node.child_by_field_name("body") if node.type in _SCOPE_TYPES else None
        if node.type == "function_definition" and node_body:
            parameters = tuple(_iter_parameters(node))
            # A call through an instance does not pass the receiver, so it works for a static method too.
            if prefix and parameters and "@staticmethod" not in _list_decorators(node):
                receiver, parameters = parameters[0], parameters[1:]
                yield from (Member(prefix + name) for name in _iter_attribute_names(node_body, receiver.name))
            yield Member(prefix + get_field_text(node, "name"), parameters=parameters)
        elif node.type == "class_definition" and node_body:
            yield Member(name := prefix + get_field_text(node, "name"))
            yield from _iter_scope_members(node_body, f"{name}.")
        elif node.type == "assignment":
            yield from (Member(prefix + get_node_text(target)) for target in _list_targets(node, "identifier"))
        elif node.type == "type_alias_statement":
            yield Member(prefix + get_field_text(node, "left").partition("[")[0])


def _list_decorators(function: Node) -> list[str]:
    return [get_node_text(decorator) for decorator in find_children(function.parent, "decorator")]


def _list_targets(assignment: Node, target_type: str) -> list[Node]:
    left = assignment.child_by_field_name("left")
    nodes = iter_nodes(left, lambda node: node.type in _TARGET_LIST_TYPES) if left else ()
    return [node for node in nodes if node.type == target_type]


def _iter_attribute_names(body: Node, receiver_name: str) -> Iterator[str]:
    for node in _iter_scope_nodes(body):
        for target in _list_targets(node, "attribute") if node.type == "assignment" else ():
            if get_field_text(target, "object") == receiver_name:
                yield get_field_text(target, "attribute")


def _iter_parameters(function: Node) -> Iterator[Parameter]:
    parameter_list = function.child_by_field_name("parameters")
    nodes = [node for node in parameter_list.named_children if not node.is_extra] if parameter_list else []
    is_named, is_positional = not any(node.type == "positional_separator" for node in nodes), True
    for node in nodes:
        name = get_node_text(node.children[0] if node.type.endswith("_parameter") else node)
        if name == "/":
            is_named = True
        elif name.startswith("*"):
            is_positional = False
            if name != "*":
                yield Parameter("**" if name.startswith("**") else "*", is_optional=True, is_positional=False)
        else:
            yield Parameter(name, "", "default" in node.type, is_positional, is_named and not name.startswith("_"))


def _iter_exported_names(module: Node) -> Iterator[str]:
    for node in _iter_scope_nodes(module):
        if node.type in ("assignment", "augmented_assignment") and get_field_text(node, "left") == "__all__":
            yield from (get_node_text(child) for child in iter_nodes(node) if child.type == "string_content")


def _iter_imported_names(module: Node) -> Iterator[str]:
    """Yield the names that a package imports from its own modules, which its users import from the package."""
    for node in _iter_scope_nodes(module):
        if node.type == "import_from_statement" and get_field_text(node, "module_name").startswith("."):
            for name_node in node.children_by_field_name("name"):
                yield get_field_text(name_node, "alias") or get_node_text(name_node)
