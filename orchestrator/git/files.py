"""File operations that never truncate or discard existing content."""

import errno
import os
import shutil
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
lazy import ctypes

from orchestrator.errors import SonarError

_AT_FDCWD = -100
_EXCHANGE_FLAG = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS
_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


@dataclass(frozen=True, slots=True)
class FileState:
    content: bytes  # for a symlink, its target
    mode: int  # `st_mode`: the file type and the permissions

    @property
    def is_regular(self) -> bool:
        return stat.S_ISREG(self.mode)


def read_file_state(path: Path) -> FileState | None:
    """Return the content and mode of `path`, or None if it does not exist. A symlink is not followed."""
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return FileState(os.fsencode(path.readlink()), mode)
        if stat.S_ISREG(mode):
            return FileState(path.read_bytes(), mode)
    except FileNotFoundError:
        return None
    raise SonarError(f"{path} is not a regular file or a symlink, so it cannot be patched. Move it first.")


def create_file(path: Path, state: FileState | None) -> None:
    """Create `path` from `state`, unless `state` is None. The fsync raises a deferred write error before a rename."""
    if state is None:
        return
    if not state.is_regular:
        path.symlink_to(os.fsdecode(state.content))
        return
    with path.open("xb") as file:
        with suppress(PermissionError):  # FAT has no permissions
            os.fchmod(file.fileno(), stat.S_IMODE(state.mode))
        file.write(state.content)
        file.flush()
        os.fsync(file.fileno())


def write_file_atomically(path: Path, content: bytes) -> None:
    temporary_path = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    mode = path.stat().st_mode if path.exists() else stat.S_IFREG | 0o644
    try:
        create_file(temporary_path, FileState(content, mode))
        temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise


def link_or_copy_file(source: Path, destination: Path) -> None:
    """Hard-link `source`, or copy it if links are unsupported. Raise `FileExistsError` if `destination` exists."""
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise
        create_file(destination, read_file_state(source))
        shutil.copystat(source, destination, follow_symlinks=False)


def swap_files(private_path: Path, target_path: Path) -> None:
    """Exchange `private_path` and `target_path`, one of which may be missing.

    The caller can then inspect the replaced content of `target_path`, so no concurrent write is lost.
    """
    if not os.path.lexists(private_path):
        target_path.rename(private_path)
    elif not os.path.lexists(target_path):
        target_path.parent.mkdir(parents=True, exist_ok=True)
        _link_or_move_file(private_path, target_path)
        private_path.unlink(missing_ok=True)
    elif not _exchange_paths_atomically(private_path, target_path):
        _link_or_move_file(target_path, _get_backup_path(private_path))
        private_path.replace(target_path)
        recover_interrupted_swap(private_path, target_path)


def recover_interrupted_swap(private_path: Path, target_path: Path) -> None:
    """Complete or cancel a `swap_files` that was interrupted on a file system without an atomic exchange."""
    backup_path = _get_backup_path(private_path)
    if not os.path.lexists(backup_path):
        return
    if not os.path.lexists(private_path):
        backup_path.rename(private_path)
    elif not os.path.lexists(target_path):
        backup_path.rename(target_path)
    else:
        backup_path.unlink()


def _link_or_move_file(source: Path, destination: Path) -> None:
    """Link `source` to `destination`, or rename it on a full disk, where a rollback must still succeed."""
    try:
        link_or_copy_file(source, destination)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        source.rename(destination)


def _get_backup_path(private_path: Path) -> Path:
    return private_path.with_name(f"{private_path.name}.spare")


def _exchange_paths_atomically(first_path: Path, second_path: Path) -> bool:
    """Exchange `first_path` and `second_path`. Return False if libc or the file system lacks an atomic exchange."""
    libc = ctypes.CDLL(None, use_errno=True)
    if sys.platform == "darwin":
        return_code = libc.renamex_np(bytes(first_path), bytes(second_path), _EXCHANGE_FLAG)
    elif hasattr(libc, "renameat2"):
        return_code = libc.renameat2(_AT_FDCWD, bytes(first_path), _AT_FDCWD, bytes(second_path), _EXCHANGE_FLAG)
    else:
        return False
    if return_code and (error_number := ctypes.get_errno()) not in _UNSUPPORTED_ERRNOS:
        raise OSError(error_number, os.strerror(error_number), str(second_path))
    return not return_code
