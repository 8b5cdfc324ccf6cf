"""Forwards the commands of SonarSource's CLI to it, so that its hooks work when our `sonar` is first on PATH."""

import os
import signal
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn
lazy from difflib import get_close_matches

from orchestrator.cli.output import print_warning
from orchestrator.errors import UsageError
from orchestrator.executable import find_sonar_executables, is_our_executable

_SONARSOURCE_COMMANDS = frozenset(
    {"admin", "allowlist", "analyze", "api", "architecture", "auth", "config", "context", "flush-telemetry", "hook"}
    | {"import", "integrate", "link", "quality-gate", "remediate", "self-update", "stats", "system", "update", "verify"}
)
# Both programs have `run` and `list`.
_SONARSOURCE_SUBCOMMANDS = (["run", "mcp"], ["list", "issues"], ["list", "projects"], ["list", "orgs"])
# Contains a checksum of the arguments, followed by the executables that they were already forwarded to.
_VISITED_VARIABLE = "SONAR_ORCHESTRATOR_FORWARDED"


def forward_foreign_command(arguments: list[str], own_commands: Collection[str]) -> None:
    """Replace this process with SonarSource's CLI if `arguments` are meant for it. Otherwise return."""
    command_name = arguments[0] if arguments else "--help"
    if command_name in _SONARSOURCE_COMMANDS or arguments[:2] in _SONARSOURCE_SUBCOMMANDS:
        _exec_next_sonar_executable(arguments)
        _exit_for_missing_cli(arguments)
    is_unknown_command = command_name not in own_commands and not command_name.startswith("-")
    # Forward unknown commands too, since SonarSource adds commands. A misspelling of `own_commands` is a usage error.
    if is_unknown_command and not get_close_matches(command_name, own_commands, cutoff=0.8):
        _exec_next_sonar_executable(arguments)


def _exec_next_sonar_executable(arguments: list[str]) -> None:
    """Execute the next `sonar` on PATH that belongs to another package, or return if there is none.

    A version manager's shim may start this program again. `_VISITED_VARIABLE` then makes it skip that shim.
    """
    checksum = str(zlib.crc32(os.fsencode("\0".join(arguments))))
    inherited_checksum, *visited_executables = os.environ.get(_VISITED_VARIABLE, "").split(os.pathsep)
    if inherited_checksum != checksum:  # a child of SonarSource's CLI started a different command
        visited_executables = []
    for executable in find_sonar_executables():
        if str(executable) not in visited_executables and not is_our_executable(executable):
            _replace_process(executable, arguments, os.pathsep.join([checksum, *visited_executables, str(executable)]))


def _replace_process(executable: Path, arguments: list[str], visited_variable_value: str) -> NoReturn:
    # Python ignores these signals at start-up, and exec would preserve that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execve(executable, [str(executable), *arguments], os.environ | {_VISITED_VARIABLE: visited_variable_value})


def _exit_for_missing_cli(arguments: list[str]) -> NoReturn:
    message = (
        f"`{' '.join(arguments[:2])}` is a command of SonarSource's CLI, and PATH has no other `sonar` executable."
    )
    if arguments[0] != "hook":
        raise UsageError(f"{message} Install that CLI, or run `sonar --help` for the commands of this program.")
    # A non-zero exit code blocks the commit or prompt. SonarSource's hook scripts also exit with 0 in this case.
    print_warning(f"{message} The hook was skipped, so nothing was scanned.")
    raise SystemExit(0)
