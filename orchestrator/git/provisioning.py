"""Opens a worktree with the complete content of a commit: tracked files, LFS objects and submodules."""

from functools import partial
from pathlib import Path

from orchestrator.errors import RunInterruptedError, SonarError
from orchestrator.git import lfs
from orchestrator.git.clone import Clone
from orchestrator.git.command import Git
from orchestrator.git.integrity import remove_path
from orchestrator.git.network import strip_url_credentials
from orchestrator.git.repository import get_connection_environment
from orchestrator.git.submodules import check_out_submodules
from orchestrator.git.worktree import Worktree


def open_worktree(clone: Clone, worktree_name: str, commit: str) -> Worktree:
    """Reset the worktree `worktree_name` to `commit`, recreating it if it is missing or git cannot reset it."""
    worktree_root = clone.directory / worktree_name
    if not _is_worktree_linked(worktree_root):
        remove_path(worktree_root)
    try:
        worktree = _check_out_commit(clone, worktree_name, commit)
    except RunInterruptedError:
        raise
    except SonarError:
        remove_path(worktree_root)
        worktree = _check_out_commit(clone, worktree_name, commit)
    repository = clone.repository
    local_repositories = [path for path in (repository.checkout, Path(repository.url)) if path and path.is_absolute()]
    stores = [*filter(None, map(lfs.find_object_store, local_repositories)), clone.git_directory / "lfs" / "objects"]
    worktree.lfs_files = [
        *lfs.check_out_files(worktree.git, stores, partial(_download_lfs_objects, clone, worktree, commit)),
        *check_out_submodules(worktree.git, repository.checkout, repository.url),
    ]
    return worktree


def _is_worktree_linked(worktree_root: Path) -> bool:
    """Return whether `worktree_root/.git` points to the worktree's metadata, which a test's or agent's git needs."""
    git_file = worktree_root / ".git"
    return git_file.is_file() and git_file.read_bytes().rstrip().endswith(f"/worktrees/{worktree_root.name}".encode())


def _check_out_commit(clone: Clone, worktree_name: str, commit: str) -> Worktree:
    worktree = clone.ensure_worktree(worktree_name, commit)
    worktree.reset(commit)
    worktree.preserve_line_endings()
    return worktree


def _download_lfs_objects(clone: Clone, worktree: Worktree, commit: str) -> str:
    """Download the LFS objects of `commit` into `clone` with the user's credentials. Return any error output."""
    repository = clone.repository
    git = Git(
        worktree.root,
        {
            "GIT_DIR": str(worktree.git_directory),
            "GIT_WORK_TREE": str(worktree.root),
            **(get_connection_environment(repository.checkout) if repository.checkout else {}),
        },
    )
    url = Path(repository.url).as_uri() if repository.url.startswith("/") else repository.url
    result = git.run_unchecked("-c", f"lfs.storage={clone.git_directory / 'lfs'}", "lfs", "fetch", url, commit)
    remove_path(clone.git_directory / "lfs" / "logs")  # The logs can contain the URL's password.
    return strip_url_credentials(result.get_output_tail(300)) if result.exit_code else ""
