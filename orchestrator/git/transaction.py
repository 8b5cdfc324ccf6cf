"""The only code that changes a user's working tree, index or branch: a journaled transaction over their checkouts.

1. The journal names a staging directory for each checkout, which receives the new files.
2. Under `index.lock`, each new file is swapped with the user's file, which thereby becomes its own backup.
3. For a commit, the hooks run on a copy of the index, and the branch is moved with a compare-and-swap.

`_resolve_transaction` then completes or rolls back, based only on the state on disk. The same code therefore handles an
error, a signal and, in the next command, a SIGKILL. Restoring a file is a rename, which needs no free disk space.
"""

import hashlib
import json
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator import process
from orchestrator.errors import SonarError
from orchestrator.git import commits
from orchestrator.git.checkout import (
    CLEANUP_TIMEOUT_SECONDS,
    Checkout,
    Update,
    create_checkout_git,
    create_concurrent_change_error,
)
from orchestrator.git.command import Git
from orchestrator.git.files import (
    FileState,
    create_file,
    link_or_copy_file,
    read_file_state,
    recover_interrupted_swap,
    swap_files,
    write_file_atomically,
)
from orchestrator.git.line_merge import merge_lines
from orchestrator.process.signals import DeferredSignals

_log = logging.getLogger(__name__)

type Precondition = Callable[[], AbstractContextManager[object]]


def apply_updates(journal_path: Path, updates: Sequence[Update], precondition: Precondition = nullcontext) -> None:
    """Apply all of `updates` or none. The context manager `precondition` wraps each write, and raises to cancel."""
    with _create_journal_lock(journal_path), DeferredSignals() as signals:
        _recover_journaled_transaction(journal_path)
        areas = [_StagingArea.from_checkout(update.checkout) for update in updates]
        area_update_pairs = list(zip(areas, updates, strict=True))
        commit_pairs = [(area, update) for area, update in area_update_pairs if update.commit_message is not None]
        write_file_atomically(journal_path, json.dumps([area.to_journal_entry() for area in areas]).encode())
        try:
            with signals.allow_interrupt():
                for area, update in area_update_pairs:
                    area.stage_files(update)
            with precondition(), signals.allow_interrupt():
                for area, update in area_update_pairs:
                    area.install_files(update)
            with signals.allow_interrupt(), process.allow_cleanup(CLEANUP_TIMEOUT_SECONDS):
                for area, update in commit_pairs:
                    area.create_commit(update)
            if commit_pairs:
                with precondition():
                    for area, update in commit_pairs:
                        area.update_branch_ref(update)
        except BaseException:
            if not _resolve_transaction(journal_path, areas):
                raise
        else:
            _resolve_transaction(journal_path, areas)
    with process.allow_cleanup(CLEANUP_TIMEOUT_SECONDS):
        for area, _ in commit_pairs:
            area.run_post_commit_hook()


def recover_transaction(journal_path: Path) -> None:
    """Complete or roll back the transaction of a killed process. Do nothing if its process still owns the lock."""
    with suppress(Timeout), _create_journal_lock(journal_path).acquire(blocking=False), DeferredSignals():
        _recover_journaled_transaction(journal_path)


def _create_journal_lock(journal_path: Path) -> FileLock:
    return FileLock(f"{journal_path}.lock")


def _recover_journaled_transaction(journal_path: Path) -> None:
    if journal_path.exists():
        entries = json.loads(journal_path.read_bytes())
        areas = [_StagingArea.from_journal_entry(entry) for entry in entries]
        checkout_roots = [str(area.checkout_root) for area in areas if area.read_manifest()]
        recovery_result = "completed" if _resolve_transaction(journal_path, areas) else "rolled back"
        if checkout_roots:
            _log.warning(f"An interrupted `sonar apply` in {', '.join(checkout_roots)} was {recovery_result}.")


def _resolve_transaction(journal_path: Path, areas: Sequence[_StagingArea]) -> bool:
    """Complete or roll back `areas`, and return whether they were committed. Idempotent steps are retried once."""
    try:
        is_committed = _run_with_retry(partial(_complete_or_roll_back_updates, areas))
        for area in reversed(areas):
            _run_with_retry(area.remove_files)
    except (OSError, SonarError) as error:
        raise SonarError(
            f"Cannot complete or roll back `sonar apply`: {error}. After you fix that, the next sonar command retries. "
            f"Your original files are in {', '.join(str(area.directory) for area in areas)}."
        ) from None
    with suppress(OSError):  # A journal whose directories are deleted has no effect.
        journal_path.unlink()
    return is_committed


