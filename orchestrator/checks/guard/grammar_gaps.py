"""Valid syntax that the grammars reject, most of it from recent language versions."""

import re

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.syntax import Language

_JAVASCRIPT_GAPS = (
    r"\bimport\s+(?:defer|source)\s",
    r"\bfor\s*(?:await\s*)?\(\s*(?:await\s+)?using\s",
    r"@\(",  # a decorator that is an expression
    r"\baccessor\s+[#\w]",
    r"\"\s*+(?:with|assert)\s*\{",  # import attributes
    r"\bas\s+(?:if|in|do|for|new|try|catch|class|delete|function)\b",  # a keyword as an export name
    r"(?<![.\w])(?:using|abstract|satisfies)\s*[.(]",  # a contextual keyword as a variable
)
_TYPESCRIPT_GAPS = (
    *_JAVASCRIPT_GAPS,
    r"\bexport\s+type\s*\*",
    r"[<,]\s*(?:const\s+)?(?:in|out)\s+\w",  # variance annotations
    r"\b(?:typeof|keyof)\s+import\(|\bimport\(\"\s*+\)\s*\.[\w.]++[<\[]",
    r"\babstract\s+override\s",
    r"[\[,(]\s*(?:any|string|number|boolean|symbol|object|unknown|never)(?:\??:|\)\s*=>)",  # a type name as a label
    r"^[ \t]*+(?:<.{0,200}>\(|in(?:stanceof)?\b\w*\??:)",  # a member after one without a semicolon
)
# A bare `&` in the text or an attribute of a JSX element.
_JSX_GAP = re.compile(r"[=]\s*[\"'][^\"'\n]{0,500}&|>[^<>{}()=;]{0,500}&|^[\w \t,.'-]{0,500}&(?!&)", re.MULTILINE)
# Without the preprocessor, a macro or a conditional section can stand for any tokens.
_C_GAPS = (
    r"\b[A-Z_][A-Z0-9_]{2,}+\b|\b__\w|^[ \t]*+#|\b(?:va_arg|offsetof|typeof\w*|\w*for_?each\w*)\s*\(",
    r"\bauto\s|\b(?:import|module|consteval)\b|\(\s*this\s+\w|=\s*(?:\{\s*\}|delete\s*\()|\.\.\.\[|\^\^|\b(?:pre|post)\(",
)
_GAPS = {
    Language.JAVA: (
        r"\bimport\s+module\s",
        r"[;}]\s*+(?:super|this)\s*\(",  # statements before the constructor call
        r"\bcase\b[^:;{\n]{0,200}(?:\b_|\))\s*,",  # several patterns in one case
        r"\b(?:case|instanceof)\b[^;{\n]{0,200}?\b\w++\.[A-Z]\w*+(?:<[^()]{0,100}>)?\(",  # a qualified record pattern
        r"\bcase\s+(?:final\b|@)|\b(?:case|instanceof)\b[^;{\n]{0,200}[(,]\s*final\s",
        r"@[\w.]++\s*+\.\.\.|@[\w.]+\.\.\.",  # an annotation on variable arguments
        r"\b0_|\}\s*+\.\w|\)\s*+=(?!=)",
    ),
    Language.KOTLIN: (
        r"\bif\b[^\n]{0,200}->|\bcontext\s*\(|\$\$|\bfield\s*[:=]",
        r"\{[^\n]{0,200}\b(?:fun|val|var)\b[^\n]{0,200}\}",  # a class body on one line
    ),
    Language.JAVASCRIPT: _JAVASCRIPT_GAPS,
    Language.TYPESCRIPT: _TYPESCRIPT_GAPS,
    Language.TSX: _TYPESCRIPT_GAPS,
    Language.GO: (r"\bnew\(", r"^func\s*\([^()]*+\)\s*\w++\["),  # `new` of an expression; generic methods
    Language.CSHARP: (r"^[ \t]*+#\s*(?:if|else|elif)\b",),
    Language.C: _C_GAPS,
    Language.CPP: _C_GAPS,
    Language.RUST: (r"\bsafe\s+(?:fn|static)\b|\btry!|~",),
    Language.PHP: (r"\(\s*void\s*\)",),
}


def adds_unsupported_syntax(edit: FileEdit) -> bool:
    """Whether `edit` adds valid syntax that the grammar rejects, so that an error in the tree proves nothing."""
    source = edit.new_source
    if source.language is None or source.language not in _GAPS:
        return False
    matches = list(re.finditer("|".join(_GAPS[source.language]), source.code, re.MULTILINE))
    if source.language in (Language.JAVASCRIPT, Language.TSX) and re.search("</|/>", source.text):
        matches += _JSX_GAP.finditer(source.text)
    added_indexes = set(edit.added_indexes)
    return any(
        source.get_line_index(offset) in added_indexes
        for match in matches
        for offset in (match.start(), match.end() - 1)
    )
