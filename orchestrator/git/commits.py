"""The steps of `git commit`, separated so that the hooks' result is verified before any ref or index changes."""

import os
import shlex
import shutil
from pathlib import Path

from orchestrator import process
from orchestrator.errors import SonarError
from orchestrator.git.checkout import Update, join_paths
from orchestrator.git.command import Git, get_git_version

_FIRST_VERSION_WITH_HOOK_RUN = (2, 36)
_PLAIN_APPLY_HINT = "Without --commit, `sonar apply` applies the patches without committing."


def prepare_index(git: Git, git_directory: Path, update: Update, index_path: Path) -> None:
    """Write the user's index, as it will be after `update` is committed, to `index_path`. Keeps staged changes."""
    git = git.with_env(GIT_INDEX_FILE=str(index_path))
    shutil.copy2(git_directory / "index", index_path)  # git needs its mtime to detect racy entries
    copy_index_entries(git, update.snapshot.head, update.tree, set(update.files))
    git.run_unchecked("update-index", "-q", "--unmerged", "--refresh")
    for path, index_flag in update.snapshot.index_flags.items():
        if update.files.get(path):
            git("update-index", f"--{index_flag}", "--", path)


def copy_index_entries(git: Git, old_tree: str, new_tree: str, paths: set[str]) -> None:
    """Set the index entries of those `paths` that differ between the trees to their values in `new_tree`."""
    fields = git.get_entries("diff-tree", "-r", "-z", "--raw", "--no-renames", old_tree, new_tree)
    changes = {path: metadata.split() for metadata, path in zip(fields[::2], fields[1::2], strict=True)}
    entries = (f"{mode} {object_id}\t{path}" for path, (_, mode, _, object_id, _) in changes.items() if path in paths)
    git("update-index", "-z", "--index-info", stdin=join_paths(entries))


def create_commit(git: Git, git_directory: Path, update: Update, index_path: Path, staging_directory: Path) -> str:
    """Run the user's commit hooks on `update.tree` and return a new commit, to which no ref points yet."""
    hook_index_path = staging_directory / "index"
    message_path = git_directory / "COMMIT_EDITMSG"  # `commitlint --edit` reads this fixed path
    shutil.copy2(index_path, hook_index_path)
    message_path.write_bytes((update.commit_message or "").encode(errors="replace"))
    git = git.with_env(GIT_INDEX_FILE=str(hook_index_path), **_get_author_environment(git))
    git("read-tree", "--reset", "-i", update.tree)
    hooks = (("pre-commit",), ("prepare-commit-msg", str(message_path), "message"), ("commit-msg", str(message_path)))
    for hook_name, *arguments in hooks:
        if (result := run_hook(git, hook_name, *arguments)).exit_code:
            raise SonarError(
                f"The {hook_name} hook rejected the commit, so nothing was applied. {_PLAIN_APPLY_HINT} "
                f"Its output: {result.get_output_tail()}"
            )
    if staged_paths := git.get_entries("diff-index", "--cached", "-z", "--name-only", update.tree, "--"):
        raise SonarError(
            f"A hook staged changes to {', '.join(staged_paths[:5])} that are not approved, so nothing was applied. "
            f"{_PLAIN_APPLY_HINT}"
        )
    cleanup_options = ["--strip-comments"] if git.run_optional("config", "commit.cleanup") == "strip" else []
    message = git("stripspace", *cleanup_options, stdin=message_path.read_bytes())
    if not message:
        raise SonarError(f"A hook emptied the commit message, so nothing was applied. {_PLAIN_APPLY_HINT}")
    sign_options = ["-S"] if git.run_optional("config", "--type=bool", "commit.gpgSign") == "true" else []
    return git.get_output("commit-tree", *sign_options, "-p", update.snapshot.head, update.tree, stdin=message)


def run_hook(git: Git, hook_name: str, *arguments: str) -> process.ProcessResult:
    git = git.with_env(GIT_EDITOR=":")
    if get_git_version(git) >= _FIRST_VERSION_WITH_HOOK_RUN:
        return git.run_unchecked("hook", "run", "--ignore-missing", hook_name, "--", *arguments)
    hook_path = git.cwd / git.get_output("rev-parse", "--git-path", f"hooks/{hook_name}")
    # A shell alias runs with the same working directory and environment as a hook.
    command = shlex.quote(str(hook_path)) if os.access(hook_path, os.X_OK) else "true"
    return git.run_unchecked("-c", f"alias.sonar-hook=!{command}", "sonar-hook", *arguments)


def _get_author_environment(git: Git) -> dict[str, str]:
    """Return the GIT_AUTHOR_* variables that `git commit` exports to its hooks."""
    author_name, _, remainder = git.get_output("var", "GIT_AUTHOR_IDENT").partition(" <")
    email, _, date = remainder.partition("> ")
    return {"GIT_AUTHOR_NAME": author_name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
