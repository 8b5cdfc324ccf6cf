"""The languages that have a grammar, and the file suffixes that select them."""

from enum import StrEnum
from functools import cache
from importlib import import_module

lazy import tree_sitter


class Language(StrEnum):
    JAVA = "java"
    KOTLIN = "kotlin"
    PYTHON = "python"
    JAVASCRIPT = "javascript"
    TYPESCRIPT = "typescript"
    TSX = "tsx"
    GO = "go"
    CSHARP = "c_sharp"
    C = "c"
    CPP = "cpp"
    RUST = "rust"
    PHP = "php"
    RUBY = "ruby"


_SUFFIXES = {
    Language.JAVA: "java",
    Language.KOTLIN: "kt kts",
    Language.PYTHON: "py pyi pyw",
    Language.JAVASCRIPT: "js jsx mjs cjs",
    Language.TYPESCRIPT: "ts mts cts",
    Language.TSX: "tsx",
    Language.GO: "go",
    Language.CSHARP: "cs",
    Language.C: "c",
    Language.CPP: "h cc cpp cxx hh hpp hxx",  # the C++ grammar also parses C headers
    Language.RUST: "rs",
    Language.PHP: "php",
    Language.RUBY: "rb rake",
}
_LANGUAGES_BY_SUFFIX = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# The module and function of each grammar whose wheel contains several.
_GRAMMAR_FUNCTIONS = {
    Language.TYPESCRIPT: ("tree_sitter_typescript", "language_typescript"),
    Language.TSX: ("tree_sitter_typescript", "language_tsx"),
    Language.PHP: ("tree_sitter_php", "language_php"),
}


def detect_language(path: str) -> Language | None:
    """Return the language of `path`, or None if no grammar parses it."""
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES_BY_SUFFIX.get(suffix.lower()) if dot else None


@cache
def load_grammar(language: Language) -> tree_sitter.Language:
    module_name, function_name = _GRAMMAR_FUNCTIONS.get(language, (f"tree_sitter_{language}", "language"))
    return tree_sitter.Language(getattr(import_module(module_name), function_name)())
