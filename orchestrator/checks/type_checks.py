"""Finds a TypeScript project's type check, which test runners such as Vitest skip, and reads its errors."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from os.path import relpath
from pathlib import Path
from typing import NamedTuple

from orchestrator.checks.formatting.detection import (
    find_node_launcher,
    find_package_directory,
    list_parent_directories,
    read_config,
)
from orchestrator.checks.suite.discovery import NODE

# A script such as `typecheck`, `check:types` or `tsc`, unless it watches.
_SCRIPT = re.compile(
    r'"scripts"\s*:\s*\{(?:[^"}]|"(?:[^"\\]|\\.)*")*?'
    r'"(type[-:]?check|(?:check|lint|test)[-:](?:types|tsc?)|types?[-:]check|tsc)"\s*:\s*"(?![^"]*(?:--watch| -w\b))'
)
_ERROR = re.compile(r"(?m)([^\s:]+)(?:\(\d+,\d+\):|:\d+:\d+ -) error TS(\d+):.*(?:\n +\w.*){0,3}")
# After a syntax or configuration error, the compiler does not check types.
_FATAL_ERROR = re.compile(r"error TS(1[01]\d\d|5\d\d\d|6053|18003|2688):")


class TypeCheck(NamedTuple):
    command: str
    directory: str  # the working directory of `command`, relative to the repository root


class CompilerError(NamedTuple):
    path: str  # as the compiler prints it
    code: str
    text: str


def find_type_checks(root: Path, paths: Sequence[str]) -> list[TypeCheck]:
    """Return the type checks that cover `paths` in the repository at `root`. No process is started."""
    paths_by_directory = {path.rpartition("/")[0]: path for path in paths if path.endswith(NODE.source_suffixes)}
    return list(dict.fromkeys(check for path in paths_by_directory.values() for check in _iter_checks(root, path)))


def parse_errors(output: str) -> list[CompilerError]:
    return [CompilerError(error_match[1], error_match[2], error_match[0]) for error_match in _ERROR.finditer(output)]


def has_checked_types(output: str) -> bool:
    """Return whether the failed run that printed `output` got as far as checking types."""
    return bool(_ERROR.search(output)) and not _FATAL_ERROR.search(output)


def find_new_errors(old_errors: Sequence[CompilerError], errors: Sequence[CompilerError]) -> list[CompilerError]:
    """Return the `errors` of each file and code that has more of them than in `old_errors`."""
    excess_counts = Counter(error[:2] for error in errors) - Counter(error[:2] for error in old_errors)
    return [error for error in errors if error[:2] in excess_counts]


def _iter_checks(root: Path, path: str) -> Iterator[TypeCheck]:
    """Yield the scripts of all packages above `path`, because a workspace's script also checks its dependents."""
    directories = list_parent_directories(root, path)
    if not find_package_directory(directories, "typescript"):
        return
    script_checks = [
        TypeCheck(f"{find_node_launcher(directories, 'npm run')} {script_match[1]}", relpath(directory, root))
        for directory in directories
        if (script_match := _SCRIPT.search(read_config(directory, ["package.json"])))
    ]
    yield from script_checks
    config_directory = next((directory for directory in directories if (directory / "tsconfig.json").is_file()), None)
    if config_directory and not script_checks:
        package_directory = next(directory for directory in directories if (directory / "package.json").is_file())
        # A configuration with references usually has no files of its own, and only build mode follows them.
        has_references = '"references"' in read_config(config_directory, ["tsconfig.json"])
        project = shlex.quote(relpath(config_directory, package_directory))
        arguments = f"--build {project}" if has_references else f"--noEmit --project {project}"
        yield TypeCheck(f"{find_node_launcher(directories)} tsc {arguments}", relpath(package_directory, root))
