"""Functions for rules on Java: variable references, modifiers and imports. They return None where they are unsure."""

import re

from orchestrator.agents.fixers.declarative.nodes import Node, SourceFile, Span
from orchestrator.agents.fixers.edits import Edit

_MODIFIER_ORDER = (
    *("public", "protected", "private", "abstract", "default", "static", "sealed", "non-sealed", "final"),
    *("transient", "volatile", "synchronized", "native", "strictfp"),
)
_RESERVED_WORD = re.compile(
    "assert|boolean|break|byte|case|catch|char|class|const|continue|do|double|else|enum|extends|false|finally|float|"
    "for|goto|if|implements|import|instanceof|int|interface|long|new|null|package|permits|record|return|short|super|"
    "switch|this|throw|throws|true|try|var|void|while|yield|" + "|".join(_MODIFIER_ORDER)
)
_DECLARATION_KINDS = frozenset(
    {"variable_declarator", "formal_parameter", "catch_formal_parameter", "enhanced_for_statement", "resource"}
    | {"instanceof_expression", "enum_constant"}
)
_MEMBER_KINDS = ("method_declaration", "constructor_declaration", "compact_constructor_declaration", "class_body")


def find_references(name: Node) -> list[Node] | None:
    """Return the uses of the local variable, parameter or private field that `name` declares."""
    scope = _find_scope(name)
    if scope is None:
        return None
    is_field = scope == name.file.root
    references = []
    for identifier in name.file.identifiers[name.text]:
        parent = identifier.parent
        if parent is None or identifier == name or identifier.kind != "identifier" or not scope.contains(identifier):
            continue
        if _is_variable_declaration(identifier) or (parent.kind == "switch_label" and not is_field):
            return None
        if parent.kind == "field_access" and parent["field"] == identifier:
            if is_field:  # The type of the receiver is not known.
                return None
        elif not _is_other_name(identifier, parent):
            references.append(identifier)
    # A field's name in a string suggests reflection, and one in a comment would become outdated.
    return None if is_field and name.file.word_counts[name.text] != len(references) + 1 else references


def find_parameter_tags(name: Node) -> list[Span]:
    """Return the occurrences of the parameter `name` in its method's Javadoc."""
    method = name.get_ancestor("method_declaration", "constructor_declaration", "lambda_expression", "block")
    comment = method and method.previous
    if comment is None or comment.kind != "block_comment":
        return []
    matches = re.finditer(rf"(?:@param\s+|\{{@code\s+|<code>)({re.escape(name.text)})\b", comment.text)
    return [Span(name.file, comment.start + match.start(1), comment.start + match.end(1)) for match in matches]


def is_free_variable_name(new_name: str, node: Node) -> bool:
    """Whether a local variable `new_name` at `node` neither clashes with a variable nor hides a field of the file."""
    member = node.get_ancestor(*_MEMBER_KINDS) or node.file.root
    while outer_member := member.get_ancestor(*_MEMBER_KINDS[:-1]):
        member = outer_member
    for identifier in node.file.identifiers.get(new_name, ()):
        parent = identifier.parent
        assert parent is not None
        if member.contains(identifier) and not _is_other_name(identifier, parent):
            return False
        if _is_variable_declaration(identifier) and _find_declaration(identifier).kind == "field_declaration":
            return False
    return new_name.isidentifier() and not _RESERVED_WORD.fullmatch(new_name)


def is_free_field_name(new_name: str, node: Node) -> bool:
    """Whether the file lacks `new_name`, and no member other than `node` has that name in another case."""
    names = (name for name in node.file.identifiers if name.lower() == new_name.lower() and name != node.text)
    return not node.file.word_counts[new_name] and not any(
        identifier.parent
        and identifier.parent["name"] == identifier
        and _find_declaration(identifier).kind in ("field_declaration", "method_declaration")
        for name in names
        for identifier in node.file.identifiers[name]
    )


def declares_outer_name(method: Node, node: Node) -> bool:
    """Whether `method` declares a variable whose name is also used outside `node` in the enclosing method."""
    outer_method = node.get_ancestor(*_MEMBER_KINDS) or node.file.root
    return any(
        outer_method.contains(identifier) and not node.contains(identifier)
        for name in method.find_by_kind("identifier")
        if _is_variable_declaration(name)
        for identifier in node.file.identifiers[name.text]
    )


def is_task_argument(node: Node) -> bool:
    """Whether `node` is passed to a method that is usually overloaded for a task with and without a result."""
    call = node.parent.parent if node.parent and node.parent.kind == "argument_list" else None
    return call is not None and bool(re.fullmatch(r"submit|schedule|doPrivileged|assertTimeout\w*", str(call["name"])))


def reads_field_before_construction(node: Node) -> bool:
    """Whether `node` is outside a method and names a field, which a lambda may not read before its assignment."""
    member = node.get_ancestor(*_MEMBER_KINDS)
    return (member is None or member.kind != "method_declaration") and any(
        _is_variable_declaration(identifier) and _find_declaration(identifier).kind == "field_declaration"
        for name in node.find_by_kind("identifier")
        for identifier in node.file.identifiers[name.text]
    )


def find_equal_literals(literal: Node) -> list[Node]:
    """Return the string literals that equal `literal`, except those in annotations."""
    return [
        node
        for node in literal.file.root.find_matches({"kind": "string_literal", "regex": f"^{re.escape(literal.text)}$"})
        if not node.get_ancestor("annotation")
    ]


