"""Reads and writes the files that a built-in fixer edits."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class EditableFile:
    path: Path
    text: str  # the content at the time of reading
    encoding: str

    def write_text(self, text: str) -> None:
        content = text.encode(self.encoding)
        if self.path.read_bytes() != content:
            self.path.write_bytes(content)


def read_source_files(worktree_root: Path, paths: Iterable[Path]) -> dict[Path, EditableFile]:
    """Read the UTF-8 files among `paths`. A path with a symbolic link is skipped, because writes are not sandboxed."""
    source_files = {}
    for path in paths:
        if os.path.realpath(path) == str(path) and path.is_relative_to(worktree_root) and path.is_file():
            content = path.read_bytes()
            encoding = "utf-8-sig" if content.startswith(BOM_UTF8) else "utf-8"
            with suppress(UnicodeDecodeError):
                source_files[path] = EditableFile(path, content.decode(encoding), encoding)
    return source_files
