"""The comments, strings and declaration keywords of the languages that have no grammar."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

# An unterminated string or comment also matches, which prevents quadratic backtracking.
_SLASH_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_SPACED_HASH_COMMENT = r"(?<!\S)\#[^\n]*"
_MARKUP_COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
_DOUBLE_QUOTED_STRING = r'"(?:[^"\\\n]++|\\(?s:.))*+"?'
_SINGLE_QUOTED_STRING = r"'(?:[^'\\\n]++|\\(?s:.))*+'?"
_QUOTED_STRING = f"{_DOUBLE_QUOTED_STRING}|{_SINGLE_QUOTED_STRING}"
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_TRIPLE_QUOTED_STRING = r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+(?:""")?'
_ANY_TRIPLE_QUOTED_STRING = _TRIPLE_QUOTED_STRING + "|" + _TRIPLE_QUOTED_STRING.replace('"', "'")
_RAW_TRIPLE_QUOTED_STRING = r'"""(?s:.*?)(?:"{3,}|\Z)'
_REGEX = (
    r"/(?:(?<=[(,=:\[!&|?;]/)|(?<=[(,=:\[!&|?;>\s] /)|(?<=return /))(?![*/>])"
    r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/"
)
_NO_MATCH = "(?!)"

# In Groovy, `def` also declares a variable.
_DECLARATION = (
    r"(?:@?\w++\s++){0,8}?(?:def(?!\s++\w++\s*+=)|func|function|class|trait|protocol|struct|interface|enum)"
    r"\s++(?!func\b|var\b)(?P<name>\w++)"
)
_BASIC_DECLARATION = r"(?i:(?!end\b|exit\b)(?:\w++\s++){0,8}?(?:sub|function|class|module)\s++(?P<name>\w++))"
_SHELL_DECLARATION = r"(?:function\s++|(?=[\w-]++\s*+\(\)))(?P<name>[\w-]++)"


@dataclass(frozen=True)
class Lexicon:
    name: str
    comment_pattern: str
    string_pattern: str
    declaration_pattern: str = ""  # matches a line that declares a function or type; empty for data formats
    has_balanced_brackets: bool = False  # whether brackets are balanced in every valid file

    @cached_property
    def lexer(self) -> re.Pattern[str]:
        return re.compile(rf"(?=[-/\"'`#<])(?:(?P<comment>{self.comment_pattern})|{self.string_pattern})")


def _create_brace_lexicon(name: str, string_pattern: str) -> Lexicon:
    return Lexicon(name, _SLASH_COMMENT, string_pattern, _DECLARATION, has_balanced_brackets=True)


# Markup files embed other languages, so any of their text may be a comment. The same applies to unknown files.
MARKUP = Lexicon("markup", _MARKUP_COMMENT, _NO_MATCH, r"(?:\w++\s++){0,3}?function[\s*]++(?P<name>[\w$]++)")
UNKNOWN = Lexicon("unknown", _NO_MATCH, _NO_MATCH)

_SUFFIXES = {
    _create_brace_lexicon(
        "scala", f"{_RAW_TRIPLE_QUOTED_STRING}|{_DOUBLE_QUOTED_STRING}|{_CHARACTER}|`[^`\\n]*`"
    ): "scala sc sbt",
    _create_brace_lexicon(
        "groovy", f"{_ANY_TRIPLE_QUOTED_STRING}|{_QUOTED_STRING}|{_REGEX}"
    ): "groovy gradle dart cls trigger",
    _create_brace_lexicon("objective-c", f"{_DOUBLE_QUOTED_STRING}|{_CHARACTER}"): "m mm",
    _create_brace_lexicon("swift", f"{_TRIPLE_QUOTED_STRING}|{_DOUBLE_QUOTED_STRING}"): "swift",
    Lexicon("css", rf"(?<![:(])(?:{_SLASH_COMMENT})", _QUOTED_STRING, has_balanced_brackets=True): "css scss less",
    Lexicon("basic", r"'[^\n]*", r'"[^"\n]*+"?', _BASIC_DECLARATION): "vb bas",
    Lexicon("shell", _SPACED_HASH_COMMENT, _QUOTED_STRING, _SHELL_DECLARATION): "sh bash zsh ksh bats ps1",
    Lexicon("data", _SPACED_HASH_COMMENT, _QUOTED_STRING): "yml yaml toml dockerfile",
    Lexicon("terraform", rf"\#[^\n]*|{_SLASH_COMMENT}", _DOUBLE_QUOTED_STRING): "tf hcl bicep",
    Lexicon("sql", r"--[^\n]*|/\*(?s:.*?)(?:\*/|\Z)", r"'[^']*+'?"): "sql pks pkb",
    Lexicon("xml", _MARKUP_COMMENT, _NO_MATCH): "xml xsd xsl csproj vbproj props targets",
    MARKUP: "html htm xhtml vue svelte jsp jspx cshtml razor erb twig",
}
_LEXICONS_BY_SUFFIX = {suffix: lexicon for lexicon, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def detect_lexicon(path: str) -> Lexicon:
    return _LEXICONS_BY_SUFFIX.get(PurePosixPath(path).name.rpartition(".")[2].lower(), UNKNOWN)
