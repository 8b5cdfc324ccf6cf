"""Defines which paths a sandboxed command can write and which are hidden. All other paths are read-only."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from platformdirs import user_cache_path, user_config_path
from pydantic import BeforeValidator

from orchestrator.sandbox import known_paths
from orchestrator.sandbox.build_credentials import get_build_homes, get_home_directories
from orchestrator.settings import Section, Settings, split_names

_WORKSPACE_SECRETS = (
    ".env",
    "history",
    "sonar-history",
    "sonar.db",
    "sonar.db-wal",
    "sonar.db-shm",
    "credentials.json",
)
_REGISTRY_CREDENTIAL = re.compile(rb'(?i)_auth|"auth"|token|password|api_key|://[^/\s]+@')


class Access(Enum):
    WRITE = auto()
    READ = auto()
    HIDE = auto()
    SCRATCH = auto()  # existing entries are read-only; new entries are discarded
    WRITE_PREFIX = auto()  # writable, as is every path that starts with the same characters
    CACHE = auto()  # readable; `PrivateCaches` redirects the writes


class SandboxSettings(Section):
    # Paths that become writable, and names of withheld variables that are passed on.
    sandbox_allow: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()


class Policy:
    def __init__(self, settings: Settings, *, checkout: Path | None, clone_directory: Path) -> None:
        self._allowed_names = settings.load_section(SandboxSettings).sandbox_allow
        self._home = home = Path.home().resolve()
        self._clone_directory = clone_directory
        temporary_rules = _create_rules(Access.WRITE, _get_temporary_directories())
        is_home_persistent = home != home.parent and temporary_rules.keys().isdisjoint(home.parents)
        # For the same path, the later rule applies. A rule for a deeper path overrides the rule for its parent.
        self._common_rules = {
            **_create_rules(Access.READ, [settings.workspace, checkout, *_find_local_repositories(settings, checkout)]),
            **_create_rules(Access.SCRATCH, [home] if is_home_persistent else []),
            **temporary_rules,
            **_create_rules(Access.HIDE, [user_cache_path("sonar")]),  # other workspaces' clones
            **_create_rules(
                Access.READ, [clone_directory, settings.resolve_path("reports"), settings.resolve_path("worktrees")]
            ),
            # sonar's own interpreter has access to every secret, and uv may have installed it in a cache directory.
            **_create_rules(Access.READ, [Path(sys.prefix), Path(sys.base_prefix)]),
            **_create_rules(Access.READ, (home / name for name in known_paths.AGENT_CONFIG_PATHS)),
            **_create_rules(Access.HIDE, (home / name for name in known_paths.CREDENTIAL_PATHS)),
            **_create_rules(Access.HIDE, _get_runtime_paths(*known_paths.DESKTOP_SOCKETS)),
            **_create_rules(
                Access.READ if "SSH_AUTH_SOCK" in self._allowed_names else Access.HIDE, _get_ssh_agent_sockets()
            ),
            **_create_rules(Access.HIDE, _get_terminal_sockets()),
            **_create_rules(Access.HIDE, _find_git_configs_with_credentials(checkout)),
            **_create_rules(Access.WRITE, map(settings.resolve_path, self._allowed_names)),
            **_create_rules(Access.HIDE, _list_secret_files(settings)),
        }
        # Each entry of these directories needs its own mount, which is too slow for every agent call.
        self._data_directory_rules = _create_rules(
            Access.SCRATCH, (home / name for name in known_paths.DATA_DIRECTORIES if is_home_persistent)
        )
        self._allowed_paths = [settings.resolve_path(name).resolve() for name in self._allowed_names]
        self._default_caches = [
            (home_directory / name).resolve()
            for home_directory in get_home_directories()
            for name in known_paths.CACHE_DIRECTORIES
        ]
        self._agent_credential_paths = [(home / name).resolve() for name in known_paths.AGENT_CREDENTIAL_PATHS]

    def get_removed_variables(self, *, is_agent: bool) -> set[str]:
        role_variables = known_paths.CONTAINER_VARIABLES if is_agent else known_paths.MODEL_KEY_VARIABLES
        return {*known_paths.CREDENTIAL_VARIABLES, *role_variables}.difference(self._allowed_names)

    def get_masked_variables(self, *, is_agent: bool, installs_packages: bool) -> set[str]:
        """Returns the variables that get a placeholder value: cloud mocks and .npmrc files fail if they are unset."""
        variable_names = {
            *(() if is_agent else known_paths.CLOUD_VARIABLES),
            *(() if installs_packages else known_paths.REGISTRY_VARIABLES),
        }
        return variable_names.difference(self._allowed_names)

    def build_rules(
        self, worktree: Path, cwd: Path, env: Mapping[str, str], *, is_agent: bool, installs_packages: bool
    ) -> dict[Path, Access | Path]:
        self._create_cache_directories(cwd)
        agent_paths = [*self._agent_credential_paths, *_get_paths_from_variables(known_paths.AGENT_HOME_VARIABLES, env)]
        rules: dict[Path, Access | Path] = {
            **({} if is_agent else self._data_directory_rules),
            **self._get_cache_rules(env),
            **dict.fromkeys(_get_paths_from_variables(["TMPDIR"], env), Access.WRITE),
            **dict.fromkeys(agent_paths, Access.WRITE if is_agent else Access.HIDE),
            **_create_rules(
                Access.WRITE_PREFIX, map(self._home.joinpath, known_paths.AGENT_PATH_PREFIXES if is_agent else ())
            ),
            self._home / known_paths.KEYCHAINS: Access.WRITE
            if is_agent
            else Access.READ
            if installs_packages
            else Access.HIDE,
            **_create_rules(Access.HIDE, self._get_container_sockets() if is_agent else []),
            **_create_rules(Access.HIDE, [] if is_agent else self._get_cloud_credential_paths(env)),
            **_create_rules(Access.HIDE, [] if installs_packages else self._find_registry_credential_files()),
            **_create_rules(
                Access.HIDE, [] if is_agent or installs_packages else _get_runtime_paths(known_paths.SESSION_BUS)
            ),
            **self._common_rules,
            worktree: Access.WRITE,
            worktree / ".git": Access.READ,
        }
        # A READ rule for a config file inside a hidden agent directory would make that file visible.
        return {path: rule for path, rule in rules.items() if is_agent or path.parent not in agent_paths}

    def is_path_allowed(self, path: Path) -> bool:
        """Whether `SANDBOX_ALLOW` names `path` or one of its parents."""
        return any(map(path.is_relative_to, self._allowed_paths))

    def _get_cache_rules(self, env: Mapping[str, str]) -> dict[Path, Access]:
        build_homes = [path for path in get_build_homes(env) if not path.is_relative_to(self._clone_directory)]
        env = {**env, "GOPATH": env.get("GOPATH", "").partition(os.pathsep)[0]}  # Go writes to the first entry only
        configured_caches = [
            path
            for path in _get_paths_from_variables(known_paths.CACHE_VARIABLES, env)
            if not path.is_relative_to(self._clone_directory)
        ]
        for path in configured_caches:
            with suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
        caches = [
            path for path in (*self._default_caches, *build_homes, *configured_caches) if not self.is_path_allowed(path)
        ]
        settings_files = (directory / name for directory in build_homes for name in known_paths.BUILD_SETTINGS)
        return dict.fromkeys(caches, Access.CACHE) | _create_rules(Access.READ, settings_files)

    def _get_container_sockets(self) -> list[Path]:
        sockets = [*map(self._home.joinpath, known_paths.CONTAINER_SOCKETS)]
        sockets += _get_runtime_paths(*known_paths.CONTAINER_RUNTIME_SOCKETS)
        for variable_name in set(known_paths.CONTAINER_VARIABLES).difference(self._allowed_names):
            if (url := os.environ.get(variable_name, "")).startswith("unix:///"):
                sockets.append(Path(url.removeprefix("unix://")))
        return sockets

    def _get_cloud_credential_paths(self, env: Mapping[str, str]) -> list[Path]:
        configured_paths = _get_paths_from_variables(
            set(known_paths.CLOUD_FILE_VARIABLES).difference(self._allowed_names), env
        )
        return [*map(self._home.joinpath, known_paths.CLOUD_CREDENTIAL_PATHS), *configured_paths]

    def _find_registry_credential_files(self) -> Iterator[Path]:
        for path in map(self._home.joinpath, known_paths.REGISTRY_SETTINGS):
            with suppress(OSError):
                if _REGISTRY_CREDENTIAL.search(path.read_bytes()):
                    yield path

    def _create_cache_directories(self, project_directory: Path) -> None:
        """Creates the caches that `project_directory` needs. Otherwise every command's downloads would be discarded."""
        for marker_file, cache_directory in known_paths.CACHE_BY_MARKER_FILE.items():
            if (project_directory / marker_file).exists():
                with suppress(OSError):
                    (self._home / cache_directory).mkdir(parents=True, exist_ok=True)


