"""Detects and deletes corrupt data in the private clone, so that the next fetch rebuilds it.

The clone is a cache: commits come from the remote and patches from the database.
"""

import hashlib
import os
import re
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from orchestrator.git.command import Git

_LOOSE_OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38}")
_PACK_FILE = re.compile(r"pack/pack-[0-9a-f]{40}\.(?:pack|idx|rev)")
_GIT_FATAL_EXIT_CODE = 128
_CHECKSUM_BYTES = 20
_CHUNK_BYTES = 1 << 20
_WORKTREE_CREATION_SECONDS = 60


def remove_corrupt_git_directories(git: Git, git_directory: Path) -> None:
    """Delete `git_directory` or a worktree's metadata if it is corrupt. The caller must own the fetch lock."""
    if not git_directory.exists():
        return
    if not (
        git_directory.is_dir()
        and _are_object_checksums_valid(git_directory)
        and _is_repository_structure_valid(git, git_directory)
    ):
        remove_path(git_directory)
    for metadata_directory in git_directory.glob("worktrees/*"):
        if not _is_worktree_metadata_valid(git, metadata_directory):
            remove_path(metadata_directory)


def remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _is_worktree_metadata_valid(git: Git, directory: Path) -> bool:
    """Check the metadata in `directory`. An unreadable HEAD or commondir fails every `git fetch` and `worktree add`."""
    try:
        lock_path = directory / "locked"
        if lock_path.exists() and time.time() - lock_path.stat().st_mtime < _WORKTREE_CREATION_SECONDS:
            return True  # `git worktree add` is running in another process
        head_content, common_directory, git_file_path = (
            (directory / file_name).read_bytes() for file_name in ("HEAD", "commondir", "gitdir")
        )
    except OSError:
        return False
    if common_directory != b"../..\n" or not git_file_path.endswith(b"/.git\n"):
        return False
    if re.fullmatch(rb"[0-9a-f]{40}\n", head_content):
        return git.run_optional("cat-file", "-e", head_content.decode().strip()) is not None
    return head_content.startswith(b"ref: refs/")


def _is_repository_structure_valid(git: Git, git_directory: Path) -> bool:
    if not all(
        path.is_file() and path.stat().st_size for path in (git_directory / "config", git_directory / "info/exclude")
    ):
        return False
    # `rev-list` fails on an unreadable ref, HEAD or config, and on a ref's missing object. Worktrees are skipped,
    # because another process may be creating one. Other exit codes, as after a signal, do not indicate corruption.
    options = ("--quiet", "--objects", "--no-walk", "--single-worktree", "--all")
    return git.run_unchecked("rev-list", *options).exit_code != _GIT_FATAL_EXIT_CODE


def _are_object_checksums_valid(git_directory: Path) -> bool:
    """Verify the checksum of each object file that was written since the last successful call."""
    marker_path, pending_marker_path = git_directory / "objects-verified", git_directory / "objects-verified.pending"
    pending_marker_path.touch()
    verified_at_ns = marker_path.stat().st_mtime_ns if marker_path.exists() else 0
    try:
        are_checksums_valid = all(
            _is_checksum_valid(git_directory / "objects", relative_path)
            for relative_path in _iter_object_paths(git_directory, verified_at_ns)
        )
    except FileNotFoundError, NotADirectoryError, zlib.error:
        return False
    if are_checksums_valid:
        pending_marker_path.replace(marker_path)
    return are_checksums_valid


def _iter_object_paths(git_directory: Path, since_ns: int) -> Iterator[str]:
    for directory in filter(Path.is_dir, (git_directory / "objects").iterdir()):
        with os.scandir(directory) as entries:
            for entry in entries:
                relative_path = f"{directory.name}/{entry.name}"
                if (
                    _LOOSE_OBJECT.fullmatch(relative_path) or _PACK_FILE.fullmatch(relative_path)
                ) and entry.stat().st_ctime_ns >= since_ns:
                    yield relative_path


def _is_checksum_valid(objects_directory: Path, relative_path: str) -> bool:
    path, checksum = objects_directory / relative_path, hashlib.sha1(usedforsecurity=False)
    with path.open("rb") as file:
        if _LOOSE_OBJECT.fullmatch(relative_path):
            decompressor = zlib.decompressobj()
            while chunk := file.read(_CHUNK_BYTES):
                checksum.update(decompressor.decompress(chunk))
            return decompressor.eof and checksum.hexdigest() == relative_path.replace("/", "")
        remaining_bytes = path.stat().st_size - _CHECKSUM_BYTES
        while remaining_bytes > 0 and (chunk := file.read(min(remaining_bytes, _CHUNK_BYTES))):
            checksum.update(chunk)
            remaining_bytes -= len(chunk)
        return file.read() == checksum.digest()
