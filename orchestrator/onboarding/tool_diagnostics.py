"""Runs a project's formatters, style checks and type checks on the base commit, for `doctor`."""

from collections.abc import Callable, Iterator

from orchestrator.checks.formatting import find_formatter, select_sample_paths
from orchestrator.checks.suite import SetupError
from orchestrator.git.worktree import Worktree
from orchestrator.verification.patch_formatter import FormatterError, run_formatter_on_commit
from orchestrator.verification.style_checker import StyleChecker
from orchestrator.verification.tool_worktrees import ToolWorktrees
from orchestrator.verification.type_checker import TypeChecker
from orchestrator.workspace.project import Project


def describe_project_tools(project: Project, worktree: Worktree, print_message: Callable[[str], None]) -> Iterator[str]:
    """Yield a line for each tool in `worktree`, which has the base commit. Raise if FORMAT_COMMAND fails."""
    settings, commit = project.settings, project.base_commit
    tool_worktrees = ToolWorktrees(project, "doctor-tools")
    paths = select_sample_paths(worktree.list_tracked_paths(worktree.directory))
    paths_by_formatter = {
        find_formatter(settings.format_command, worktree, path, settings.test_command): path for path in reversed(paths)
    }
    for formatter, path in paths_by_formatter.items():
        if formatter is None:
            continue
        try:
            run_formatter_on_commit(formatter, tool_worktrees, commit, path)
            yield f"formatter: {formatter.name} ran on {path}"
        except (FormatterError, SetupError) as error:
            if settings.format_command:
                raise
            yield f"formatter: patches will not be formatted. {error}"
    style_checker = StyleChecker(settings, tool_worktrees, print_message)
    type_checker = TypeChecker(tool_worktrees, print_message)
    for label, run_checks in (("style check", style_checker.check_style), ("type check", type_checker.check_types)):
        results = run_checks(worktree.root, commit, paths, commit)
        if not isinstance(results, list):
            yield f"{label}: its result on the base varies. {results.reason}"
            continue
        for result in results:
            outcome = (
                f"has {result.old_error_count:,} errors, which are ignored" if result.old_error_count else "passes"
            )
            yield f"{label}: {result.name} {outcome if result.is_usable else 'fails, and cannot verify a patch'}"
