"""Reads what class files may omit from a Java source file: parameter names and annotations."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

lazy from tree_sitter import Node

from orchestrator.checks.equivalence.program import NotComparableError, get_exclusive_line_numbers
from orchestrator.syntax import DefinitionKind, get_line_range, get_node_text, iter_nodes, parse_source

_ANNOTATION_TYPES = frozenset({"annotation", "marker_annotation"})
_COMMENT_TYPES = frozenset({"line_comment", "block_comment"})
_MEMBER_TYPES = frozenset(
    f"{kind}_declaration"
    for kind in (
        "class",
        "interface",
        "enum",
        "record",
        "annotation_type",
        "method",
        "constructor",
        "field",
        "constant",
    )
)
# It has source retention, and only the compiler reads it.
_OVERRIDE_TOKENS = ["@", "Override"]


@dataclass(frozen=True, slots=True)
class JavaMethod:
    """A method or constructor with a body, outside any other method."""

    key: tuple[str, str]  # the qualified name and the source text
    compiled_name: str
    line_numbers: range
    exclusive_line_numbers: range  # the lines that contain no other code
    declarations: list[object]


class JavaSource:
    def __init__(self, path: str, content: bytes) -> None:
        try:
            content.decode()
        except UnicodeDecodeError:
            content = content.decode("latin-1").encode()
        tree = parse_source(path, content)
        if tree is None or tree.root.has_error:
            raise NotComparableError("The file has syntax that the Java grammar cannot parse.")
        self._tree = tree
        self._imports = [node for node in tree.root.children if node.type == "import_declaration"]

    @cached_property
    def package_path(self) -> str:
        declarations = [node for node in self._tree.root.children if node.type == "package_declaration"]
        names = [node for declaration in declarations for node in declaration.children if "identifier" in node.type]
        return "".join(_list_tokens(names[0])).replace(".", "/") if names else ""

    @cached_property
    def declarations(self) -> list[object]:
        """The parameter names and the annotations of the file, among the names of its members, in source order."""
        return self._list_declarations(self._tree.root)

    @cached_property
    def methods(self) -> list[JavaMethod]:
        lines = self._tree.content.split(b"\n")
        methods = []
        for definition in self._tree.definitions:
            if definition.kind is DefinitionKind.FUNCTION and definition.body and not definition.is_local:
                node, line_indexes = definition.node, get_line_range(definition.node)
                methods.append(
                    JavaMethod(
                        key=(definition.qualified_name, get_node_text(node)),
                        compiled_name=definition.name if node.type == "method_declaration" else "<init>",
                        line_numbers=range(line_indexes.start + 1, line_indexes.stop + 1),
                        exclusive_line_numbers=get_exclusive_line_numbers(lines, node.start_point, node.end_point),
                        declarations=self._list_declarations(node),
                    )
                )
        return methods

    @cached_property
    def header_tokens(self) -> list[str]:
        """The tokens outside the bodies of `methods`."""
        bodies = {
            definition.body
            for definition in self._tree.definitions
            if definition.kind is DefinitionKind.FUNCTION and not definition.is_local
        }
        nodes = iter_nodes(self._tree.root, lambda node: node not in bodies)
        return [get_node_text(node) for node in nodes if _is_token(node)]

    @cached_property
    def referenced_names(self) -> set[str]:
        """The identifiers of the file, and `new Name` for each class that it instantiates or extends."""
        tokens = _list_tokens(self._tree.root)
        names = set(tokens)
        for index, token in enumerate(tokens):
            if token in ("new", "extends"):
                # `Outer.Inner` has three tokens, and `Name::new` ends with the keyword.
                names.update(f"new {name}" for name in tokens[max(index - 2, 0) : index + 4])
        return names

    def _list_declarations(self, root: Node) -> list[object]:
        declarations: list[object] = []
        pending_annotations: list[list[str]] = []
        for node in iter_nodes(root, lambda parent: parent.type not in _ANNOTATION_TYPES):
            node_type = node.type
            if node_type in _ANNOTATION_TYPES and (tokens := _list_tokens(node)) != _OVERRIDE_TOKENS:
                pending_annotations = [*pending_annotations, [*tokens, *self._iter_imports(tokens)]]
            elif node_type.endswith("identifier") and pending_annotations:
                # The identifiers up to the declared name tell an annotated declaration from an annotated type.
                declarations.append((pending_annotations, get_node_text(node)))
                pending_annotations = pending_annotations if node_type == "type_identifier" else []
            elif node_type in _MEMBER_TYPES or (node_type == "local_variable_declaration" and _has_annotation(node)):
                declarations += _list_declared_names(node)
            elif node_type in _COMMENT_TYPES and b"\\u" in (node.text or b""):
                declarations.append(node.text)  # For the compiler, an escape can end the comment.
        return [*declarations, pending_annotations]

    def _iter_imports(self, names: list[str]) -> Iterator[str]:
        for import_tokens in self._import_tokens:
            if import_tokens[-2] in names:
                yield "".join(import_tokens)

    @cached_property
    def _import_tokens(self) -> list[list[str]]:
        return [_list_tokens(node) for node in self._imports]


def _is_token(node: Node) -> bool:
    return not node.child_count and node.type not in _COMMENT_TYPES


def _list_tokens(root: Node) -> list[str]:
    return [get_node_text(node) for node in iter_nodes(root) if _is_token(node)]


def _has_annotation(declaration: Node) -> bool:
    return any(node.type in _ANNOTATION_TYPES for node in declaration.children[0].children)


def _list_declared_names(declaration: Node) -> list[object]:
    """Return the names that `declaration` declares, and those of its parameters."""
    declarators = declaration.children_by_field_name("declarator") or [declaration]
    name_nodes = [node for declarator in declarators for node in declarator.children_by_field_name("name")]
    if parameters := declaration.child_by_field_name("parameters"):
        name_nodes += iter_nodes(parameters, lambda parent: parent.type not in _ANNOTATION_TYPES)
    names: list[object] = [get_node_text(node) for node in name_nodes if node.type == "identifier"]
    # An annotation applies to every variable of its declaration, so splitting that declaration is a change.
    return [names] if _has_annotation(declaration) and len(declarators) > 1 else names
