"""Locates the user's repository and reads its settings. Only `apply` and `checkout` modify it."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.git.command import Git
from orchestrator.settings import Settings

_CONNECTION_SETTINGS_PATTERN = r"^(http|credential|url)\.|^core\.sshcommand$"


@dataclass(frozen=True)
class Repository:
    checkout: Path | None  # the root of the user's working tree, if there is one
    url: str  # the URL or path from which the base branch is fetched
    branch: str | None  # None selects the default branch of `url`
    subdirectory: str = ""  # the project's directory relative to the root, if REPO_PATH is below it

    @property
    def name(self) -> str:
        if self.checkout:
            return (self.checkout / self.subdirectory).name
        return re.split(r"[/:]", self.url.rstrip("/"))[-1].removesuffix(".git")


def find_repository(settings: Settings) -> Repository:
    directory = settings.resolve_path(settings.repo_path or ".")
    if settings.repo_url and not (settings.repo_path and find_checkout_root(directory)):
        local_path = settings.resolve_path(settings.repo_url)
        return Repository(None, str(local_path) if local_path.is_dir() else settings.repo_url, settings.repo_branch)
    checkout_root = find_checkout_root(directory)
    if checkout_root is None:
        subject = f"REPO_PATH ({directory})" if settings.repo_path else f"The workspace ({directory})"
        raise UsageError(
            f"{subject} is not in a git repository. Set REPO_PATH to your checkout, or REPO_URL to its URL."
        )
    subdirectory = (
        directory.relative_to(checkout_root).as_posix() if settings.repo_path and directory != checkout_root else ""
    )
    url = settings.repo_url or _get_remote_url(Git(checkout_root)) or "."
    url = str((checkout_root / url).resolve()) if os.path.exists(checkout_root / url) else url  # noqa: PTH110 (never raises)
    return Repository(checkout_root, url, settings.repo_branch, subdirectory)


def get_connection_environment(checkout: Path) -> dict[str, str]:
    """Return the credential and proxy settings of `checkout` as GIT_CONFIG_* variables for another repository."""
    options = ("--local", "--includes", "--null", "--get-regexp")
    output = Git(checkout).run_optional("config", *options, _CONNECTION_SETTINGS_PATTERN) or ""
    entries = [entry.partition("\n") for entry in output.split("\0") if entry]
    inherited_count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(inherited_count + len(entries))}
    for index, (key, _, value) in enumerate(entries, inherited_count):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def find_checkout_root(directory: Path) -> Path | None:
    checkout_root = Git(directory).run_optional("rev-parse", "--show-toplevel") if directory.is_dir() else None
    return Path(checkout_root) if checkout_root else None


def get_user_name(directory: Path) -> str | None:
    return Git(directory).run_optional("config", "user.name")


def _get_remote_url(git: Git) -> str | None:
    remotes = git.get_output("remote").split()
    if not remotes:
        return None
    return git.get_output("remote", "get-url", "--", "origin" if "origin" in remotes else remotes[0])


def find_tracked_directories(parent_directory: Path, directory_names: Iterable[str]) -> set[str]:
    existing_names = [
        directory_name for directory_name in directory_names if (parent_directory / directory_name).exists()
    ]
    output = (
        Git(parent_directory).run_optional("ls-tree", "--name-only", "HEAD", "--", *existing_names)
        if existing_names
        else None
    )
    return set((output or "").split())
