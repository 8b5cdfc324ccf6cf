"""Replaces files with canaries that fail when loaded. A test command that still passes does not load them."""

import re
from collections.abc import Collection
from pathlib import Path

from orchestrator.checks.suite.discovery import NODE, PYTHON
from orchestrator.git.worktree import Worktree

_MESSAGE = "broken on purpose by sonar, to check that the tests load this file"
# A canary is valid code if the language runs top-level statements, so that a linter or compiler does not fail on it.
_CONTENT_BY_SUFFIX = {
    ".py": f'raise RuntimeError("{_MESSAGE}")\n',
    ".rb": f'raise "{_MESSAGE}"\n',
    ".php": f'<?php\nthrow new \\Exception("{_MESSAGE}");\n',
    ".sh": f'#!/bin/sh\necho "{_MESSAGE}"\nexit 1\n',
    **dict.fromkeys(NODE.source_suffixes, f'throw new Error("{_MESSAGE}");\n'),
}


def write_canaries(worktree: Worktree, paths: Collection[str]) -> None:
    """Overwrites `paths` and stages them, so that a setup that builds them runs again. A reset restores them."""
    regular_paths = [
        path for path in paths if (worktree.root / path).is_file() and not (worktree.root / path).is_symlink()
    ]
    for path in regular_paths:
        (worktree.root / path).write_text(_CONTENT_BY_SUFFIX.get(Path(path).suffix, f") {_MESSAGE} (\n"))
    worktree.create_snapshot()


def list_python_modules(worktree: Worktree, changed_paths: Collection[str]) -> list[str]:
    """Returns the modules in `changed_paths` and every package's `__init__.py`, without tests."""
    package_files = [path for path in worktree.list_tracked_paths() if path.endswith("/__init__.py")]
    modules = (path for path in (*changed_paths, *package_files) if path.endswith(".py"))
    return [path for path in modules if not re.search(PYTHON.test_file_pattern, path)]
