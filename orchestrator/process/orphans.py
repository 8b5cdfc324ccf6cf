"""Kills processes that left their process group. Only descendants of this application are affected."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import psutil

# Descendants inherit this variable, so it identifies them after their parents have exited.
_MARKER_VARIABLE = "SONAR_PROCESS"


@contextmanager
def track_processes(owner_id: str) -> Iterator[dict[str, str]]:
    """Yields a marker variable for `owner_id`, for a child's environment. On exit, kills every marked process."""
    marker = f"{owner_id} {_get_process_identity(os.getpid())} {uuid.uuid4().hex}"
    existing_pids = set(psutil.pids())
    try:
        yield {_MARKER_VARIABLE: marker}
    finally:
        _kill_marked_processes(lambda value: value == marker, excluded_pids=existing_pids)


def kill_orphans(owner_id: str) -> None:
    """Kills the processes marked with `owner_id` whose `sonar` process is no longer running."""

    def is_orphan(marker: str) -> bool:
        marker_owner_id, _, remainder = marker.partition(" ")
        parent_identity = remainder.partition(" ")[0]
        pid = parent_identity.partition("@")[0]
        return marker_owner_id == owner_id and pid.isdigit() and _get_process_identity(int(pid)) != parent_identity

    _kill_marked_processes(is_orphan, excluded_pids={os.getpid()})


def kill_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        _kill_processes(psutil.Process(pid).children(recursive=True))


def _kill_marked_processes(matches_marker: Callable[[str], bool], *, excluded_pids: set[int]) -> None:
    """Kills the processes whose marker satisfies `matches_marker`. Scans repeatedly, because a process may fork."""
    excluded_pids = set(excluded_pids)
    while True:
        marked_processes = []
        for pid in set(psutil.pids()) - excluded_pids:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if matches_marker(process.environ().get(_MARKER_VARIABLE, "")):
                    excluded_pids.add(pid)
                    marked_processes += [process, *process.children(recursive=True)]
        if not marked_processes:
            return
        _kill_processes(marked_processes)


def _kill_processes(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _get_process_identity(pid: int) -> str | None:
    """Returns `pid@start_time`, which stays unique when `pid` is reused, or None if the process has exited."""
    try:
        process = psutil.Process(pid)
        # On Linux, `start_time` is relative to boot, so that a change of the system clock does not affect it.
        start_time = process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{pid}@{start_time:.2f}"
    except psutil.Error:
        return None
