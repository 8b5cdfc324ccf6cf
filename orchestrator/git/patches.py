"""Parses and hashes patches. Patches and file contents are always bytes, never decoded text."""

import codecs
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

CONTEXT_LINE_COUNT = 3

_HUNK_HEADER = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_INDEX_HEADER = re.compile(rb"(?m)^index (\w+)\.\.(\w+)(?: (\d+))?$")
_MODE_HEADER = re.compile(rb"(?m)^(old|new|deleted)(?: file)? mode (\d+)$")
_PATH_HEADER = re.compile(rb'(?m)^(---|\+\+\+) "?([ab])/.*$')
_BODY_START = re.compile(rb"(?m)^(?=@@ |GIT binary patch$)|\Z")
_NEEDS_QUOTING = re.compile(rb'["\\\x00-\x1f\x7f-\xff]')
_SHA1_HEX_LENGTH = 40


@dataclass(frozen=True, slots=True)
class Change:
    """A file's content before and after a change. The content is None where the file does not exist."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_before: str | None = "100644"  # git mode: 100644, 100755, 120000 (symlink) or 160000 (submodule)
    mode_after: str | None = "100644"


@dataclass(frozen=True, slots=True)
class Hunk:
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: list[bytes]  # including the leading "+", "-" or space


@dataclass(frozen=True, slots=True)
class FileVersion:
    mode: str
    object_id: str
    content: bytes

    @classmethod
    def from_content(cls, mode: str, content: bytes, id_length: int) -> Self:
        """Create a version with the object id of `content`. `id_length` selects the repository's hash algorithm."""
        algorithm = "sha1" if id_length <= _SHA1_HEX_LENGTH else "sha256"
        blob = b"blob %d\0%s" % (len(content), content)
        return cls(mode, hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest(), content)


@dataclass(frozen=True, slots=True)
class Edit:
    """A contiguous sequence of removed and added lines, including their line terminators."""

    old_line: int  # the first removed line, or the line that follows an insertion
    new_line: int
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]

    def split_by_line(self) -> list[Edit]:
        """Return one edit per line if `removed` and `added` have the same length, otherwise only this edit."""
        if len(self.removed) != len(self.added):
            return [self]
        return [
            Edit(self.old_line + offset, self.new_line + offset, (removed_line,), (added_line,))
            for offset, (removed_line, added_line) in enumerate(zip(self.removed, self.added, strict=True))
        ]

    def get_line_distance(self, line: int) -> int:
        """Return the number of lines between this edit and `line` of the old side."""
        return max(self.old_line - line, line - (self.old_line + len(self.removed) - 1), 0)


