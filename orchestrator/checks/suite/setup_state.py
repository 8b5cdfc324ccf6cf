"""Decides whether the output of a setup is valid for the tree in a worktree's index.

It is valid only if every tracked file that the setup read is unchanged, and the output is unmodified.
Reads are observed through access times. Where the file system records none, every tracked file counts as read.
"""

import hashlib
import json
import os
import posixpath
import re
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from orchestrator.git.worktree import Worktree

# Manifests always count as inputs: a package manager may skip reading them when its own cache is current.
_MANIFEST = re.compile(
    r"(?:^|/)(?:package(?:-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-(?:lock|workspace)\.yaml"
    r"|pyproject\.toml|setup\.cfg|[^/]*requirements.*\.txt|(?:poetry|uv|Pipfile|Gemfile|Cargo|composer)\.lock"
    r"|pom\.xml|[^/]*\.gradle(?:\.kts)?|libs\.versions\.toml|go\.(?:mod|sum)|[^/]*\.csproj)$"
)
_GIT_LINK = ".git"
# Git commands that hook installers and version plugins run. They read no file content from the object database.
_GIT_METADATA_COMMANDS = frozenset({"config", "rev-parse", "describe", "symbolic-ref", "branch", "tag", "remote"})


@dataclass(frozen=True, slots=True)
class IndexEntry:
    path: str
    metadata: str  # status tag, mode and object id

    @property
    def is_observable(self) -> bool:
        """Whether reads can be observed. Symbolic links, submodules and LFS files always count as inputs instead."""
        return self.metadata.startswith("H 100")


class SetupInputs(BaseModel):
    is_whole_tree: bool = False
    read_files: frozenset[str] = frozenset()
    listed_directories: frozenset[str] = frozenset()

    def compute_fingerprint(self, command: str, entries: Sequence[IndexEntry]) -> str:
        contents = [(entry.path, entry.metadata) for entry in entries if self.includes_entry(entry)]
        paths = {entry.path for entry in entries} | _list_directories(entries) if self.listed_directories else set()
        listed_paths = sorted(path for path in paths if posixpath.dirname(path) in self.listed_directories)
        return compute_digest(command, contents, listed_paths)

    def includes_entry(self, entry: IndexEntry) -> bool:
        is_observed = self.is_whole_tree or entry.path in self.read_files
        return is_observed or not entry.is_observable or _MANIFEST.search(entry.path) is not None


class SetupState(BaseModel):
    inputs: SetupInputs
    output_modified_ns: int  # the mtime of the newest output file
    output_digest: str

    def restore_output(self, worktree: Worktree) -> bool:
        """Deletes files that were added to the output after the setup, such as incremental build caches.

        Returns False if a file of the output was modified or deleted, which only a new setup can undo.
        """
        file_stats = _stat_output_files(worktree)
        added_paths = {path for path, (_, modified_ns) in file_stats.items() if modified_ns > self.output_modified_ns}
        if (
            compute_digest(sorted(item for item in file_stats.items() if item[0] not in added_paths))
            != self.output_digest
        ):
            return False
        for path in added_paths:
            Path(path).unlink()
        return True


def read_index(worktree: Worktree) -> list[IndexEntry]:
    lines = (line.partition("\t") for line in worktree.list_index_entries())
    return [IndexEntry(path, metadata) for metadata, _, path in lines]


def load_state(worktree: Worktree) -> SetupState | None:
    try:
        return SetupState.model_validate(json.loads(_get_state_file(worktree).read_bytes()))
    except OSError, ValueError:
        return None


def save_state(worktree: Worktree, inputs: SetupInputs) -> None:
    file_stats = _stat_output_files(worktree)
    state = SetupState(
        inputs=inputs,
        output_modified_ns=max((modified_ns for _, modified_ns in file_stats.values()), default=0),
        output_digest=compute_digest(sorted(file_stats.items())),
    )
    # `json` escapes file names that are not valid UTF-8, which pydantic refuses to serialize.
    _get_state_file(worktree).write_text(json.dumps(state.model_dump(), default=sorted))


