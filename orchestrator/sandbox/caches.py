"""Redirects writes to the user's package caches, which no sandboxed command may modify."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.sandbox import backends, known_paths
from orchestrator.sandbox.backends import Overlay, Rules
from orchestrator.sandbox.policy import Access, get_effective_rule


class PrivateCaches:
    """Uses copy-on-write overlays where the system has them, and otherwise the tools' own cache variables."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._overlay_support: dict[frozenset[Path], bool] = {}

    @contextmanager
    def redirect_writes(
        self, rules: Rules, worktree: Path, env: Mapping[str, str], *, is_agent: bool
    ) -> Iterator[tuple[Rules, dict[str, str]]]:
        """Yields the rules that replace each `Access.CACHE` in `rules`, and the variables to add to `env`."""
        cache_directories = [path for path, rule in rules.items() if rule is Access.CACHE]
        existing_caches = frozenset(filter(os.path.isdir, cache_directories))
        read_only_rules: Rules = dict.fromkeys(cache_directories, Access.READ)
        self._directory.mkdir(parents=True, exist_ok=True)
        if not self._supports_overlays(existing_caches):
            shared_directory = self._directory / "shared"
            yield {**read_only_rules, shared_directory: Access.WRITE}, _redirect_variables(shared_directory, rules, env)
            return
        # Two mounts must not share an upper directory. A worktree runs one command at a time, so each has its own.
        layer_directory = self._directory / _get_directory_name(worktree)
        with self._create_temporary_directory() as work_root:
            overlays = {
                cache_directory: _create_overlay(cache_directory, layer_directory, Path(work_root), is_agent=is_agent)
                for cache_directory in existing_caches
            }
            yield {**read_only_rules, **overlays}, {}

    def _supports_overlays(self, caches: frozenset[Path]) -> bool:
        """Whether `caches` support overlays. A mount probes bubblewrap, the kernel and the file system."""
        if caches not in self._overlay_support:
            with self._create_temporary_directory() as probe_directory:
                overlays = {
                    cache: _create_overlay(cache, Path(probe_directory, "upper"), Path(probe_directory))
                    for cache in caches
                }
                self._overlay_support[caches] = backends.can_mount_overlays(overlays)
        return self._overlay_support[caches]

    def _create_temporary_directory(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="work-", dir=self._directory, ignore_cleanup_errors=True)


def _get_directory_name(path: Path) -> str:
    return f"{path.name.lstrip('.')}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"


def _create_overlay(
    cache_directory: Path, layer_directory: Path, work_root: Path, *, is_agent: bool = False
) -> Overlay:
    directory_name = _get_directory_name(cache_directory)
    upper_directory, work_directory = layer_directory / directory_name, work_root / directory_name
    entry_names = {entry.name for entry in upper_directory.glob("*")}
    if is_agent and not entry_names:
        # Unmounting an on-disk overlay syncs its whole file system, which is too slow for every agent call.
        return Overlay()
    for settings_name in entry_names.intersection(known_paths.BUILD_SETTINGS):
        _remove_path(upper_directory / settings_name)  # otherwise one test run could configure the next
    upper_directory.mkdir(parents=True, exist_ok=True)
    work_directory.mkdir()
    return Overlay((upper_directory, work_directory))


def _redirect_variables(directory: Path, rules: Rules, env: Mapping[str, str]) -> dict[str, str]:
    """Returns variables that move each tool's cache below `directory`. Maven and Gradle also read the user cache."""
    variables, user_caches = {}, {}
    for variable_name, default_path in known_paths.CACHE_VARIABLES.items():
        user_cache = (Path.home() / (env.get(variable_name, "").partition(os.pathsep)[0] or default_path)).resolve()
        if get_effective_rule(rules, user_cache) is Access.CACHE:
            private_cache = directory / variable_name.lower()
            private_cache.mkdir(parents=True, exist_ok=True)
            _link_entries(user_cache, private_cache, known_paths.LINKED_CACHE_ENTRIES.get(variable_name, ()))
            variables[variable_name], user_caches[variable_name] = str(private_cache), user_cache
    if (gradle_home := user_caches.get("GRADLE_USER_HOME")) and (gradle_home / "caches/modules-2").is_dir():
        variables["GRADLE_RO_DEP_CACHE"] = env.get("GRADLE_RO_DEP_CACHE", str(gradle_home / "caches"))
    if maven_home := user_caches.get("MAVEN_USER_HOME"):
        options = [
            f"-Dmaven.repo.local={variables['MAVEN_USER_HOME']}/repository",
            f"-Dmaven.repo.local.tail={maven_home}/repository",
        ]
        variables["MAVEN_OPTS"] = " ".join([env.get("MAVEN_OPTS", ""), *options]).strip()
    if "SBT_OPTS" in env or (Path.home() / ".sbt").is_dir():
        options = [
            f"-Dsbt.{variable_name}={directory}/sbt/{variable_name}"
            for variable_name in ("boot.directory", "global.base", "ivy.home")
        ]
        variables["SBT_OPTS"] = " ".join([env.get("SBT_OPTS", ""), *options]).strip()
    directory.mkdir(exist_ok=True)
    return variables


def _link_entries(user_cache: Path, private_cache: Path, patterns: tuple[str, ...]) -> None:
    for target_path in (path for pattern in patterns for path in user_cache.glob(pattern)):
        link_path = private_cache / target_path.relative_to(user_cache)
        # Sandboxed commands can write `private_cache`, so a symlink in it must not redirect this write.
        if link_path.parent.resolve() == link_path.parent:
            with suppress(FileExistsError):
                link_path.parent.mkdir(exist_ok=True)
                link_path.symlink_to(target_path)


def _remove_path(path: Path) -> None:
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
