"""Finds the current line of each issue: first in the base, by content, and then through the applied patches."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from orchestrator.checks import guard
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, Reason, ReasonCode, ReportedLine
from orchestrator.git.clone import Clone
from orchestrator.git.line_history import LineHistory
from orchestrator.git.line_mapping import estimate_line_numbers, exclude_issues, has_moved_lines, map_line
from orchestrator.pipeline.integration_branch import BranchSnapshot
from orchestrator.store.database import split_into_chunks

_GENERATED_MESSAGE = (
    "{path} is generated, so a fix there would be lost. Fix its generator, or exclude it from the scan."
)
_CODE_GONE_MESSAGE = "The flagged code is no longer in {path}. After a new analysis, `sonar intake` resolves it."
_MAX_FILES_PER_READ = 2000
_HEADER_BYTES = 4000


class IssueLocator:
    """Any thread may call `locate_issues`. Only the integration branch's writer calls `resolve_base_lines`."""

    def __init__(
        self,
        clone: Clone,
        get_snapshot: Callable[[], BranchSnapshot],
        get_locations: Callable[[Sequence[str]], Iterable[ReportedLine]],
    ) -> None:
        """`get_locations` returns the reported lines of all unfixed issues in the given paths."""
        self._clone = clone
        self._get_snapshot = get_snapshot
        self._get_locations = get_locations
        self._base_commit = get_snapshot().base_commit
        self._line_history = LineHistory(clone, self._base_commit)
        self._base_lines: dict[str, int | None] = {}
        # The steps of a batch, and the checks of a merge train, repeatedly need the same commit and files.
        self._get_hunks = lru_cache(16)(clone.get_hunks_by_path)

    def resolve_base_lines(self, issues: Iterable[Issue]) -> dict[str, Reason]:
        """Cache the line numbers of `issues` in the base commit. Return the reason for each unfixable issue, by key."""
        issues_by_path = _group_by_path(issues)
        reasons: dict[str, Reason] = {}
        for paths in split_into_chunks(list(issues_by_path), _MAX_FILES_PER_READ):
            contents = self._clone.read_files(self._base_commit, paths)
            reported_lines_by_path = _group_by_path(self._get_locations(paths))
            moved_issues: list[ReportedLine] = []
            for path in contents:
                if has_moved_lines(issues_by_path[path], contents[path].splitlines(), reported_lines_by_path[path]):
                    moved_issues += [
                        *issues_by_path[path],
                        *exclude_issues(reported_lines_by_path[path], issues_by_path[path]),
                    ]
            traced_locations = self._line_history.trace_lines(
                issue for issue in moved_issues if issue.line and issue.line_hash
            )
            for path in paths:
                keys = [issue.key for issue in issues_by_path[path]]
                if reason := _find_unfixable_reason(path, contents.get(path)):
                    reasons |= dict.fromkeys(keys, reason)
                    continue
                line_numbers = {key: location.line for key in keys if (location := traced_locations.get(key))}
                if untraced_keys := {key for key in keys if key not in traced_locations}:
                    estimated_lines = estimate_line_numbers(
                        issues_by_path[path], contents[path], reported_lines_by_path[path]
                    )
                    line_numbers |= {key: line for key, line in estimated_lines.items() if key in untraced_keys}
                self._base_lines |= line_numbers
                reason = Reason(ReasonCode.CODE_GONE, _CODE_GONE_MESSAGE.format(path=path))
                reasons |= {key: reason for key in keys if key not in line_numbers}
        return reasons

    def locate_issues(self, commit: str, issues: Sequence[Issue], new_batches: Sequence[Batch] = ()) -> list[Issue]:
        """Return `issues` with their paths and lines in `commit`, which is the base commit with patches applied.

        `new_batches` are the batches in `commit` that the integration branch does not have yet.
        """
        snapshot, paths = self._get_snapshot(), frozenset(issue.path for issue in issues)
        # At the head most files are unchanged, which saves a git call.
        is_unpatched = commit == snapshot.head_commit and snapshot.patched_paths.isdisjoint(paths)
        is_unchanged = is_unpatched or commit == self._base_commit or not paths
        hunks = {} if is_unchanged else self._get_hunks(self._base_commit, commit, paths)
        new_paths = {} if is_unchanged else self._find_new_paths(commit, paths, new_batches)
        hunks = hunks | {
            path: self._clone.get_renamed_file_hunks(self._base_commit, path, commit, new_path)
            for path, new_path in new_paths.items()
        }
        return [
            replace(
                issue,
                path=new_paths.get(issue.path, issue.path),
                line=line and map_line(line, issue.line_hash, hunks.get(issue.path, ())),
            )
            for issue in issues
            for line in [self._base_lines.get(issue.key, issue.line)]
        ]

    def _find_new_paths(self, commit: str, paths: frozenset[str], new_batches: Sequence[Batch]) -> dict[str, str]:
        """Map the `paths` that a patch in `commit` has renamed to their new paths."""
        renamed_files = self._get_snapshot().allowed_changes.with_batches(new_batches).renamed_files
        new_paths = {path: renamed_files[path] for path in paths & renamed_files.keys()}
        # `commit` may be older than the head, and lack a rename.
        existing_files = self._clone.list_files(commit, {*new_paths.values()}) if new_paths else {}
        return {path: new_path for path, new_path in new_paths.items() if new_path in existing_files}


def _group_by_path[T: ReportedLine](issues: Iterable[T]) -> dict[str, list[T]]:
    issues_by_path = defaultdict(list)
    for issue in issues:
        issues_by_path[issue.path].append(issue)
    return issues_by_path


def _find_unfixable_reason(path: str, content: bytes | None) -> Reason | None:
    if content is not None:
        is_generated = guard.is_generated(guard.Source(path, content[:_HEADER_BYTES]))
        return Reason(ReasonCode.GENERATED, _GENERATED_MESSAGE.format(path=path)) if is_generated else None
    if not path:
        message = "The issue is on the project as a whole, so there is no file to fix. Resolve it manually."
    elif ".." in path.split("/") or re.match(r"/|[A-Za-z]:", path):
        message = f"{path} is outside the repository. Check the directory in which the scan was run."
    else:
        message = f"{path} is not a file in the base. If it has not been removed, check REPO_PATH and REPO_BRANCH."
    return Reason(ReasonCode.FILE_MISSING, message)
