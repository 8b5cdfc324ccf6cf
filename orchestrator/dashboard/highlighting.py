"""Renders one line of code as HTML, with syntax highlighting and a `<mark>` around the changed span."""

import re
from collections.abc import Iterable
from functools import cache
from html import escape
from itertools import takewhile
from operator import eq
from pathlib import PurePosixPath

from markupsafe import Markup
lazy from pygments.lexer import Lexer
lazy from pygments.lexers import find_lexer_class_for_filename

Span = tuple[int, int]

_MAX_HIGHLIGHTED_LINE_LENGTH = 400  # some lexers run in superlinear time
# Lines are lexed one at a time, so the text inside a block comment would be highlighted as code.
_BLOCK_COMMENT_LINE = re.compile(r"\s*\*\s")
_CSS_CLASS_BY_TOKEN_TYPE = {
    "Token.Keyword": "k",
    "Token.Operator.Word": "k",
    "Token.Literal.String": "s",
    "Token.Literal.Number": "n",
    "Token.Comment": "c",
    "Token.Name.Function": "f",
    "Token.Name.Class": "f",
    "Token.Name.Decorator": "f",
    "Token.Name.Tag": "k",
    "Token.Name.Builtin": "n",
}


def find_lexer(path: str) -> Lexer | None:
    file_path = PurePosixPath(path)
    return _load_lexer(f"file{file_path.suffix}" if file_path.suffix else file_path.name)


def find_changed_spans(old_line: str, new_line: str) -> tuple[Span | None, Span | None]:
    """Return each line's span between the common prefix and suffix, or None if less than a quarter is common."""
    if old_line.strip() != new_line.strip():  # a change of indentation would extend the span to the line's start
        old_indent, new_indent = (len(line) - len(line.lstrip()) for line in (old_line, new_line))
        if old_indent != new_indent:
            old_span, new_span = find_changed_spans(old_line.lstrip(), new_line.lstrip())
            return _shift_span(old_span, old_indent), _shift_span(new_span, new_indent)
    prefix_length = _get_common_prefix_length(old_line, new_line)
    suffix_length = _get_common_prefix_length(old_line[prefix_length:][::-1], new_line[prefix_length:][::-1])
    common_length = len(old_line[:prefix_length].lstrip()) + suffix_length
    if common_length < min(len(old_line.strip()), len(new_line.strip())) / 4:
        return None, None
    return (prefix_length, len(old_line) - suffix_length), (prefix_length, len(new_line) - suffix_length)


def render_line(line: str, lexer: Lexer | None, changed_span: Span | None) -> Markup:
    tokens = [("", line)]
    if lexer and len(line) <= _MAX_HIGHLIGHTED_LINE_LENGTH and not _BLOCK_COMMENT_LINE.match(line):
        lexer_tokens = [
            (_get_css_class(str(token_type)), token_text) for token_type, token_text in lexer.get_tokens(line)
        ]
        # A lexer may drop characters, such as a byte order mark. The reviewer must see the exact text.
        if "".join(token_text for _, token_text in lexer_tokens) in (line, f"{line}\n"):
            tokens = lexer_tokens
    start_offset, end_offset = changed_span or (0, 0)
    if start_offset == end_offset:
        return Markup(_render_tokens(tokens, 0, len(line)))
    segments = (
        _render_tokens(tokens, *span)
        for span in ((0, start_offset), (start_offset, end_offset), (end_offset, len(line)))
    )
    return Markup("{}<mark>{}</mark>{}".format(*segments))


def _get_common_prefix_length(old_text: str, new_text: str) -> int:
    return len(list(takewhile(bool, map(eq, old_text, new_text, strict=False))))


def _shift_span(span: Span | None, offset: int) -> Span | None:
    return span and (span[0] + offset, span[1] + offset)


def _render_tokens(tokens: Iterable[tuple[str, str]], start_offset: int, end_offset: int) -> str:
    """Render the characters from `start_offset` to `end_offset` of `tokens`, which are (CSS class, text) pairs."""
    fragments, offset = [], 0
    for css_class, token_text in tokens:
        if escaped_text := escape(token_text[max(start_offset - offset, 0) : max(end_offset - offset, 0)], quote=False):
            fragments.append(f'<i class="{css_class}">{escaped_text}</i>' if css_class else escaped_text)
        offset += len(token_text)
    return "".join(fragments)


@cache
def _get_css_class(token_type: str) -> str:
    return next(
        (css_class for prefix, css_class in _CSS_CLASS_BY_TOKEN_TYPE.items() if token_type.startswith(prefix)), ""
    )


@cache
def _load_lexer(file_name: str) -> Lexer | None:
    lexer_class = find_lexer_class_for_filename(file_name)
    return lexer_class(stripnl=False, startinline=True) if lexer_class else None
