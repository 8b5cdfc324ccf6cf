"""Maps the paths in a SARIF report to paths in the repository."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from unicodedata import normalize

ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/")


@dataclass(frozen=True)
class RepositoryLayout:
    """The context for resolving a scanner's paths."""

    root: Path | None = None  # the checkout on this machine
    subdirectory: str = ""  # the scanner's working directory, relative to `root`
    list_files: Callable[[], Collection[str]] = frozenset  # called only for ambiguous paths

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        return (f"{self.root.as_posix()}/", f"{self.root.resolve().as_posix()}/") if self.root else ()


def resolve_repository_paths(raw_paths: set[str], layout: RepositoryLayout) -> Mapping[str, str]:
    """Map each of `raw_paths` to a path relative to the repository root."""
    list_files = cache(layout.list_files)
    paths, remote_paths = {"": ""}, []
    for raw_path in raw_paths - {""}:
        if not ABSOLUTE_PATH.match(raw_path):
            prefixed_path = posixpath.normpath(posixpath.join(layout.subdirectory, raw_path))
            is_from_root = prefixed_path != raw_path and prefixed_path not in list_files() and raw_path in list_files()
            paths[raw_path] = raw_path if is_from_root else prefixed_path
        elif root_prefix := next(filter(raw_path.startswith, layout.prefixes), None):
            paths[raw_path] = raw_path.removeprefix(root_prefix)
        else:
            remote_paths.append(raw_path)
    remote_root = _infer_remote_root(remote_paths, list_files()) if remote_paths else ""
    paths |= {raw_path: raw_path.removeprefix(remote_root) for raw_path in remote_paths}
    return {raw_path: _normalize_unicode(path, list_files) for raw_path, path in paths.items()}


def _normalize_unicode(path: str, list_files: Callable[[], Collection[str]]) -> str:
    """Return `path` in composed form (NFC) if only that form is in `list_files()`. macOS may store NFD paths."""
    composed_path = normalize("NFC", path)
    return (
        composed_path if composed_path != path and path not in list_files() and composed_path in list_files() else path
    )


def _infer_remote_root(raw_paths: list[str], files: Collection[str]) -> str:
    """Return the checkout root on another machine: the prefix that maps the most `raw_paths` to `files`."""
    match_counts = Counter(
        raw_path[: slash_match.end()]
        for raw_path in raw_paths
        for slash_match in re.finditer("/", raw_path)
        if _normalize_unicode(raw_path[slash_match.end() :], lambda: files) in files
    )
    return max(match_counts, key=lambda prefix: (match_counts[prefix], -len(prefix)), default="")
