"""Parses a source file."""

from bisect import bisect_right
from functools import cached_property

lazy from tree_sitter import Node, Parser

from orchestrator.syntax.definitions import Definition, DefinitionKind, find_definitions
from orchestrator.syntax.languages import Language, detect_language, load_grammar
from orchestrator.syntax.limits import ParseBudget, is_within_limits
from orchestrator.syntax.nodes import iter_nodes


class SyntaxTree:
    """The tree of one file. A file with syntax errors has one too, with error nodes in it."""

    def __init__(self, language: Language, content: bytes, root: Node) -> None:
        self.language = language
        self.content = content
        self.root = root

    @cached_property
    def definitions(self) -> list[Definition]:
        """The functions and types in source order, including nested ones."""
        return find_definitions(self.root, self.language)

    @cached_property
    def definitions_with_tests(self) -> list[Definition]:
        """`definitions`, plus the tests and suites that are declared by a call."""
        has_test_calls = self.language in (Language.JAVASCRIPT, Language.TYPESCRIPT, Language.TSX, Language.RUBY)
        return find_definitions(self.root, self.language, self.content) if has_test_calls else self.definitions

    @cached_property
    def error_nodes(self) -> list[Node]:
        """The innermost nodes that the grammar could not parse or had to insert, in source order."""
        return [
            node
            for node in iter_nodes(self.root, lambda parent: parent.has_error)
            if (node.has_error or node.is_error) and not any(child.has_error for child in node.children)
        ]

    def find_enclosing_definition(self, line: int, kind: DefinitionKind | None = None) -> Definition | None:
        """Return the innermost definition of `kind`, or of any kind, that contains the one-based `line`."""
        index = bisect_right(self.definitions, line, key=lambda definition: definition.start_line)
        candidates = self.definitions[index - 1].iter_ancestors_and_self() if index else iter(())
        return next(
            (candidate for candidate in candidates if line <= candidate.end_line and kind in (None, candidate.kind)),
            None,
        )


def parse_source(path: str, content: bytes) -> SyntaxTree | None:
    """Parse the UTF-8 `content` with the grammar for `path`.

    Return None if there is no such grammar, or if `content` exceeds 5 MB or takes more than linear time.
    """
    language = detect_language(path)
    if language is None or not is_within_limits(content):
        return None
    parser, budget = Parser(load_grammar(language)), ParseBudget(content)
    try:
        tree = parser.parse(budget.read_chunk, progress_callback=budget.should_stop)
    except ValueError:
        return None  # `budget` stopped the parser
    if budget.is_exhausted:
        return None
    # `Node.text` would call `read_chunk` again. A second parse reuses the whole tree and attaches `content` to it.
    return SyntaxTree(language, content, parser.parse(content, tree).root_node)
