"""A reusable worktree of the private clone."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from orchestrator.errors import SonarError
from orchestrator.git.command import ISOLATED_ENVIRONMENT, Git, escape_pattern
from orchestrator.git.integrity import remove_path
from orchestrator.git.lfs import LfsFile
from orchestrator.git.patches import Change

_EOL_CONVERSION_PATHSPECS = (":(attr:text)", ":(attr:eol=crlf)", ":(attr:eol=lf)")
_UNNORMALIZED_EOL_INFO = re.compile(r"i/(crlf|mixed) +w/\S* +attr/text( eol=\w+)?")
_PATTERN_METACHARACTER = re.compile(r"[\s*\[\\]")
# Changes inside a submodule are never part of a patch, and inspecting them would use agent-writable git settings.
_STATUS_ARGUMENTS = ("status", "-z", "--ignored", "--no-renames", "--ignore-submodules=dirty")


class UnrecordableContentError(SonarError):
    """`git add` failed on the worktree's content, such as a nested repository."""


class _SetupRecord(BaseModel):
    fingerprint: list[str] = []
    kept: list[str] = []  # untracked paths that the setup command created


class Worktree:
    def __init__(self, root_directory: Path, git_directory: Path, subdirectory: str = "") -> None:
        self.root = root_directory
        self.directory = root_directory / subdirectory  # the working directory of the project's commands
        # GIT_DIR is explicit, because an agent can modify the `.git` file inside the worktree.
        self.git = Git(
            root_directory,
            {**ISOLATED_ENVIRONMENT, "GIT_DIR": str(git_directory), "GIT_WORK_TREE": str(root_directory)},
        )
        self.git_directory = git_directory
        self._setup_record_path = git_directory / "set-up.json"
        self.clean_commit: str | None = None  # set by `matches_commit` if the worktree also has no ignored files
        self.lfs_files: list[LfsFile] = []

    def reset(self, commit: str) -> None:
        """Reset the worktree to `commit` and delete all untracked files except the setup output."""
        if self.clean_commit != commit:
            self.git("reset", "--quiet", "--hard", commit)
        if self.clean_commit is None:
            self._remove_untracked_files()
        self.clean_commit = None
        for lfs_file in self.lfs_files:
            lfs_file.restore_content()

    def restore_tree(self, tree: str) -> None:
        """Like `reset`, but for a `tree` that has no commit. HEAD does not move."""
        # Without a refresh, `read-tree` rewrites files of which only the mtime has changed.
        self.git.run_unchecked("update-index", "-q", "--refresh")
        self.git("read-tree", "--reset", "-u", tree)
        self._remove_untracked_files()
        self.clean_commit = None

    def preserve_line_endings(self) -> None:
        """Disable line ending conversion for files that were committed with CRLF despite a `text` attribute.

        git would otherwise always report such a file, often `gradlew.bat`, as modified.
        """
        git = self.git.with_env(GIT_LITERAL_PATHSPECS="0")
        entries = (
            entry.partition("\t")
            for entry in git.get_entries("ls-files", "--eol", "-z", "--", *_EOL_CONVERSION_PATHSPECS)
        )
        paths = [path for eol_info, _, path in entries if _UNNORMALIZED_EOL_INFO.fullmatch(eol_info.rstrip())]
        if paths:
            with (self.git_directory.parent.parent / "info" / "attributes").open("ab") as attributes_file:
                attributes_file.writelines(
                    os.fsencode(f"/{_PATTERN_METACHARACTER.sub('?', path)} -text\n") for path in paths
                )
            self.git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))

    def matches_commit(self, commit: str) -> bool:
        """Return whether the worktree matches `commit`, except ignored files. The next `reset` reuses the result."""
        entries = self.git.get_entries(*_STATUS_ARGUMENTS, "--porcelain=v2", "--branch")
        setup_paths = set(self.get_setup_output())
        changed_entries = [entry for entry in entries if not entry.startswith("# ") and entry[2:] not in setup_paths]
        if f"# branch.oid {commit}" not in entries or any(not entry.startswith("! ") for entry in changed_entries):
            return False
        self.clean_commit = None if changed_entries else commit
        return True

    def create_snapshot(self, *, forced_paths: Iterable[str] = ()) -> str:
        """Stage the worktree's content and return its tree id. Omits ignored files that are not in `forced_paths`."""
        self._stage_files("--all")
        if existing_paths := [path for path in forced_paths if (self.root / path).is_file()]:
            self._stage_files("--force", "--", *existing_paths)
        if setup_paths := self.get_setup_output():
            self.git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", *setup_paths)
        return self.write_index_tree()

    def get_head_commit(self) -> str:
        return self.git.get_output("rev-parse", "HEAD")

    def write_index_tree(self) -> str:
        return self.git.get_output("write-tree")

    def has_changes(self) -> bool:
        return bool(self.git("status", "--porcelain"))

    def list_tracked_paths(self, directory: Path | None = None) -> list[str]:
        """Return the tracked paths below `directory` (by default all), relative to `root`."""
        return self.git.get_entries("ls-files", "-z", "--", *([str(directory)] if directory else []))

    def list_unignored_paths(self) -> list[str]:
        return self.git.get_entries("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def list_index_entries(self) -> list[str]:
        """Return the entries of `git ls-files -t --stage`."""
        return self.git.get_entries("ls-files", "-t", "--stage", "-z")

    def write_change(self, change: Change) -> None:
        """Write `change.after` to the regular file `change.path`, with the mode `change.mode_after`."""
        target_path = self.root / change.path
        target_path.write_bytes(change.after or b"")
        target_path.chmod(0o755 if change.mode_after == "100755" else 0o644)

    def has_setup_fingerprint(self, fingerprint: str) -> bool:
        return self._read_setup_record().fingerprint == [fingerprint]

    def get_setup_output(self) -> list[str]:
        """Return the untracked files and directories that the setup command created."""
        return self._read_setup_record().kept

    def clear_setup_record(self) -> None:
        remove_path(self._setup_record_path)
        self.clean_commit = None

    def save_setup_record(self, fingerprint: str) -> None:
        """Record `fingerprint`, and all untracked paths as setup output, which resets keep and patches omit."""
        entries = self.git.get_entries(*_STATUS_ARGUMENTS, "--porcelain")
        setup_paths = [entry[3:] for entry in entries if entry.startswith(("?? ", "!! "))]
        temporary_path = self._setup_record_path.with_suffix(".draft")
        temporary_path.write_text(json.dumps({"fingerprint": [fingerprint], "kept": setup_paths}))
        temporary_path.replace(self._setup_record_path)

    def _stage_files(self, *arguments: str) -> None:
        result = self.git.run_unchecked("add", *arguments)
        if result.exit_code:
            raise UnrecordableContentError(f"git cannot stage the files in the worktree. {result.get_output_tail(500)}")

    def _remove_untracked_files(self) -> None:
        self.git("clean", "-qffdx", *(f"--exclude=/{escape_pattern(path)}" for path in self.get_setup_output()))

    def _read_setup_record(self) -> _SetupRecord:
        """Return the setup record. It is empty if the file is missing or corrupt, so that the setup runs again."""
        try:
            return _SetupRecord.model_validate(json.loads(self._setup_record_path.read_bytes()))
        except OSError, ValueError:
            return _SetupRecord()
