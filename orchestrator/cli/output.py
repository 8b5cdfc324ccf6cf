"""Terminal output. Every function redacts secrets and escapes control characters."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence

import typer

from orchestrator.executable import rewrite_hints
from orchestrator.redaction import redact, redact_json

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_COLUMN_WIDTH = 70


def configure_streams() -> None:
    """Switch stdout and stderr from ASCII, an unconfigured locale's default, to UTF-8. Escape unencodable text."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if codecs.lookup(stream.encoding).name == "ascii" else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def sanitize_text(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], redact(text))


def print_message(message: str = "") -> None:
    # The newline is part of the same write, so that lines from different threads do not interleave.
    print(f"{rewrite_hints(sanitize_text(message))}\n", end="", flush=True)


def print_styled_text(text: str, *, color: str | None = None, bold: bool = False, end_line: bool = True) -> None:
    typer.secho(sanitize_text(text), fg=color, bold=bold or None, nl=end_line)


def print_warning(message: str) -> None:
    print(rewrite_hints(sanitize_text(message)), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(redact_json(value), default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print one plain line per row, which is fast for 100,000 rows and works with `grep`."""
    formatted_rows = [
        list(header),
        *(["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows),
    ]
    column_widths = [min(_MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*formatted_rows, strict=True)]
    print_message(
        "\n".join("  ".join(map(str.ljust, row, column_widths, strict=True)).rstrip() for row in formatted_rows)
    )


def truncate_text(text: str, max_length: int) -> str:
    """Redact `text` before truncating it to `max_length`, because a truncated secret no longer matches."""
    return text if len(text) <= max_length else redact(text)[:max_length]


def format_count(count: int, noun: str) -> str:
    plural_suffix = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural_suffix}"


def format_duration(duration_seconds: float) -> str:
    if duration_seconds < 90:
        return f"{duration_seconds:.0f} s"
    return f"{duration_seconds / 60:.0f} min" if duration_seconds < 5400 else f"{duration_seconds / 3600:.1f} h"
