"""Proves that a commit contains a patch's fix.

Either the commit has every edit of the patch, or an ancestor had them and no later commit restored the flagged code.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, State, hash_line
from orchestrator.git.clone import Clone
from orchestrator.git.file_rebase import EditStatus, FileRebase, LocatedEdit
from orchestrator.git.patches import FileVersion, parse_patch

_MAX_SEARCHED_COMMITS = 100


class FixStatus(Enum):
    PRESENT = auto()  # every edit is applied
    ABSENT = auto()  # the flagged code of at least one issue is unpatched
    REWRITTEN = auto()  # neither: the history must show whether the fix was merged before the rewrite


class _LocatedFile(NamedTuple):
    """The `edits` of one file's patch, as located in `target_version`."""

    rebase: FileRebase
    target_version: FileVersion | None
    edits: list[LocatedEdit]


class PatchSeries:
    """The parsed patches of `batches`, in patch order."""

    def __init__(self, clone: Clone, batches: Sequence[Batch]) -> None:
        self.batches = batches
        diffs = {batch.id: parse_patch(batch.complete_patch) for batch in batches}
        all_diffs = [diff for batch_diffs in diffs.values() for diff in batch_diffs]
        self.paths = {diff.path for diff in all_diffs}
        blobs = clone.read_blobs(object_id for diff in all_diffs for object_id in (diff.old_id, diff.new_id))
        self.files: dict[str, list[FileRebase]] = {batch.id: [] for batch in batches}
        for batch in batches:
            for diff in diffs[batch.id]:
                rebase = FileRebase(diff, blobs)
                self.files[batch.id].append(rebase)
                if rebase.new_content is not None:  # the next patch's old side, which a new clone lacks
                    blobs[diff.new_id] = rebase.new_content

    def get_fixed_files(self, batch: Batch) -> list[FileRebase]:
        """Return the files of `batch` without its characterization tests, which a team may choose not to merge."""
        return [rebase for rebase in self.files[batch.id] if rebase.diff.path not in batch.characterization_paths]

    def get_statuses(
        self, batches: Sequence[Batch], file_versions: Mapping[str, FileVersion | None]
    ) -> dict[str, FixStatus]:
        """Return each fix's status in `file_versions`, by batch id.

        The patches are reverted in reverse order, because a patch may have rewritten the lines of an earlier one.
        """
        reverted_versions = dict(file_versions)
        statuses = {}
        for batch in reversed(batches):
            files = {}
            for rebase in self.get_fixed_files(batch):
                path = rebase.diff.path
                target = reverted_versions.get(path)
                files[path] = _LocatedFile(rebase, target, rebase.locate_edits(target))
                reverted_versions[path] = rebase.revert_edits(target, files[path].edits)
            statuses[batch.id] = _get_fix_status(batch, files)
        return statuses


