"""Archives the compiler output of a Maven or Gradle build, so that it outlives the next reset of the worktree."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self
from zipfile import ZipFile

from orchestrator.checks.equivalence.class_file import ClassFile, parse_class_file
from orchestrator.checks.equivalence.program import NotComparableError
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.jvm import read_class_name

_OUTPUT_PATH = re.compile(r"((?:[^/]+/)*?)(?:target/(?:test-)?classes|build/classes/[^/]+/[^/]+)/")
# Files that record the time or the commit of a build.
_BUILD_STAMP_NAMES = frozenset({"git.properties", "build-info.properties", "MANIFEST.MF"})
_SOURCE_INDEX_NAME = "sources.json"


class OutputLocation(NamedTuple):
    module_directory: str  # empty, or with a trailing slash
    output_directory: str  # with a trailing slash
    relative_path: str


def locate_output(path: str) -> OutputLocation | None:
    """Return the parts of `path`, or None if it is outside the output directories of Maven and Gradle."""
    path_match = _OUTPUT_PATH.match(path)
    return OutputLocation(path_match[1], path_match[0], path[path_match.end() :]) if path_match else None


def _list_written_outputs(file_index: FileIndex, start_time_ns: int) -> list[str]:
    """Return the class files and generated resources that were written after `start_time_ns`.

    Older files come from the setup command or an earlier build, and may not match the sources.
    """
    written_paths = []
    for path in file_index.paths:
        if "classes/" not in path or not (location := locate_output(path)):
            continue
        file_path = file_index.worktree_root / path
        if file_path.name in _BUILD_STAMP_NAMES or not _is_written_since(file_path, start_time_ns):
            continue
        same_name_paths = [] if path.endswith(".class") else file_index.find_paths_by_suffix(location.relative_path)
        if all(map(locate_output, same_name_paths)):  # Otherwise the build copied a resource from the sources.
            written_paths.append(path)
    return written_paths


def write_archive(archive_path: Path, file_index: FileIndex, start_time_ns: int) -> None:
    """Archive the output of the build that began at `start_time_ns`, with an index of its ambiguous sources."""
    root = file_index.worktree_root
    source_paths = [path for path in file_index.paths if path.endswith(".java") and (root / path).is_file()]
    name_counts = Counter(PurePosixPath(path).name for path in source_paths)
    duplicate_paths = defaultdict(list)
    for path in source_paths:
        if name_counts[PurePosixPath(path).name] > 1:
            duplicate_paths[read_class_name(root / path)].append(path)
    source_index = {
        "rewritten": [path for path in source_paths if _is_written_since(root / path, start_time_ns)],
        "duplicate_paths": [paths for paths in duplicate_paths.values() if len(paths) > 1],
    }
    temporary_path = archive_path.with_suffix(".draft")
    with ZipFile(temporary_path, "w") as archive:
        archive.writestr(_SOURCE_INDEX_NAME, json.dumps(source_index))
        for path in _list_written_outputs(file_index, start_time_ns):
            archive.writestr(path, (root / path).read_bytes())
    temporary_path.replace(archive_path)


def _is_written_since(path: Path, start_time_ns: int) -> bool:
    return path.is_file(follow_symlinks=False) and path.stat().st_mtime_ns > start_time_ns


class BuildOutput:
    """The archived output of the builds of one commit. Use it as a context manager."""

    def __init__(self, archive_paths: Iterable[Path]) -> None:
        self._archives: dict[str, ZipFile] = {}  # by output path
        self._class_paths: dict[str, list[str]] = defaultdict(list)  # by package path
        self._classes: dict[str, ClassFile] = {}
        self._duplicate_paths: dict[str, list[str]] = {}  # by source path: all sources with its package and file name
        self._rewritten_paths: set[str] = set()
        with ExitStack() as exit_stack:
            for archive_path in archive_paths:
                self._add_archive(exit_stack.enter_context(ZipFile(archive_path)))
            self._exit_stack = exit_stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def get_checksums(self) -> dict[str, int]:
        return {path: archive.getinfo(path).CRC for path, archive in self._archives.items()}

    def read_class(self, path: str) -> ClassFile:
        if path not in self._classes:
            self._classes[path] = parse_class_file(self._archives[path].read(path))
        return self._classes[path]

    def find_classes(self, source_path: str, package_path: str) -> dict[str, ClassFile]:
        """Return by path the classes that were compiled from `source_path`. Raise if there are none for certain."""
        if source_path in self._rewritten_paths:
            raise NotComparableError("The build rewrites the file.")
        source_name = str(PurePosixPath(package_path, PurePosixPath(source_path).name))
        class_paths = list(self._iter_class_paths(package_path, source_name))
        # A class file does not record its source's directory, so each candidate source must be alone in its module.
        duplicate_paths = self._duplicate_paths.get(source_path, [source_path])
        owned_paths = {path: _select_module_outputs(class_paths, path, duplicate_paths) for path in duplicate_paths}
        if len(duplicate_paths) > 1 and not all(owned_paths.values()):
            raise NotComparableError("Another source file has the same package and name.")
        if not owned_paths[source_path]:
            raise NotComparableError("The test command did not compile the file, or compiled it with -g:none.")
        return {path: self.read_class(path) for path in owned_paths[source_path]}

    def _add_archive(self, archive: ZipFile) -> None:
        source_index = json.loads(archive.read(_SOURCE_INDEX_NAME))
        self._rewritten_paths.update(source_index["rewritten"])
        self._duplicate_paths |= {path: paths for paths in source_index["duplicate_paths"] for path in paths}
        for path in archive.namelist():
            if location := locate_output(path):
                self._archives[path] = archive
                if path.endswith(".class"):
                    self._class_paths[location.relative_path.rpartition("/")[0]].append(path)

    def _iter_class_paths(self, package_path: str, source_name: str) -> Iterator[str]:
        file_name = source_name.rpartition("/")[2].encode()
        for path in self._class_paths.get(package_path, []):
            # The search avoids parsing every class of a large package.
            if file_name in self._archives[path].read(path) and self.read_class(path).source_name == source_name:
                yield path


def _select_module_outputs(class_paths: Iterable[str], source_path: str, duplicate_paths: Collection[str]) -> list[str]:
    """Return the `class_paths` whose module contains `source_path` and no other of `duplicate_paths`."""
    return [
        class_path
        for class_path in class_paths
        if (location := locate_output(class_path))
        and [path for path in duplicate_paths if path.startswith(location.module_directory)] == [source_path]
    ]
