"""Passes options and variables to the executables that a user's shell command invokes."""

import re
import shlex
import shutil
from pathlib import Path

_COMMAND_START = r"(?:^|[;&|(\n]|\b(?:then|do|env|exec|time|sh|bash)\s)\s*(?:\w+=(?:\"[^\"]*\"|'[^']*'|\S*)\s+)*"


def invokes_executable(command: str, executable_pattern: str) -> bool:
    """Whether `command` invokes an executable whose name matches the regex `executable_pattern`."""
    return _compile_invocation_pattern(executable_pattern).search(command) is not None


def insert_options(command: str, executable_pattern: str, options: str) -> str:
    return _compile_invocation_pattern(executable_pattern).sub(lambda match: f"{match[0]} {options}", command)


def enable_pipefail(command: str) -> str | list[str]:
    """Runs a pipeline in bash with `pipefail`, which /bin/sh may lack. Otherwise `tests | tee log` always succeeds."""
    bash = shutil.which("bash") if re.search(r"(?<!\|)\|(?!\|)", command) else None
    return [bash, "--posix", "-o", "pipefail", "-c", command] if bash else command


def write_launcher(directory: Path, executable: Path, variable_name: str, prefix: str, separator: str) -> None:
    """Writes a wrapper for `executable` to `directory` that prepends a missing `prefix` to `variable_name`."""
    directory.mkdir(exist_ok=True)
    quoted_prefix = shlex.quote(prefix)
    launcher_path = directory / executable.name
    launcher_path.write_text(
        f'#!/bin/sh\ncase "${variable_name}" in *{quoted_prefix}*) ;;\n'
        f'*) export {variable_name}={quoted_prefix}"${{{variable_name}:+{separator}${variable_name}}}" ;; esac\n'
        f'exec {shlex.quote(str(executable))} "$@"\n'
    )
    launcher_path.chmod(0o755)


def _compile_invocation_pattern(executable_pattern: str) -> re.Pattern[str]:
    return re.compile(rf"{_COMMAND_START}(?:[^\s;&|]*/)?(?:{executable_pattern})(?=[\s;&|)]|$)")
