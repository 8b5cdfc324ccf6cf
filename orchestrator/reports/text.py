"""Formats untrusted text so that it adds no markup to Markdown. Every escaping function redacts secrets first."""

import re
from collections.abc import Collection
from itertools import islice

from orchestrator.redaction import redact

# Matches control characters, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANSI_SEQUENCE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_MARKDOWN_SYNTAX = re.compile(
    r"(?<!`)(?P<code_span>`[^`<|]+`)(?!`)"
    # Matches mentions, issue references and URLs, which GitHub and GitLab would turn into links and notifications.
    r"|(?<![\w`])(?P<autolink>[@#][\w/.-]*\w|(?:https?://|www\.)[^\s`<|]+)(?!`)"
    r"|[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|^\d+[.)](?= |$)"
)


class Markdown(str):
    """A string that is already escaped."""


def sanitize_text(text: str) -> str:
    """Redact `text`, and replace its unprintable characters with escape sequences."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), redact(text))


def to_single_line(value: object) -> str:
    line = " ".join(str(value).split())
    # A secret that contains a tab or repeated spaces matches only before whitespace is collapsed.
    return sanitize_text(line if line == value else " ".join(redact(str(value)).split()))


def truncate_line(text: str, max_length: int) -> str:
    line = to_single_line(text)
    return line if len(line) <= max_length else line[: max_length - 3].rsplit(" ", 1)[0] + "..."


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_names(names: Collection[str], max_count: int = 3) -> str:
    joined_names = ", ".join(islice(names, max_count))
    return joined_names if len(names) <= max_count else f"{joined_names} and {len(names) - max_count:,} more"


def escape_markdown(value: object) -> Markdown:
    """Return `value` as one line that is safe in a paragraph, list, heading or table. Simple code spans are kept."""
    if isinstance(value, Markdown):
        return value
    return Markdown(_MARKDOWN_SYNTAX.sub(_escape_match, to_single_line(value)))


def format_paragraphs(text: str) -> Markdown:
    """Escape `text` as `escape_markdown` does, but preserve its line and paragraph breaks."""
    paragraphs = (paragraph.splitlines() for paragraph in re.split(r"\n\s*\n", redact(text).strip()))
    return Markdown("\n\n".join("  \n".join(map(escape_markdown, lines)) for lines in paragraphs))


def format_code_span(value: object) -> Markdown:
    line = to_single_line(value)
    # In a code span, `|` needs escaping only inside a table, so a `line` that contains it is escaped as plain text.
    return escape_markdown(line) if not line or re.search("[`|<]", line) else Markdown(f"`{line}`")


def format_code_block(text: str, language: str = "text") -> Markdown:
    body = sanitize_text(_ANSI_SEQUENCE.sub("", text).replace("\r\n", "\n")).strip("\n")
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", body))])
    return Markdown(f"{fence}{language}\n{body}\n{fence}")


def _escape_match(match: re.Match[str]) -> str:
    if match["autolink"]:
        return f"`{match['autolink']}`"
    return match["code_span"] or f"{match[0][:-1]}\\{match[0][-1]}"
