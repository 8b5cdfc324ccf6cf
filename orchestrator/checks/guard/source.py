"""One version of a file, with lazily computed views of its text, code and syntax tree."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

lazy from pygments.lexers import find_lexer_class_for_filename

from orchestrator import syntax
from orchestrator.checks.guard.lexicons import detect_lexicon
from orchestrator.syntax import Definition, Language

IDENTIFIER = re.compile(r"[\w$]+")
_CODECS_BY_BOM = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MAX_COMMENT_LINES = 100
_MAX_HEADER_BYTES = 4000
_ONLY_ANNOTATIONS = re.compile(r'(?:@[\w.:]++(?:\s*\([^()]*+\)?)?|#?!?\[.*\]|#\s*\w.*|[\s",})]++)*+')


def split_bom(data: bytes) -> tuple[bytes, str, bytes]:
    """Split `data` into its byte order mark, the codec that the mark indicates, and the remaining bytes."""
    bom = next((bom for bom in _CODECS_BY_BOM if data.startswith(bom)), b"")
    return bom, _CODECS_BY_BOM.get(bom, "utf-8"), data[len(bom) :]


class Span(NamedTuple):
    start: int
    stop: int
    is_comment: bool  # False for a string literal


class Source:
    """A decoded file. Line indexes start at 0."""

    def __init__(self, path: str, data: bytes | None) -> None:
        self.path = path
        self.data = data or b""
        self.language = syntax.detect_language(path)
        self.lexicon = detect_lexicon(path)  # applies if `tree` is None
        _, codec, body = split_bom(self.data)
        decoded_text = body.decode(codec, "surrogateescape" if codec == "utf-8" else "replace")
        self.text = decoded_text.replace("\r\n", "\n").replace("\r", "\n")
        self.lines = self.text.split("\n")
        self._next_statement_indexes: dict[int, int] = {}

    @property
    def language_name(self) -> str:
        """The name that patterns are selected by. TypeScript counts as JavaScript."""
        if self.language in (Language.TYPESCRIPT, Language.TSX):
            return Language.JAVASCRIPT
        return self.language or self.lexicon.name

    @property
    def is_program(self) -> bool:
        """Whether the file's language has functions, as opposed to a data or style format."""
        return bool(self.language or self.lexicon.declaration_pattern)

    @cached_property
    def tree(self) -> syntax.SyntaxTree | None:
        return syntax.parse_source(self.path, self.text.encode(errors="replace"))

    @property
    def is_fully_parsed(self) -> bool:
        return self.tree is not None and not self.tree.root.has_error

    @cached_property
    def _continuation_byte_offsets(self) -> list[int]:
        content = self.tree.content if self.tree else b""
        return [match.start() for match in re.finditer(rb"[\x80-\xbf]", content)]

    def get_offset(self, byte_offset: int) -> int:
        """Convert a `byte_offset` of `tree` to an offset in `text`."""
        return byte_offset - bisect_left(self._continuation_byte_offsets, byte_offset)

    @cached_property
    def spans(self) -> list[Span]:
        if self.tree is None:
            matches = self.lexicon.lexer.finditer(self.text)
            return [Span(match.start(), match.end(), match.lastgroup == "comment") for match in matches]
        return [
            Span(self.get_offset(start_byte), self.get_offset(end_byte), is_comment)
            for start_byte, end_byte, is_comment in syntax.iter_text_ranges(self.tree.root)
            if start_byte < end_byte
        ]

    @cached_property
    def code(self) -> str:
        """The text with comments replaced by spaces and each string reduced to one quote. Offsets are preserved."""
        return self._mask_spans(self.spans)

    @cached_property
    def code_lines(self) -> list[str]:
        return self.code.split("\n")

    @cached_property
    def uncommented_text(self) -> str:
        return self._mask_spans([span for span in self.spans if span.is_comment])

    @cached_property
    def uncommented_lines(self) -> list[str]:
        return self.uncommented_text.split("\n")

    def _mask_spans(self, spans: list[Span]) -> str:
        parts, offset = [], 0
        for start, stop, is_comment in spans:
            masked_text = "\n".join([" " * len(line) for line in self.text[start:stop].split("\n")])
            parts += [self.text[offset:start], masked_text if is_comment else masked_text.replace(" ", '"', 1)]
            offset = stop
        return "".join(parts) + self.text[offset:]

    def compute_pygments_spans(self) -> list[Span]:
        """Return the comments and strings according to Pygments, for a file that has no error-free `tree`."""
        lexer = find_lexer_class_for_filename(self.path)
        if lexer is None:
            return self.spans
        spans = []
        for start, token_type, token_text in lexer(startinline=True).get_tokens_unprocessed(self.text + "\n"):
            is_comment = str(token_type).startswith("Token.Comment") and "Preproc" not in str(token_type)
            if token_text and (is_comment or str(token_type).startswith("Token.Literal.String")):
                spans.append(Span(start, start + len(token_text), is_comment))
        return spans

    def compute_pygments_code(self) -> str:
        return self._mask_spans(self.compute_pygments_spans())

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def get_line_index(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    @cached_property
    def indexes_by_compact_line(self) -> dict[str, list[int]]:
        """Maps each result of `get_compact_line` to the indexes of the lines that have it."""
        indexes = defaultdict(list)
        for index, line in enumerate(self._compact_lines):
            indexes[line].append(index)
        return indexes

    def get_compact_line(self, index: int) -> str:
        """Return line `index` without comments and whitespace, which is invariant under reformatting."""
        return self._compact_lines[index]

    @cached_property
    def _compact_lines(self) -> list[str]:
        return ["".join(line.split()) for line in self.uncommented_lines]

    @cached_property
    def name_counts(self) -> Counter[str]:
        return Counter(IDENTIFIER.findall(self.code))

    @cached_property
    def _block_end_indexes(self) -> dict[int, int]:
        """Maps each line on which a multi-line node starts to the last line of the longest such node."""
        end_indexes: dict[int, int] = {}
        nodes = syntax.iter_multiline_nodes(self.tree.root) if self.tree else ()
        for start_index, end_index in (
            *((line_range.start, line_range[-1]) for line_range in map(syntax.get_line_range, nodes)),
            *((definition.name_line - 1, definition.end_line - 1) for definition in self.definitions),
        ):
            end_indexes[start_index] = max(end_index, end_indexes.get(start_index, 0))
        return end_indexes

    @cached_property
    def _parent_indexes(self) -> dict[int, int]:
        parent_indexes = {}
        stack: list[int] = []
        for index in range(len(self.lines)):
            while stack and self._block_end_indexes[stack[-1]] < index:
                stack.pop()
            if stack:
                parent_indexes[index] = stack[-1]
            if index in self._block_end_indexes:
                stack.append(index)
        return parent_indexes

    def iter_ancestors(self, index: int) -> Iterator[int]:
        """Yield the first line index of each node that encloses line `index`, innermost first."""
        while index in self._parent_indexes:
            index = self._parent_indexes[index]
            yield index

    def find_next_statement(self, index: int) -> int:
        """Return the first line index, at or after `index`, whose line is not only comments and annotations."""
        skipped_indexes = []
        while index not in self._next_statement_indexes and index < len(self.lines) - 1:
            if not _ONLY_ANNOTATIONS.fullmatch(self.code_lines[index]):
                break
            skipped_indexes.append(index)
            index += 1
        statement_index = self._next_statement_indexes.get(index, index)
        self._next_statement_indexes.update(dict.fromkeys(skipped_indexes, statement_index))
        return statement_index

    def get_block_range(self, index: int) -> range:
        """Return the range of line `index` with its continuation lines and nested lines."""
        return range(index, self._block_end_indexes.get(index, index) + 1)

    @property
    def definitions(self) -> list[Definition]:
        return self.tree.definitions_with_tests if self.tree else []

    @cached_property
    def _definitions_by_index(self) -> dict[int, Definition]:
        return {definition.name_line - 1: definition for definition in reversed(self.definitions)}

    def find_definition(self, index: int) -> Definition | None:
        """Return the outermost definition whose name is on line `index`."""
        return self._definitions_by_index.get(index)

    def get_header_range(self, definition: Definition) -> range:
        """Return the lines of `definition` up to its name, with the comment directly above it."""
        start_index = definition.start_line - 1
        min_index = max(start_index - _MAX_COMMENT_LINES, 0)
        while start_index > min_index and self.lines[start_index - 1] and not self.get_compact_line(start_index - 1):
            start_index -= 1
        return range(start_index, definition.name_line)

    def get_header_text(self, definition: Definition) -> str:
        """Return the annotations, modifiers and signature of `definition`, without comments."""
        end_byte = definition.body.start_byte if definition.body else definition.end_byte
        return self.get_text(definition.start_byte, min(end_byte, definition.start_byte + _MAX_HEADER_BYTES))

    def get_text(self, start_byte: int, end_byte: int) -> str:
        """Return a byte range of `tree`, without comments."""
        return self.uncommented_text[self.get_offset(start_byte) : self.get_offset(end_byte)]
