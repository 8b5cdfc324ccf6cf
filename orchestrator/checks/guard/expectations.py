"""Reduces a statement of a test to what it asserts: its values, operators and matchers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from orchestrator.checks.guard.statements import STRING_PREFIX, Statement

type Constants = Mapping[str, Sequence[str]]  # the value of each name, as tokens

# This pattern is matched against tokens that are joined by spaces.
_ASSERTION = re.compile(
    r"(?<![^ ])(?:assert(?= [^.=,:])|assert[A-Z_]\w*+(?! [=,])"
    r"|(?:\w*Assert|assert|require) \. \w+|AssertionError|(?:then|expect) :"
    r"|(?:XCTAssert\w*|(?:ASSERT|EXPECT)_\w+|REQUIRE|CHECK|andExpect|Verify\w*|[Ss]hould\w*"
    r"|(?:expect|verify|refute|fail)(?:[A-Z_]\w*)?|raises|warns|deprecated_call|(?:deepS|s)trictEqual|deepEqual"
    r"|[tb] \. (?:Error|Fatal|Fail)\w*|t \. (?:is|ok|true|equal|same|throws))(?= [(.!<])"
    r"|(?<=\. )should\b|(?<=[\w)] )should(?:Be|Not|Have|Contain)\w*|must_\w+|refute_\w+|(?:expect|verify)(?= \w)"
    r"|expected(?:Exceptions)?(?= = [\w .]+ class\b))"
)
_IMPORT_KEYWORDS = frozenset({"import", "from", "using", "use"})
_OPERATORS = {
    operator: operator
    for operator in ("==", "!=", "<", ">", "<=", ">=", "!", "||", "&&", "not", "or", "and", "is", "in", "-")
} | {"===": "==", "!==": "!="}
_KEYWORD_VALUES = frozenset({"true", "false", "True", "False", "None", "null", "nil", "undefined"})
_MATCHER = re.compile(r"[aA]ssert\w*|(?:to|is|has|does|contains?|should)(?:[A-Z]\w*)?|\w*[eE]quals?|never|times")
_NUMBER_SUFFIX = re.compile(r"(?:\.0*)?[lLfFdDuU]*$")
# A dedicated matcher, such as `isEmpty` or `assertNull`, replaces these values.
_TRIVIAL_WORDS = frozenset({"0", "1", "true", "false", "none", "null", "nil", "undefined"})
_PLACEHOLDER = re.compile(r"\\.|%[-\d.]*[a-z]|\{[\w!:.]*\}")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_WORD = re.compile(r"[^\W_]+")
_WEAK_MATCHER = re.compile(
    r"\b(?:assert(?:Is)?NotN(?:ull|one)|(?:[iI]s)?NotNull|notNullValue|toBe(?:Defined|Truthy)|is not None|!= null"
    r"|assert \. ok)\b|^assert [\w .]+$"
)
_EQUALITY = re.compile(r"==|\b(?:\w*[eE]quals?(?:To)?|toBe|assertSame|isSameAs|hasSize|toHaveLength)\b")
_EXCEPTION_ASSERTION = re.compile(r"[tT]hrow|[rR]aises|[rR]ejects|assertThat\w*Exception")
_MAX_CONSTANT_CHARACTERS = 2000  # constants that double each other would grow exponentially


class Expectation:
    """A statement whose constants are replaced by their values, and whose concatenated strings are joined."""

    def __init__(self, statement: Statement, constants: Constants, ignored_callees: Collection[str] = ()) -> None:
        self.statement = statement
        self.tokens = _fold_constants(_remove_arguments(statement.tokens, ignored_callees), constants)
        self.code = _join_code(self.tokens)
        self.assertion_count = count_assertions(statement)

    @cached_property
    def values(self) -> Counter[str]:
        return Counter(_normalize_value(token) for token in self.tokens if _is_value(token))

    @cached_property
    def operators(self) -> Counter[str]:
        return Counter(_OPERATORS[token] for token in self.tokens if token in _OPERATORS)

    @cached_property
    def names(self) -> set[str]:
        """The identifiers, without qualifiers such as the `Assert` of `Assert.assertTrue`."""
        return {
            token
            for token, next_token in zip(self.tokens, [*self.tokens[1:], ""], strict=True)
            if token.isidentifier() and not _is_value(token) and not (next_token == "." and token[0].isupper())
        }

    @cached_property
    def matchers(self) -> set[str]:
        return {name for name in self.names if _MATCHER.fullmatch(name)}

    @cached_property
    def words(self) -> set[str]:
        return split_words(map(_normalize_value, self.tokens))

    @cached_property
    def value_words(self) -> set[str]:
        """The words in the literals. Unlike `values`, they survive a change of quoting or of string formatting."""
        return split_words(self.values)

    @property
    def significant_words(self) -> set[str]:
        return set() if self.is_failure_call else self.value_words - _TRIVIAL_WORDS

    @property
    def is_failure_call(self) -> bool:
        return re.match(r"(?:\w+ \. )?fail \(", self.code) is not None

    @property
    def expects_exception(self) -> bool:
        return bool(self.assertion_count and _EXCEPTION_ASSERTION.search(self.code))

    @property
    def is_weak(self) -> bool:
        """Whether the assertion accepts nearly every value."""
        return bool(_WEAK_MATCHER.search(self.code)) and not _EQUALITY.search(self.code)

    @property
    def is_exact(self) -> bool:
        """Whether the assertion compares for equality with a value that no weak matcher could express."""
        has_falsy_value = not self.values.keys().isdisjoint({*_KEYWORD_VALUES, "0", STRING_PREFIX})
        return bool(_EQUALITY.search(self.code)) and not has_falsy_value and "[ ]" not in self.code


def count_assertions(statement: Statement) -> int:
    if statement.tokens[0] in _IMPORT_KEYWORDS or statement.is_definition_header:
        code = _join_code(statement.tokens)
        return len(re.findall(r"\bexpected(?:Exceptions)? = [\w .]+ class\b", code))
    return len(_ASSERTION.findall(_join_code(statement.tokens)))


def find_constants(statements: Iterable[Statement]) -> dict[str, list[str]]:
    """Return the names that `statements` assign exactly once, and to an expression of literals."""
    constants: dict[str, list[str]] = {}
    assigned_names = set()
    for statement in statements:
        tokens = statement.tokens
        if "=" not in tokens or "(" in tokens[: (equals_index := tokens.index("="))] or not equals_index:
            continue
        name = tokens[tokens.index(":") - 1 if ":" in tokens[1:equals_index] else equals_index - 1]
        value_tokens = _fold_constants(
            [token for token in tokens[equals_index + 1 :] if token not in ("(", ")")], constants
        )
        is_literal = all(_is_value(token) or token == "-" for token in value_tokens)
        if (
            name not in assigned_names
            and name.isidentifier()
            and is_literal
            and 0 < len(value_tokens) <= 2
            and len(value_tokens[-1]) <= _MAX_CONSTANT_CHARACTERS
        ):
            constants[name] = value_tokens
        else:
            constants.pop(name, None)
        assigned_names.add(name)
    return constants


def _join_code(tokens: Iterable[str]) -> str:
    return " ".join(STRING_PREFIX if token.startswith(STRING_PREFIX) else token for token in tokens)


def _is_value(token: str) -> bool:
    return token.startswith(STRING_PREFIX) or token[0].isdigit() or token in _KEYWORD_VALUES


def _normalize_value(token: str) -> str:
    if not token[0].isdigit() or token[:2].lower() == "0x":
        return token
    return _NUMBER_SUFFIX.sub("", token.replace("_", ""), count=1)


def split_words(tokens: Iterable[str]) -> set[str]:
    texts = (_UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), token) for token in tokens)
    return {word for text in texts for word in _WORD.findall(_PLACEHOLDER.sub(" ", text).lower())}


def _remove_arguments(tokens: list[str], callees: Collection[str]) -> list[str]:
    remaining_tokens: list[str] = []
    depth = 0
    for token in tokens:
        if depth:
            depth += (token == "(") - (token == ")")
        elif token == "(" and remaining_tokens and remaining_tokens[-1] in callees:
            depth = 1
        else:
            remaining_tokens.append(token)
    return remaining_tokens


def _fold_constants(tokens: list[str], constants: Constants) -> list[str]:
    folded_tokens: list[list[str]] = []  # a string that is being joined is a list of its parts
    for index, token in enumerate(tokens):
        is_reference = token in constants and tokens[index + 1 : index + 2] not in (["="], ["("], [":"])
        if is_reference and index > 1 and tokens[index - 1] == ".":
            is_reference = token.isupper()
            while is_reference and len(folded_tokens) > 1 and folded_tokens[-1] == ["."]:
                del folded_tokens[-2:]  # the qualifier of `Constants.ID`
        for value_token in constants[token] if is_reference else (token,):
            is_string = value_token.startswith(STRING_PREFIX)
            follows_joiner = len(folded_tokens) > 1 and folded_tokens[-1] in (["+"], ["$"], ["#"])
            if is_string and follows_joiner and folded_tokens[-2][0].startswith(STRING_PREFIX):
                folded_tokens.pop()
            if is_string and folded_tokens and folded_tokens[-1][0].startswith(STRING_PREFIX):
                folded_tokens[-1].append(value_token[1:])
            else:
                folded_tokens.append([value_token])
    return ["".join(parts) for parts in folded_tokens]
