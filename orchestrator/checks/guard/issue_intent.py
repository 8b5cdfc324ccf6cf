"""Classifies the change that an issue requests, from keywords in its message and rule name.

Scanners have thousands of rules but share a small vocabulary, so there is no list of rules. The rule description is
ignored, because nearly every one contains "remove".
"""

import re
from enum import Enum

from orchestrator.domain.issues import Issue, Rule

_QUOTED_TEXT = re.compile(r"`[^`\n]*`|\"[^\"\n]*\"|(?<!\w)'[^'\n]*'")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_]")


class Intent(Enum):
    """Each value is a pattern that is searched for in the normalized text of an issue."""

    REMOVAL = (
        r"\b(remov|delet|unused|useless|unnecessar|redundant|needless|superfluous|obsolete|outdated|dead\b"
        r"|unreachable|empty|redefin|already defined|dupe|duplicate (name|method|function|member|class)"
        r"|(never|not) (used|called|read|accessed)|not (be )?overrid|avoid (\w+ )?finaliz|no finalizer)"
    )
    REDEFINITION = r"\b(redefin|already defined|dupe|duplicate (name|method|function|member|class))"
    RENAME = (
        r"\b(renam|naming|names?\b|(camel|snake|pascal|lower|upper) ?case|cap ?words|ambiguous|shadow"
        r"|underscore|misspel|titles?\b)"
    )
    MOVE = r"\b(move|split|too many|file ?(name|path)|(module|package) name|director(y|ies))\b"
    # The TARGETS_* members identify the object of a removal or rename.
    TARGETS_DEFINITION = (
        r"\b(method|function|func|class|constructor|destructor|finalizer|override|overriding|interface|type"
        r"|struct|enum|member|property|getter|setter|accessor|procedure|test|record|deprecated code)(e?s)?\b"
    )
    TARGETS_DETAIL = (
        r"\b(param|argument|args?\b|import|modifier|throws|thrown|annotation|parenthes|semicolon|keyword"
        r"|inheritance|metaclass|cast\b|call\b|return|whitespace|blank line|local variable|comment|docstring"
        r"|decorator|base class|qualifi|self\b|async\b)"
    )
    TARGETS_VARIABLE = r"\b(param|argument|variable)"
    TARGETS_FILE = r"\b(file|module|class|interface)\b"
    EMPTY_BODY = r"\bempty\b"
    DEAD_BLOCK = r"\b(version block|unreachable|dead code|(always|never) (evaluates?|true|false|executed))"
    # A shorter construct generates the constructor and accessors of a type.
    GENERATED_MEMBERS = (
        r"\b(records?|data ?class|lombok|auto (implemented )?property|primary constructor|parameter propert\w+)\b"
    )
    DUPLICATION = r"\b(identical|duplicated blocks?|same implementation|overloads?|unified signatures)\b"
    PARAMETERIZATION = r"\b(paramete?ri[sz]ed?|prefer each|table driven)\b"
    ASSERTIONS = r"\bassert"
    ASSERTION_REMOVAL = (
        r"\b(remove|delete|useless|redundant|unnecessary) (or correct )?(this |the )?((?!type)\w+ )?assert(ion)?s?\b"
        r"(?! (message|arg))"
    )
    ASSERTION_CHAIN = r"\b(join these|chain)"
    EXCEPTION_TEST = r"^(?=.*\b(exception|raises|throws?\b|try catch))(?=.*\b(test|assert|expect|fail|pytest))"
    # The fix replaces a literal, or an assertion that cannot be right as it is written.
    VALUES = (
        r"\b(hard ?coded|password|secret|credential|regex|regular expression|spell|typo|always|itself|dissimilar"
        r"|incompatible|octal|escape|random|clock|sleep|temporary)"
    )
    CHARACTERS = r"\b(unicode|ascii|ambiguous|invisible|irregular|bidi|encod|utf|character)"
    LINE_ENDINGS = r"\b(line endings?|linebreak style|linebreaks to be|crlf\b(?! inj)|carriage return|end of line char)"
    FINAL_NEWLINE = r"\b(new ?lines?\b.*\b(end|eof)|(final|trailing) new ?line|eol last|ends? with a new ?line)"
    INDENTATION = r"\b(tabs?\b|tabulation|indent)"
    BOM = r"\b(bom|byte order mark)\b"
    MODE = r"\b(executable|shebang|file (mode|permission))"


class IssueRequest:
    """An issue, reduced to its key, its rule, its line and the intents in its text."""

    def __init__(self, issue: Issue, rule: Rule | None = None) -> None:
        self.key = issue.key
        self.rule = issue.rule
        self.line_index = issue.line - 1 if issue.line else None
        message = issue.message[:1000]
        # Quoted text is source code, such as a variable named `unused`, and must not match an intent.
        self._message = _normalize_text(_QUOTED_TEXT.sub(" ", message))
        self._text = _normalize_text(f"{issue.rule} | {rule.name if rule else ''} | ") + self._message
        self.quoted_names = set(re.findall(r"[\w$]+", " ".join(_QUOTED_TEXT.findall(message))))

    def has_intent(self, intent: Intent) -> bool:
        if intent is Intent.GENERATED_MEMBERS and "record" in self.quoted_names and "class declaration" in self._text:
            return True
        return re.search(intent.value, self._text) is not None

    def requests_removal(self, name: str) -> bool:
        """Whether this issue, reported on the definition `name`, requests removing it and not a part of it."""
        # The message takes precedence. A rule's name may mention a detail, as in "should do more than call super".
        return any(
            re.search(Intent.REMOVAL.value, text)
            and not re.search(Intent.TARGETS_DETAIL.value, text)
            and (name in self.quoted_names or re.search(Intent.TARGETS_DEFINITION.value, text))
            for text in (self._message, self._text)
        )

    def requests_rename(self, name: str) -> bool:
        """Whether this issue, reported on the definition `name`, requests renaming it and not a part of it."""
        return self.has_intent(Intent.RENAME) and (
            name in self.quoted_names or not re.search(Intent.TARGETS_VARIABLE.value, self._message)
        )


def _normalize_text(text: str) -> str:
    return _WORD_BREAK.sub(" ", text).lower()
