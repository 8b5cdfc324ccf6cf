"""The private clone in the cache directory. It has no remote, so nothing in it can be pushed."""

import os
import re
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from orchestrator.errors import SonarError, UsageError
from orchestrator.git.command import ISOLATED_ENVIRONMENT, Git, require_minimum_git_version
from orchestrator.git.integrity import remove_corrupt_git_directories
from orchestrator.git.network import strip_url_credentials
from orchestrator.git.patches import Change, FileVersion, Hunk, parse_hunks, parse_patch, split_patch_by_file
from orchestrator.git.repository import Repository, get_connection_environment
from orchestrator.git.worktree import Worktree

# Output of builds and test runs, excluded in case the repository's own .gitignore omits it.
_BUILD_OUTPUT_PATTERNS = """\
__pycache__/
*.pyc
*.egg-info/
.pytest_cache/
.ruff_cache/
.mypy_cache/
.coverage
node_modules/
.gradle/
.scannerwork/
target/
build/
/dist/
/out/
/coverage/
"""
_MAX_PATH_ARGUMENTS = 200


@dataclass(frozen=True)
class TemporaryIndex:
    """A temporary git index, in which patches are applied without a working tree."""

    git: Git

    def apply_patch(self, patch: bytes, *options: str) -> bool:
        return not self.git.run_unchecked("apply", "--cached", "--whitespace=nowarn", *options, stdin=patch).exit_code

    def write_files(self, file_versions: Mapping[str, FileVersion | None]) -> None:
        """Set the index entry of each path in `file_versions`. A value of None deletes the entry."""
        entries = []
        for path, file_version in file_versions.items():
            mode, content = (file_version.mode, file_version.content) if file_version else ("0", b"")
            object_id = self.git.get_output("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
            entries.append(f"{mode} {object_id}\t{path}\0")
        self.git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))

    def write_tree(self) -> str:
        return self.git.get_output("write-tree")


