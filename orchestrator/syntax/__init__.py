"""Syntax trees and definitions of source files, from tree-sitter."""

from orchestrator.syntax.definitions import Definition, DefinitionKind
from orchestrator.syntax.languages import Language, detect_language
from orchestrator.syntax.nodes import get_line_range, get_node_text, iter_nodes
from orchestrator.syntax.regions import is_block, iter_multiline_nodes, iter_statements, iter_text_ranges
from orchestrator.syntax.tree import SyntaxTree, parse_source

__all__ = [
    "Definition",
    "DefinitionKind",
    "Language",
    "SyntaxTree",
    "detect_language",
    "get_line_range",
    "get_node_text",
    "is_block",
    "iter_multiline_nodes",
    "iter_nodes",
    "iter_statements",
    "iter_text_ranges",
    "parse_source",
]
