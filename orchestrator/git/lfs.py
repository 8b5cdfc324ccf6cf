"""Replaces Git LFS pointers in a worktree with their content.

No LFS filter is configured. The files are marked skip-worktree, so that no patch includes their content.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import SonarError
from orchestrator.git.command import Git

_POINTER = re.compile(rb"version https://\S+/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_MAX_POINTER_BYTES = 1024


@dataclass(slots=True)
class LfsFile:
    path: Path
    object_path: Path  # the object in an LFS store
    modified_ns: int = 0

    def restore_content(self) -> None:
        """Copy `object_path` to `path` again if a test or an agent has modified or deleted the file."""
        if self.path.is_file() and self.path.stat().st_mtime_ns == self.modified_ns:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path.is_symlink():
            self.path.unlink()
        shutil.copyfile(self.object_path, self.path)
        self.modified_ns = self.path.stat().st_mtime_ns


def find_object_store(repository_path: Path) -> Path | None:
    """Return the LFS object directory of `repository_path`, or None if it is not a git repository."""
    git = Git(repository_path)
    common_directory = git.run_optional("rev-parse", "--git-common-dir") if repository_path.is_dir() else None
    if common_directory is None:
        return None
    return (
        repository_path / common_directory / (git.run_optional("config", "--path", "lfs.storage") or "lfs") / "objects"
    )


def check_out_files(
    git: Git, stores: Sequence[Path], download_objects: Callable[[], str] | None = None
) -> list[LfsFile]:
    """Copy each LFS file's content from `stores` into the worktree of `git`. Raise if an object is unavailable.

    If an object is missing, `download_objects` is called. It must write to `stores` and return any error output.
    """
    is_skipped = os.environ.get("GIT_LFS_SKIP_SMUDGE", "").lower() in ("1", "true")
    object_ids = {} if is_skipped else _read_pointers(git)
    _mark_skip_worktree(git, set(object_ids))
    object_paths = {path: _find_object(stores, object_id) for path, object_id in object_ids.items()}
    download_error = download_objects() if download_objects and not all(object_paths.values()) else ""
    lfs_files = []
    for path, object_id in object_ids.items():
        object_path = object_paths[path] or _find_object(stores, object_id)
        if object_path is None:
            raise SonarError(
                f"The Git LFS content of {path} is not available, so tests would read its pointer file. Run "
                "`git lfs pull` in your checkout and its submodules, or export GIT_LFS_SKIP_SMUDGE=1 if no test "
                f"reads an LFS file. {download_error}".rstrip()
            )
        lfs_file = LfsFile(git.cwd / path, object_path)
        if _matches_object_id(lfs_file.path, object_id):
            lfs_file.modified_ns = lfs_file.path.stat().st_mtime_ns
        lfs_file.restore_content()
        lfs_files.append(lfs_file)
    return lfs_files


def _read_pointers(git: Git) -> dict[str, str]:
    """Return LFS object ids by path. Omits files that were committed without the LFS filter."""
    entries = git.with_env(GIT_LITERAL_PATHSPECS="0").get_entries(
        "ls-files", "--stage", "-z", "--", ":(attr:filter=lfs)"
    )
    blob_ids = {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith("100")}
    if not blob_ids:
        return {}
    sizes = git.get_output(
        "cat-file", "--batch-check=%(objectsize)", stdin="\n".join(blob_ids.values()).encode()
    ).split()
    candidate_sizes = {
        path: int(size) for path, size in zip(blob_ids, sizes, strict=True) if int(size) <= _MAX_POINTER_BYTES
    }
    output = git("cat-file", "--batch=", stdin="\n".join(blob_ids[path] for path in candidate_sizes).encode())
    object_ids, offset = {}, 0
    for path, size in candidate_sizes.items():  # Each blob is printed between two newlines.
        if pointer := _POINTER.fullmatch(output[offset + 1 : offset + 1 + size]):
            object_ids[path] = pointer[1].decode()
        offset += size + 2
    return object_ids


def _mark_skip_worktree(git: Git, paths: set[str]) -> None:
    marked_paths = {entry[2:] for entry in git.get_entries("ls-files", "-t", "-z") if entry.startswith("S ")}
    if obsolete_paths := marked_paths - paths:
        stdin = os.fsencode("\0".join(obsolete_paths))
        git("update-index", "--no-skip-worktree", "-z", "--stdin", stdin=stdin)
        git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=stdin)
    if paths - marked_paths:
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=os.fsencode("\0".join(paths - marked_paths)))


def _find_object(stores: Sequence[Path], object_id: str) -> Path | None:
    candidates = (store / object_id[:2] / object_id[2:4] / object_id for store in stores)
    return next((path for path in candidates if _matches_object_id(path, object_id)), None)


def _matches_object_id(path: Path, object_id: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == object_id