class MergeProver:
    def __init__(self, clone: Clone, series: PatchSeries, renames: Mapping[str, Mapping[str, str]]) -> None:
        """`renames` maps each batch id to its renames, from a path in the base commit to the path in `series`."""
        self._clone = clone
        self._series = series
        self._old_paths = {
            new_path: old_path for batch_renames in renames.values() for old_path, new_path in batch_renames.items()
        }

    def find_merged_ids(self, commit: str, file_versions: Mapping[str, FileVersion | None]) -> set[str]:
        """Return the ids of the batches whose fix is in `commit`. `file_versions` are the files of that commit."""
        statuses = self._series.get_statuses(self._series.batches, file_versions)
        return {
            batch.id
            for batch in self._series.batches
            if statuses[batch.id] is FixStatus.PRESENT
            or (statuses[batch.id] is FixStatus.REWRITTEN and self._is_merged_in_history(batch, commit))
        }

    def _is_merged_in_history(self, batch: Batch, commit: str) -> bool:
        paths = {rebase.diff.path for rebase in self._series.get_fixed_files(batch)}
        related_batches = [
            other_batch
            for other_batch in self._series.batches
            if other_batch is batch or not paths.isdisjoint(other_batch.paths)
        ]
        searched_paths = paths | {self._old_paths.get(path, path) for path in paths}
        statuses: dict[str, FixStatus] = {}

        def get_status(ancestor: str) -> FixStatus:
            if ancestor not in statuses:
                files = self._clone.read_versions(ancestor, searched_paths)
                file_versions = {path: files.get(path) or files.get(self._old_paths.get(path, path)) for path in paths}
                statuses[ancestor] = self._series.get_statuses(related_batches, file_versions)[batch.id]
            return statuses[ancestor]

        def list_commits(*excluded_commits: str) -> list[str]:
            return self._clone.list_commits(commit, excluded_commits, searched_paths, _MAX_SEARCHED_COMMITS)

        # A MERGED batch was already proven at `batch.base`, so only later commits can refute it.
        is_proven_at_base = batch.state is State.MERGED and self._clone.is_ancestor(batch.base or "", commit)
        if is_proven_at_base and FixStatus.ABSENT not in map(get_status, list_commits(batch.base or "")):
            return True
        unfixed_commits: list[str] = []
        while len(unfixed_commits) < _MAX_SEARCHED_COMMITS:
            ancestors = list_commits(*unfixed_commits)
            decisive_commit = next(
                (ancestor for ancestor in ancestors if get_status(ancestor) is not FixStatus.REWRITTEN), None
            )
            if decisive_commit is None:
                # A shallow clone may lack the commits that proved the merge. The batch stays MERGED unless refuted.
                return batch.state is State.MERGED and not (unfixed_commits or self._clone.has_commit(batch.base or ""))
            if get_status(decisive_commit) is FixStatus.PRESENT:
                return True
            unfixed_commits.append(decisive_commit)  # invalidates any proof in its ancestors
        return False


def _get_fix_status(batch: Batch, files: Mapping[str, _LocatedFile]) -> FixStatus:
    all_edits = [edit for file in files.values() for edit in file.edits]
    if all_edits and all(edit.status is EditStatus.APPLIED for edit in all_edits):
        return FixStatus.PRESENT
    for issue in batch.issues:
        line = batch.evidence.lines.get(issue.key) or issue.line
        file = files.get(issue.path)
        for edit in _select_edits(issue, line, file.edits if file else all_edits):
            if _has_flagged_line(issue, edit.restored_lines):
                return FixStatus.ABSENT
            if edit.status is EditStatus.PENDING and not (file and _is_flagged_line_removed(issue, line, edit, file)):
                return FixStatus.ABSENT
    return FixStatus.REWRITTEN


def _is_flagged_line_removed(issue: Issue, line_number: int | None, edit: LocatedEdit, file: _LocatedFile) -> bool:
    """Return whether the flagged line next to `edit` no longer exists, as for an annotation on a deleted method."""
    if file.target_version is None or _has_flagged_line(issue, edit.edit.removed):
        return False
    return file.rebase.is_line_removed(
        file.target_version, partial(_is_flagged_line, issue), line_number or edit.edit.old_line
    )


def _select_edits(issue: Issue, line_number: int | None, edits: Sequence[LocatedEdit]) -> Sequence[LocatedEdit]:
    """Return the `edits` that fix `issue`. Other edits, such as an added import, can be reverted without effect."""
    if flagged_edits := [edit for edit in edits if _has_flagged_line(issue, edit.edit.removed)]:
        return flagged_edits
    return [min(edits, key=lambda edit: edit.edit.get_line_distance(line_number))] if line_number and edits else edits


def _has_flagged_line(issue: Issue, lines: Sequence[bytes]) -> bool:
    return any(_is_flagged_line(issue, line) for line in lines)


def _is_flagged_line(issue: Issue, line: bytes) -> bool:
    return issue.line_hash is not None and hash_line(line.rstrip(b"\r\n")) == issue.line_hash
