"""A fetch over SSH, with a local script as the transport. No connection is made."""

import random
import shlex
import sys

import pytest

from orchestrator.errors import SonarError
from orchestrator.git import network
from orchestrator.git.clone import Clone
from orchestrator.git.provisioning import open_worktree
from orchestrator.git.repository import Repository
from tests.support.executables import require_executable

TIMEOUT_SECONDS = 4
# This script relays the server's output at 50 kB/s.
THROTTLE_SCRIPT = """
import os, time
while chunk := os.read(0, 5000):
    os.write(1, chunk)
    time.sleep(len(chunk) / 50_000)
"""


def create_clone(harness, monkeypatch, transport_script):
    script_path = harness.directory / "ssh"
    script_path.write_text(f"#!/bin/sh\n{transport_script}\n")
    script_path.chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", shlex.quote(str(script_path)))
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    return Clone(harness.directory / "clone", Repository(None, f"ssh://git.invalid{harness.repository}", None))


def test_fetch_that_hangs_times_out(create_harness, monkeypatch):
    monkeypatch.setattr(network, "INACTIVITY_TIMEOUT_SECONDS", 0.5)
    clone = create_clone(create_harness({"a.py": ""}), monkeypatch, "exec sleep 3600")

    with pytest.raises(SonarError, match=r"Cannot fetch the base.*Timed out: no data was received for 0\.5 s"):
        clone.fetch_base()


def test_lfs_download_that_hangs_times_out(create_harness, monkeypatch):
    require_executable("git-lfs")
    lfs_pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 6\n"
    harness = create_harness({"a.dat": lfs_pointer, ".gitattributes": "*.dat filter=lfs\n"})
    clone = create_clone(harness, monkeypatch, "exec sleep 3600")
    commit = clone.fetch_ref(str(harness.repository), "HEAD")
    monkeypatch.setattr(network, "INACTIVITY_TIMEOUT_SECONDS", 0.5)

    with pytest.raises(SonarError, match=r"(?s)Git LFS content of a\.dat.*Timed out: no data was received"):
        open_worktree(clone, "tests", commit)


def test_submodule_fetch_that_hangs_times_out(create_harness, monkeypatch):
    harness = create_harness({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ssh://git.invalid/lib\n'})
    harness.run_git("update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},lib")
    harness.run_git("commit", "--message=Add a submodule")
    clone = create_clone(harness, monkeypatch, "exec sleep 3600")
    commit = clone.fetch_ref(str(harness.repository), "HEAD")
    monkeypatch.setattr(network, "INACTIVITY_TIMEOUT_SECONDS", 0.5)

    with pytest.raises(SonarError, match="Timed out: no data was received"):
        open_worktree(clone, "tests", commit)


def test_fetch_that_makes_progress_does_not_time_out(create_harness, monkeypatch):
    monkeypatch.setattr(network, "INACTIVITY_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    harness = create_harness({"large.bin": random.Random(0).randbytes(50_000 * 2 * TIMEOUT_SECONDS)})
    clone = create_clone(
        harness, monkeypatch, f'sh -c "$2" | {shlex.join([sys.executable, "-S", "-c", THROTTLE_SCRIPT])}'
    )

    assert clone.fetch_base() == harness.run_git("rev-parse", "HEAD").strip()
