"""The bundled sample repositories, which `demo` fixes and `doctor` uses to test the agent."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from orchestrator.domain.issues import Issue
from orchestrator.git.clone import Clone
from orchestrator.git.command import ISOLATED_ENVIRONMENT, Git
from orchestrator.git.repository import Repository
from orchestrator.git.worktree import Worktree
from orchestrator.resources import get_resource_directory

PROJECT_NAME = "invoicing"
LANGUAGES_DIRECTORY_NAME = "other-languages"  # in the demo's directory, for the repositories of the other samples
UNUSED_IMPORT_ISSUE = Issue(
    key="doctor",
    project=PROJECT_NAME,
    path="invoicing/amounts.py",
    line=3,
    rule="F401",
    message="`math` imported but unused",
)


def create_repository(directory: Path) -> None:
    """Initialize the empty `directory` as a git repository that contains the sample."""
    sample_directory = get_resource_directory("sample")
    paths = [*sample_directory.glob("*.md"), *sample_directory.glob("*.toml"), *sample_directory.glob("*/*.py")]
    _commit_copies(sample_directory, paths, directory, "Total invoices and chase the late ones")


def create_language_repository(directory: Path, sample_name: str) -> None:
    """Initialize `directory` as a git repository that contains the sample in the subdirectory `sample_name`."""
    sample_directory = get_resource_directory("sample") / sample_name
    paths = [path for path in sample_directory.rglob("*") if path.is_file()]
    _commit_copies(sample_directory, paths, directory, f"Add the {sample_name} sample")


def _commit_copies(sample_directory: Path, paths: Sequence[Path], directory: Path, commit_message: str) -> None:
    for path in paths:
        destination = directory / path.relative_to(sample_directory)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination)  # does not copy the mode, since an installed package may be read-only
    (directory / ".gitignore").write_text(f"__pycache__/\n/build/\n/{LANGUAGES_DIRECTORY_NAME}/\n")
    git = Git(directory, ISOLATED_ENVIRONMENT)
    git("init", "--quiet", "--template=", "--initial-branch=main")
    git("add", "--all", "--force")
    git("commit", "--quiet", f"--message={commit_message}")


def create_worktree(repository_directory: Path, clone_directory: Path) -> Worktree:
    """Create the sample in `repository_directory`, clone it into `clone_directory`, and return a worktree."""
    repository_directory.mkdir()
    create_repository(repository_directory)
    clone = Clone(clone_directory, Repository(repository_directory, str(repository_directory), None))
    base_commit = clone.fetch_base()
    worktree = clone.ensure_worktree("doctor", base_commit)
    worktree.reset(base_commit)
    return worktree
