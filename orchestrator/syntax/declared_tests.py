"""Recognizes tests and suites that are declared by a call, as in Jest, Mocha, Vitest and RSpec."""

import re
from typing import NamedTuple

lazy from tree_sitter import Node

from orchestrator.syntax.nodes import get_node_text

CALL_TYPES = frozenset({"call_expression", "call"})
_CALLEE = re.compile(
    rb"(?:(?P<suite>(?:RSpec\.|test\.)?[xf]?(?:describe|context|suite))|(?:t\.|Deno\.)?[xf]?(?:it|test|specify))"
    rb"(?:\.(?:only|skip|todo|each|for|concurrent|sequential|serial|failing|fails|fixme|skipIf|runIf))*+\s*+[(`'\"A-Z]"
)
_MAX_CALLEE_BYTES = 80
_MAX_TITLE_BYTES = 2000


class DeclaredTest(NamedTuple):
    title: str
    is_suite: bool
    callback: Node | None


def find_declared_test(call: Node, content: bytes) -> DeclaredTest | None:
    """Return the test or suite that `call`, a node of the file `content`, declares."""
    callee_match = _CALLEE.match(content, call.start_byte, call.start_byte + _MAX_CALLEE_BYTES)
    argument_list = call.child_by_field_name("arguments")
    if callee_match is None or argument_list is None:
        return None
    arguments = [argument for argument in argument_list.named_children if not argument.is_extra]
    callback = call.child_by_field_name("block") or next(
        (argument for argument in arguments[1:] if argument.type in ("arrow_function", "function_expression")), None
    )
    if not arguments or arguments[0].end_byte - arguments[0].start_byte > _MAX_TITLE_BYTES:
        return None
    title = get_node_text(arguments[0])
    is_literal = arguments[0].type in ("string", "template_string")
    # In `it.each([...])("title", f)`, only the outer call has a title and a function.
    if callback is None and not (is_literal and len(arguments) > 1 and argument_list.type != "template_string"):
        return None
    title = re.sub(r"\\(['\"`\\])", r"\1", title[1:-1]) if is_literal else title
    return DeclaredTest(title, callee_match["suite"] is not None, callback)
