"""The columns and secondary locations of an issue, and their encoding in `Issue.locations`.

Lines in the issue's own file are offsets from `Issue.line`, so that they remain valid when the code moves.
"""

import json
import posixpath
from collections.abc import Iterable
from typing import NamedTuple

_MAX_MESSAGE_CHARACTERS = 120
_MAX_SECONDARY_LOCATIONS = 30
_MAX_ENCODED_CHARACTERS = 1400  # below the length at which a sheet truncates a field


class TextRange(NamedTuple):
    """The flagged text, which starts on the issue's line. Columns start at 0, and `end_column` is exclusive."""

    start_column: int
    end_line_offset: int
    end_column: int


class SecondaryLocation(NamedTuple):
    line: int  # an offset from the issue's line if `relative_path` is empty, otherwise a line number
    message: str
    relative_path: str  # relative to the directory of the issue's file; empty for that file


class Locations(NamedTuple):
    text_range: TextRange | None
    secondary_locations: tuple[SecondaryLocation, ...]


def create_secondary_location(
    issue_path: str, issue_line: int | None, path: str, line: int, message: str
) -> SecondaryLocation:
    """Return the location of `path` and `line`, relative to `issue_path` and `issue_line`."""
    message = message if len(message) <= _MAX_MESSAGE_CHARACTERS else ""  # A truncated secret would not be masked.
    if path in ("", issue_path):
        return SecondaryLocation(line - (issue_line or 0), message, "")
    return SecondaryLocation(line, message, posixpath.relpath(f"/{path}", f"/{posixpath.dirname(issue_path)}"))


def encode_locations(text_range: TextRange | None, secondary_locations: Iterable[SecondaryLocation]) -> str | None:
    """Return the value for `Issue.locations`, without duplicates and without the locations that exceed its size."""
    unique_locations = list(dict.fromkeys(secondary_locations))[:_MAX_SECONDARY_LOCATIONS]
    while text_range or unique_locations:
        encoded_locations = json.dumps([text_range, *unique_locations], separators=(",", ":"))
        if len(encoded_locations) <= _MAX_ENCODED_CHARACTERS:
            return encoded_locations
        if not unique_locations:
            break
        unique_locations.pop()
    return None


def decode_locations(encoded_locations: str | None) -> Locations:
    text_range, *secondary_locations = json.loads(encoded_locations or "[null]")
    return Locations(text_range and TextRange(*text_range), tuple(map(SecondaryLocation._make, secondary_locations)))
