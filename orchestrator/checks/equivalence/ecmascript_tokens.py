"""Finds the properties of JavaScript tokens that the syntax tree lacks, or that the grammar may misjudge."""

import re
from dataclasses import dataclass, field

lazy from tree_sitter import Node

from orchestrator.syntax import get_node_text, iter_nodes

# Comments that compilers, bundlers and test runners read.
_DIRECTIVE_COMMENT = re.compile(
    r"^//[/#@]|^/\*[!:]|^/\*\s*\w+\s*\*/$|[@#]__[A-Z_]+__|webpack[A-Z]|turbopack[A-Z]|#(?:if|else|endif)"
    r"|@(?:jsx|flow|ng[A-Z]|vite-|jest-|vitest-|ts-|define|const|export|nocollapse|refresh|swagger|openapi)"
)
# After these tokens, or before those of the next set, a line break can end the statement.
_RESTRICTED_KEYWORDS = frozenset(
    {
        *("return", "throw", "break", "continue", "yield", "await", "async", "let", "using", "get", "set", "static"),
        *("accessor", "abstract", "declare", "type", "namespace", "module", "interface", "global", "asserts"),
        *("public", "private", "protected", "readonly", "override"),
    }
)
_RESTRICTED_SUFFIXES = frozenset({"++", "--", "=>", "!", "as", "satisfies", "is", "[", "<"})
_OPERAND_END = re.compile(r"""[\w$)\]}>'"`]\Z""")
_STATEMENT_START = re.compile(r"(?!(?:in|instanceof|as|satisfies|of|with|assert|from)\Z)[\w$]")


@dataclass(slots=True)
class TokenProperties:
    line_break_offsets: set[int] = field(default_factory=set)  # tokens after a line break that may end a statement
    optional_semicolon_offsets: set[int] = field(default_factory=set)  # automatic insertion would restore these
    has_name_lookup: bool = False  # whether `eval`, `with` or an escaped identifier may refer to any variable
    has_decorator: bool = False
    has_jsx: bool = False


def scan_tokens(root: Node) -> TokenProperties:
    properties = TokenProperties()
    previous_token, previous_text = root, ""
    for node in iter_nodes(root):
        if node.child_count or node.is_extra or node.start_byte == node.end_byte:
            continue
        node_type, text = node.type, get_node_text(node)
        properties.has_decorator |= node_type == "@"
        properties.has_jsx |= node_type in ("</", "/>")
        properties.has_name_lookup |= (
            node_type == "with" or text == "eval" or ("identifier" in node_type and "\\" in text)
        )
        starts_line = node.start_point[0] > previous_token.end_point[0]
        if starts_line and (
            previous_text in _RESTRICTED_KEYWORDS
            or (text in _RESTRICTED_SUFFIXES and _OPERAND_END.search(previous_text))
        ):
            properties.line_break_offsets.add(node.start_byte)
        if node_type == ";":
            properties.optional_semicolon_offsets.add(node.start_byte)
        if text != "}" and not (starts_line and _STATEMENT_START.match(text)):
            properties.optional_semicolon_offsets.discard(previous_token.start_byte)
        previous_token, previous_text = node, text
    return properties


def is_directive(node: Node) -> bool:
    return node.is_extra and bool(_DIRECTIVE_COMMENT.search(get_node_text(node)))