def get_effective_rule[Rule](rules: Mapping[Path, Rule], path: Path) -> Rule | None:
    """Returns the rule for `path` or for its nearest parent that has one."""
    return next((rules[candidate] for candidate in (path, *path.parents) if candidate in rules), None)


def _get_temporary_directories() -> list[Path]:
    return [Path("/tmp"), Path("/var/tmp"), Path(tempfile.gettempdir())]


def _create_rules(access: Access, paths: Iterable[Path | None]) -> dict[Path, Access]:
    return {_resolve_path(path): access for path in paths if path}


@lru_cache(1024)
def _resolve_path(path: Path) -> Path:
    """Resolves `path`. The result is cached, because every command resolves the same few dozen paths."""
    return path.resolve()


def _get_paths_from_variables(variable_names: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    return [
        Path(env[variable_name]).resolve()
        for variable_name in variable_names
        if env.get(variable_name, "").startswith(os.sep)
    ]


def _get_ssh_agent_sockets() -> list[Path]:
    return _get_paths_from_variables(["SSH_AUTH_SOCK"], os.environ)


def _get_terminal_sockets() -> list[Path]:
    """Returns the sockets of tmux and screen, whose clients can run any command outside the sandbox."""
    tmux_directory = Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    return [tmux_directory, Path("/run/screen")]


def _get_runtime_paths(*file_names: str) -> list[Path]:
    return [
        directory / file_name
        for directory in _get_paths_from_variables(["XDG_RUNTIME_DIR"], os.environ)
        for file_name in file_names
    ]


def _list_secret_files(settings: Settings) -> list[Path]:
    files = [settings.resolve_path(file_name) for file_name in _WORKSPACE_SECRETS]
    files += [*settings.workspace.glob("projects/*.env"), user_config_path("sonar")]  # contains the Google OAuth token
    if settings.google_credentials and not settings.google_credentials.startswith("{"):
        files.append(settings.resolve_path(settings.google_credentials))
    if (settings.sonar_queue_url or "").startswith("sqlite:///"):
        database_path = (settings.sonar_queue_url or "").removeprefix("sqlite:///")
        files += [settings.resolve_path(database_path + suffix) for suffix in ("", "-wal", "-shm")]
    return files


def _find_git_directory(checkout: Path) -> Path:
    """Returns the common git directory, which is outside `checkout` for a linked worktree or a submodule."""
    directory = checkout / ".git"
    if directory.is_file():
        directory = checkout / os.fsdecode(directory.read_bytes()).strip().removeprefix("gitdir: ")
    commondir_file = directory / "commondir"
    return directory / os.fsdecode(commondir_file.read_bytes()).strip() if commondir_file.is_file() else directory


def _read_git_config(checkout: Path) -> str:
    path = _find_git_directory(checkout) / "config"
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def _find_local_repositories(settings: Settings, checkout: Path | None) -> list[Path]:
    """Returns the git directory of `checkout`, and the remotes that are local directories."""
    repositories = [settings.resolve_path(settings.repo_url)] if settings.repo_url else []
    if checkout:
        remotes = re.findall(r"(?m)^\s*(?:push)?url\s*=\s*(?:file://)?([./].*)$", _read_git_config(checkout))
        repositories += [_find_git_directory(checkout), *(checkout / remote for remote in remotes)]
    return repositories


def _find_git_configs_with_credentials(checkout: Path | None) -> list[Path]:
    if checkout and re.search(r"(?i)https?://[^/\s]+@|extraheader", _read_git_config(checkout)):
        return [_find_git_directory(checkout) / "config"]
    return []
