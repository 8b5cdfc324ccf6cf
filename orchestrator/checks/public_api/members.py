"""A declared member, in a form that is the same for every language."""

from dataclasses import dataclass
from enum import IntEnum

lazy from tree_sitter import Node

from orchestrator.syntax import get_node_text, iter_nodes


class Visibility(IntEnum):
    PRIVATE = 0
    INTERNAL = 1  # also package-private, and not exported
    PROTECTED = 2
    PUBLIC = 3


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    type_name: str = ""  # empty where a type does not select the callee
    is_optional: bool = False
    is_positional: bool = True  # whether a caller can pass it by position
    is_named: bool = False  # whether a caller can pass it by name


@dataclass(frozen=True, slots=True)
class Member:
    name: str  # qualified with the enclosing types; overloads share it
    visibility: Visibility = Visibility.PUBLIC
    parameters: tuple[Parameter, ...] | None = None  # None unless the member is callable
    type_name: str = ""
    restrictions: frozenset[str] = frozenset()  # modifiers that prevent a use: final, static, read-only
    is_override: bool = False  # if true, a supertype still provides the member after its removal


def find_visibility(modifiers: set[str], default_visibility: Visibility) -> Visibility:
    if {"private", "protected"} <= modifiers:
        return Visibility.INTERNAL
    return max(
        (visibility for visibility in Visibility if visibility.name.lower() in modifiers), default=default_visibility
    )


def get_field_text(node: Node, field_name: str) -> str:
    child = node.child_by_field_name(field_name)
    return get_node_text(child) if child else ""


def find_children(node: Node | None, *node_types: str) -> list[Node]:
    return [child for child in node.children if child.type in node_types] if node else []


def join_tokens(node: Node | None, *omitted_types: str) -> str:
    """Return the text of `node` without whitespace, comments and the descendants of `omitted_types`."""
    nodes = iter_nodes(node, lambda parent: parent.type not in omitted_types) if node else ()
    return "".join(
        get_node_text(token)
        for token in nodes
        if not (token.child_count or token.is_extra or token.type in omitted_types)
    )
