"""Process cleanup. The test daemon keeps a file locked while it runs, which is visible across PID namespaces."""

import fcntl
import subprocess
import sys
import time

import pytest

from orchestrator import process
from tests.support.suites import SuiteHarness

DAEMON_SCRIPT = """
import fcntl, os, sys, time
if os.fork() == 0:
    os.setsid()
    if "orphan" in sys.argv and os.fork():
        os._exit(0)
    lock = open("lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.set_inheritable(lock.fileno(), True)
    open("started", "w").close()
    os.execve("/bin/sleep", ["sleep", "60"], {} if "clear-env" in sys.argv else os.environ)
while not os.path.exists("started"):
    time.sleep(0.01)
time.sleep(60 if "block" in sys.argv else 0)
"""
SANDBOX_SCRIPT = """
import sys
from pathlib import Path
from orchestrator.sandbox import Sandbox
from orchestrator.settings import load_settings
workspace, worktree = map(Path, sys.argv[1:3])
sandbox = Sandbox(load_settings(workspace), checkout=None, clone_directory=worktree.parent)
sandbox.run_command(sys.argv[3:], worktree=worktree)
"""


def build_daemon_command(*daemon_modes):
    return [sys.executable, "-c", DAEMON_SCRIPT, *daemon_modes]


def is_daemon_running(directory):
    with (directory / "lock").open() as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def start_sandbox_process(harness):
    sandbox_process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            SANDBOX_SCRIPT,
            harness.workspace,
            harness.worktree.root,
            *build_daemon_command("orphan", "block"),
        ]
    )
    assert wait_until((harness.worktree.root / "started").exists)
    return sandbox_process


@pytest.mark.parametrize("daemon_mode", ["orphan", "clear-env"])
def test_timeout_kills_a_child_that_left_its_session(create_harness_in_each_mode, daemon_mode):
    harness = create_harness_in_each_mode()
    result = harness.run_command(build_daemon_command(daemon_mode, "block"), timeout=1.5)
    assert result.timed_out and result.exit_code
    assert wait_until(lambda: not is_daemon_running(harness.worktree.root))


def test_daemon_is_killed_when_its_command_succeeds(create_harness_in_each_mode):
    harness = create_harness_in_each_mode()
    result = harness.run_command(build_daemon_command("orphan"))
    assert (result.exit_code, result.timed_out) == (0, False)
    assert wait_until(lambda: not is_daemon_running(harness.worktree.root))


def test_kill_orphans_kills_only_processes_of_a_dead_run_in_the_same_clone(create_harness_in_each_mode, tmp_path):
    harness, other_harness = create_harness_in_each_mode(), SuiteHarness(tmp_path / "other", {}, AGENT_SANDBOX="off")
    sandbox_process, other_process = start_sandbox_process(harness), start_sandbox_process(other_harness)
    try:
        other_process.kill()
        other_process.wait()
        harness.sandbox.kill_orphans()
        assert is_daemon_running(harness.worktree.root) and is_daemon_running(other_harness.worktree.root)
    finally:
        sandbox_process.kill()
        sandbox_process.wait()
        harness.sandbox.kill_orphans()
        other_harness.sandbox.kill_orphans()
    assert wait_until(
        lambda: not is_daemon_running(harness.worktree.root) and not is_daemon_running(other_harness.worktree.root)
    )


def test_oversized_output_is_truncated_to_its_tail():
    result = process.run_process(["sh", "-c", "seq 300000; sleep 0.3; echo last"], max_output_bytes=10_000)
    assert result.stdout.startswith(b"[The output was longer than 10000 bytes.")
    assert result.stdout.endswith(b"\n300000\nlast\n") and len(result.stdout) < 10_100


def test_kill_all_processes_interrupts_running_and_later_calls():
    script = """
import threading, pytest
from orchestrator import process
from orchestrator.errors import RunInterruptedError
threading.Timer(0.1, process.kill_all_processes).start()
for call in [lambda: process.run_process(["sleep", "60"])] * 2 + [lambda: process.sleep_interruptibly(60)]:
    with pytest.raises(RunInterruptedError):
        call()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=50).returncode == 0