def find_declared_type(variable: Node) -> str | None:
    """Return the declared type of `variable`, if all visible declarations of its name have the same one."""
    declared_types = set()
    for identifier in variable.file.identifiers.get(variable.text, ()):
        if _is_variable_declaration(identifier):
            scope = _find_scope(identifier)
            if scope is None or scope.contains(variable):
                declared_type = _find_declaration(identifier)["type"]
                declared_types.add(declared_type.text if declared_type else None)
    return declared_types.pop() if len(declared_types) == 1 else None


def list_modifiers(declaration: Node) -> list[str]:
    """Return the keywords of `declaration`, and the simple names of its annotations, such as `@Test`."""
    modifiers = declaration.get_child("modifiers")
    return [
        f"@{name.text.rpartition('.')[2]}" if (name := token["name"]) else token.text
        for token in (modifiers.tokens if modifiers else [])
    ]


def list_annotations(declaration: Node) -> list[str]:
    """Return the annotations in `declaration` and on its parameters that a framework may act on."""
    parameters = declaration["parameters"]
    return [
        modifier
        for node in (declaration, *(parameters.children if parameters else []))
        for modifier in list_modifiers(node)
        if modifier.startswith("@") and modifier not in ("@Override", "@SuppressWarnings", "@Deprecated")
    ]


def sort_modifiers(keywords: list[Node]) -> str | None:
    names = [keyword.text for keyword in keywords]
    return " ".join(sorted(names, key=_MODIFIER_ORDER.index)) if {*names} <= {*_MODIFIER_ORDER} else None


def find_static_owner(call: Node) -> str | None:
    """Return the class that declares the static method of `call`, according to the file's imports."""
    receiver, method_name, text = call["object"], call["name"], call.file.text
    if receiver:
        return _search_group(rf"^import\s+([\w.]+\.{re.escape(receiver.text)})\s*;", text) or receiver.text
    return _search_group(rf"^import\s+static\s+([\w.]+)\.{method_name}\s*;", text) or _search_group(
        r"^import\s+static\s+([\w.]+\.Assert(?:ions)?)\.\*", text
    )


def create_import_edits(file: SourceFile, imported_name: str) -> list[Edit] | None:
    """Return the edits that add `imported_name`, which may start with `static`, or None if its simple name is used."""
    qualifier, _, simple_name = imported_name.rpartition(".")
    imports = {
        " ".join(node.text.removeprefix("import").removesuffix(";").split()): node
        for node in file.root.children
        if node.kind == "import_declaration"
    }
    if imported_name in imports or f"{qualifier}.*" in imports:
        return []
    if simple_name in file.identifiers:
        return None
    statement = f"import {imported_name};"
    if not imports:
        package = file.root.get_child("package_declaration")
        return [Edit(package.end, package.end, f"\n\n{statement}") if package else Edit(0, 0, f"{statement}\n\n")]
    # Projects order their import groups differently, so the import joins the group that it is most similar to.
    group = max(
        ([name for name in imports if name.startswith(imported_name[:length])] for length in range(len(imported_name))),
        key=lambda names: (bool(names), -len(names)),
    )
    if previous_names := [name for name in group if name < imported_name]:
        offset = file.get_line_end(imports[max(previous_names)].end)
        return [Edit(offset, offset, f"\n{statement}")]
    offset = imports[min(group)].start
    return [Edit(offset, offset, f"{statement}\n")]


def _search_group(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _find_declaration(name: Node) -> Node:
    """Return the node that holds the type and the modifiers of the variable that `name` declares."""
    parent = name.parent
    assert parent is not None
    return (parent.parent or parent) if parent.kind == "variable_declarator" else parent


def _find_scope(name: Node) -> Span | None:
    declaration = _find_declaration(name)
    scope: Node | None = None
    match declaration.kind:
        case "field_declaration":
            return name.file.root if "private" in list_modifiers(declaration) else None
        case "local_variable_declaration":
            scope = name.get_ancestor("block", "constructor_body", "switch_block", "for_statement", "program")
            return scope and name.extend_to(scope)
        case "enhanced_for_statement" | "lambda_expression":
            return declaration["body"]
        case "resource":
            scope = name.get_ancestor("try_with_resources_statement")
            body = scope and scope["body"]
            return body and name.extend_to(body)
        case "catch_formal_parameter":
            return declaration.parent
        case "formal_parameter" | "spread_parameter" | "inferred_parameters":
            scope = name.get_ancestor(*_MEMBER_KINDS[:2], "lambda_expression", "record_declaration")
    return scope if scope and scope.kind != "record_declaration" else None


def _is_variable_declaration(identifier: Node) -> bool:
    parent = identifier.parent
    return parent is not None and (
        (parent.kind in _DECLARATION_KINDS and parent["name"] == identifier)
        or parent.kind in ("inferred_parameters", "type_pattern", "record_pattern_component")
        or (parent.kind == "lambda_expression" and parent["parameters"] == identifier)
    )


def _is_other_name(identifier: Node, parent: Node) -> bool:
    """Whether `identifier` names a method, a label, a package or an annotation element."""
    return (
        (parent.kind in ("method_invocation", "method_declaration") and parent["name"] == identifier)
        or (parent.kind == "element_value_pair" and parent["key"] == identifier)
        or (parent.kind == "method_reference" and parent.start != identifier.start)
        or parent.kind in ("labeled_statement", "break_statement", "continue_statement", "scoped_identifier")
    )


FUNCTIONS = (
    find_references,
    find_parameter_tags,
    is_free_variable_name,
    is_free_field_name,
    declares_outer_name,
    is_task_argument,
    reads_field_before_construction,
    find_equal_literals,
    find_declared_type,
    list_modifiers,
    list_annotations,
    sort_modifiers,
    find_static_owner,
)
