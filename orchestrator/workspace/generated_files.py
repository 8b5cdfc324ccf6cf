"""Excludes generated files from `git status`. No pattern covers a whole directory, which may contain user files."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from orchestrator.git.command import escape_pattern
from orchestrator.git.excludes import ExcludeFile

_WORKSPACE_PATTERNS = (".env", "projects/*.env", "sonar.db", "sonar.db[-.]*", "sonar.log", "credentials.json")
_REPORT_PATTERNS = (".draft-*", ".old-*", f"dashboard_{'[0-9]' * 8}_{'[0-9]' * 6}.html")
# Maps each output directory name to a file that every generated subdirectory contains.
_ENTRY_MARKERS = {"reports": "01_analysis_report.md", "history": "*_metadata.json", "worktrees": ".git"}
_DIRECTORY_MARKERS = _ENTRY_MARKERS | {f"sonar-{name}": marker for name, marker in _ENTRY_MARKERS.items()}
_LEGACY_PATTERNS = ("sonar.db*", *(f"{name}/" for name in _DIRECTORY_MARKERS))

_HEXADECIMAL_KEY = re.compile(r"[0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SONARQUBE_KEY = re.compile(r"A[U-Za][A-Za-z0-9_-]{18}")  # The key is a timestamp and a counter, in base64.


class GeneratedFiles:
    def __init__(self, workspace_root: Path) -> None:
        self._workspace_root = workspace_root
        self._added_patterns: set[str] = set()

    def exclude_workspace(self, reports_directory: Path) -> None:
        if self._exclude_file is None:
            return
        patterns = [*_WORKSPACE_PATTERNS, *(f"{reports_directory.name}/{pattern}" for pattern in _REPORT_PATTERNS)]
        # Entries can predate these patterns: those of an earlier version, or from before `git init`.
        if not self._exclude_file.has_pattern(patterns[-1]):
            patterns[:0] = map(_get_entry_pattern, self._find_entries())
        self._exclude_file.add_patterns(patterns)
        self._exclude_file.remove_legacy_patterns(_LEGACY_PATTERNS)

    def register_entry(self, entry: Path) -> Path:
        """Exclude `entry`, an issue's directory in `reports/`, `history/` or `worktrees/`, and return it."""
        if self._exclude_file and (pattern := _get_entry_pattern(entry)) not in self._added_patterns:
            self._exclude_file.add_patterns([pattern])
            self._added_patterns.add(pattern)
        return entry

    @cached_property
    def _exclude_file(self) -> ExcludeFile | None:
        return ExcludeFile.from_directory(self._workspace_root)

    def _find_entries(self) -> Iterator[Path]:
        for directory_name, marker in _DIRECTORY_MARKERS.items():
            yield from (path.parent for path in self._workspace_root.glob(f"{directory_name}/*/{marker}"))


def exclude_file(path: Path, suffixes: Sequence[str] = ("",)) -> None:
    """Exclude `path` with each of `suffixes`, in whichever repository contains it."""
    path = path.resolve()
    if excludes := ExcludeFile.from_directory(path.parent):
        excludes.add_patterns(escape_pattern(path.name + suffix) for suffix in suffixes)


def _get_entry_pattern(entry: Path) -> str:
    """Return the pattern for `entry`. Keys of one format share a pattern, because git tests patterns linearly."""
    entry_name = entry.name
    if _HEXADECIMAL_KEY.fullmatch(entry_name):
        pattern = re.sub(r"\w", "[0-9a-f]", entry_name)
    elif _SONARQUBE_KEY.fullmatch(entry_name):
        pattern = entry_name[:2] + "[A-Za-z0-9_-]" * 18
    else:
        pattern = escape_pattern(entry_name)
    return f"{entry.parent.name}/{pattern}"
