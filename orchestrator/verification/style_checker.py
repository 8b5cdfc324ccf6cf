"""Runs the style checks that the project's build binds to a phase after its tests."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator.checks.formatting import StyleBuild, StyleCheck, find_style_builds
from orchestrator.checks.suite.explain import truncate_text_middle
from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import ToolEvidence
from orchestrator.errors import SonarError
from orchestrator.process import ProcessResult
from orchestrator.settings import Settings
from orchestrator.verification.tool_worktrees import ToolWorktree, ToolWorktrees

_MAX_OUTPUT_CHARACTERS = 3000
_LOG_NOISE = re.compile(
    r"\[INFO\]|\[\w+\]\s*$|\s*$|> (Task|Run with|Get more)|\* Try|BUILD FAILED|\d+ actionable"
    r"|Picked up \w+_OPTIONS|\[[\d.]+s\]\[warning\]|\[ERROR\] BUILD FAILURE"
    r"|\[ERROR\] (To see the full|Re-run Maven|For more information|\[Help|After correcting| +mvn <args>)"
)


class StyleChecker:
    """Thread-safe: its state changes only while a thread holds the one worktree in which the checks run."""

    def __init__(self, settings: Settings, worktrees: ToolWorktrees, print_message: Callable[[str], None]) -> None:
        self._worktrees = worktrees
        self._print_message = print_message
        self._needs_setup = bool(settings.setup_command)
        self._test_command = settings.test_command
        self._checks_by_build: dict[StyleBuild, list[StyleCheck]] = {}
        self._known_failures: set[tuple[StyleBuild, StyleCheck]] = set()

    def check_style(
        self, root: Path, tree: str, paths: Sequence[str], head_commit: str
    ) -> list[ToolEvidence] | Failure:
        """Check `tree`, which changes `paths` of `head_commit`. The builds are detected in the worktree at `root`."""
        results = []
        for build in find_style_builds(root, paths, self._test_command):
            with self._worktrees.acquire_worktree(None, needs_setup=self._needs_setup) as tool_worktree:
                checks = self._list_checks(tool_worktree, build, head_commit)
                if failure := self._run_checks(tool_worktree, build, checks, tree, head_commit):
                    return failure.with_mentioned_paths(paths)
                results += [
                    ToolEvidence(name=check.name, is_usable=(build, check) not in self._known_failures)
                    for check in checks
                ]
        return list(dict.fromkeys(results))

    def _list_checks(self, tool_worktree: ToolWorktree, build: StyleBuild, commit: str) -> list[StyleCheck]:
        if build not in self._checks_by_build:
            tool_worktree.worktree.restore_tree(commit)
            try:
                self._checks_by_build[build] = _read_checks(tool_worktree, build)
            except _ListingError as error:
                self._print_message(f"Warning: the build's style checks cannot be listed, so none is run. {error}")
                check = StyleCheck("Maven's checks" if build.is_maven else "Gradle's checks", "", "")
                self._checks_by_build[build] = [check]
                self._known_failures.add((build, check))
        return self._checks_by_build[build]

    def _run_checks(
        self, tool_worktree: ToolWorktree, build: StyleBuild, checks: Sequence[StyleCheck], tree: str, head_commit: str
    ) -> Failure | None:
        """Return the failure of any of `checks` that passes on `head_commit` and fails on `tree`."""

        def run_on_tree(tree_id: str, selected_checks: Sequence[StyleCheck]) -> ProcessResult:
            tool_worktree.worktree.restore_tree(tree_id)
            return tool_worktree.run_command(build.build_check_command(selected_checks), build.directory)

        while usable_checks := [check for check in checks if (build, check) not in self._known_failures]:
            patch_result = run_on_tree(tree, usable_checks)
            if not (failed_checks := _find_failed_checks(usable_checks, patch_result, tool_worktree)):
                break
            head_result = run_on_tree(head_commit, failed_checks)
            if not (known_failures := _find_failed_checks(failed_checks, head_result, tool_worktree)):
                output = _get_output_excerpt(patch_result, tool_worktree)
                return Failure(
                    f"The project's style check {_join_names(failed_checks)} fails with the patch:\n{output}"
                )
            self._known_failures.update((build, check) for check in known_failures)
            self._print_message(
                f"Warning: {_join_names(known_failures)} fails without a patch too, so it cannot verify one.\n"
                + truncate_text_middle(_get_output_excerpt(head_result, tool_worktree), 600)
            )
        return None


class _ListingError(SonarError):
    """The build tool did not list its checks."""


def _read_checks(tool_worktree: ToolWorktree, build: StyleBuild) -> list[StyleCheck]:
    with tempfile.TemporaryDirectory(prefix="sonar-style-") as directory_name:
        listing_path = Path(directory_name, "listing")
        result = tool_worktree.run_command(
            build.build_listing_command(listing_path), build.directory, listing_path.parent
        )
        if result.exit_code or result.timed_out or not listing_path.is_file():
            raise _ListingError(truncate_text_middle(_get_output_excerpt(result, tool_worktree), 600))
        try:
            return build.parse_listing(listing_path.read_bytes())
        except SyntaxError as error:
            raise _ListingError(f"The effective POM is malformed: {error}") from None


def _find_failed_checks(
    checks: Sequence[StyleCheck], result: ProcessResult, tool_worktree: ToolWorktree
) -> list[StyleCheck]:
    """Return the `checks` that `result` reports as failed. If the build failed and names none, return all."""
    if not (result.exit_code or result.timed_out):
        return []
    output = tool_worktree.decode_output(result)
    return [check for check in checks if re.search(check.failure_pattern, output)] or list(checks)


def _get_output_excerpt(result: ProcessResult, tool_worktree: ToolWorktree) -> str:
    output = tool_worktree.decode_output(result)
    lines = dict.fromkeys(line for line in output.splitlines() if not _LOG_NOISE.match(line))
    return truncate_text_middle("\n".join(lines), _MAX_OUTPUT_CHARACTERS)


def _join_names(checks: Sequence[StyleCheck]) -> str:
    return ", ".join(dict.fromkeys(check.name for check in checks))
