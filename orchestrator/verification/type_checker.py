"""Runs a TypeScript project's type check, and fails a tree that has errors which the head does not have."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.checks.suite import SetupError
from orchestrator.checks.suite.discovery import NODE, SuiteSpec
from orchestrator.checks.suite.explain import truncate_text_middle
from orchestrator.checks.type_checks import (
    TypeCheck,
    find_new_errors,
    find_type_checks,
    has_checked_types,
    parse_errors,
)
from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import ToolEvidence
from orchestrator.verification.tool_worktrees import ToolWorktrees

_MAX_OUTPUT_CHARACTERS = 3000


class _TypeCheckRun(NamedTuple):
    is_successful: bool
    output: str


class TypeChecker:
    """Thread-safe."""

    def __init__(self, worktrees: ToolWorktrees, print_message: Callable[[str], None]) -> None:
        self._worktrees = worktrees
        self._print_message = print_message
        self._head_runs: dict[TypeCheck, tuple[str, _TypeCheckRun]] = {}  # the latest run, with its commit
        self._unusable_checks: set[TypeCheck] = set()

    def check_types(
        self, root: Path, tree: str, paths: Sequence[str], head_commit: str
    ) -> list[ToolEvidence] | Failure:
        """Check `tree`, which changes `paths` of `head_commit`. The checks are detected in the worktree at `root`."""
        results = []
        for check in find_type_checks(root, paths):
            result = self._compare_with_head(check, tree, head_commit)
            if isinstance(result, Failure):
                return result.with_mentioned_paths(paths)
            results.append(result)
        return results

    def _compare_with_head(self, check: TypeCheck, tree: str, head_commit: str) -> ToolEvidence | Failure:
        if check in self._unusable_checks:
            return ToolEvidence(name=check.command, is_usable=False)
        run = self._run_check(check, tree)
        if run.is_successful:
            return ToolEvidence(name=check.command)
        commit, head_run = self._head_runs.get(check, ("", run))
        if commit != head_commit:
            head_run = self._run_check(check, head_commit)
            self._head_runs[check] = head_commit, head_run
        if not (head_run.is_successful or has_checked_types(head_run.output)):
            self._unusable_checks.add(check)
            output = truncate_text_middle(head_run.output, 600)
            self._print_message(
                f"Warning: `{check.command}` fails without a patch too, so it cannot verify one.\n{output}"
            )
            return ToolEvidence(name=check.command, is_usable=False)
        old_errors = parse_errors(head_run.output)
        new_errors = find_new_errors(old_errors, parse_errors(run.output))
        if not (new_errors or head_run.is_successful) and has_checked_types(run.output):
            return ToolEvidence(name=check.command, old_error_count=len(old_errors))
        output = truncate_text_middle(
            "\n".join(error.text for error in new_errors) or run.output, _MAX_OUTPUT_CHARACTERS
        )
        return Failure(f"The project's type check (`{check.command}`) fails with the patch:\n{output}")

    def _run_check(self, check: TypeCheck, tree: str) -> _TypeCheckRun:
        spec = SuiteSpec("" if check.directory == "." else check.directory, NODE)
        try:
            with self._worktrees.acquire_worktree(spec, needs_setup=True) as tool_worktree:
                tool_worktree.worktree.restore_tree(tree)
                result = tool_worktree.run_command(check.command, check.directory)
        except SetupError as error:
            return _TypeCheckRun(False, str(error))
        return _TypeCheckRun(not (result.exit_code or result.timed_out), tool_worktree.decode_output(result))