class Clone:
    def __init__(self, directory: Path, repository: Repository) -> None:
        self.directory = directory
        self.repository = repository
        self.git_directory = directory / "clone.git"
        self.git = Git(directory, {**ISOLATED_ENVIRONMENT, "GIT_DIR": str(self.git_directory)})
        self._worktree_lock = threading.Lock()

    def fetch_base(self) -> str:
        """Fetch the base branch and return its head commit."""
        branch = self.repository.branch
        try:
            return self.fetch_ref(self.repository.url, f"refs/heads/{branch}" if branch else "HEAD")
        except SonarError as error:
            message = strip_url_credentials(str(error))
            if "couldn't find remote ref" in message:
                missing_ref = f"branch {branch}" if branch else "commit on its default branch"
                raise UsageError(f"The repository has no {missing_ref}. Check REPO_BRANCH. ({message})") from None
            raise SonarError(
                f"Cannot fetch the base. Check the network and your git credentials. ({message})"
            ) from None

    def fetch_ref(self, url: str, ref: str) -> str:
        """Fetch `ref` from `url` and return its commit. Uses the user's git settings, for credentials and proxies."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with FileLock(self.directory / "fetch.lock"):
            remove_corrupt_git_directories(self.git, self.git_directory)
            self._ensure_repository_initialized()
            options = ("--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--update-shallow")
            (self.git_directory / "refs/sonar/fetched.lock").unlink(missing_ok=True)
            checkout = self.repository.checkout
            user_git = Git(
                self.directory,
                {
                    "GIT_DIR": str(self.git_directory),
                    **(get_connection_environment(checkout) if checkout else {}),
                },
            )
            # FETCH_HEAD would store `url`, including any password, in a file that agents can read.
            user_git("fetch", *options, "--no-write-fetch-head", "--", url, f"+{ref}:refs/sonar/fetched")
            return self.git.get_output("rev-parse", "refs/sonar/fetched^{commit}")

    def ensure_worktree(self, worktree_name: str, commit: str) -> Worktree:
        """Create the worktree if missing, and delete its stale lock files. Call once per run and `worktree_name`."""
        worktree_root, git_directory = self.directory / worktree_name, self.git_directory / "worktrees" / worktree_name
        with self._worktree_lock:
            if not ((git_directory / "index").exists() and (worktree_root / ".git").is_file()):
                for stale_directory in (worktree_root, git_directory):
                    shutil.rmtree(stale_directory, ignore_errors=True)
                self.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(worktree_root), commit)
        for lock_path in git_directory.glob("*.lock"):
            lock_path.unlink()
        return Worktree(worktree_root, git_directory, self.repository.subdirectory)

    def has_commit(self, commit: str) -> bool:
        return self.git.run_optional("cat-file", "-e", commit) is not None

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        return self.git.run_optional("merge-base", "--is-ancestor", ancestor, commit) is not None

    def create_commit(self, tree: str, parent: str) -> str:
        return self.git.get_output("commit-tree", tree, "-p", parent, "-m", "Work in progress")

    def get_tree(self, commit: str) -> str:
        return self.git.get_output("rev-parse", f"{commit}^{{tree}}")

    def apply_patches(self, commit: str, patches: Sequence[bytes], *options: str) -> str | None:
        """Return a child of `commit` with `patches` applied, or None if `git apply` with `options` fails."""
        if not patches:
            return commit
        with self.open_index(commit) as index:
            if not index.apply_patch(b"".join(patches), *options):
                return None
            return self.create_commit(index.write_tree(), commit)

    def apply_test_patches(self, commit: str, patches: Sequence[bytes | None]) -> str | None:
        """Like `apply_patches`, but skip each file that `commit` or an earlier patch has with the same content.

        `git apply --3way` is no alternative: even with `--cached`, it writes such a file to the working directory.
        """
        diffs = {(diff.path, diff.new_id): diff for patch in patches for diff in parse_patch(patch)}
        if not diffs:
            return commit
        paths = {path for path, _ in diffs}
        if len(paths) < len(diffs):  # `git apply` would let the last version of a new file replace the others.
            return None
        for path, (_, object_id) in self.list_files(commit, paths).items():
            diffs.pop((path, object_id), None)
        new_patches = [diff.format_text(diff.path) for diff in diffs.values()]
        return self.apply_patches(commit, new_patches) if diffs else self.create_commit(self.get_tree(commit), commit)

    @contextmanager
    def open_index(self, commit: str) -> Iterator[TemporaryIndex]:
        with self.git.open_temporary_index() as git:
            git("read-tree", commit)
            yield TemporaryIndex(git)

    def list_commits(
        self, commit: str, excluded_commits: Iterable[str], paths: Iterable[str], max_count: int
    ) -> list[str]:
        """Return up to `max_count` commits of `commit ^excluded_commits` that change `paths`, children first."""
        revisions = [commit, *(f"^{ancestor}" for ancestor in excluded_commits)]
        return self.git.get_output(
            "rev-list", "--topo-order", f"--max-count={max_count}", *revisions, "--", *paths
        ).split()

    def read_log_entries(self, *arguments: str) -> list[str]:
        """Return the NUL-separated output of `git log` with `arguments`, without commit headers."""
        return self.git.get_entries("log", "-z", "--format=", *arguments)

    def read_diff_entries(self, old_commit: str, new_commit: str, *options: str) -> list[str]:
        """Return the NUL-separated output of a recursive `git diff-tree` with `options`."""
        return self.git.get_entries("diff-tree", "-r", "-z", *options, old_commit, new_commit)

    def get_commit_time(self, commit: str) -> datetime:
        epoch_seconds = int(self.git.get_output("log", "-1", "--format=%ct", commit))
        return datetime.fromtimestamp(epoch_seconds, UTC).replace(tzinfo=None)

    def create_patch(self, old_commit: str, new_commit: str) -> bytes:
        return self.git(
            "diff-tree", "-r", "--patch", "--binary", "--full-index", "--no-renames", old_commit, new_commit
        )

    def get_hunks_by_path(self, old_commit: str, new_commit: str, paths: Collection[str]) -> dict[str, list[Hunk]]:
        """Return the hunks of each modified file in `paths`, by path and without context lines."""
        pathspecs = paths if len(paths) <= _MAX_PATH_ARGUMENTS else ()
        options = ("-r", "-z", "--raw", "--patch", "--text", "--unified=0", "--no-renames", "--diff-filter=M")
        raw_entries, _, patch = self.git("diff-tree", *options, old_commit, new_commit, "--", *pathspecs).partition(
            b"\0\0"
        )
        modified_paths = os.fsdecode(raw_entries).split("\0")[1::2]
        return {
            path: parse_hunks(file_patch)
            for path, file_patch in zip(modified_paths, split_patch_by_file(patch), strict=True)
        }

    def get_renamed_file_hunks(self, old_commit: str, old_path: str, new_commit: str, new_path: str) -> list[Hunk]:
        """Return the hunks between `old_path` and `new_path`, without context lines."""
        options = ("--text", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv")
        return parse_hunks(self.git("diff", *options, f"{old_commit}:{old_path}", f"{new_commit}:{new_path}"))

    def list_changed_paths(self, old_commit: str, new_commit: str) -> list[str]:
        return self.read_diff_entries(old_commit, new_commit, "--name-only", "--no-renames")

    def get_changes(self, old_commit: str, new_commit: str) -> list[Change]:
        fields = self.read_diff_entries(old_commit, new_commit, "--raw", "--no-renames")
        entries = [(path, *metadata[1:].split()[:4]) for metadata, path in zip(fields[::2], fields[1::2], strict=True)]
        blobs = iter(self.read_objects([object_id for entry in entries for object_id in entry[3:]]))
        return [
            Change(
                path,
                _get_content(old_mode, next(blobs)),
                _get_content(new_mode, next(blobs)),
                _parse_mode(old_mode),
                _parse_mode(new_mode),
            )
            for path, old_mode, new_mode, *_ in entries
        ]

    def read_files(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Return the contents of `paths` in `commit`. Omits symlinks, directories and paths outside the repository."""
        files = self.list_files(commit, paths)
        object_ids = {path: object_id for path, (mode, object_id) in files.items() if mode.startswith("100")}
        return dict(zip(object_ids, self.read_objects(list(object_ids.values())), strict=True))

    def list_paths(self, commit: str) -> list[str]:
        return self.git.get_entries("ls-tree", "-r", "-z", "--name-only", commit)

    def list_files(self, commit: str, paths: Iterable[str]) -> dict[str, tuple[str, str]]:
        """Return the mode and object id of each of `paths` that exists in `commit`."""
        requested_paths = set(paths)
        # git fails on a pathspec outside the repository, so in that case list all files and filter them here.
        are_valid_pathspecs = all(
            re.fullmatch(r"[^/.\0][^\0]*", path) and "/../" not in f"{path}/" for path in requested_paths
        )
        pathspecs = requested_paths if are_valid_pathspecs and len(requested_paths) <= _MAX_PATH_ARGUMENTS else ()
        files = {}
        for entry in self.git.get_entries("ls-tree", "-r", "-z", commit, "--", *pathspecs) if requested_paths else ():
            metadata, _, path = entry.partition("\t")
            if path in requested_paths:
                mode, _, object_id = metadata.split()
                files[path] = mode, object_id
        return files

    def read_versions(self, commit: str, paths: Iterable[str]) -> dict[str, FileVersion]:
        files = self.list_files(commit, paths)
        contents = self.read_objects([object_id for _, object_id in files.values()])
        return {path: FileVersion(*files[path], content) for path, content in zip(files, contents, strict=True)}

    def read_blobs(self, object_ids: Iterable[str]) -> dict[str, bytes]:
        """Return contents by object id, omitting the `object_ids` that are missing from the clone."""
        unique_ids = list(set(object_ids) - {""})
        return {
            object_id: content
            for object_id, content in zip(unique_ids, self.read_objects(unique_ids), strict=True)
            if content or FileVersion.from_content("", b"", len(object_id)).object_id == object_id
        }

    def read_objects(self, object_ids: list[str]) -> list[bytes]:
        """Return the content of each of `object_ids`, which is empty for a missing object."""
        if not object_ids:
            return []
        output = self.git("cat-file", "--batch", stdin="\n".join(object_ids).encode() + b"\n")
        contents, offset = [], 0
        for _ in object_ids:
            header_end = output.index(b"\n", offset)
            size_field = output[offset:header_end].split()[-1]
            size_bytes = int(size_field) if size_field.isdigit() else -1  # "missing"
            contents.append(output[header_end + 1 : header_end + 1 + size_bytes])
            offset = header_end + size_bytes + 2
        return contents

    def _ensure_repository_initialized(self) -> None:
        exclude_path = self.git_directory / "info" / "exclude"
        if not exclude_path.exists():
            require_minimum_git_version(self.git)
            self.git("init", "--quiet", "--bare", "--template=")
            self.git("config", "gc.auto", "0")
            self.git("config", "core.excludesFile", os.devnull)
            exclude_path.parent.mkdir(exist_ok=True)
            exclude_path.write_text(_BUILD_OUTPUT_PATTERNS)


def _parse_mode(mode: str) -> str | None:
    return None if mode == "000000" else mode


def _get_content(mode: str, content: bytes) -> bytes | None:
    return None if _parse_mode(mode) is None else content
