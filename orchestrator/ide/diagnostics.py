"""Parses compiler messages from the output of Maven and Gradle."""

import re
from itertools import takewhile
from urllib.parse import unquote

from orchestrator.ide.results import CompilerMessage

_FILE_PATTERN = r"(?P<file>(?:file://)?/.+?\.(?:java|kts?|groovy|scala))"
_MAVEN_PREFIX_PATTERN = r"\[(?P<level>ERROR|WARNING)\] "
_KOTLIN_MESSAGE_PATTERN = rf"{_FILE_PATTERN}:(?: \()?(?P<line>\d+)[:,] ?(?P<column>\d+)\)?:? (?P<message>.*)"
_MESSAGE_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"{_MAVEN_PREFIX_PATTERN}{_FILE_PATTERN}:\[(?P<line>\d+)(?:,(?P<column>\d+))?\] (?:error: )?(?P<message>.*)",
        rf"{_MAVEN_PREFIX_PATTERN}{_KOTLIN_MESSAGE_PATTERN}",
        rf"(?P<level>[ew]): {_KOTLIN_MESSAGE_PATTERN}",
        rf"{_FILE_PATTERN}:(?P<line>\d+): (?P<level>error|warning): (?P<message>.*)",  # javac
    )
]
_DETAIL_LINE_PATTERN = re.compile(r"(?:\[(?:ERROR|WARNING)\] )?  +(?P<text>\S.*)")
_ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_MAX_DETAIL_LINES = 8


def parse_compiler_messages(output: str) -> list[CompilerMessage]:
    """Return the messages in `output` without the duplicates in Maven's summary."""
    lines = _ANSI_COLOR_PATTERN.sub("", output).splitlines()
    messages: dict[str, CompilerMessage] = {}
    for index, line in enumerate(lines):
        if match := next(filter(None, (pattern.fullmatch(line) for pattern in _MESSAGE_PATTERNS)), None):
            message = _parse_message(match, lines[index + 1 : index + 1 + _MAX_DETAIL_LINES])
            messages.setdefault(f"{line}{message.column}", message)
    return list(messages.values())


def _parse_message(match: re.Match[str], following_lines: list[str]) -> CompilerMessage:
    column = match.groupdict().get("column")
    if len(following_lines) > 1 and following_lines[1].strip() == "^":
        # javac prints the source line, then a line with a caret under the column.
        column, following_lines = following_lines[1].index("^") + 1, following_lines[2:]
    detail_lines = [
        " ".join(detail_match["text"].split())
        for detail_match in takewhile(bool, map(_DETAIL_LINE_PATTERN.fullmatch, following_lines))
        if detail_match
    ]
    file_reference = match["file"]
    return CompilerMessage(
        message="\n".join([match["message"].strip(), *detail_lines]),
        file=unquote(file_reference.removeprefix("file://"))
        if file_reference.startswith("file://")
        else file_reference,
        line=int(match["line"]),
        column=int(column) if column else None,
        severity="ERROR" if match["level"][0] in "Ee" else "WARNING",
    )
