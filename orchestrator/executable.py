"""Distinguishes this package's `sonar` executable from SonarSource's CLI, which has the same name."""

import os
import re
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

UNAMBIGUOUS_NAME = "sonar-orchestrator"

# Every installer's console script imports the entry point by this name.
_ENTRY_POINT_MODULE = b"orchestrator.cli.app"
_MAX_SCRIPT_BYTES = 8192
_COMMAND_HINT_PATTERN = re.compile(
    r"(?<![\w./-])sonar(?= (?:demo|init|doctor|intake|claim|release|retry|decline|run|status|list|group|show|diff"
    r"|approve|reject|apply|checkout|sync|dashboard|mcp|--workspace|--help)(?![\w-]))"
)


def find_sonar_executables() -> Iterator[Path]:
    """Yield every `sonar` executable on PATH, in PATH order."""
    for directory in os.get_exec_path():
        if executable := shutil.which("sonar", path=directory or os.curdir):
            yield Path(executable).absolute()


def is_our_executable(executable: Path) -> bool:
    """Whether `executable` belongs to any installation of this package. A version manager's shim is not recognized."""
    try:
        with executable.open("rb") as script:
            return _ENTRY_POINT_MODULE in script.read(_MAX_SCRIPT_BYTES)
    except OSError:
        return False


@cache
def get_command_name() -> str:
    """Return the command name that starts this program in the user's shell."""
    first_executable = next(find_sonar_executables(), None)
    return "sonar" if first_executable is None or is_our_executable(first_executable) else UNAMBIGUOUS_NAME


def rewrite_hints(text: str) -> str:
    """Replace `sonar` in each `sonar COMMAND` of `text` where that name would start another program."""
    command_name = get_command_name()
    return text if command_name == "sonar" else _COMMAND_HINT_PATTERN.sub(command_name, text)
