"""Runs the git commands that can use the network, with an inactivity timeout."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator import process

NETWORK_COMMANDS = frozenset({"fetch", "ls-remote", "lfs"})
INACTIVITY_TIMEOUT_SECONDS = 300.0

_POLL_INTERVAL_SECONDS = 0.2
_PROGRESS_LINE = re.compile(rb"(?m)^(remote: )?(\w+ (objects|deltas|connectivity): |Total \d).*\n?")


def run_network_command(
    executable: str, arguments: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> process.ProcessResult:
    """Run git with `arguments`, and kill it after `INACTIVITY_TIMEOUT_SECONDS` without output.

    A transfer prints progress each second.
    """
    if arguments[0] == "fetch":
        # git unpacks fewer than `unpackLimit` objects without any progress output, however large they are.
        options = [argument for argument in arguments[1:] if argument not in ("--quiet", "-q")]
        arguments = ["-c", "fetch.unpackLimit=1", "fetch", "--progress", *options]
    command = [executable, *arguments]
    env = {**env, "GIT_LFS_FORCE_PROGRESS": "1"}
    with tempfile.TemporaryFile() as output_file:
        started_at = time.monotonic()
        child = process.start_process(command, cwd=cwd, env=env, output=output_file)
        try:
            timed_out = not _wait_for_exit_or_inactivity(child, output_file.fileno())
        finally:
            process.kill_process(child)
        output_file.seek(0)
        output = _PROGRESS_LINE.sub(b"", output_file.read().replace(b"\r", b"\n"))
    if timed_out:
        output += b"Timed out: no data was received for %g seconds." % INACTIVITY_TIMEOUT_SECONDS
    stdout, stderr = (b"", output) if child.returncode else (output, b"")
    return process.ProcessResult(child.returncode, stdout, stderr, time.monotonic() - started_at, timed_out)


def strip_url_credentials(text: str) -> str:
    """Remove the user name and password from each URL in `text`."""
    return re.sub(r"//[^/@\s]+@", "//", text)


def _wait_for_exit_or_inactivity(child: subprocess.Popen[bytes], output_descriptor: int) -> bool:
    """Return whether `child` exited before `output_descriptor` was idle for `INACTIVITY_TIMEOUT_SECONDS`."""
    output_size, last_output_at = 0, time.monotonic()
    while time.monotonic() - last_output_at < INACTIVITY_TIMEOUT_SECONDS:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_POLL_INTERVAL_SECONDS)
        process.sleep_interruptibly(0)  # raises if the run is stopping
        if child.returncode is not None:
            return True
        if (current_size := os.fstat(output_descriptor).st_size) != output_size:
            output_size, last_output_at = current_size, time.monotonic()
    return False
