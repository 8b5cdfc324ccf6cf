"""Injects a fault at the Nth write or subprocess of a forked process. An audit hook counts these events."""

import errno
import os
import signal
import sys
import tempfile
from pathlib import Path

from orchestrator.git import files
from tests.support import forking

_MUTATING_EVENTS = {"os.rename", "os.remove", "os.rmdir", "os.chmod", "os.chown", "os.truncate", "exchange"}
_ALLOCATING_EVENTS = {"open", "os.mkdir", "os.link", "os.symlink"}
_EVENTS = _MUTATING_EVENTS | _ALLOCATING_EVENTS | {"subprocess.Popen"}


class FaultInjector:
    """`fault` is "error" (one EIO), "disk_full" (ENOSPC from that point on), a signal name, or a callable.

    Only writes below `directory` are counted. If `has_exchange` is false, the file system has no atomic exchange, like
    NFS.
    """

    def __init__(self, directory, fault, point_index, *, has_exchange=True):
        self.directory, self.fault, self.point_index = directory, fault, point_index
        self.has_exchange = has_exchange
        self.marker_path = directory / "fault-was-injected"
        self._point_count = 0

    def install_hook(self):
        original_exchange = files._exchange_paths_atomically

        def audit_exchange(first_path, second_path):  # A call through ctypes raises no audit event of its own.
            sys.audit("exchange", first_path)
            return self.has_exchange and original_exchange(first_path, second_path)

        files._exchange_paths_atomically = audit_exchange
        self._marker_descriptor = os.open(self.marker_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        sys.addaudithook(self._handle_event)

    def get_injected_event(self):
        """Return the event at which the fault was injected, or "" if the process never reached `point_index`."""
        return self.marker_path.read_text()

    def _handle_event(self, event, arguments):
        if event not in _EVENTS or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        if event != "subprocess.Popen" and not str(arguments[0]).startswith(str(self.directory)):
            return
        self._point_count += 1
        if self._point_count - 1 == self.point_index:
            os.write(self._marker_descriptor, ascii((event, *arguments[:2])).encode())
            if callable(self.fault):
                self.fault()
            elif self.fault == "error":
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            elif self.fault != "disk_full":
                signal.raise_signal(signal.Signals[self.fault])
        if self.fault == "disk_full" and self._point_count > self.point_index and event in _ALLOCATING_EVENTS:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_function_with_fault(injector, env, function, *arguments):
    """Call `function` in a child process with `injector` installed, and return its exit code."""
    return _run_process(_call_function, injector, env, function, arguments)


def run_sonar_with_fault(injector, harness, *arguments):
    """Run `sonar` with `arguments` and `injector` installed, and return its exit code and stderr."""
    with tempfile.TemporaryDirectory() as directory:
        output_paths = [Path(directory, stream_name) for stream_name in ("stdout", "stderr")]
        exit_code = _run_process(_call_sonar, injector, list(arguments), harness.workspace, harness.env, output_paths)
        return exit_code, output_paths[1].read_text()


def _run_process(target, *arguments):
    process = forking._CONTEXT.Process(target=target, args=arguments)
    process.start()
    try:
        process.join()
    finally:
        process.kill()
    return process.exitcode


def _call_sonar(injector, *arguments):
    injector.install_hook()
    forking._run_main(*arguments)


def _call_function(injector, env, function, arguments):
    os.environ.update(env)
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    injector.install_hook()
    try:
        function(*arguments)
    except BaseException:
        os._exit(1)
    os._exit(0)


def append_atomically(path, content):
    """Append `content` to `path` by writing a temporary file and renaming it to `path`, as editors do."""
    temporary_path = path.with_name("editor.tmp")
    temporary_path.write_bytes(path.read_bytes() + content)
    temporary_path.chmod(path.stat().st_mode)
    temporary_path.replace(path)


def capture_state(harness):
    """Return the working tree's files and modes, the index's bytes, the commit log, and temporary files in .git."""
    repository_root = harness.repository
    paths = [path for path in repository_root.rglob("*") if path.relative_to(repository_root).parts[0] != ".git"]
    return {
        "files": {str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths},
        "index": (repository_root / ".git/index").read_bytes(),
        "head": harness.run_git("log", "--format=%T %D"),
        "temporary_files": [
            path.name for pattern in ("*.lock", "sonar-apply*") for path in (repository_root / ".git").glob(pattern)
        ],
    }
