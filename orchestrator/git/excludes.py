"""Edits a repository's `info/exclude`, which ignores files without a change to any tracked file."""

import fcntl
import logging
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.git.command import Git, escape_pattern
from orchestrator.git.files import write_file_atomically

_log = logging.getLogger(__name__)
_HEADER = b"# Files of sonar"
_LEGACY_HEADER = b"# sonar's workspace"


@dataclass(frozen=True, slots=True)
class ExcludeFile:
    path: Path
    prefix: str  # the directory at which patterns are anchored, relative to the repository's root

    @classmethod
    def from_directory(cls, directory: Path) -> ExcludeFile | None:
        """Return the exclude file for `directory`, which need not exist yet, or None if it is in no working tree."""
        existing_directory = next(path for path in (directory, *directory.parents) if os.path.isdir(path))  # noqa: PTH112
        output = Git(existing_directory).run_optional("rev-parse", "--show-prefix", "--git-path", "info/exclude")
        if output is None:
            return None
        prefix, _, exclude_path = output.rpartition("\n")
        prefix += "".join(f"{path_part}/" for path_part in directory.relative_to(existing_directory).parts)
        return cls((existing_directory / exclude_path).resolve(), prefix)

    def add_patterns(self, patterns: Iterable[str]) -> None:
        with self._edit_lines() as lines:
            existing_lines = set(lines)
            if new_lines := [
                line for line in dict.fromkeys(map(self._anchor_pattern, patterns)) if line not in existing_lines
            ]:
                last_comment = next((line for line in reversed(lines) if line.startswith(b"#")), None)
                lines += new_lines if last_comment == _HEADER else [b"", _HEADER, *new_lines]

    def remove_legacy_patterns(self, patterns: Collection[str]) -> None:
        """Remove `patterns` from the blocks under `_LEGACY_HEADER`. An equal pattern elsewhere belongs to the user."""
        obsolete_lines = set(map(self._anchor_pattern, patterns))
        with self._edit_lines() as lines:
            kept_lines, is_legacy_block = [], False
            for line in lines:
                is_legacy_block = line == _LEGACY_HEADER or (is_legacy_block and line.startswith(b"/"))
                if not (is_legacy_block and line in obsolete_lines):
                    kept_lines.append(line)
            lines[:] = kept_lines

    def has_pattern(self, pattern: str) -> bool:
        return os.access(self.path, os.R_OK) and self._anchor_pattern(pattern) in self.path.read_bytes().splitlines()

    def _anchor_pattern(self, pattern: str) -> bytes:
        return os.fsencode(f"/{escape_pattern(self.prefix)}{pattern}")

    @contextmanager
    def _edit_lines(self) -> Iterator[list[bytes]]:
        """Yield the lines for editing, then write them atomically under a lock: they include the user's patterns."""
        self.path.parent.mkdir(exist_ok=True)
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            except OSError as error:  # NFS cannot lock a directory.
                _log.debug("Cannot lock %s: %s", self.path.parent, error)
            content = self.path.read_bytes() if self.path.exists() else b""
            original_lines = content.removesuffix(b"\n").split(b"\n") if content else []
            lines = original_lines.copy()
            yield lines
            if lines != original_lines:
                write_file_atomically(self.path, b"\n".join([*lines, b""]))
        finally:
            os.close(descriptor)
