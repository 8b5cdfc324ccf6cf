"""Reads the user's checkout with their git settings, and computes the files that result from applying a patch."""

import os
import shlex
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from orchestrator import process
from orchestrator.errors import SonarError, UsageError
from orchestrator.git.command import Git
from orchestrator.git.files import FileState, read_file_state
from orchestrator.git.line_merge import merge_lines
from orchestrator.git.repository import Repository

# On SIGINT git removes its lock files, and pre-commit and lint-staged restore the unstaged edits that they stashed.
CLEANUP_TIMEOUT_SECONDS = 15
_PATCH_OPTIONS = ("--patch", "--binary", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv")
_OPERATIONS_IN_PROGRESS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
# A temporary index must list and rehash every file, regardless of the user's index settings.
_TEMPORARY_INDEX_OPTIONS = tuple(
    argument
    for name in ("core.sparseCheckout", "core.splitIndex", "core.ignoreStat", "core.fsmonitor", "core.safecrlf")
    for argument in ("-c", f"{name}=false")
)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The state of a checkout on which a patch to `files` depends."""

    ref: str  # the current branch, or HEAD if it is detached
    head: str
    operation: str | None  # a merge, cherry-pick or revert in progress
    files: dict[str, FileState | None]
    staged_paths: frozenset[str]  # paths whose index entries differ from `head`
    index_flags: dict[str, str]  # by path: assume-unchanged or skip-worktree


@dataclass(frozen=True, slots=True)
class Update:
    """The new state of `files` in `checkout`. It is valid only while `snapshot` matches the checkout."""

    checkout: Checkout
    snapshot: Snapshot
    tree: str  # the head commit's tree with the new files
    files: dict[str, FileState | None]
    commit_message: str | None  # None leaves the files uncommitted


class Checkout:
    def __init__(self, root_directory: Path) -> None:
        self.root = root_directory
        self._git = create_checkout_git(root_directory)

    @classmethod
    def from_repository(cls, repository: Repository) -> Checkout:
        if repository.checkout is None:
            raise UsageError("This command needs a local checkout. Clone the repository, and set REPO_PATH to it.")
        return cls(repository.checkout)

    @cached_property
    def git_directory(self) -> Path:
        return Path(self._git.get_output("rev-parse", "--absolute-git-dir"))

    def get_ref(self) -> str:
        return self._git.run_optional("symbolic-ref", "--quiet", "HEAD") or "HEAD"

    def get_operation(self) -> str | None:
        return next(
            (
                operation
                for file_name, operation in _OPERATIONS_IN_PROGRESS.items()
                if (self.git_directory / file_name).exists()
            ),
            None,
        )

    def list_staged_paths(self, commit: str) -> set[str]:
        options = ("--cached", "-z", "--name-only", "--no-renames", "--ita-visible-in-index")
        return set(self._git.get_entries("diff-index", *options, commit, "--"))

    def create_snapshot(self, paths: Iterable[str]) -> Snapshot:
        file_states = {path: read_file_state(self.root / path) for path in paths}
        head_commit = self._git.get_output("rev-parse", "HEAD")
        index_flags = {
            entry[2:]: "skip-worktree" if entry[0] in "Ss" else "assume-unchanged"
            for entry in self._git.get_entries("ls-files", "-z", "-v")
            if entry[0] in "Ssh" and entry[2:] in file_states
        }
        staged_paths = frozenset(self.list_staged_paths(head_commit) & file_states.keys())
        return Snapshot(self.get_ref(), head_commit, self.get_operation(), file_states, staged_paths, index_flags)

    def require_unchanged_snapshot(self, snapshot: Snapshot) -> None:
        current_snapshot = self.create_snapshot(snapshot.files)
        if current_snapshot == snapshot:
            return
        edited_paths = [path for path, state in snapshot.files.items() if current_snapshot.files[path] != state]
        if (current_snapshot.ref, current_snapshot.head, current_snapshot.operation) != (
            snapshot.ref,
            snapshot.head,
            snapshot.operation,
        ):
            subject = "HEAD"
        else:
            subject = ", ".join(edited_paths[:5]) or "The index"
        raise create_concurrent_change_error(subject, self.root)

    def require_patchable_files(self, snapshot: Snapshot, *, will_commit: bool) -> None:
        if will_commit and snapshot.operation:
            raise SonarError(
                f"A {snapshot.operation} is in progress in {self.root}, so nothing was changed. "
                "Finish or abort it first."
            )
        for path, state in snapshot.files.items():
            index_flag, directory = snapshot.index_flags.get(path), PurePosixPath(path).parent
            if (self.root / directory).resolve() != self.root.resolve() / directory:
                raise SonarError(f"{directory} resolves through a symlink in {self.root}, so nothing was changed.")
            if index_flag == "skip-worktree" and state is None:
                raise SonarError(
                    f"{path} is outside the sparse checkout in {self.root}, so nothing was changed. "
                    f"Run `git sparse-checkout add {shlex.quote(str(directory) if directory.name else path)}` there."
                )
            # `git status` and `git add` would skip the patched file.
            if index_flag and (not will_commit or self.diff_files(snapshot.head, [path])):
                raise SonarError(
                    f"{path} is marked {index_flag}, which hides its uncommitted changes from git, "
                    "so nothing was changed. "
                    f"Run `git update-index --no-{index_flag} {shlex.quote(path)}` in {self.root}."
                )

    def diff_files(self, commit: str, paths: Iterable[str]) -> bytes:
        """Return the patch from `commit` to `paths` in the working tree, whether they are tracked or not."""
        with self._open_temporary_index(commit, paths) as git:
            return git(*_TEMPORARY_INDEX_OPTIONS, "diff-index", "--cached", *_PATCH_OPTIONS, commit, "--")

    def plan_update(self, snapshot: Snapshot, patch: bytes, commit_message: str | None = None) -> Update:
        """Compute the result of `patch`, writing only git objects. `snapshot` must cover the files of `patch`."""
        with self._open_temporary_index(snapshot.head, snapshot.files) as git:
            old_tree = git.get_output(*_TEMPORARY_INDEX_OPTIONS, "write-tree")
            old_files = _render_files(git, snapshot.files)
            options = ("--cached", "--whitespace=nowarn", "--no-ignore-whitespace")
            result = git.run_unchecked(*_TEMPORARY_INDEX_OPTIONS, "apply", *options, stdin=patch)
            if result.exit_code:
                raise SonarError(
                    f"The patches do not apply in {self.root}, so nothing was changed: {result.get_output_tail()}"
                )
            tree = git.get_output(*_TEMPORARY_INDEX_OPTIONS, "write-tree")
            paths = git.get_entries("diff-tree", "-r", "-z", "--name-only", "--no-renames", old_tree, tree)
            new_files = _render_files(git, paths)
        files = {path: _merge_file(path, old_files[path], snapshot.files[path], new_files[path]) for path in paths}
        return Update(self, snapshot, tree, files, commit_message)

    @contextmanager
    def create_worktree(
        self, directory: Path, branch: str, commit: str, *, source_repository: Path
    ) -> Iterator[Checkout]:
        """Create a worktree at `directory` on a new `branch`, and remove both again on an exception.

        `commit` is fetched from `source_repository` if the user's repository lacks it.
        """
        if self._git.run_optional("rev-parse", "--verify", f"refs/heads/{branch}"):
            raise SonarError(f"The branch {branch} exists and may contain your work. Rename or delete it first.")
        if self._git.run_optional("cat-file", "-e", commit) is None:
            self._git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", str(source_repository), commit)
        try:
            with process.allow_cleanup(CLEANUP_TIMEOUT_SECONDS):
                self._git("worktree", "add", "--quiet", "-b", branch, str(directory), commit)
            yield Checkout(directory)
        except BaseException:
            # Without --force, so that git keeps a worktree that the user has already edited.
            self._git.run_unchecked("worktree", "remove", str(directory))
            if not (directory / ".git").exists():
                self._git.run_unchecked("update-ref", "-d", f"refs/heads/{branch}", commit)
            raise

    @contextmanager
    def _open_temporary_index(self, commit: str, paths: Iterable[str]) -> Iterator[Git]:
        """Yield a `Git` whose index has the tree of `commit`, with `paths` updated from the working tree."""
        with self._git.open_temporary_index() as git:
            git(*_TEMPORARY_INDEX_OPTIONS, "read-tree", commit)
            git(
                *_TEMPORARY_INDEX_OPTIONS, "update-index", "--add", "--remove", "-z", "--stdin", stdin=join_paths(paths)
            )
            yield git


def create_checkout_git(checkout_root: Path) -> Git:
    """Return a `Git` for `checkout_root` with glob pathspecs, because the user's hooks inherit its environment."""
    return Git(checkout_root, {"GIT_LITERAL_PATHSPECS": "0"})


def create_concurrent_change_error(subject: str, checkout_root: Path) -> SonarError:
    return SonarError(
        f"{subject} changed in {checkout_root} while the command ran, so nothing was applied. Run it again."
    )


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _render_files(git: Git, paths: Iterable[str]) -> Mapping[str, FileState | None]:
    """Return `paths` as git would check them out of the index, with the user's line endings and smudge filters."""
    paths = list(paths)
    indexed_paths = set(git.get_entries(*_TEMPORARY_INDEX_OPTIONS, "ls-files", "-z")).intersection(paths)
    with tempfile.TemporaryDirectory(prefix="sonar-apply-") as directory:
        options = (f"--prefix={directory}/", "-z", "--stdin")
        git(*_TEMPORARY_INDEX_OPTIONS, "checkout-index", *options, stdin=join_paths(indexed_paths))
        return {path: read_file_state(Path(directory, path)) for path in paths}


def _merge_file(
    path: str, old_state: FileState | None, local_state: FileState | None, new_state: FileState | None
) -> FileState | None:
    """Merge `old_state` to `new_state` into `local_state`, keeping its mode, line endings and filtered content."""
    if not (old_state and local_state and new_state and local_state.is_regular and new_state.is_regular):
        return new_state
    mode = local_state.mode
    if (old_state.mode ^ new_state.mode) & stat.S_IXUSR:
        mode = mode | (mode & 0o444) >> 2 if new_state.mode & stat.S_IXUSR else mode & ~0o111
    if local_state.content == old_state.content:
        return FileState(new_state.content, mode)
    merge_result = merge_lines(old_state.content, local_state.content, new_state.content)
    if merge_result.has_conflicts:
        raise SonarError(
            f"The patch changes lines of {path} that have local content which a git filter removes, "
            "so nothing was changed. Edit the file manually: `sonar diff KEY` prints the patch."
        )
    return FileState(merge_result.content, mode)