class ReadTracker:
    """Tracks the files that a setup reads. Create it before the setup starts, and call `collect_inputs` at its exit."""

    def __init__(self, worktree_root: Path, entries: Sequence[IndexEntry]) -> None:
        self._worktree_root = worktree_root
        self._files = [entry.path for entry in entries if entry.is_observable]
        self._directories = _list_directories(entries)
        self._is_supported = self._probe_access_times()
        self._reset_access_times([*self._files, *self._directories])

    def collect_inputs(self) -> SetupInputs:
        if not self._is_supported:
            return SetupInputs(is_whole_tree=True)
        return SetupInputs(
            read_files=frozenset(filter(self._was_path_read, self._files)),
            listed_directories=frozenset(filter(self._was_path_read, self._directories)),
        )

    def _probe_access_times(self) -> bool:
        self._reset_access_times([_GIT_LINK, ""])
        with suppress(OSError):
            (self._worktree_root / _GIT_LINK).read_bytes()
        list(self._worktree_root.iterdir())
        return self._was_path_read(_GIT_LINK) and self._was_path_read("")

    def _reset_access_times(self, paths: Iterable[str]) -> None:
        """Sets the atime of `paths` to 0. The new mtime makes a tool with an external cache read the file again."""
        now_ns = time.time_ns()
        for path in paths:
            with suppress(FileNotFoundError):
                os.utime(self._worktree_root / path, ns=(0, now_ns), follow_symlinks=False)

    def _was_path_read(self, path: str) -> bool:
        """Whether `path` was read, moved or hard-linked since `_reset_access_times`."""
        try:
            file_stat = (self._worktree_root / path).lstat()
        except OSError:
            return True
        return file_stat.st_atime_ns != 0 or (file_stat.st_nlink > 1 and path not in self._directories)


def has_read_git_objects(trace_directory: Path, worktree_root: Path) -> bool:
    """Whether a git process in `trace_directory` (GIT_TRACE2_EVENT) may have read `worktree_root` files from a commit.

    Access times cannot show this: the sandbox mounts the repository read-only, and such a mount records none.
    """
    for trace_file in trace_directory.iterdir():
        try:
            events = [json.loads(line) for line in os.fsdecode(trace_file.read_bytes()).split("\n")[:-1]]
        except ValueError:
            return True
        commands = {event["name"] for event in events if event["event"] == "cmd_name"}
        if commands - _GIT_METADATA_COMMANDS and any(
            event.get("worktree") == str(worktree_root.resolve()) for event in events
        ):
            return True
    return False


def find_copied_files(worktree: Worktree, entries: Sequence[IndexEntry], inputs: SetupInputs) -> frozenset[str]:
    """Returns tracked files outside `inputs` that have a copy in the output. A reflink updates no access time."""
    unread_files = {entry.path: worktree.root / entry.path for entry in entries if not inputs.includes_entry(entry)}
    sizes = {relative_path: _get_file_size(path) for relative_path, path in unread_files.items()}
    candidate_sizes = set(sizes.values()) - {0}
    if not candidate_sizes:
        return frozenset()
    output_sizes = {
        Path(path): size for path, (size, _) in _stat_output_files(worktree).items() if size in candidate_sizes
    }
    digests = {_hash_file(path) for path in output_sizes if _get_file_size(path)} - {None}
    shared_sizes = set(output_sizes.values())
    return frozenset(
        relative_path
        for relative_path, path in unread_files.items()
        if sizes[relative_path] in shared_sizes and _hash_file(path) in digests
    )


def _get_file_size(path: Path) -> int:
    """Returns the size of `path` in bytes, or 0 if it is not a regular file."""
    with suppress(OSError):
        if stat.S_ISREG((file_stat := path.lstat()).st_mode):
            return file_stat.st_size
    return 0


def _hash_file(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
    return None


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _get_state_file(worktree: Worktree) -> Path:
    return worktree.git_directory / "set-up-state.json"


def _list_directories(entries: Sequence[IndexEntry]) -> set[str]:
    directories = {""}
    for entry in entries:
        directory = entry.path
        while (directory := posixpath.dirname(directory)) not in directories:
            directories.add(directory)
    return directories


def _stat_output_files(worktree: Worktree) -> dict[str, tuple[int, int]]:
    """Maps the absolute path of each output file to its size and mtime."""
    file_stats = {}
    for output_path in worktree.get_setup_output():
        for path in _walk_files(str(worktree.root / output_path)):
            with suppress(FileNotFoundError):
                file_stat = os.lstat(path)
                file_stats[path] = file_stat.st_size, file_stat.st_mtime_ns
    return file_stats


def _walk_files(path: str) -> Iterator[str]:
    """Yields the files below `path` without following links. Skips bytecode, which each test run deletes."""
    if Path(path).is_symlink() or not Path(path).is_dir():
        yield path
        return
    for directory, subdirectories, file_names in os.walk(path):
        if directory.endswith("/__pycache__"):
            subdirectories.clear()
        else:
            yield from (f"{directory}/{file_name}" for file_name in file_names)
