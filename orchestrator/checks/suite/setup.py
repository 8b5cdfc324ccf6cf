"""Runs the setup command whenever its previous output is stale for the tree in the worktree's index."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from orchestrator import redaction
from orchestrator.checks.suite import setup_state
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Settings

_DISABLE_GIT_HOOKS_ENV = {"HUSKY": "0", "LEFTHOOK": "0", "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1"}
_NO_SETUP_FINGERPRINT = "none"


class SetupError(SonarError):
    """The setup command failed. On a patched tree, the patch may be the cause."""


class SetupRunner:
    def __init__(self, settings: Settings, sandbox: Sandbox) -> None:
        self._settings = settings
        self._sandbox = sandbox

    def ensure_setup(self, worktree: Worktree, command: str | None, directory: Path, env: dict[str, str]) -> None:
        """Runs `command` in `directory`, unless `worktree` already has its up-to-date output."""
        if command is None:
            if not worktree.has_setup_fingerprint(_NO_SETUP_FINGERPRINT):
                _remove_setup_output(worktree)
                worktree.save_setup_record(_NO_SETUP_FINGERPRINT)
            return
        entries = setup_state.read_index(worktree)
        state = setup_state.load_state(worktree)
        is_current = state and worktree.has_setup_fingerprint(state.inputs.compute_fingerprint(command, entries))
        if state and is_current and state.restore_output(worktree):
            redaction.register_env_files(worktree.root)
            return
        tree = _remove_setup_output(worktree)
        inputs = self._run_setup(worktree, command, directory, env, entries)
        if checkout := self._sandbox.checkout:
            _require_no_links_to_checkout(directory, checkout, worktree.root)
        worktree.save_setup_record(inputs.compute_fingerprint(command, entries))
        # The record lists the output, so copies can be found only after it is saved.
        if copied_files := setup_state.find_copied_files(worktree, entries, inputs):
            inputs.read_files |= copied_files
            worktree.save_setup_record(inputs.compute_fingerprint(command, entries))
        worktree.restore_tree(tree)  # Reverts rewritten lock files, which must not become part of a patch.
        setup_state.save_state(worktree, inputs)

    def _run_setup(
        self,
        worktree: Worktree,
        command: str,
        directory: Path,
        env: dict[str, str],
        entries: Sequence[setup_state.IndexEntry],
    ) -> setup_state.SetupInputs:
        tracker = setup_state.ReadTracker(worktree.root, entries)
        with tempfile.TemporaryDirectory(prefix="sonar-git-trace-") as trace_directory:
            result = self._sandbox.run_command(
                command,
                worktree=worktree.root,
                cwd=directory,
                env=env | _DISABLE_GIT_HOOKS_ENV | {"GIT_TRACE2_EVENT": trace_directory},
                timeout=self._settings.test_timeout,
                is_agent=False,
                installs_packages=True,
                expose_env_file=True,
                writable_directory=Path(trace_directory),
            )
            inputs = tracker.collect_inputs()
            inputs.is_whole_tree |= setup_state.has_read_git_objects(Path(trace_directory), worktree.root)
        redaction.register_env_files(worktree.root)  # The setup may have created a .env with new secrets.
        env_path = worktree.directory / ".env"
        if env_path.is_file() and not env_path.is_symlink():  # Without a sandbox, a copy includes sonar's secrets.
            env_path.write_bytes(self._sandbox.filter_env_file(env_path.read_bytes()))
        if result.exit_code or result.timed_out:
            failure_description = (
                "did not finish within TEST_TIMEOUT" if result.timed_out else f"exited with {result.exit_code}"
            )
            raise SetupError(
                f"The setup command (`{redaction.redact(command)}`) {failure_description}. "
                "Set SETUP_COMMAND to a command that prepares a fresh clone for its tests; $REPO_PATH is your checkout."
                f"{get_sandbox_hint(self._settings)}\n{result.get_output_tail()}".rstrip()
            )
        return inputs


def get_sandbox_hint(settings: Settings) -> str:
    hint = " If the sandbox hides a directory or a variable that the command needs, add it to SANDBOX_ALLOW."
    return hint if settings.agent_sandbox != "off" else ""


def _remove_setup_output(worktree: Worktree) -> str:
    """Deletes the previous setup output from `worktree`. Returns the id of the tree in its index."""
    tree = worktree.write_index_tree()
    worktree.clear_setup_record()
    worktree.restore_tree(tree)
    return tree


def _require_no_links_to_checkout(directory: Path, checkout: Path, worktree_root: Path) -> None:
    """Raises if a package in the node_modules of `directory` resolves to unpatched sources in `checkout`."""
    for package_path in (*directory.glob("node_modules/*"), *directory.glob("node_modules/@*/*")):
        resolved_path = package_path.resolve()
        if resolved_path.is_relative_to(checkout) and not resolved_path.is_relative_to(worktree_root.resolve()):
            relative_path = resolved_path.relative_to(checkout)
            if "node_modules" not in relative_path.parts and (worktree_root / relative_path).exists():
                raise SetupError(
                    f"After the setup, {package_path.relative_to(worktree_root)} resolves to {resolved_path}, "
                    "so tests would import your checkout and not the patched code. "
                    "Make SETUP_COMMAND install the packages."
                )
