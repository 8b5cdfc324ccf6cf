"""Runs a command with a filtered environment inside the operating system's sandbox, and masks its output."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from orchestrator import process
from orchestrator.errors import SonarError, UsageError
from orchestrator.redaction import register_secrets
from orchestrator.sandbox import backends, build_credentials
from orchestrator.sandbox.caches import PrivateCaches
from orchestrator.sandbox.policy import Access, Policy
from orchestrator.sandbox.secrets import Secrets
from orchestrator.settings import Settings
lazy from orchestrator.process import orphans

_MAX_OUTPUT_BYTES = 256 * 1024 * 1024  # enough for the SARIF report of a very large backlog
_MAX_START_ATTEMPTS = 12

# When `sonar` runs inside a git hook, these variables refer to the user's repository.
_GIT_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Sandbox:
    def __init__(self, settings: Settings, *, checkout: Path | None, clone_directory: Path) -> None:
        """`checkout` is the user's repository. `clone_directory` contains the private clone and its worktrees."""
        self.checkout = checkout and checkout.resolve()
        self.clone_directory = clone_directory.resolve()
        self._settings = settings
        self._secrets = Secrets(settings)
        register_secrets(build_credentials.find_credential_values(os.environ))
        self._owner_id = hashlib.sha256(os.fsencode(self.clone_directory)).hexdigest()[:16]
        self._caches = PrivateCaches(self.clone_directory / "package-caches")
        if settings.agent_sandbox == "required" and not self.is_active:
            raise UsageError(f"AGENT_SANDBOX is required, but {_describe_unavailability()}.")

    @property
    def is_active(self) -> bool:
        return self._settings.agent_sandbox != "off" and backends.detect_backend().unavailable_reason is None

    @property
    def prevents_nested_sandbox(self) -> bool:
        return self.is_active and not backends.detect_backend().can_nest

    @property
    def description(self) -> str:
        """The backend's name, or the reason that none is active. Shown in reports and by `doctor`."""
        if self._settings.agent_sandbox == "off":
            return "none (AGENT_SANDBOX=off)"
        backend = backends.detect_backend()
        return backend.name if self.is_active else f"none ({backend.unavailable_reason})"

    def require_agent_confinement(self) -> None:
        """Raises `UsageError` unless the sandbox is active or the user has set `AGENT_SANDBOX=off`."""
        if self._settings.agent_sandbox != "off" and not self.is_active:
            raise UsageError(
                f"Agents need a sandbox, but {_describe_unavailability()}. With AGENT_CLI=none, fixers run without one."
            )

    def get_agent_read_rules(self, worktree: Path, env: Mapping[str, str]) -> dict[Path, bool]:
        """Maps paths to whether an agent may read them, for a CLI with its own sandbox. The deepest path applies."""
        rules = self._policy.build_rules(worktree, worktree, env, is_agent=True, installs_packages=False)
        read_rules = {path: rule is not Access.HIDE for path, rule in rules.items()}
        return read_rules | dict.fromkeys(self._read_build_credentials(), False)

    def run_command(
        self,
        command: str | Sequence[str],
        *,
        worktree: Path,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
        inherit_env: bool = True,
        is_agent: bool = True,
        installs_packages: bool = False,
        expose_env_file: bool = False,
        writable_directory: Path | None = None,
        self_confined: bool = False,
    ) -> process.ProcessResult:
        """Runs `command`, through the shell if it is a string. `env` is passed unfiltered, including secrets.

        inherit_env: `env` extends the current environment, with secrets removed, instead of replacing it.
        is_agent: the command can access agent CLI and cloud credentials, but not container engines.
        installs_packages: the command can access package registry credentials.
        expose_env_file: the command can read the workspace's .env, with sonar's secrets removed.
        writable_directory: a directory that the command can write in addition to `worktree`.
        self_confined: the command enforces `get_agent_read_rules` with its own sandbox, so no backend is started.
        """
        arguments = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        env = {**(self._filter_environment(is_agent, installs_packages) if inherit_env else {}), **(env or {})}
        worktree, cwd = worktree.resolve(), (cwd or worktree).resolve()
        run_process = partial(
            process.run_process, cwd=cwd, stdin=stdin, timeout=timeout, max_output_bytes=_MAX_OUTPUT_BYTES
        )
        if self.is_active and not self_confined:
            _require_executable(arguments[0], env, cwd)
            rules = self._policy.build_rules(worktree, cwd, env, is_agent=is_agent, installs_packages=installs_packages)
            if writable_directory:
                rules[writable_directory.resolve()] = Access.WRITE
            with (
                self._substitute_env_file(is_exposed=expose_env_file) as env_file_rules,
                self._withhold_build_credentials(is_agent=is_agent) as settings_rules,
                self._caches.redirect_writes(rules, worktree, env, is_agent=is_agent) as (cache_rules, cache_variables),
            ):
                result = self._run_in_backend(
                    partial(run_process, env=env | cache_variables),
                    arguments,
                    {**rules, **cache_rules, **settings_rules, **env_file_rules},
                    cwd,
                )
        else:
            result = run_process(arguments, env=env, owner_id=self._owner_id)
        stdout, stderr = map(self._secrets.mask_output, (result.stdout, result.stderr))
        return replace(result, stdout=stdout, stderr=stderr)

    def get_inherited_variable(self, name: str) -> str:
        """Returns the environment variable `name` for use in `env`, or "" if it is unset or contains a secret."""
        value = os.environ.get(name, "")
        return "" if self._secrets.is_secret_variable(name, value) else value

    def mask_secrets(self, text: str) -> str:
        """Masks sonar's secrets in `text` that a command wrote to a file instead of stdout or stderr."""
        return self._secrets.mask_output(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def filter_env_file(self, content: bytes) -> bytes:
        """Returns the `content` of a .env file without the lines that define sonar's secrets."""
        return self._secrets.filter_env_file(content)

    def kill_orphans(self) -> None:
        """Kills the processes that a killed run left in this clone's worktrees."""
        orphans.kill_orphans(self._owner_id)

    @cached_property
    def _policy(self) -> Policy:
        return Policy(self._settings, checkout=self.checkout, clone_directory=self.clone_directory)

    def _filter_environment(self, is_agent: bool, installs_packages: bool) -> dict[str, str]:
        removed_names, masked_names = set(_GIT_LOCATION_VARIABLES), set()
        if self._settings.agent_sandbox != "off":  # Filtering variables also works without a backend.
            removed_names |= self._policy.get_removed_variables(is_agent=is_agent)
            masked_names = self._policy.get_masked_variables(is_agent=is_agent, installs_packages=installs_packages)
        return {
            name: "withheld" if name in masked_names else value
            for name, value in os.environ.items()
            if name not in removed_names and not self._secrets.is_secret_variable(name, value)
        }

    @contextmanager
    def _substitute_env_file(self, *, is_exposed: bool) -> Iterator[dict[Path, Path]]:
        """If `is_exposed`, yields a rule that replaces the workspace's .env with a copy without sonar's secrets."""
        env_path = self._settings.resolve_path(".env")
        if not (is_exposed and env_path.is_file()):
            yield {}
            return
        with tempfile.NamedTemporaryFile(prefix="sonar-env-", buffering=0) as filtered_file:
            filtered_file.write(self.filter_env_file(env_path.read_bytes()))
            yield {env_path: Path(filtered_file.name)}

    def _read_build_credentials(self) -> dict[Path, bytes]:
        contents = build_credentials.read_credential_files(os.environ)
        return {path: content for path, content in contents.items() if not self._policy.is_path_allowed(path)}

    @contextmanager
    def _withhold_build_credentials(self, *, is_agent: bool) -> Iterator[dict[Path, Path]]:
        """If `is_agent`, yields rules that replace Maven and Gradle settings files with copies without credentials."""
        with ExitStack() as stack:
            substitution_rules = {}
            for path, content in (self._read_build_credentials() if is_agent else {}).items():
                filtered_file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="sonar-settings-", buffering=0))
                filtered_file.write(build_credentials.remove_credentials(content))
                substitution_rules[path] = Path(filtered_file.name)
            yield substitution_rules

    def _run_in_backend(
        self, run_process: Callable[..., process.ProcessResult], arguments: list[str], rules: backends.Rules, cwd: Path
    ) -> process.ProcessResult:
        backend = backends.detect_backend()
        owner_id = None if backend.kills_daemons else self._owner_id
        # Any mount error is retried once: a hidden file, such as SQLite's log, may be deleted just before its mount.
        for attempt_index in range(_MAX_START_ATTEMPTS):
            result = run_process([*backend.build_arguments(rules, cwd), *arguments], owner_id=owner_id)
            if not (result.exit_code and not result.stdout and result.stderr.startswith(backend.error_prefix)):
                return result
            if b"resource busy" in result.stderr:  # The kernel is still unmounting the previous command's overlay.
                process.sleep_interruptibly(0.02 * 2**attempt_index)
            elif attempt_index:
                break
        raise SonarError(
            f"The sandbox could not start ({result.get_output_tail(500)}). Fix that error, or set AGENT_SANDBOX=off."
        )


def _describe_unavailability() -> str:
    """Returns the reason that the backend is unavailable, followed by the user's options."""
    if sys.platform == "darwin":
        hint = "Start sonar outside any other sandbox"
    else:
        hint = "Install bubblewrap (apt install bubblewrap) and allow it to create user namespaces"
    reason = backends.detect_backend().unavailable_reason
    return f"{reason}. {hint}, or set AGENT_SANDBOX=off to give agents and tests your own permissions"


def _require_executable(executable: str, env: Mapping[str, str], cwd: Path) -> None:
    """Raises if `executable` is missing, which the backend would report only as a non-zero exit code."""
    if not shutil.which(cwd / executable if os.sep in executable else executable, path=env.get("PATH", os.defpath)):
        raise SonarError(f"Cannot start {executable}: the executable was not found. Install it, or put it on PATH.")