class FileDiff:
    """One file's diff from `Clone.create_patch`. `old_mode` or `new_mode` is None where the file does not exist."""

    def __init__(self, file_patch: bytes) -> None:
        self._header, self._body = _BODY_START.split(file_patch, maxsplit=1)
        header_paths = self._header.partition(b"\n")[0].removeprefix(b"diff --git ")
        header_path = header_paths[: len(header_paths) // 2]
        self.path = os.fsdecode(
            (codecs.escape_decode(header_path[1:-1])[0] if header_path.startswith(b'"') else header_path)[2:]
        )
        index_match = _INDEX_HEADER.search(self._header)
        self.old_id, self.new_id, mode = (
            (field.decode() for field in index_match.groups(b"")) if index_match else ("", "", "")
        )
        modes = {side: value.decode() for side, value in _MODE_HEADER.findall(self._header)}
        self.old_mode = mode or modes.get(b"old") or modes.get(b"deleted")
        self.new_mode = mode or modes.get(b"new")
        self.is_binary = self._body.startswith(b"GIT binary patch")

    @cached_property
    def edits(self) -> list[Edit]:
        edits = []
        for _, group in groupby(self._lines, key=lambda line: line[0] == b" "):
            lines = list(group)
            sign, old_line, new_line, _ = lines[0]
            if sign != b" ":
                removed, added = (tuple(line[3] for line in lines if line[0] == side) for side in (b"-", b"+"))
                edits.append(Edit(old_line, new_line, removed, added))
        return edits

    @cached_property
    def old_lines(self) -> dict[int, bytes]:
        """The old side's lines that the hunks contain, by line number."""
        return {old_line: line_text for sign, old_line, _, line_text in self._lines if sign != b"+"}

    def format_text(self, path: str) -> bytes:
        """Return the diff's text with the file renamed to `path`."""
        if path == self.path:
            return self._header + self._body
        quoted_paths = {side: _quote_path(side + b"/" + os.fsencode(path)) for side in (b"a", b"b")}
        suffix = b"\t" if " " in path else b""
        header = _PATH_HEADER.sub(lambda match: b"%s %s%s" % (match[1], quoted_paths[match[2]], suffix), self._header)
        return b"diff --git %s %s\n%s%s" % (
            quoted_paths[b"a"],
            quoted_paths[b"b"],
            header.partition(b"\n")[2],
            self._body,
        )

    @cached_property
    def _lines(self) -> list[tuple[bytes, int, int, bytes]]:
        """The sign, old line number, new line number and text of each line of the hunks."""
        lines: list[tuple[bytes, int, int, bytes]] = []
        for hunk in parse_hunks(self._body):
            old_line, new_line = hunk.old_start + (not hunk.old_count), hunk.new_start + (not hunk.new_count)
            for line in hunk.lines:
                sign = line[:1]
                if sign == b"\\":  # "No newline at end of file"
                    lines[-1] = (*lines[-1][:3], lines[-1][3][:-1])
                    continue
                lines.append((sign, old_line, new_line, line[1:] + b"\n"))
                old_line, new_line = old_line + (sign != b"+"), new_line + (sign != b"-")
        return lines


def parse_patch(patch: bytes | None) -> list[FileDiff]:
    return [FileDiff(file_patch) for file_patch in split_patch_by_file(patch or b"")]


def rename_paths(patch: bytes, renames: Mapping[str, str]) -> bytes:
    return b"".join(diff.format_text(renames.get(diff.path, diff.path)) for diff in parse_patch(patch))


def split_lines(content: bytes) -> list[bytes]:
    """Split `content` as git does: only LF terminates a line. The terminators are kept."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def parse_hunks(patch: bytes) -> list[Hunk]:
    """Parse the hunks of `patch`, which must change a single file."""
    hunks: list[Hunk] = []
    for line in patch.split(b"\n"):
        if header_match := _HUNK_HEADER.match(line):
            old_start, old_count, new_start, new_count = (int(number or 1) for number in header_match.groups())
            hunks.append(Hunk(old_start, old_count, new_start, new_count, []))
        elif hunks and line:
            hunks[-1].lines.append(line)
    return hunks


def split_patch_by_file(patch: bytes) -> list[bytes]:
    return [file_patch for file_patch in re.split(rb"(?m)^(?=diff --git )", patch) if file_patch]


def compute_digest(patch: bytes) -> str:
    """Return a hash of the paths, changed lines, line numbers and context of `patch`, which identifies it."""
    return _hash_lines(patch, ignored_prefixes=(b"index ",))


def hash_changed_lines(patch: bytes) -> str:
    """Hash `patch` without line numbers and context. This hash is the digest of schema 0001 rejections."""
    return _hash_lines(patch, ignored_prefixes=(b" ", b"@@ ", b"index "))


def _hash_lines(patch: bytes, ignored_prefixes: tuple[bytes, ...]) -> str:
    lines = [line for line in patch.split(b"\n") if not line.startswith(ignored_prefixes)]
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def _quote_path(path: bytes) -> bytes:
    escaped_path = _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], path)
    return path if escaped_path == path else b'"%s"' % escaped_path
