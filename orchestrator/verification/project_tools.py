"""Runs the tools besides the tests that a project's CI would run on a patch: its formatter, style and type checks."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.checks.suite.discovery import NODE
from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import ToolEvidence
from orchestrator.git.patches import Change
from orchestrator.git.worktree import Worktree
from orchestrator.verification.patch_formatter import PatchFormatter
from orchestrator.verification.style_checker import StyleChecker
from orchestrator.verification.tool_worktrees import ToolWorktrees
from orchestrator.verification.type_checker import TypeChecker
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from orchestrator.workspace.worktree_pool import WorktreePool


class FormattedTree(NamedTuple):
    tree: str
    formatters: list[ToolEvidence]
    formatted_paths: list[str]  # the files that a formatter changed


class ProjectTools:
    """Thread-safe. A project that has none of these tools causes no process and no worktree."""

    def __init__(self, project: Project, worktree_pool: WorktreePool, progress: Progress) -> None:
        settings, worktrees = project.settings, ToolWorktrees(project, "tools")
        self._worktree_pool = worktree_pool
        self._formatter = PatchFormatter(settings, worktrees, progress.print_message)
        self._style_checker = StyleChecker(settings, worktrees, progress.print_message)
        self._type_checker = TypeChecker(worktrees, progress.print_message)

    def format_worktree(self, worktree: Worktree, tree: str, changes: Sequence[Change]) -> FormattedTree:
        """Format the files of `changes` in `worktree`, whose index has `tree`, and stage the result."""
        formatted_changes, formatters = self._formatter.format_changes(worktree, tree, changes)
        for change in formatted_changes:
            worktree.write_change(change)
        tree = worktree.create_snapshot() if formatted_changes else tree
        return FormattedTree(tree, formatters, [change.path for change in formatted_changes])

    def check_style(
        self, worktree: Worktree, tree: str, paths: Sequence[str], head_commit: str
    ) -> list[ToolEvidence] | Failure:
        return self._style_checker.check_style(worktree.root, tree, paths, head_commit)

    def check_new_tests(self, worktree: Worktree, tree: str, paths: Sequence[str], head_commit: str) -> Failure | None:
        """Run the style and type checks on the tests in `paths`, which the developer agent will not be able to edit."""
        for run_checks in (self._style_checker.check_style, self._type_checker.check_types):
            if isinstance(result := run_checks(worktree.root, tree, paths, head_commit), Failure):
                return result
        return None

    def check_types(self, commit: str, paths: Sequence[str], head_commit: str) -> list[ToolEvidence] | Failure:
        """Run the type checks on `commit`, which changes `paths` of `head_commit`."""
        if not any(path.endswith(NODE.source_suffixes) for path in paths):
            return []
        with self._worktree_pool.acquire_worktree(commit) as worktree:
            return self._type_checker.check_types(worktree.root, commit, paths, head_commit)
