"""Generates edits of Java, Python, JavaScript and TypeScript source text.

A mutation changes the program, or what reflection sees of it. A control changes neither.
"""

import re
from collections import defaultdict
from itertools import pairwise

from orchestrator.syntax import DefinitionKind, Language, get_node_text, iter_nodes, parse_source

_OPPOSITE_OPERATORS = {
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "+": "-",
    "-": "+",
    "*": "/",
    "&&": "||",
    "||": "&&",
    "and": "or",
    "or": "and",
    "is": "is not",
}
_OPERATION_TYPES = {"binary_expression", "binary_operator", "boolean_operator", "comparison_operator"}
_NUMBER_TYPES = {"decimal_integer_literal", "hex_integer_literal", "integer", "number"}
_CALL_TYPES = {"method_invocation", "call", "call_expression"}
_ARGUMENT_LIST_TYPES = {"argument_list", "arguments"}
_BLOCK_TYPES = {"block", "statement_block", "constructor_body"}
_CONSTANT_DECLARATION = re.compile(rb"[A-Z_]+ *=|.*\b(?:static final|const) .*=")
_ANNOTATIONS = {Language.JAVA: "@Deprecated ", Language.PYTHON: "@cache\n{indentation}"}


def list_mutations(path, text):
    """Return lists of mutations by kind. Each mutation is a list of (start byte, end byte, new text)."""
    tree = parse_source(path, text.encode())
    mutations = defaultdict(list)
    for kind, mutation in (*_iter_node_mutations(tree), *_iter_function_mutations(tree)):
        mutations[kind].append(mutation)
    return mutations


def list_controls(path, text):
    """Return lists of harmless edits by kind, in the format of `list_mutations`."""
    tree = parse_source(path, text.encode())
    controls = defaultdict(list)
    for node in iter_nodes(tree.root):
        if node.type == "return_statement" and node.named_children and node.named_children[0].type in _CALL_TYPES:
            value = node.named_children[0]
            controls["parentheses"].append([_replace_node(value, f"({get_node_text(value)})")])
            comment = "# A comment.\n" if tree.language is Language.PYTHON else "// A comment.\n"
            if not tree.content[node.start_byte - node.start_point[1] : node.start_byte].strip():
                controls["comment"].append([(node.start_byte, node.start_byte, comment + " " * node.start_point[1])])
    for function in _list_functions(tree):
        for name in _list_local_names(function):
            controls["local variable name"].append(_rename_variable(function.node, name, "renamed_variable"))
    return controls


def apply_edit(text, replacements):
    content = text.encode()
    for start_byte, end_byte, new_text in sorted(replacements, reverse=True):
        content = content[:start_byte] + new_text.encode() + content[end_byte:]
    return content.decode()


def _iter_node_mutations(tree):
    for node in iter_nodes(tree.root, lambda parent: parent.type != "literal_type"):  # A cast's type is not emitted.
        text, children = get_node_text(node), [child for child in node.children if not child.is_extra]
        if node.type in _NUMBER_TYPES and re.fullmatch(r"0[xo]\w+|[1-9]\d*|0", text):
            is_constant = _CONSTANT_DECLARATION.match(tree.content, node.start_byte - node.start_point[1])
            yield "inlined constant" if is_constant else "number", [_replace_node(node, str(int(text, 0) + 1))]
        elif node.type in ("string_fragment", "string_content"):
            yield "string", [_replace_node(node, f"{text} ")]
        elif node.type in ("annotation", "marker_annotation", "decorator") and text != "@Override":
            yield "annotation", [_replace_node(node, "")]
        elif node.type in _OPERATION_TYPES and len(children) == 3 and children[1].type in _OPPOSITE_OPERATORS:
            left, operator, right = children
            yield "operator", [_replace_node(operator, _OPPOSITE_OPERATORS[operator.type])]
            if operator.type in ("&&", "||", "and", "or") and left.text != right.text:
                yield "evaluation order", _swap_nodes(left, right)
            for operand in (left, right):
                inner_operator = (
                    operand.children[1].child_by_field_name("operator") if operand.child_count == 3 else None
                )
                if inner_operator and (inner_operator.type, operator.type) in (("||", "&&"), ("or", "and"), ("+", "*")):
                    yield "precedence", [_replace_node(operand, get_node_text(operand.children[1]))]
        elif node.type in _ARGUMENT_LIST_TYPES:
            for first, second in pairwise(child for child in children if child.is_named):
                if first.text != second.text and first.type == second.type == "identifier":
                    yield "argument order", _swap_nodes(first, second)
        elif node.type in _BLOCK_TYPES:
            statements = [child for child in children if child.is_named]
            for first, second in pairwise(statements):
                if first.type == second.type == "expression_statement" and first.text != second.text:
                    yield "evaluation order", _swap_nodes(first, second)
                    yield "deleted statement", [_replace_node(second, "")]


