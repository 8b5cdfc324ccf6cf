"""Keeps the time and memory of a parse linear in the size of the file."""

import re
import time

_MAX_CONTENT_BYTES = 5_000_000  # a tree needs up to 50 times the size of its file
# Each `<` of `a<a<a<...` may start type arguments. The parser then needs quadratic memory in a step that cannot stop.
_MAX_OPEN_ANGLE_BRACKETS = 1000
_ANGLE_TOKEN = re.compile(rb"//.*|/\*(?s:.*?)(?:\*/|\Z)|\"[^\"\n]*+\"|'[^'\n]*+'|<[<=]++|[<>;]")
_SECONDS_PER_BYTE = 10e-6  # ordinary code needs less than 1 µs
_MAX_EXCESS_SECONDS = 1.0
_CHUNK_BYTES = 4096


def is_within_limits(content: bytes) -> bool:
    if len(content) > _MAX_CONTENT_BYTES:
        return False
    if content.count(b"<") <= _MAX_OPEN_ANGLE_BRACKETS:
        return True
    open_count = 0
    for match in _ANGLE_TOKEN.finditer(content):
        open_count = 0 if match[0] == b";" else max(open_count + (match[0] == b"<") - (match[0] == b">"), 0)
        if open_count > _MAX_OPEN_ANGLE_BRACKETS:
            return False
    return True


class ParseBudget:
    """A token bucket of CPU time, which the parser refills by advancing through `content`."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._deadline = time.thread_time() + _MAX_EXCESS_SECONDS
        self._offset = 0
        self.is_exhausted = False

    def read_chunk(self, offset: int, _point: object) -> bytes:
        # The lexer can read the rest of the file for each token, with no progress report in between.
        return b"" if self.should_stop(self._offset) else self._content[offset : offset + _CHUNK_BYTES]

    def should_stop(self, offset: int, _has_error: bool = False) -> bool:
        cpu_time = time.thread_time()
        earned_seconds = max(offset - self._offset, 0) * _SECONDS_PER_BYTE
        self._deadline = min(self._deadline + earned_seconds, cpu_time + _MAX_EXCESS_SECONDS)
        self._offset = max(self._offset, offset)
        self.is_exhausted |= cpu_time > self._deadline
        return self.is_exhausted
