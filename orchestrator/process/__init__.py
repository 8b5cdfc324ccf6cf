"""Starts every subprocess of the application, and kills its descendants when it exits."""

import fcntl
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO

lazy import psutil

from orchestrator.errors import RunInterruptedError, SonarError
lazy from orchestrator.process import orphans

_MAX_TAIL_BYTES = 1024 * 1024
_POLL_INTERVAL_SECONDS = 0.2

_running_pids: set[int] = set()
_shutdown_event = threading.Event()
_cleanup_timeout: ContextVar[float] = ContextVar("cleanup_timeout", default=0)


@dataclass(frozen=True, slots=True)
class ProcessResult:
    exit_code: int
    stdout: bytes
    stderr: bytes
    duration_seconds: float
    timed_out: bool = False

    def get_output_tail(self, max_length: int = 3000) -> str:
        """Returns the last `max_length` characters of stdout and stderr, for an error message."""
        output = self.stdout[-4 * max_length :] + self.stderr[-4 * max_length :]
        return output.decode(errors="replace").replace("\0", "").strip()[-max_length:]


def run_process(
    arguments: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    max_output_bytes: int | None = None,
    owner_id: str | None = None,
) -> ProcessResult:
    """Runs `arguments` to completion. A stream longer than `max_output_bytes` is truncated to its tail.

    With `owner_id`, daemons that the process starts are killed too. If this process is killed first,
    `orphans.kill_orphans(owner_id)` finds them later.
    """
    # Temporary files instead of pipes: reading a pipe would block while any descendant keeps it open.
    with ExitStack() as stack:
        stdin_file = stack.enter_context(tempfile.TemporaryFile())
        stdout, stderr = (
            _OutputFile(stack.enter_context(tempfile.TemporaryFile()).fileno(), max_output_bytes) for _ in range(2)
        )
        stdin_file.write(stdin)
        stdin_file.seek(0)
        if owner_id:
            env = {**(os.environ if env is None else env), **stack.enter_context(orphans.track_processes(owner_id))}
        started_at = time.monotonic()
        child = _spawn_process(arguments, cwd, env, stdin_file.fileno(), stdout.descriptor, stderr.descriptor)
        timed_out = _wait_for_exit(child, timeout, (stdout, stderr) if max_output_bytes else ())
        outputs = stdout.read_content(), stderr.read_content()
        return ProcessResult(child.returncode, *outputs, time.monotonic() - started_at, timed_out)


def start_process(
    arguments: Sequence[str], *, cwd: Path | None, env: Mapping[str, str] | None, output: IO[bytes]
) -> subprocess.Popen[bytes]:
    """Starts a background process that writes to `output`. The caller must pass it to `kill_process`."""
    return _spawn_process(arguments, cwd, env, subprocess.DEVNULL, output.fileno(), output.fileno())


def kill_process(child: subprocess.Popen[bytes]) -> None:
    """Kills `child` and its descendants, and waits for `child` to exit."""
    (_kill_process_tree if child.returncode is None else _signal_process_group)(child.pid)
    child.wait()
    _running_pids.discard(child.pid)


@contextmanager
def allow_cleanup(timeout_seconds: float) -> Iterator[None]:
    """Makes `run_process` send SIGINT on `KeyboardInterrupt`, and SIGKILL only after `timeout_seconds`."""
    with _cleanup_timeout.set(timeout_seconds):
        yield


def sleep_interruptibly(duration_seconds: float) -> None:
    """Sleeps for `duration_seconds`. Raises `RunInterruptedError` as soon as `kill_all_processes` is called."""
    if _shutdown_event.wait(duration_seconds):
        raise RunInterruptedError("Interrupted.")


def kill_all_processes() -> None:
    """Kills every running child, and any started later. Their `run_process` calls raise `RunInterruptedError`."""
    _shutdown_event.set()
    for pid in list(_running_pids):
        _kill_process_tree(pid)