def _iter_function_mutations(tree):
    for function in _list_functions(tree):
        start_byte, indentation = function.node.start_byte, " " * function.node.start_point[1]
        if tree.language in _ANNOTATIONS or function.node.type == "method_definition":
            annotation = _ANNOTATIONS.get(tree.language, "@cache ").format(indentation=indentation)
            yield "annotation", [(start_byte, start_byte, annotation)]
        yield (
            "function name",
            _rename_variable(tree.root, function.name, f"{function.name}2", "identifier|property_identifier"),
        )
        parameter_names = _list_parameter_names(function)
        for name in parameter_names:
            yield "parameter name", _rename_variable(function.node, name, f"{name}2")
        # These mutations test the numbering of variables: every name occurs as before, but in another position.
        names = [*_list_local_names(function), *parameter_names]
        for node in iter_nodes(function.body):
            is_read = node.type == "identifier" and node.parent.type in (*_OPERATION_TYPES, *_ARGUMENT_LIST_TYPES)
            if is_read and len(set(names)) > 1 and (name := get_node_text(node)) in names:
                other_name = next(other_name for other_name in names if other_name != name)
                yield "other variable", [_replace_node(node, other_name)]


def _list_functions(tree):
    return [
        definition
        for definition in tree.definitions
        if definition.kind is DefinitionKind.FUNCTION and definition.body and not definition.is_local
    ]


def _list_parameter_names(function):
    parameters = function.node.child_by_field_name("parameters")
    nodes = (
        iter_nodes(parameters, lambda node: node == parameters or node.type.endswith("_parameter"))
        if parameters
        else ()
    )
    return [get_node_text(node) for node in nodes if node.type == "identifier"]


def _list_local_names(function):
    """Return the local variables of `function` that hold a computed value, and that no other text names."""
    names, text = [], get_node_text(function.node)
    if any(node.type in ("lambda", "function_definition", "class_body") for node in iter_nodes(function.body)):
        return names
    for node in iter_nodes(function.body):
        is_assignment = node.type in ("variable_declarator", "assignment") and node.children[0].type == "identifier"
        if is_assignment and node.children[-1].type in _CALL_TYPES | _OPERATION_TYPES:
            name = get_node_text(node.children[0])
            occurrences = _rename_variable(function.node, name, "")
            is_plain = len(occurrences) == len(re.findall(rf"\b{name}\b", text))
            if is_plain and not re.search(rf"\.{name}\b|\b{name}(=|\()|global", text):
                names.append(name)
    return [name for name in dict.fromkeys(names) if name not in _list_parameter_names(function)]


def _rename_variable(root, name, new_name, node_types="identifier"):
    nodes = (node for node in iter_nodes(root) if node.type in node_types.split("|") and node.text == name.encode())
    return [_replace_node(node, new_name) for node in nodes]


def _replace_node(node, new_text):
    return node.start_byte, node.end_byte, new_text


def _swap_nodes(first, second):
    return [_replace_node(first, get_node_text(second)), _replace_node(second, get_node_text(first))]