def _run_with_retry[T](operation: Callable[[], T]) -> T:
    with suppress(OSError, SonarError):
        return operation()
    return operation()


def _complete_or_roll_back_updates(areas: Sequence[_StagingArea]) -> bool:
    committed_path = areas[0].directory / "committed"
    manifests = [(area, manifest) for area in areas if (manifest := area.read_manifest())]
    is_committed = committed_path.exists() or (
        len(manifests) == len(areas) and all(area.is_update_applied(manifest) for area, manifest in manifests)
    )
    if is_committed:
        # A rename records the outcome without needing disk space. The first directory is deleted last.
        if not committed_path.exists():
            (areas[0].directory / "pending").rename(committed_path)
        for area, manifest in manifests:
            area.complete_update(manifest)
    else:
        for area, manifest in manifests:
            area.roll_back_update(manifest)
    return is_committed


@dataclass(frozen=True, slots=True)
class _Manifest:
    """Describes a staging directory. It is written only after all staged files are complete."""

    ref: str
    head: str
    paths: list[str]
    new_directories: list[str]
    index_digest: str | None  # SHA-256 of the user's index; None if there is nothing to commit
    commit: str | None = None


@dataclass(frozen=True)
class _StagingArea:
    """For the file at index N, `N.new` is its new state, and `N.swap` is the state that is not in the working tree."""

    checkout_root: Path
    git_directory: Path
    directory: Path
    is_recovery: bool = False  # If true, the user may have modified the checkout since the process was killed.

    @classmethod
    def from_checkout(cls, checkout: Checkout) -> _StagingArea:
        # A rename cannot cross file systems, and a linked worktree and its git directory may be on different ones.
        is_same_device = checkout.git_directory.stat().st_dev == checkout.root.stat().st_dev
        parent_directory = checkout.git_directory if is_same_device else checkout.root
        return cls(checkout.root, checkout.git_directory, parent_directory / f"sonar-apply-{secrets.token_hex(4)}")

    @classmethod
    def from_journal_entry(cls, entry: list[str]) -> _StagingArea:
        checkout_root, git_directory, directory = map(Path, entry)
        return cls(checkout_root, git_directory, directory, is_recovery=True)

    def to_journal_entry(self) -> list[str]:
        return [str(self.checkout_root), str(self.git_directory), str(self.directory)]

    def stage_files(self, update: Update) -> None:
        self.directory.mkdir()
        (self.directory / ".gitignore").write_text("*\n")
        (self.directory / "pending").touch()
        paths = [path for path, state in update.files.items() if state != update.snapshot.files[path]]
        for file_index, path in enumerate(paths):
            create_file(self._get_staged_path(file_index, "new"), update.files[path])
            create_file(self._get_staged_path(file_index, "swap"), update.files[path])
            with suppress(OSError):  # Only root can change the owner, and a new file has none to keep.
                file_stat = (self.checkout_root / path).lstat()
                os.lchown(self._get_staged_path(file_index, "swap"), file_stat.st_uid, file_stat.st_gid)
        if not self._lock_index():
            raise SonarError(
                f"{self._lock_path} exists, so nothing was changed. Wait for the git command that is running there, "
                "or delete the file if there is none."
            )
        Checkout(self.checkout_root).require_unchanged_snapshot(update.snapshot)
        parents = {parent for path in paths for parent in Path(path).parents}
        new_directories = sorted(
            (str(parent) for parent in parents if not (self.checkout_root / parent).exists()), reverse=True
        )
        index_digest = None if update.commit_message is None else self._hash_index()
        self._write_manifest(_Manifest(update.snapshot.ref, update.snapshot.head, paths, new_directories, index_digest))

    def install_files(self, update: Update) -> None:
        for file_index, path in enumerate(self._require_manifest().paths):
            if not self._swap_file_if_unchanged(
                self._get_staged_path(file_index, "swap"), path, update.snapshot.files[path]
            ):
                raise create_concurrent_change_error(path, self.checkout_root)

    def create_commit(self, update: Update) -> None:
        commits.prepare_index(self._git, self.git_directory, update, self._new_index_path)
        commit = commits.create_commit(self._git, self.git_directory, update, self._new_index_path, self.directory)
        self._write_manifest(replace(self._require_manifest(), commit=commit))

    def update_branch_ref(self, update: Update) -> None:
        manifest, checkout = self._require_manifest(), Checkout(self.checkout_root)
        if checkout.get_ref() != manifest.ref or checkout.get_operation():
            raise create_concurrent_change_error("HEAD", self.checkout_root)
        subject = (update.commit_message or "").partition("\n")[0]
        arguments = (manifest.ref, str(manifest.commit), manifest.head)
        self._git("update-ref", "--no-deref", "-m", f"commit: {subject}", *arguments)

    def run_post_commit_hook(self) -> None:
        with suppress(SonarError, OSError):  # As in git, this hook cannot affect the outcome.
            commits.run_hook(self._git, "post-commit")

    def read_manifest(self) -> _Manifest | None:
        return self._require_manifest() if self._manifest_path.exists() else None

    def is_update_applied(self, manifest: _Manifest) -> bool:
        if manifest.index_digest is None:
            return all(self._is_file_installed(file_index, path) for file_index, path in enumerate(manifest.paths))
        return manifest.commit is not None and self._is_ancestor(manifest.commit, manifest.ref)

    def complete_update(self, manifest: _Manifest) -> None:
        if manifest.commit and self._new_index_path.exists():
            checkout = Checkout(self.checkout_root)
            if self._lock_index() and self._hash_index() == manifest.index_digest:
                self._new_index_path.replace(self.git_directory / "index")
            elif checkout.get_ref() == manifest.ref:
                # The user deleted the lock and changed the index, so only the entries that are still stale are set.
                self._unlock_index()
                stale_paths = set(manifest.paths) - checkout.list_staged_paths(manifest.head)
                commits.copy_index_entries(self._git, manifest.head, "HEAD", stale_paths)
        for path in manifest.paths:
            if not os.path.lexists(self.checkout_root / path):
                self._remove_empty_directories([str(parent) for parent in Path(path).parents[:-1]])

    def roll_back_update(self, manifest: _Manifest) -> None:
        git = self._git
        if manifest.commit and self.is_update_applied(manifest) and self._is_ancestor(manifest.ref, manifest.commit):
            git("update-ref", "--no-deref", "-m", "sonar: roll back", manifest.ref, manifest.head, manifest.commit)
        options = ("-r", "-z", "--name-only", "--no-renames")
        committed_paths = set(git.get_entries("diff-tree", *options, manifest.head, "HEAD") if self.is_recovery else ())
        for file_index, path in enumerate(manifest.paths):
            if path not in committed_paths:
                self._restore_file(file_index, path)
        self._remove_empty_directories(manifest.new_directories)

    def remove_files(self) -> None:
        self._manifest_path.unlink(missing_ok=True)
        self._new_index_path.unlink(missing_ok=True)
        self._lock_token_path.unlink(missing_ok=True)
        self._unlock_index()
        if self.directory.exists():
            shutil.rmtree(self.directory)

    def _restore_file(self, file_index: int, path: str) -> None:
        swap_path, installed_state = (
            self._get_staged_path(file_index, "swap"),
            read_file_state(self._get_staged_path(file_index, "new")),
        )
        if not self._is_file_installed(file_index, path):
            # Creating a file requires a link and an unlink, between which it exists under both names.
            with suppress(FileNotFoundError):
                if os.path.samestat(swap_path.lstat(), (self.checkout_root / path).lstat()):
                    (self.checkout_root / path).unlink()
            return
        while not self._swap_file_if_unchanged(swap_path, path, installed_state):
            if self._revert_edited_file(file_index, path):
                return

    def _revert_edited_file(self, file_index: int, path: str) -> bool:
        """Revert the patch in `path`, which the user or a hook has edited. Return False if it is edited again."""
        original_state, installed_state = (
            read_file_state(self._get_staged_path(file_index, suffix)) for suffix in ("swap", "new")
        )
        current_state = read_file_state(self.checkout_root / path)
        if current_state == original_state:
            return True
        if not (
            original_state
            and installed_state
            and current_state
            and original_state.is_regular
            and current_state.is_regular
        ):
            self._report_concurrent_edit(path, "was not restored", "original", original_state)
            return True
        # A formatter's rewrite of the patch's own lines is reverted with them.
        merge_result = merge_lines(
            installed_state.content, current_state.content, original_state.content, overwrite=not self.is_recovery
        )
        if merge_result.has_overwrites:
            self._report_concurrent_edit(
                path, "has the patch's lines reverted, and other edits kept", "edited", current_state
            )
        elif merge_result.has_conflicts:
            self._report_concurrent_edit(
                path, "was kept, but may still contain a part of the patch", "original", original_state
            )
        else:
            self._report_concurrent_edit(path, "contains that edit, but not the patch", "original", None)
        merged_path = self._get_staged_path(file_index, f"merged-{secrets.token_hex(4)}")
        create_file(
            merged_path,
            FileState(
                merge_result.content,
                original_state.mode if current_state.mode == installed_state.mode else current_state.mode,
            ),
        )
        return self._swap_file_if_unchanged(merged_path, path, current_state)

    def _report_concurrent_edit(
        self, path: str, rollback_result: str, backup_label: str, backup_state: FileState | None
    ) -> None:
        message = f"{path} was edited during `sonar apply`, and {rollback_result}."
        if backup_state:
            backup_path = self.git_directory / "sonar-backups" / secrets.token_hex(4) / path
            backup_path.parent.mkdir(parents=True)
            create_file(backup_path, backup_state)
            message += f" The {backup_label} version is in {backup_path}."
        with suppress(OSError):  # After SIGHUP there is no terminal.
            _log.warning(message)

    def _swap_file_if_unchanged(self, private_path: Path, path: str, expected_state: FileState | None) -> bool:
        target_path = self.checkout_root / path
        if read_file_state(target_path) != expected_state:
            return False
        swap_files(private_path, target_path)
        if read_file_state(private_path) == expected_state:
            return True
        swap_files(private_path, target_path)  # The file was written after the comparison.
        return False

    def _is_ancestor(self, ancestor: str, commit: str) -> bool:
        """Return whether `ancestor` is an ancestor of `commit`.

        Only git's exit code is used, because capturing output needs disk space.
        """
        return not self._git.run_unchecked("merge-base", "--is-ancestor", ancestor, commit).exit_code

    def _is_file_installed(self, file_index: int, path: str) -> bool:
        recover_interrupted_swap(self._get_staged_path(file_index, "swap"), self.checkout_root / path)
        return read_file_state(self._get_staged_path(file_index, "swap")) != read_file_state(
            self._get_staged_path(file_index, "new")
        )

    def _remove_empty_directories(self, paths: Sequence[str]) -> None:
        for path in paths:
            directory = self.checkout_root / path
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if not (directory.is_mount() or any(directory.iterdir())):
                    directory.rmdir()

    def _lock_index(self) -> bool:
        """Acquire `index.lock`. It contains `directory`, so that recovery never deletes another process's lock."""
        if not self._owns_index_lock():
            self._lock_token_path.write_bytes(bytes(self.directory))
            with suppress(FileExistsError):
                link_or_copy_file(self._lock_token_path, self._lock_path)
            self._lock_token_path.unlink()
        return self._owns_index_lock()

    def _unlock_index(self) -> None:
        if self._owns_index_lock():
            self._lock_path.unlink()

    def _owns_index_lock(self) -> bool:
        lock = read_file_state(self._lock_path)
        return lock is not None and lock.content == bytes(self.directory)

    def _hash_index(self) -> str:
        return hashlib.sha256((self.git_directory / "index").read_bytes()).hexdigest()

    def _require_manifest(self) -> _Manifest:
        return _Manifest(**json.loads(self._manifest_path.read_bytes()))

    def _write_manifest(self, manifest: _Manifest) -> None:
        write_file_atomically(self._manifest_path, json.dumps(asdict(manifest)).encode())

    def _get_staged_path(self, file_index: int, suffix: str) -> Path:
        return self.directory / f"{file_index}.{suffix}"

    @property
    def _git(self) -> Git:
        return create_checkout_git(self.checkout_root)

    @property
    def _manifest_path(self) -> Path:
        return self.directory / "manifest.json"

    @property
    def _lock_path(self) -> Path:
        return self.git_directory / "index.lock"

    @property
    def _lock_token_path(self) -> Path:
        return self.git_directory / f"{self.directory.name}.token"

    @property
    def _new_index_path(self) -> Path:
        return self.git_directory / f"{self.directory.name}.index"
