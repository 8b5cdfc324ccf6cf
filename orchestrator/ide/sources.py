"""Finds a project's source and class files on disk, and detects changes to them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.ide.results import CaseResult

SOURCE_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_STACK_FRAME_PATTERN = re.compile(r"at (?:\S+/)?(?P<class_name>[^(\n]+)\.[^.(\n]+\((?P<file>[^:()\n]+):(?P<line>\d+)\)")

Snapshot = dict[Path, int]  # modification time in nanoseconds, by path


def find_files(project_directory: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files with `suffixes` in `project_directory`. Skip hidden directories, node_modules and worktrees."""
    for directory, subdirectories, file_names in os.walk(project_directory):
        if (
            ".git" in file_names
            and directory != str(project_directory)
            and "worktrees" in _read_git_link(Path(directory))
        ):
            subdirectories.clear()
            continue
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".") and name != "node_modules"]
        yield from (Path(directory, name) for name in file_names if name.endswith(suffixes))


def _read_git_link(directory: Path) -> str:
    return (directory / ".git").read_text(errors="replace")


def create_snapshot(project_directory: Path, suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> Snapshot:
    return {path: path.stat().st_mtime_ns for path in find_files(project_directory, suffixes) if path.exists()}


def has_stale_classes(project_directory: Path, previous_snapshot: Snapshot, current_snapshot: Snapshot) -> bool:
    """Whether a source file differs between `previous_snapshot` and `current_snapshot`, and its class file is stale."""
    class_mtimes: dict[str, int] = {}
    for path, mtime in create_snapshot(project_directory, (".class",)).items():
        class_name = path.stem.removesuffix("Kt")
        class_mtimes[class_name] = min(mtime, class_mtimes.get(class_name, mtime))
    edited_paths = (path for path, mtime in current_snapshot.items() if previous_snapshot.get(path) != mtime)
    return any(class_mtimes.get(path.stem, 0) < current_snapshot[path] for path in edited_paths) or any(
        path.stem in class_mtimes for path in previous_snapshot.keys() - current_snapshot.keys()
    )


def find_test_directories(project_directory: Path) -> set[str]:
    """Return the `src/test/` directory of each module that has tests."""
    paths = (path.relative_to(project_directory).as_posix() for path in find_files(project_directory, SOURCE_SUFFIXES))
    return {match[0] for path in paths if (match := re.match(r"(?:.*?/)??src/test/", path))}


def locate_failures(project_directory: Path, case_results: list[CaseResult]) -> None:
    """Set `file` and `line` of the failed `case_results` to the topmost stack frame in `project_directory`."""
    failed_results = [
        case_result
        for case_result in case_results
        if case_result.is_failure and case_result.stack_trace and not case_result.line
    ]
    paths_by_name: dict[str, list[Path]] = {}
    for path in find_files(project_directory, SOURCE_SUFFIXES) if failed_results else ():
        paths_by_name.setdefault(path.name, []).append(path)
    for case_result in failed_results:
        locations = (
            (str(path), int(frame["line"]))
            for frame in _STACK_FRAME_PATTERN.finditer(case_result.stack_trace or "")
            for path in paths_by_name.get(frame["file"], ())
            if path.parent.as_posix().endswith(frame["class_name"].rpartition(".")[0].replace(".", "/"))
        )
        case_result.file, case_result.line = next(locations, (None, None))
