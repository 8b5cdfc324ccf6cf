"""The fix that a scanner suggests for an issue, and its encoding in `Issue.suggested_fix`."""

import hashlib
import json
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple


class Replacement(NamedTuple):
    """Lines are offsets from `Issue.line`. Columns count code points from 0, and `end_column` is exclusive."""

    start_line_offset: int
    start_column: int
    end_line_offset: int
    end_column: int
    digest: str  # `SourceLines.compute_digest` of the lines from start to end, in the scanned commit
    text: str  # with LF line endings


class SourceLines:
    """The lines of `text` without their endings, which are LF or CRLF, and the offset at which each one starts."""

    def __init__(self, text: str) -> None:
        raw_lines = text.split("\n")
        self.text = text
        self.lines = [line.removesuffix("\r") for line in raw_lines]
        self.start_offsets = list(accumulate((len(line) + 1 for line in raw_lines[:-1]), initial=0))

    def compute_digest(self, start_index: int, end_index: int) -> str | None:
        """Return a digest of the lines from `start_index` to `end_index` inclusive, or None if one does not exist."""
        if start_index < 0 or end_index >= len(self.lines):
            return None
        return hashlib.sha256("\n".join(self.lines[start_index : end_index + 1]).encode()).hexdigest()[:16]


def encode_fix(replacements: Sequence[Replacement]) -> str:
    return json.dumps(replacements, separators=(",", ":"))


def decode_fix(encoded_fix: str) -> list[Replacement]:
    return list(map(Replacement._make, json.loads(encoded_fix)))
