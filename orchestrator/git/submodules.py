"""Checks out a worktree's submodules recursively, without configuring a remote in them."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import SonarError
from orchestrator.git import lfs
from orchestrator.git.command import ISOLATED_ENVIRONMENT, Git
from orchestrator.git.integrity import remove_path

_GITLINK_MODE = "160000"


@dataclass(frozen=True, slots=True)
class _Submodule:
    path: str
    commit: str
    url: str | None  # None if .gitmodules does not declare the submodule, or it has `update = none`


def check_out_submodules(git: Git, checkout: Path | None, url: str) -> list[lfs.LfsFile]:
    """Check out the submodules in the worktree of `git`, and return their LFS files.

    They are fetched from the user's `checkout` of the superproject or, if that is None, from their URLs, resolved
    against `url`. Raises if a submodule that `git submodule update --init` would check out is unavailable.
    """
    lfs_files = []
    for submodule in _list_submodules(git, checkout, url):
        local_copy = checkout / submodule.path if checkout else None
        if local_copy and (local_copy / ".git").exists():
            source_url = str(local_copy)
        elif submodule.url is None:
            continue
        elif local_copy:
            raise SonarError(
                f"The submodule {local_copy} is not checked out, so tests would run without it. In your checkout, "
                f"run `git submodule update --init --recursive`, or set its `update` option to `none` to skip it."
            )
        else:
            source_url = submodule.url
        submodule_git = _check_out_commit(
            git.cwd / submodule.path, submodule.commit, source_url, is_local=bool(local_copy)
        )
        store = lfs.find_object_store(local_copy) if local_copy else None
        lfs_files += lfs.check_out_files(submodule_git, [store] if store else [])
        lfs_files += check_out_submodules(submodule_git, local_copy, submodule.url or source_url)
    return lfs_files


def _list_submodules(git: Git, checkout: Path | None, url: str) -> Iterator[_Submodule]:
    if not (git.cwd / ".gitmodules").is_file():
        return
    declared_options = _read_config(git, "--blob", "HEAD:.gitmodules")
    options = declared_options | (_read_config(Git(checkout)) if checkout else {})
    sections = {path: key.removesuffix(".path") for key, path in declared_options.items() if key.endswith(".path")}
    for entry in git.get_entries("ls-files", "--stage", "-z"):
        if entry.startswith(_GITLINK_MODE):
            path = entry.partition("\t")[2]
            section = sections.get(path)
            submodule_url = options.get(f"{section}.url") if options.get(f"{section}.update") != "none" else None
            yield _Submodule(path, entry.split()[1], submodule_url and _resolve_url(url, submodule_url))


def _read_config(git: Git, *options: str) -> dict[str, str]:
    output = git.run_optional("config", *options, "--null", "--get-regexp", r"^submodule\.") or ""
    return {key: value for key, _, value in (entry.partition("\n") for entry in output.split("\0") if entry)}


def _resolve_url(superproject_url: str, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host, separator, path = superproject_url.partition("://" if "://" in superproject_url else ":")
    return host + separator + posixpath.normpath(f"{path}/{url}") if separator else posixpath.normpath(f"{host}/{url}")


def _check_out_commit(directory: Path, commit: str, source_url: str, *, is_local: bool) -> Git:
    # GIT_DIR is explicit: with a corrupt `.git`, git would otherwise find the superproject and reset that.
    location_env = {"GIT_DIR": str(directory / ".git"), "GIT_WORK_TREE": str(directory)}
    git = Git(directory, {**ISOLATED_ENVIRONMENT, **location_env})
    if not (directory / ".git").is_dir() or git.run_unchecked("reset", "--quiet", "--hard", commit).exit_code:
        remove_path(directory)
        directory.mkdir(parents=True)
        Git(directory, ISOLATED_ENVIRONMENT)("init", "--quiet", "--template=")
        # A remote `source_url` comes from .gitmodules, so apply the protocol restrictions of `git submodule`.
        fetch_git = git if is_local else Git(directory, {**location_env, "GIT_PROTOCOL_FROM_USER": "0"})
        depth_option = "--update-shallow" if is_local else "--depth=1"
        options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", depth_option)
        result = fetch_git.run_unchecked("fetch", *options, "--", source_url, commit)
        if result.exit_code:
            hint = "In your checkout, run `git pull` and `git submodule update --init --recursive`"
            raise SonarError(
                f"Cannot fetch commit {commit[:12]} of the submodule {directory.name}. "
                f"{hint if is_local else 'Set REPO_PATH to a checkout that has it'}. git: {result.get_output_tail(300)}"
            )
        git("reset", "--quiet", "--hard", commit)
    git("clean", "-qffdx")
    return git
