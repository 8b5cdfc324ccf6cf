"""Runs git in a controlled environment, so that inherited variables and the locale do not change its output."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orchestrator import process
from orchestrator.errors import SonarError
from orchestrator.git.network import NETWORK_COMMANDS, run_network_command

# Inside a git hook, the first six variables select another repository. The rest change how arguments are interpreted.
_IGNORED_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
)
_DISK_FULL_PATTERN = re.compile(rb"No space left|Disk quota exceeded|Out of diskspace")
_COMMON_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
# In the user's repository any command can use the network: through a partial clone, a filter or a hook.
_USER_REPOSITORY_TIMEOUT_SECONDS = 3600

# The private clone's environment ignores the user's configuration, and makes commit ids depend only on content.
ISOLATED_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    # Without a sandbox, a setup command can write the clone's configuration, so disable options that execute commands.
    "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "core.hooksPath",
    "GIT_CONFIG_VALUE_0": os.devnull,
    "GIT_CONFIG_KEY_1": "core.fsmonitor",
    "GIT_CONFIG_VALUE_1": "false",
    "GIT_ATTR_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{suffix}": value
        for role in ("AUTHOR", "COMMITTER")
        for suffix, value in (("NAME", "sonar"), ("EMAIL", "sonar@localhost"), ("DATE", "@946684800 +0000"))
    },
}


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def run_unchecked(self, *arguments: str, stdin: bytes = b"") -> process.ProcessResult:
        inherited_env = {
            variable_name: value
            for variable_name, value in os.environ.items()
            if variable_name not in _IGNORED_VARIABLES
        }
        env = {**inherited_env, **_COMMON_ENVIRONMENT, **self.env}
        executable = _find_executable(env.get("PATH"))
        subcommand = arguments[2] if arguments[0] == "-c" else arguments[0]
        if subcommand in NETWORK_COMMANDS and not stdin:
            result = run_network_command(executable, arguments, self.cwd, env)
        else:
            timeout_seconds = (
                None if ISOLATED_ENVIRONMENT.items() <= self.env.items() else _USER_REPOSITORY_TIMEOUT_SECONDS
            )
            result = process.run_process(
                [executable, *arguments], cwd=self.cwd, env=env, stdin=stdin, timeout=timeout_seconds
            )
            if result.timed_out:
                raise SonarError(f"git {arguments[0]} timed out after {timeout_seconds} seconds in {self.cwd}.")
        # Callers interpret a nonzero exit code as a result, such as "the patch does not apply", so this must raise.
        if result.exit_code and _DISK_FULL_PATTERN.search(result.stderr):
            raise SonarError(f"git ran out of disk space: {result.get_output_tail()}. Free disk space and run again.")
        return result

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = self.run_unchecked(*arguments, stdin=stdin)
        if result.exit_code:
            stderr = result.stderr.decode(errors="replace").strip()
            raise SonarError(f"git {arguments[0]} failed in {self.cwd}: {stderr}")
        return result.stdout

    def get_output(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*arguments, stdin=stdin)).rstrip("\n")

    def run_optional(self, *arguments: str) -> str | None:
        """Return stdout, or None on a nonzero exit code, which is how git reports a missing object or setting."""
        result = self.run_unchecked(*arguments)
        return None if result.exit_code else os.fsdecode(result.stdout).rstrip("\n")

    def get_entries(self, *arguments: str) -> list[str]:
        """Return the NUL-separated entries of the output. `arguments` must include `-z`."""
        return [entry for entry in os.fsdecode(self(*arguments)).split("\0") if entry]

    def with_env(self, **variables: str) -> Git:
        return Git(self.cwd, {**self.env, **variables})

    @contextmanager
    def open_temporary_index(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(prefix="sonar-index-") as directory:
            yield self.with_env(GIT_INDEX_FILE=os.fspath(Path(directory, "index")))


@cache
def _find_executable(search_path: str | None) -> str:
    """Return the path of git in `search_path`. It is cached, because a run starts git about 30 times per batch."""
    return shutil.which("git", path=search_path) or "git"


def get_git_version(git: Git) -> tuple[int, ...]:
    """Return the major and minor version numbers."""
    return tuple(map(int, re.findall(r"\d+", git.get_output("version"))[:2]))


def require_minimum_git_version(git: Git) -> None:
    """Raise for git before 2.32, which silently ignores variables in `ISOLATED_ENVIRONMENT`."""
    if get_git_version(git) < (2, 32):
        raise SonarError(f"sonar needs git 2.32 or later, but found {git.get_output('version')}. Upgrade git.")


def escape_pattern(path: str) -> str:
    """Return a gitignore pattern that matches only `path`."""
    return "".join(f"\\{character}" if character in "*?[\\ " else character for character in path)
