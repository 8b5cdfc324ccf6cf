"""The syntax nodes that a rule's expressions and templates operate on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

lazy from ast_grep_py import SgNode, SgRoot

# Replaces a line break whose next line must not be re-indented, such as one inside a string literal.
VERBATIM_NEWLINE = "\0"


class SourceFile:
    def __init__(self, text: str, grammar: str) -> None:
        self.text = text
        self.grammar = grammar
        self.root = Node(SgRoot(text, grammar).root(), self)

    @cached_property
    def indentation_unit(self) -> str:
        """The most frequent step by which the indentation increases after an opening brace."""
        lines = [line for line in self.text.split("\n") if line.strip()]
        steps = Counter(
            _get_indentation(line).removeprefix(_get_indentation(previous_line))
            for previous_line, line in pairwise(lines)
            if previous_line.endswith("{") and len(_get_indentation(line)) > len(_get_indentation(previous_line))
        )
        return max(steps, key=steps.__getitem__, default="    ")

    @cached_property
    def word_counts(self) -> Counter[str]:
        """The number of occurrences of each word, in comments and strings too."""
        return Counter(re.findall(r"[\w$]+", self.text))

    @cached_property
    def identifiers(self) -> Mapping[str, list[Node]]:
        """The identifier nodes of every kind, by their text and in source order."""
        nodes_by_text = defaultdict(list)
        for node in self.root.iter_descendants():
            if "identifier" in node.kind and not node.children:
                nodes_by_text[node.text].append(node)
        return dict(nodes_by_text)

    @cached_property
    def comments(self) -> list[Node]:
        return self.root.find_by_kind(*(("line_comment", "block_comment") if self.grammar == "java" else ("comment",)))

    def count_syntax_errors(self) -> int:
        """Count the unparsable ranges, and the tokens that the parser inserted, which are empty."""
        return len(self.root.find_matches({"any": [{"kind": "ERROR"}, {"regex": "^$"}]}))

    def get_line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def get_line_end(self, offset: int) -> int:
        line_end = self.text.find("\n", offset)
        return len(self.text) if line_end < 0 else line_end


@dataclass(frozen=True, slots=True)
class Span:
    """A range of characters. `str()` returns its text without the indentation of its first line."""

    file: SourceFile
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def indentation(self) -> str:
        return _get_indentation(self.file.text[self.file.get_line_start(self.start) : self.start])

    @property
    def starts_line(self) -> bool:
        return self.file.get_line_start(self.start) + len(self.indentation) == self.start

    @property
    def ends_line(self) -> bool:
        return not self.file.text[self.end : self.file.get_line_end(self.end)].strip()

    def contains(self, other: Span) -> bool:
        return self.start <= other.start and other.end <= self.end

    def extend_to(self, other: Span) -> Span:
        return Span(self.file, self.start, other.end)

    def add_margin(self, character_count: int) -> Span:
        """Return this span with `character_count` more characters on each side."""
        return Span(self.file, max(self.start - character_count, 0), self.end + character_count)

    def __str__(self) -> str:
        if "\n" not in self.text:
            return self.text
        kinds = ("string_literal",) if self.file.grammar == "java" else ("string", "template_string")
        literals = [node for node in self._find_enclosing_node().find_by_kind(*kinds) if "\n" in node.text]
        indentation = self.indentation

        def dedent_line(match: re.Match[str]) -> str:
            if any(literal.start <= self.start + match.start() < literal.end for literal in literals):
                return VERBATIM_NEWLINE + match[1]
            if match[1].startswith(indentation) or match[2] == "":
                return "\n" + match[1].removeprefix(indentation)
            return VERBATIM_NEWLINE + match[1]

        return re.sub(r"\n([ \t]*)(?=([^\n]?))", dedent_line, self.text)

    def _find_enclosing_node(self) -> Node:
        node = self.file.root
        while child := next((child for child in node.children if child.contains(self)), None):
            node = child
        return node


class Node(Span):
    """A syntax node. In a template, `node.body` is the child in the grammar's field `body`, or none."""

    __slots__ = ("_node", "kind")
    _node: SgNode
    kind: str

    def __init__(self, node: SgNode, file: SourceFile) -> None:
        node_range = node.range()
        super().__init__(file, node_range.start.index, node_range.end.index)
        object.__setattr__(self, "_node", node)
        object.__setattr__(self, "kind", node.kind())

    def __getitem__(self, field_name: str) -> Node | None:
        return self._wrap_node(self._node.field(field_name))

    @property
    def parent(self) -> Node | None:
        return self._wrap_node(self._node.parent())

    @property
    def children(self) -> list[Node]:
        """The named children, without comments."""
        return [Node(child, self.file) for child in self._node.named_children() if "comment" not in child.kind()]

    @property
    def tokens(self) -> list[Node]:
        """All children: keywords, punctuation and comments too."""
        return [Node(child, self.file) for child in self._node.children()]

    @property
    def next(self) -> Node | None:
        """The next sibling, which may be punctuation or a comment."""
        return self._wrap_node(self._node.next())

    @property
    def previous(self) -> Node | None:
        return self._wrap_node(self._node.prev())

    def get_child(self, kind: str) -> Node | None:
        return next((token for token in self.tokens if token.kind == kind), None)

    def get_ancestor(self, *kinds: str) -> Node | None:
        return self._wrap_node(next((node for node in self._node.ancestors() if node.kind() in kinds), None))

    def find_by_kind(self, *kinds: str) -> list[Node]:
        """Return this node and its descendants that have one of `kinds`."""
        return self.find_matches({"any": [{"kind": kind} for kind in kinds]})

    def find_matches(self, rule: Any) -> list[Node]:
        """Return this node and its descendants that match `rule`, an ast-grep rule object."""
        return [Node(node, self.file) for node in self._node.find_all({"rule": rule})]

    def get_capture(self, name: str, *, is_list: bool) -> Node | list[Node] | None:
        if not is_list:
            return self._wrap_node(self._node.get_match(name))
        nodes = self._node.get_multiple_matches(name)
        return [Node(node, self.file) for node in nodes if node.is_named() and "comment" not in node.kind()]

    def iter_descendants(self) -> Iterator[Node]:
        pending_nodes = [self]
        while pending_nodes:
            yield (node := pending_nodes.pop())
            pending_nodes += reversed(node.children)

    def _find_enclosing_node(self) -> Node:
        return self

    def _wrap_node(self, node: SgNode | None) -> Node | None:
        return None if node is None else Node(node, self.file)


def _get_indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
