"""The entry point of `sonar`, which converts exceptions to messages and exit codes."""

import errno
import logging
import os
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn
lazy from importlib.metadata import version

import typer
from platformdirs import user_log_path

from orchestrator.cli.forwarding import forward_foreign_command
from orchestrator.cli.output import configure_streams, print_warning
from orchestrator.errors import RunInterruptedError, SonarError
from orchestrator.executable import get_command_name, rewrite_hints
from orchestrator.redaction import redact

COMMANDS = {
    "Start": ("demo", "init", "doctor"),
    "Distribute issues": ("intake", "claim", "release", "retry", "decline"),
    "Fix": ("run", "status", "list", "group"),
    "Review and apply": ("show", "diff", "approve", "reject", "apply", "checkout", "sync", "dashboard"),
    "Agent and IDE integration": ("mcp",),
}


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Restart in UTF-8 mode, or non-ASCII characters in arguments, variables and paths are decoded incorrectly.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    configure_streams()
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) is not signal.SIG_IGN:  # preserves the SIG_IGN that nohup sets for SIGHUP
            signal.signal(signal_number, signal.default_int_handler)
    logging.getLogger("orchestrator").addHandler(_WarningHandler(logging.WARNING))
    try:
        forward_foreign_command(sys.argv[1:], [name for names in COMMANDS.values() for name in names])
        build_app(sys.argv[1:])(prog_name=get_command_name())
    except SonarError as error:
        _exit_with_message(str(error), error.exit_code)
    except KeyboardInterrupt:
        _exit_with_message("Interrupted.", RunInterruptedError.exit_code)
    except OSError as error:
        remedy = "Free disk space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Fix the cause"
        _exit_with_message(f"{error}. {remedy}, then run the command again. No stored data was lost.", 1)
    except Exception as error:
        _exit_with_message(f"This is a bug in sonar: {error!r}. Please report it and attach {_write_crash_log()}.", 1)


def build_app(arguments: list[str]) -> typer.Typer:
    """Build the app with only the command named in `arguments`, to reduce start-up time, or else with all commands."""
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help=_get_help_text(_read_global_options))(_read_global_options)
    all_commands = [(panel, command_name) for panel, names in COMMANDS.items() for command_name in names]
    command_arguments = arguments[2:] if arguments[:1] == ["--workspace"] else arguments
    requested_commands = [
        (panel, command_name) for panel, command_name in all_commands if command_name in command_arguments[:1]
    ]
    for panel, command_name in requested_commands or all_commands:
        command_function = import_module(f"orchestrator.cli.{command_name}").run_command
        app.command(command_name, rich_help_panel=panel, help=_get_help_text(command_function))(command_function)
    return app


def _get_help_text(command_function: object) -> str:
    return rewrite_hints(command_function.__doc__ or "")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"sonar {version('sonar-orchestrator')}")
        raise typer.Exit


def _read_global_options(
    context: typer.Context,
    workspace: Annotated[
        Path, typer.Option(metavar="DIR", help="The directory that contains .env, the queue and the reports.")
    ] = Path(),
    _version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn a static-analysis backlog into small, verified patches. To try it, run `sonar demo`."""
    context.obj = workspace.expanduser()


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_warning(record.getMessage())


def _write_crash_log() -> Path:
    log_path = user_log_path("sonar", ensure_exists=True) / "crash.log"
    log_path.write_text(redact(traceback.format_exc()), encoding="utf-8", errors="replace")
    return log_path


def _exit_with_message(message: str, exit_code: int) -> NoReturn:
    print_warning(message)
    sys.exit(exit_code)
