"""Keeps the class files that a suite's latest runs have compiled, so that comparing them needs no further build."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.git.integrity import remove_path
from orchestrator.git.worktree import Worktree
lazy from orchestrator.checks.equivalence import build_output

_MAX_STORED_BUILDS = 8


class BuildStore:
    def __init__(self, cache_directory: Path) -> None:
        self._directory = cache_directory / "builds"

    @contextmanager
    def record_build(self, worktree: Worktree, suite_fingerprint: str) -> Iterator[None]:
        """Archive the compiler output that the `with` block writes to `worktree`, if it writes any."""
        start_time_ns = time.time_ns()
        yield
        file_index = FileIndex(worktree.root)
        if not any(path.endswith(".class") for path in file_index.paths):
            return
        if not self._directory.is_dir():
            remove_path(self._directory)
            self._directory.mkdir()
        archive_paths = sorted(self._directory.iterdir(), key=lambda path: path.lstat().st_mtime, reverse=True)
        for old_path in archive_paths[_MAX_STORED_BUILDS - 1 :]:
            remove_path(old_path)
        archive_path = self._get_archive_path(worktree.write_index_tree(), suite_fingerprint)
        build_output.write_archive(archive_path, file_index, start_time_ns)

    def find_archive(self, tree: str, suite_fingerprint: str) -> Path | None:
        archive_path = self._get_archive_path(tree, suite_fingerprint)
        return archive_path if archive_path.is_file() else None

    def _get_archive_path(self, tree: str, suite_fingerprint: str) -> Path:
        return self._directory / f"{tree}-{suite_fingerprint}.zip"
