"""Splits a file into statements and tokens, which do not depend on its formatting."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestrator import syntax
from orchestrator.checks.guard.source import Source
from orchestrator.syntax import Definition

STRING_PREFIX = '"'  # starts each token that is the content of a string literal
_TOKEN = re.compile(r"\"|\d[\w.]*+|[\w$]++|[=!]==?|[<>]=|[-=]>|\|\||&&|[^\s;{}]")
_OPENING_QUOTE = re.compile(r"\A[\w@$]{0,3}#*(?:\"{3}|'{3}|[\"'`])")
_CLOSING_QUOTE = re.compile(r"(?:\"{3}|'{3}|[\"'`])\Z")
_CONDITION_KEYWORDS = frozenset({"if", "unless", "while"})


@dataclass(eq=False, slots=True)
class Statement:
    """A statement or declaration. Its tokens exclude those of the statements that it contains."""

    start: int
    stop: int
    parent: Statement | None
    tokens: list[str] = field(default_factory=list)
    line_indexes: list[int] = field(default_factory=list)  # the line of each token
    condition_depth: int = 0  # the number of enclosing conditional statements
    is_definition_header: bool = False  # whether `tokens` are only annotations and a signature


class StatementList:
    """The statements of `source` in source order. Without a syntax tree, each line is a statement."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.statements = [statement for statement in _build_statements(source) if statement.tokens]

    def select_range(self, start_byte: int, end_byte: int) -> list[Statement]:
        """Return the statements that start in a byte range of the syntax tree."""
        start_index, stop_index = (
            bisect_left(self.statements, self.source.get_offset(byte_offset), key=lambda statement: statement.start)
            for byte_offset in (start_byte, end_byte)
        )
        return self.statements[start_index:stop_index]

    def select_definition(self, definition: Definition) -> list[Statement]:
        return self.select_range(definition.start_byte, definition.end_byte)

    def select_body(self, definition: Definition) -> list[Statement]:
        return self.select_range(definition.body.start_byte, definition.body.end_byte) if definition.body else []


def _iter_statement_ranges(source: Source) -> Iterator[tuple[int, int]]:
    if source.tree is None:
        yield from (match.span() for match in re.finditer(r".+", source.code))
        return
    for node in syntax.iter_statements(source.tree.root):
        yield source.get_offset(node.start_byte), source.get_offset(node.end_byte)


def _build_statements(source: Source) -> list[Statement]:
    statements = []
    stack: list[Statement] = []
    ranges = list(_iter_statement_ranges(source))[::-1]
    definition_starts_by_stop = {
        source.get_offset(definition.end_byte): source.get_offset(definition.node.start_byte)
        for definition in source.definitions
        if definition.body and syntax.is_block(definition.body)
    }
    for offset, token in _iter_tokens(source):
        while ranges and ranges[-1][0] <= offset:
            start, stop = ranges.pop()
            while stack and stack[-1].stop <= start:
                stack.pop()
            statement = Statement(start, stop, stack[-1] if stack else None)
            statement.is_definition_header = start <= definition_starts_by_stop.get(stop, -1)
            if parent := statement.parent:
                is_conditional = not _CONDITION_KEYWORDS.isdisjoint(parent.tokens[:1])
                statement.condition_depth = parent.condition_depth + is_conditional
            statements.append(statement)
            stack.append(statement)
        while stack and stack[-1].stop <= offset:
            stack.pop()
        if stack:
            stack[-1].tokens.append(token)
            stack[-1].line_indexes.append(source.get_line_index(offset))
    return statements


def _iter_tokens(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each token, except semicolons and braces."""
    string_spans = (span for span in source.spans if not span.is_comment)
    span = next(string_spans, None)
    for match in _TOKEN.finditer(source.code):
        while span and span.stop <= match.start():
            span = next(string_spans, None)
        if span and span.start <= match.start():
            content = _CLOSING_QUOTE.sub("", _OPENING_QUOTE.sub("", source.text[span.start : span.stop]))
            yield match.start(), STRING_PREFIX + re.sub(r"\\(['\"`])", r"\1", content)
        else:
            yield match.start(), match[0]
