"""Adds the coverage options to `go test`, and reads its profiles."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrator.checks.suite import go, shell
from orchestrator.checks.suite.coverage.model import Coverage, FileExecution
from orchestrator.checks.suite.file_index import FileIndex

_BLOCK = re.compile(r"^(.+):(\d+)\.(\d+),(\d+)\.(\d+) \d+ (\d+)$")
_PROFILE_OPTION = re.compile(r"""\s--?coverprofile[= ]["']?([^\s"';&|]+)""")
_CODE = re.compile(rb"^(?:(?!//)\W)*\w")  # a word before any line comment

type _Block = tuple[int, int, int, int]  # the start line and column, and the end line and column


def instrument_command(command: str, output_directory: Path, *, is_workspace: bool) -> str:
    """Return `command` with a profile for each `go test`. The command's own coverage options come later, and win."""
    options = f'-coverprofile="$(mktemp {shlex.quote(str(output_directory))}/go-XXXXXX)"'
    if "-cover" not in command:  # `-coverpkg` would change the percentages that the command may check.
        options += f" -coverpkg={'work' if is_workspace else './...'}"
    return shell.insert_options(command, go.GO_TEST, options)


def find_project_profiles(command: str, directory: Path) -> list[Path]:
    """Return the profiles that `command`, which runs in `directory`, names itself."""
    return [directory / path for path in _PROFILE_OPTION.findall(command)]


def read_coverage(profile_paths: Iterable[Path], file_index: FileIndex) -> Coverage:
    blocks_by_file: dict[str, dict[_Block, bool]] = defaultdict(dict)
    for profile_path in profile_paths:
        with profile_path.open(errors="replace") as profile:
            for block_match in filter(None, map(_BLOCK.match, profile)):
                start_line, start_column, end_line, end_column, count = map(int, block_match.groups()[1:])
                blocks, block = blocks_by_file[block_match[1]], (start_line, start_column, end_line, end_column)
                blocks[block] = blocks.get(block, False) or count > 0
    files = {}
    for path, import_path in go.map_import_paths(file_index, ".go"):
        if blocks := blocks_by_file.get(f"{import_path}/{path.name}", {}):
            source_lines = (file_index.worktree_root / path).read_bytes().split(b"\n")
            lines_by_state: dict[bool, set[int]] = {True: set(), False: set()}
            for block, is_executed in blocks.items():
                lines_by_state[is_executed].update(_list_code_lines(block, source_lines))
            files[str(path)] = FileExecution(
                tool="go test -cover",
                executed_lines=frozenset(lines_by_state[True] - lines_by_state[False]),
                missed_lines=frozenset(lines_by_state[False]),
            )
    return Coverage(files=files)


def _list_code_lines(block: _Block, source_lines: list[bytes]) -> Iterator[int]:
    """Yield the lines on which `block` has code. A block starts at the brace on the line of its condition."""
    start_line, start_column, end_line, end_column = block
    for line, text in enumerate(source_lines[start_line - 1 : end_line], start_line):
        end_index = end_column - 1 if line == end_line else len(text)
        if _CODE.match(text[start_column - 1 if line == start_line else 0 : end_index]):
            yield line
