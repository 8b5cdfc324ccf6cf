"""The sandbox backends: bubblewrap on Linux, and sandbox-exec on macOS."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from orchestrator import process
from orchestrator.sandbox.policy import Access


@dataclass(frozen=True, slots=True)
class Overlay:
    """A copy-on-write view of a directory."""

    directories: tuple[Path, Path] | None = None  # overlayfs's upper and work directory; None discards the writes


Rules = Mapping[Path, Access | Overlay | Path]  # a Path value is a file that is mounted over the key

_MAX_MOUNTED_ENTRIES = 300
_WRITABLE_RULES = (Access.WRITE, Access.WRITE_PREFIX)

# Root keeps the capabilities for files and its own processes. CAP_SYS_ADMIN is dropped, so it cannot unmount.
_ROOT_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "SETFCAP", "KILL", "NET_BIND_SERVICE")


@dataclass(frozen=True, slots=True)
class SandboxBackend:
    name: str
    build_arguments: Callable[[Rules, Path], list[str]]  # returns the arguments that precede the command
    error_prefix: bytes  # the prefix of the backend's own error messages
    kills_daemons: bool
    can_nest: bool  # whether a sandboxed command can start a sandbox of its own
    unavailable_reason: str | None = None


@cache
def detect_backend() -> SandboxBackend:
    """Probes the platform's backend, which may be installed but not permitted, as in many containers."""
    if sys.platform == "darwin":
        backend = SandboxBackend(
            "sandbox-exec (untried)",
            build_seatbelt_arguments,
            b"sandbox-exec: sandbox_",
            kills_daemons=False,
            can_nest=False,
        )
    else:
        backend = SandboxBackend(
            "bubblewrap", build_bubblewrap_arguments, b"bwrap: Can't ", kills_daemons=True, can_nest=True
        )
    arguments = backend.build_arguments({}, Path("/"))
    if not shutil.which(arguments[0]):
        return replace(backend, unavailable_reason=f"{backend.name} is not installed")
    probe_result = process.run_process([*arguments, "/bin/sh", "-c", ":"], timeout=30)
    return (
        replace(backend, unavailable_reason=f"{backend.name} does not work here: {probe_result.get_output_tail(200)}")
        if probe_result.exit_code
        else backend
    )


def can_mount_overlays(overlays: Mapping[Path, Overlay]) -> bool:
    if detect_backend().build_arguments is not build_bubblewrap_arguments:
        return False
    return (
        process.run_process(
            [*build_bubblewrap_arguments(overlays, Path("/")), "/bin/sh", "-c", ":"], timeout=30
        ).exit_code
        == 0
    )


def build_bubblewrap_arguments(rules: Rules, cwd: Path) -> list[str]:
    # In its own PID namespace, the command cannot read sonar's environment in /proc, and its daemons exit with it.
    arguments = [
        _find_bubblewrap(),
        "--unshare-pid",
        "--die-with-parent",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
    ]
    if os.geteuid() == 0:
        arguments += [
            "--cap-drop",
            "ALL",
            *(argument for capability in _ROOT_CAPABILITIES for argument in ("--cap-add", f"CAP_{capability}")),
        ]
    existing_rules = {path: rule for path, rule in rules.items() if os.path.exists(path)}  # noqa: PTH110 (never raises)
    for path in _sort_by_depth(existing_rules):
        arguments += _build_mount_arguments(path, existing_rules)
    return [*arguments, "--chdir", str(cwd), "--"]


def build_seatbelt_arguments(rules: Rules, cwd: Path) -> list[str]:
    """Converts `rules` to a Seatbelt profile, in which the last matching line applies.

    Seatbelt cannot substitute a file, so a path with a substitution rule is hidden.
    """
    lines = ["(version 1)", "(allow default)", "(deny file-write*)", '(allow file-write* (subpath "/dev"))']
    lines.append('(allow file-write* (subpath "/private/var/folders"))')
    for path in _sort_by_depth(rules):
        quoted_path = json.dumps(str(path), ensure_ascii=False)
        path_filter = f"({'prefix' if rules[path] is Access.WRITE_PREFIX else 'subpath'} {quoted_path})"
        read_action = "allow" if rules[path] in (*_WRITABLE_RULES, Access.READ, Access.SCRATCH) else "deny"
        # Connecting to a socket is a network operation, which no file rule covers.
        lines.append(f"({read_action} network-outbound (remote unix-socket (subpath {quoted_path})))")
        lines.append(f"({read_action} file-read-data {path_filter})")
        lines.append(f"({'allow' if rules[path] in _WRITABLE_RULES else 'deny'} file-write* {path_filter})")
    return ["/usr/bin/sandbox-exec", "-p", "\n".join(lines)]


@cache
def _find_bubblewrap() -> str:
    return shutil.which("bwrap") or "bwrap"


def _sort_by_depth(rules: Rules) -> list[Path]:
    return sorted(rules, key=lambda path: len(path.parts))


def _build_mount_arguments(path: Path, rules: Rules) -> Iterator[str]:
    rule, mount_point = rules[path], str(path)
    bind_option = "--bind-try" if rule in _WRITABLE_RULES else "--ro-bind-try"
    if isinstance(rule, Path):
        yield from ("--ro-bind", str(rule), mount_point)
    elif isinstance(rule, Overlay):
        option = ("--overlay", *map(str, rule.directories)) if rule.directories else ("--tmp-overlay",)
        yield from ("--overlay-src", mount_point, *option, mount_point)
    elif rule is Access.HIDE:
        yield from ("--tmpfs", mount_point) if path.is_dir() else ("--dev-bind", os.devnull, mount_point)
    elif rule is Access.SCRATCH and (entries := _list_mountable_entries(path)) is not None:
        yield from ("--tmpfs", mount_point)
        for entry in entries:
            if entry.is_symlink():
                yield from ("--symlink", str(entry.readlink()), str(entry))
            elif entry not in rules:
                yield from (bind_option, str(entry), str(entry))
    else:
        yield from (bind_option, mount_point, mount_point)


def _list_mountable_entries(directory: Path) -> list[Path] | None:
    """Lists `directory` without unreachable network mounts. Returns None above `_MAX_MOUNTED_ENTRIES` entries."""
    entries = list(directory.glob("*"))
    return list(filter(os.path.exists, entries)) if len(entries) <= _MAX_MOUNTED_ENTRIES else None
