"""Runs the project's formatter on the files that a patch changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from orchestrator.checks.formatting import Formatter, confine_formatting, find_formatter
from orchestrator.checks.guard.edit import REGULAR_MODES
from orchestrator.checks.guard.encoding import restore_line_endings
from orchestrator.checks.suite import SetupError
from orchestrator.domain.evidence import ToolEvidence
from orchestrator.errors import SonarError
from orchestrator.git.patches import Change
from orchestrator.git.worktree import Worktree
from orchestrator.settings import Settings
from orchestrator.syntax import parse_source
from orchestrator.verification.tool_worktrees import ToolWorktree, ToolWorktrees


class FormatterError(SonarError):
    """The formatter did not finish, so its output is not used."""


class FormatResult(NamedTuple):
    changes: list[Change]  # only those that a formatter has modified
    formatters: list[ToolEvidence]


class PatchFormatter:
    """Thread-safe."""

    def __init__(self, settings: Settings, worktrees: ToolWorktrees, print_message: Callable[[str], None]) -> None:
        self._settings = settings
        self._worktrees = worktrees
        self._print_message = print_message
        self._reported_names: set[str] = set()
        # Whether a file was formatted, by path and content hash. A repair asks again, and a JVM starts slowly.
        self._is_formatted: dict[tuple[str, int], bool] = {}

    def format_changes(self, worktree: Worktree, tree: str, changes: Sequence[Change]) -> FormatResult:
        """Format the files of `changes`, which lead to `tree`. `worktree` has `tree`, and is not modified."""
        format_command, test_command = self._settings.format_command, self._settings.test_command
        changes_by_formatter: dict[Formatter, list[Change]] = {}
        for change in changes:
            is_text_file = change.after and change.mode_after in REGULAR_MODES and b"\0" not in change.after
            if is_text_file and (formatter := find_formatter(format_command, worktree, change.path, test_command)):
                changes_by_formatter.setdefault(formatter, []).append(change)
        result = FormatResult([], [])
        for formatter, file_changes in changes_by_formatter.items():
            base_contents = {change.path: _find_base_content(change, changes) for change in file_changes}
            try:
                result.changes.extend(self._format_files(formatter, tree, file_changes, base_contents))
                result.formatters.append(ToolEvidence(name=formatter.name))
            except (FormatterError, SetupError) as error:
                result.formatters.append(ToolEvidence(name=formatter.name, is_usable=False))
                # A syntax error is the patch's fault, which the guard reports.
                if formatter.name not in self._reported_names and not any(map(_has_syntax_error, file_changes)):
                    self._reported_names.add(formatter.name)
                    self._print_message(f"Warning: the patch is not formatted. {error}")
        return result

    def _format_files(
        self, formatter: Formatter, tree: str, changes: Sequence[Change], base_contents: Mapping[str, bytes | None]
    ) -> list[Change]:
        with self._worktrees.acquire_worktree(formatter.setup_spec, needs_setup=formatter.needs_setup) as tool_worktree:
            tool_worktree.worktree.restore_tree(tree)
            formatted_contents = _run_formatter(formatter, tool_worktree, list(base_contents))
            confined_contents = {
                change.path: _confine_content(change, base_contents[change.path], formatted_contents[change.path])
                for change in changes
            }
            # A file that was formatted at the base takes all of the output. A second run finds those files.
            base_changes = [
                replace(change, after=base_contents[change.path])
                for change in changes
                if confined_contents[change.path] != formatted_contents[change.path]
            ]
            new_changes = [change for change in base_changes if _get_cache_key(change) not in self._is_formatted]
            formatted_paths = _find_formatted_paths(formatter, tool_worktree, tree, new_changes)
            self._is_formatted |= {_get_cache_key(change): change.path in formatted_paths for change in new_changes}
        for change in base_changes:
            if self._is_formatted[_get_cache_key(change)]:
                confined_contents[change.path] = formatted_contents[change.path]
        return [
            replace(change, after=confined_contents[change.path])
            for change in changes
            if confined_contents[change.path] != change.after
        ]


def run_formatter_on_commit(formatter: Formatter, worktrees: ToolWorktrees, commit: str, path: str) -> None:
    """Run `formatter` on the file `path` of `commit`. Raise `FormatterError` or `SetupError` if it fails."""
    with worktrees.acquire_worktree(formatter.setup_spec, needs_setup=formatter.needs_setup) as tool_worktree:
        tool_worktree.worktree.restore_tree(commit)
        _run_formatter(formatter, tool_worktree, [path])


def _run_formatter(formatter: Formatter, tool_worktree: ToolWorktree, paths: Sequence[str]) -> dict[str, bytes]:
    """Run `formatter` on `paths`, and return their contents by path."""
    root = tool_worktree.worktree.root
    nonempty_paths = {path for path in paths if (root / path).stat().st_size}
    result = tool_worktree.run_command(formatter.build_command(paths), formatter.directory)
    if result.exit_code or result.timed_out:
        outcome = "did not finish within TEST_TIMEOUT" if result.timed_out else f"exited with {result.exit_code}"
        raise FormatterError(
            f"{formatter.name} {outcome}. Set FORMAT_COMMAND to a command that formats {{files}}, or to `off`.\n"
            f"{tool_worktree.decode_output(result).strip()[:1000]}".rstrip()
        )
    # This read is not sandboxed, so it must not follow a link that the command has created.
    files = {path: root / path for path in paths if (root / path).resolve() == root.resolve() / path}
    contents = {path: file.read_bytes() for path, file in files.items() if file.is_file()}
    if lost_path := next((path for path in paths if not contents.get(path) and path in nonempty_paths), None):
        raise FormatterError(f"{formatter.name} deleted or emptied {lost_path}. Check FORMAT_COMMAND.")
    return contents


def _find_formatted_paths(
    formatter: Formatter, tool_worktree: ToolWorktree, tree: str, changes: Sequence[Change]
) -> list[str]:
    """Return the paths of the `changes` whose `after` is a content that `formatter` leaves as it is."""
    if not changes:
        return []
    tool_worktree.worktree.restore_tree(tree)
    for change in changes:
        tool_worktree.worktree.write_change(change)
    try:
        contents = _run_formatter(formatter, tool_worktree, [change.path for change in changes])
    except FormatterError:  # The base may have a syntax error that the patch fixes.
        return []
    return [change.path for change in changes if contents[change.path] == change.after]


def _get_cache_key(change: Change) -> tuple[str, int]:
    return change.path, hash(change.after)


def _confine_content(change: Change, base_content: bytes | None, formatted_content: bytes) -> bytes:
    if not base_content or not change.after or formatted_content == change.after:
        return formatted_content
    content = confine_formatting(change.path, base_content, change.after, formatted_content)
    return restore_line_endings(change.after, content)


def _find_base_content(change: Change, changes: Sequence[Change]) -> bytes | None:
    """Return the content before `change`. For a renamed file, that of the deleted file with most of the same lines."""
    if change.before is not None:
        return change.before
    lines = set((change.after or b"").splitlines())
    deleted_contents = (other_change.before or b"" for other_change in changes if other_change.after is None)
    return next(
        (content for content in deleted_contents if 2 * len(lines.intersection(content.splitlines())) > len(lines)),
        None,
    )


def _has_syntax_error(change: Change) -> bool:
    tree = parse_source(change.path, change.after or b"")
    return bool(tree and tree.error_nodes)
