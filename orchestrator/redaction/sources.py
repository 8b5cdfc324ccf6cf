"""Finds and reads the application's env files."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

_ENV_FILE = re.compile(r"(?i)\.env([._-].*|rc)?|.+\.env|\.flaskenv|\.dev\.vars|\.secrets")
_TEMPLATE_FILE = re.compile(r"(?i)example|sample|template|\.dist$")
_SKIPPED_DIRECTORY = re.compile(
    r"\.(?!devcontainer$|config$|envs?$).*|(sonar-)?(reports|history|worktrees)|node_modules|venv|target|build|vendor"
)
_MAX_DEPTH = 3
_MAX_DIRECTORY_COUNT = 400
_MAX_FILE_BYTES = 1024 * 1024


def find_env_files(start_directory: Path) -> Iterator[Path]:
    """Yield the env files under `start_directory`, by bounded search, and in its parents up to the repository root."""
    directories = [(start_directory, 0)]
    for parent_count, parent in enumerate([start_directory, *start_directory.parents]):
        if os.path.lexists(parent / ".git"):
            directories += [(directory, _MAX_DEPTH) for directory in start_directory.parents[:parent_count]]
            break
    for directory, depth in directories:
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    is_within_limits = depth < _MAX_DEPTH and len(directories) < _MAX_DIRECTORY_COUNT
                    if is_within_limits and not _SKIPPED_DIRECTORY.fullmatch(entry.name):
                        directories.append((Path(entry.path), depth + 1))
                elif _ENV_FILE.fullmatch(entry.name) and not _TEMPLATE_FILE.search(entry.name):
                    yield Path(entry.path)


def read_variables(path: Path) -> Iterator[tuple[str, str]]:
    """Yield every (name, value) assignment in `path`, including overridden ones. An unreadable file yields none."""
    try:
        if not path.is_file():
            return
        with path.open("rb") as file:
            raw_content = file.read(_MAX_FILE_BYTES)
    except OSError:
        return
    file_content = raw_content.decode(json.detect_encoding(raw_content), errors="replace")
    for binding in parse_stream(io.StringIO(file_content, newline=None)):
        if binding.key and binding.value:
            yield binding.key, binding.value
        elif binding.error:  # Other dotenv parsers accept lines that python-dotenv rejects.
            for name, value in re.findall(r"(?m)(\w+)\s*[=:]\s*(.+)", binding.original.string):
                yield name, value.strip("'\" ")