class _OutputFile:
    """A file that a child appends to. It is truncated whenever it exceeds `max_bytes`."""

    def __init__(self, descriptor: int, max_bytes: int | None) -> None:
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
        self.descriptor = descriptor
        self._max_bytes = max_bytes
        self._tail: bytes | None = None

    def enforce_size_limit(self) -> None:
        size_bytes = os.fstat(self.descriptor).st_size
        if self._max_bytes and size_bytes > self._max_bytes:
            tail_size = min(_MAX_TAIL_BYTES, self._max_bytes)
            self._tail = os.pread(self.descriptor, tail_size, size_bytes - tail_size)
            os.ftruncate(self.descriptor, 0)

    def read_content(self) -> bytes:
        self.enforce_size_limit()
        with open(self.descriptor, "rb", closefd=False) as stream:
            stream.seek(0)
            content = stream.read(os.fstat(self.descriptor).st_size)
        if self._tail is None:
            return content
        # The partial first line is dropped, because a truncated secret would not be masked.
        tail = (self._tail + content)[-len(self._tail) :].partition(b"\n")[2]
        return b"[The output was longer than %d bytes. Only its tail follows.]\n%s" % (self._max_bytes or 0, tail)


def _spawn_process(
    arguments: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str] | None,
    stdin: int,
    stdout: int,
    stderr: int,
) -> subprocess.Popen[bytes]:
    try:
        child = subprocess.Popen(
            arguments, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
    except (OSError, ValueError) as error:
        is_missing = isinstance(error, FileNotFoundError | PermissionError)
        hint = " Install it, or put it on PATH." if is_missing else ""
        raise SonarError(f"Cannot start {arguments[0]}: {error}.{hint}") from None
    _running_pids.add(child.pid)
    return child


def _wait_for_exit(
    child: subprocess.Popen[bytes], timeout_seconds: float | None, output_files: Sequence[_OutputFile]
) -> bool:
    """Waits for `child` to exit, and returns whether it was killed because `timeout_seconds` expired."""
    exit_event, timeout_event = threading.Event(), threading.Event()
    deadline = time.monotonic() + (timeout_seconds or float("inf"))

    def enforce_limits() -> None:
        while not exit_event.wait(min(_POLL_INTERVAL_SECONDS, deadline - time.monotonic())):
            for output_file in output_files:
                output_file.enforce_size_limit()
            if time.monotonic() >= deadline:
                timeout_event.set()
                _kill_process_tree(child.pid)
                return

    watchdog = threading.Thread(target=enforce_limits, daemon=True)
    try:
        if timeout_seconds or output_files:
            watchdog.start()
        if not _shutdown_event.is_set():
            child.wait()
    except KeyboardInterrupt:
        if cleanup_timeout := _cleanup_timeout.get():
            _interrupt_process_group(child.pid, cleanup_timeout)
        raise
    finally:
        exit_event.set()
        kill_process(child)
        if watchdog.is_alive():
            watchdog.join()
    if _shutdown_event.is_set():
        raise RunInterruptedError("Interrupted.")
    return timeout_event.is_set()


def _interrupt_process_group(leader_pid: int, timeout_seconds: float) -> None:
    """Sends SIGINT to the group of `leader_pid`, and waits up to `timeout_seconds` for all descendants.

    git exits on SIGINT without waiting for its hook.
    """
    deadline = time.monotonic() + timeout_seconds
    processes = []
    with suppress(psutil.Error):
        processes = [psutil.Process(leader_pid), *psutil.Process(leader_pid).children(recursive=True)]
    _signal_process_group(leader_pid, signal.SIGINT)
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)


def _signal_process_group(group_id: int, signal_number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, signal_number)


def _kill_process_tree(leader_pid: int) -> None:
    """Kills `leader_pid` after its descendants: a process that left the group can be found only through its parent."""
    _signal_process_group(leader_pid, signal.SIGSTOP)
    try:
        orphans.kill_descendants(leader_pid)
    finally:
        _signal_process_group(leader_pid)
