"""Adds to a task what the repository and its history can tell the agent."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import PurePosixPath

from orchestrator.agents.context.naming import FileNameRegistry
from orchestrator.agents.context.toolchain import find_language_levels, find_test_libraries
from orchestrator.agents.excerpts import parse_file
from orchestrator.agents.tasks import NewTestFile, Role, Task
from orchestrator.checks.formatting import Formatter
from orchestrator.checks.guard import is_test_path
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue
from orchestrator.domain.locations import decode_locations, encode_locations
from orchestrator.git.clone import Clone
from orchestrator.git.line_mapping import map_line
from orchestrator.git.worktree import Worktree
from orchestrator.syntax import DefinitionKind

_RULE_FILE_NAMES = ("AGENTS.md", "CLAUDE.md")


class ContextProvider:
    """Thread-safe: it reads only the clone and the worktree of the given task."""

    def __init__(
        self, clone: Clone, base_commit: str, find_formatter: Callable[[Worktree, str], Formatter | None]
    ) -> None:
        self._clone = clone
        self._base_commit = base_commit
        self._find_formatter = find_formatter
        self._name_registry = FileNameRegistry()
        # Rules come from the base commit, so that no agent can write instructions for a later one.
        self._read_base_files = cache(partial(clone.read_files, base_commit))

    def add_context(self, task: Task, batch: Batch, commit: str) -> Task:
        """Return `task`, which is a step of `batch` at `commit`, with the context that its role can use."""
        task = replace(task, toolchain=self._describe_toolchain(task))
        if task.role is not Role.REVIEW_ANALYSIS:
            task = replace(task, repository_rules=self._read_repository_rules(task.issues))
        if task.role is Role.CHARACTERIZE:
            return replace(task, new_test_files=self._name_test_files(task, commit))
        if task.role is Role.REVIEW_FIX:
            return self._separate_tests_from_fix(task, batch, commit)
        return replace(task, issues=self._locate_secondary_lines(task.issues, commit))

    def _describe_toolchain(self, task: Task) -> dict[str, list[str]]:
        """Return the language levels, test libraries and formatters of the flagged files, by label."""
        root, paths = task.worktree_root, list(dict.fromkeys(issue.path for issue in task.issues))
        is_about_tests = task.role is Role.CHARACTERIZE or any(map(is_test_path, paths))
        formatters = [self._find_formatter(task.worktree, path) for path in paths if task.role.may_edit]
        values_by_label = {
            "Language level": [level for path in paths for level in find_language_levels(root, path)],
            "Test libraries": [name for path in paths if is_about_tests for name in find_test_libraries(root, path)],
            "Formatter": [formatter.name for formatter in formatters if formatter],
        }
        return {label: list(dict.fromkeys(values)) for label, values in values_by_label.items() if values}

    def _read_repository_rules(self, issues: Sequence[Issue]) -> dict[str, str]:
        """Return the rule files in the parent directories of `issues`, by path and outermost first."""
        directories = {directory for issue in issues for directory in PurePosixPath(issue.path).parents}
        paths = tuple(str(directory / name) for directory in sorted(directories) for name in _RULE_FILE_NAMES)
        contents = self._read_base_files(paths)
        return {path: _decode_text(contents[path]) for path in paths if path in contents}

    def _name_test_files(self, task: Task, commit: str) -> dict[str, NewTestFile]:
        tracked_paths = self._clone.list_paths(commit)
        test_files = {}
        for path in dict.fromkeys(issue.path for issue in task.issues):
            issues = [issue for issue in task.issues if issue.path == path]
            function_names = set(_find_function_names(task, issues))
            function_name = function_names.pop() if len(function_names) == 1 else None
            test_files[path] = self._name_registry.reserve_test_file(path, function_name, issues[0].key, tracked_paths)
        return test_files

    def _separate_tests_from_fix(self, task: Task, batch: Batch, commit: str) -> Task:
        """Return `task` with the tests as they were before the fix, and a patch that shows any change to them."""
        if not (batch.pins and batch.patch):
            return task
        unfixed_commit = self._clone.apply_patches(commit, [batch.patch], "--reverse")
        tests_commit = unfixed_commit and self._clone.apply_test_patches(unfixed_commit, [batch.pins])
        if not tests_commit:
            return task
        contents = self._clone.read_files(
            tests_commit, self._clone.list_changed_paths(f"{tests_commit}^", tests_commit)
        )
        return replace(
            task,
            patch=self._clone.create_patch(tests_commit, commit),
            original_tests={path: _decode_text(content) for path, content in contents.items()},
        )

    def _locate_secondary_lines(self, issues: Sequence[Issue], commit: str) -> Sequence[Issue]:
        """Return `issues` with their secondary locations moved by the patches between the base and `commit`."""
        paths = {issue.path for issue in issues if decode_locations(issue.locations).secondary_locations}
        is_base = commit == self._base_commit
        hunks = self._clone.get_hunks_by_path(self._base_commit, commit, paths) if paths and not is_base else {}
        if not hunks:
            return issues
        reverse_hunks = self._clone.get_hunks_by_path(commit, self._base_commit, paths)

        def locate_lines(issue: Issue, line: int) -> Issue:
            base_line = map_line(line, issue.line_hash, reverse_hunks[issue.path])
            text_range, locations = decode_locations(issue.locations)
            moved_locations = (
                location
                if location.relative_path
                else location._replace(line=map_line(base_line + location.line, None, hunks[issue.path]) - line)
                for location in locations
            )
            return replace(issue, locations=encode_locations(text_range, moved_locations))

        return [locate_lines(issue, issue.line) if issue.line and issue.path in hunks else issue for issue in issues]


def _find_function_names(task: Task, issues: Sequence[Issue]) -> Iterator[str | None]:
    """Yield the name of the function that encloses each of `issues`, which are in one file, or None."""
    tree = parse_file(task.worktree_root, issues[0].path)
    for issue in issues:
        function = tree and tree.find_enclosing_definition(issue.line or 0, DefinitionKind.FUNCTION)
        yield function.name if function else None


def _decode_text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), "replace").replace("\r\n", "\n").strip("\n")
