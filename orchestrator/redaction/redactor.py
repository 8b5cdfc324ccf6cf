"""Replaces secrets in text. The line count never changes, and JSON stays valid."""

import base64
import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from urllib.parse import quote

MASK = "***"
SECRET_WORD = r"(?i:token|pass(?:word|wd|phrase)?|pwd|secret|credentials?|(?<=[\w.-])key)"
PRIVATE_KEY = re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)(.{0,20000}?)(?=-----END |\Z)")
BASE64_RUN = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/=]{39,}")

# A value that consists only of these words also occurs in normal output, so it is masked only as a credential value.
_COMMON_WORDS = frozenset(
    """access admin api app application auth authorization bearer change changeme client csrf data database db
    default demo dev development dummy empty example fake false field guest hash id key local localhost login me
    mongo mysql name new none null old pass passwd password placeholder postgres postgresql private prod production
    public redis refresh required reset root sample secret session sonar sonarqube string test testing text token
    true type undefined unknown user username value withheld your
    account accounts argument attribute boolean brace callback cancel class close command comment complete config
    confirm constant continue cookie create credentials current delete disabled done email enabled end error expired
    expression failed file forgot form function header hidden identifier import include integer invalid keyword literal
    logout method missing newline number object open operator optional parameter passphrase pending property register
    request response return settings start success symbol update valid variable whitespace""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[^\W_]")
# A weak password such as `petclinic` is often also the name of the project, a package or a directory.
NAME_LIKE = re.compile(r"(?=.{1,20}\Z)[A-Z]?[a-z]+(?:[-_./][a-z]+)*")
_ENDS_INSIDE_NAME = re.compile(r"(?:/|\w[-_.]|\bfix\()\Z")  # `fix(` opens a commit subject's scope
_CONTINUES_NAME = re.compile(r"/|[-_.]\w")
_MIN_FRAGMENT_LENGTH = 6
_MIN_SUBSTRING_LENGTH = 12
_ELLIPSIS = re.compile(r"(\.{3,}|\[?…\]?)")
_MAX_FRAGMENT_LENGTH = 200

_ENDS_WITH_URL_USER = re.compile(r"://[^\s:/@\"]*:\Z")
_ENDS_WITH_ASSIGNMENT = re.compile(rf"{SECRET_WORD}\s?[:=]\s?\Z")
_ENDS_WITH_CREDENTIAL_PREFIX = re.compile(
    r"(?:(?:TOKEN|PASS(?:WORD|WD)?|PWD|SECRET|KEY|AUTH)="
    rf"|(?:[-;?&]|-D[\w.]*)\w*{SECRET_WORD}=|--[\w-]*{SECRET_WORD} ['\"]?"
    rf"|{SECRET_WORD}\\?['\"]?\]?\s?(?:[:=!]?=|:|=>)\s?\\?['\"`]"
    r"|Bearer | -p ?['\"]?| -a ['\"]?| (?:-u|--user)[ =]['\"]?[\w.@-]+:)\Z"
)
# Secrets that need no registration, as (substring of every match, pattern, replacement).
_KNOWN_FORMATS = (
    (
        "://",
        re.compile(r"(://[\w.%+~-]*:)(?![$%{<]\w*[{(s}>]|\$[A-Z_])[^\s/\"'`\\<>(){},|]+(?=@[\w\[$])"),
        rf"\1{MASK}",
    ),
    ("ardcoded password: '", re.compile(r"(ardcoded password: ')(?!\*\*\*')[^'\n]+(?=')"), rf"\1{MASK}"),
    # One pattern for each prefix: a search for a literal is many times faster than one for an alternation.
    *(
        (marker, re.compile(rf"{prefix}_(?=\w*\d)\w{{24,}}"), MASK)
        for marker, prefix in (
            ("gh", "gh[pousr]"),
            ("_pat_", "github_pat"),
            ("sq", "sq[upa]"),
            ("k_live", "[sr]k_live"),
            ("npm_", "npm"),
        )
    ),
    *(
        (marker, re.compile(rf"{prefix}-(?=[\w-]*\d)[\w-]{{20,}}"), MASK)
        for marker, prefix in (("xox", "xox[abprs]"), ("glpat", "glpat"), ("sk-", "sk-(?:ant|proj)"))
    ),
    ("IA", re.compile(r"A[KS]IA[A-Z2-7]{16}\b"), MASK),
)


class Redactor:
    """Masks `secret_values` in text. The less distinctive a value is, the more context a match needs."""

    def __init__(self, secret_values: Iterable[str]) -> None:
        substrings, tokens, quoted_values, positional_values = set[str](), set[str](), set[str](), set[str]()
        for value in {line.strip() for secret_value in secret_values for line in secret_value.splitlines()} - {
            "",
            MASK,
        }:
            if _is_common_value(value):
                positional_values.add(value)
            elif len(value) >= _MIN_SUBSTRING_LENGTH and not _is_word(value):
                substrings.update(_list_encodings(value))
            elif len(value) >= 8 or (len(value) >= 6 and not value.isalpha()):
                tokens.update(_list_encodings(value))
            else:
                quoted_values.add(value)
        self._values_by_prefix: dict[str, list[str]] = defaultdict(list)
        self._values_by_suffix: dict[str, list[str]] = defaultdict(list)
        for value in substrings | tokens:
            self._values_by_prefix[value[:_MIN_FRAGMENT_LENGTH]].append(value)
            self._values_by_suffix[value[-_MIN_FRAGMENT_LENGTH:]].append(value)
        self._substring_pattern = re.compile(_build_trie_pattern(substrings)) if substrings else None
        self._token_pattern = re.compile(rf"{_build_trie_pattern(tokens)}(?![^\W_])") if tokens else None
        self._short_value_pattern = None
        if short_values := {value for value in positional_values | quoted_values if not re.search(r'["\\]', value)}:
            self._short_value_pattern = re.compile(rf"{_build_trie_pattern(short_values)}(?!\w)")
        self._quoted_values = quoted_values

    def redact(self, text: str) -> str:
        if self._substring_pattern:
            text = self._substring_pattern.sub(MASK, text)
        if self._token_pattern:
            text = self._token_pattern.sub(_mask_token, text)
        if self._short_value_pattern:
            text = self._short_value_pattern.sub(self._mask_short_value, text)
        if self._values_by_prefix and ("..." in text or "…" in text):
            text = self._mask_fragments(text)
        return text

    def _mask_short_value(self, match: re.Match[str]) -> str:
        text, (start, end) = match.string, match.span()
        prefix = text[max(0, start - 80) : start]
        if prefix[-1:].isalnum() and not prefix.endswith(" -p"):
            return match[0]
        if match[0] in self._quoted_values:
            is_quoted = prefix.endswith(("'", '"', "`")) and text[end : end + 2].lstrip("\\").startswith(prefix[-1])
            if is_quoted or _ENDS_WITH_ASSIGNMENT.search(prefix):
                return MASK
        if _ENDS_WITH_URL_USER.search(prefix):
            return MASK if text.startswith("@", end) else match[0]
        return MASK if _ENDS_WITH_CREDENTIAL_PREFIX.search(prefix) else match[0]

    def _mask_fragments(self, text: str) -> str:
        """Mask a secret's prefix or suffix next to an ellipsis in `text`, as in pytest's `'sk_4eC39Hq...zdp7dc'`."""
        parts = _ELLIPSIS.split(text)  # the ellipses have the odd indexes
        for index in range(1, len(parts), 2):
            parts[index - 1] = self._mask_trailing_prefix(parts[index - 1])
            parts[index + 1] = self._mask_leading_suffix(parts[index + 1])
        return "".join(parts)

    def _mask_trailing_prefix(self, text: str) -> str:
        for start_offset in range(max(0, len(text) - _MAX_FRAGMENT_LENGTH), len(text) - _MIN_FRAGMENT_LENGTH + 1):
            for secret_value in self._values_by_prefix.get(
                text[start_offset : start_offset + _MIN_FRAGMENT_LENGTH], ()
            ):
                if secret_value.startswith(text[start_offset:]) and not _is_common_value(text[start_offset:]):
                    return text[:start_offset] + MASK
        return text

    def _mask_leading_suffix(self, text: str) -> str:
        for end_offset in range(min(len(text), _MAX_FRAGMENT_LENGTH), _MIN_FRAGMENT_LENGTH - 1, -1):
            for secret_value in self._values_by_suffix.get(text[end_offset - _MIN_FRAGMENT_LENGTH : end_offset], ()):
                if secret_value.endswith(text[:end_offset]) and not _is_common_value(text[:end_offset]):
                    return MASK + text[end_offset:]
        return text


def mask_known_formats(text: str) -> str:
    for marker, pattern, replacement in _KNOWN_FORMATS:
        if marker in text:
            text = pattern.sub(replacement, text)
    if "PRIVATE KEY" in text:
        text = PRIVATE_KEY.sub(lambda match: match[1] + BASE64_RUN.sub(MASK, match[2]), text)
    return text


def _is_common_value(value: str) -> bool:
    if len(value) < 4 or (len(value) < 16 and not re.search(r"[^\W\d_]", value)):
        return True
    is_identifier = re.fullmatch(r"[\w ./-]+", value) is not None
    return is_identifier and all(word.lower() in _COMMON_WORDS for word in _WORD.findall(value))


def _is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]+", value) or NAME_LIKE.fullmatch(value))


def _mask_token(match: re.Match[str]) -> str:
    """Mask `match` unless it is inside a word, path or name. An escape sequence or mysql's `-p` is a word boundary."""
    text, (start, end) = match.string, match.span()
    prefix = text[max(0, start - 8) : start]
    is_inside_name = _ENDS_INSIDE_NAME.search(prefix) or _CONTINUES_NAME.match(text, end)
    if is_inside_name and NAME_LIKE.fullmatch(match[0]) and not text.startswith("@", end):
        return match[0]
    is_inside_word = prefix[-1:].isalnum() and not re.search(r"(\\[nrt]|%[0-9A-F]{2}|-p|\[[\d;]*m)\Z", prefix)
    return match[0] if is_inside_word else MASK


def _list_encodings(secret_value: str) -> Iterator[str]:
    """Yield `secret_value` verbatim and as JSON, nested JSON, a Python repr, HTML, Markdown, a URL and base64."""
    value_bytes = secret_value.encode(errors="replace")
    json_encodings = {json.dumps(secret_value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    yield from (
        secret_value,
        *json_encodings,
        *(json.dumps(json_encoding)[1:-1] for json_encoding in json_encodings),
        repr(secret_value)[1:-1],
    )
    yield from (
        html.escape(secret_value),
        re.sub(r"[\\`*\[\]<>|&~#$]", r"\\\g<0>", secret_value),
        quote(value_bytes, safe=""),
    )
    yield from (base64.b64encode(value_bytes + suffix).decode() for suffix in (b"", b":"))


def _build_trie_pattern(literals: Iterable[str]) -> str:
    """Return a regex for the longest match among `literals`. A flat alternation would try each at every offset."""
    sorted_literals = sorted(literals)
    first_literal, last_literal = sorted_literals[0], sorted_literals[-1]
    prefix = next(
        (first_literal[:index] for index, character in enumerate(first_literal) if character != last_literal[index]),
        first_literal,
    )
    suffixes = [literal[len(prefix) :] for literal in sorted_literals]
    branches = [
        _build_trie_pattern(group)
        for first_character, group in groupby(suffixes, lambda suffix: suffix[:1])
        if first_character
    ]
    return re.escape(prefix) + (f"(?:{'|'.join(branches)}){'?' * ('' in suffixes)}" if branches else "")
