"""Rebases patches onto a commit, and classifies each as merged, open or conflicting.

A merge is detected only here, and by content, because a squash merge preserves no ancestry.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State
from orchestrator.git import patches
from orchestrator.git.clone import Clone
from orchestrator.git.file_rebase import EditConflictError, EditStatus, FileRebase, LocatedEdit
from orchestrator.git.merge_proof import MergeProver, PatchSeries
from orchestrator.git.patches import FileDiff, FileVersion, parse_patch
from orchestrator.git.renames import find_renames


@dataclass(frozen=True, slots=True)
class RebaseResult:
    """The rebased batches, with their paths updated for renames. Batch ids and digests do not change."""

    merged_batches: list[Batch] = field(default_factory=list)
    open_batches: list[Batch] = field(default_factory=list)  # in patch order, with the rebased patches
    conflicting_batches: list[Batch] = field(default_factory=list)
    renames: dict[str, dict[str, str]] = field(default_factory=dict)  # by batch id: old path to new path


def rebase_batches(clone: Clone, batches: Sequence[Batch], commit: str) -> RebaseResult:
    """Rebase `batches`, given in patch order, onto `commit`. A conflict in one patch does not discard later ones."""
    affected_batches = _find_affected_batches(clone, batches, commit)
    if not affected_batches:
        merged_batches = [batch for batch in batches if batch.state is State.MERGED]
        return RebaseResult(merged_batches, [batch for batch in batches if batch.state is not State.MERGED])
    result = RebaseResult(renames=_find_batch_renames(clone, affected_batches, commit))
    renamed_batches = {batch.id: _rename_files(batch, result.renames.get(batch.id, {})) for batch in affected_batches}
    series = PatchSeries(clone, list(renamed_batches.values()))
    file_versions: dict[str, FileVersion | None] = {**clone.read_versions(commit, series.paths)}
    merged_ids = MergeProver(clone, series, result.renames).find_merged_ids(commit, file_versions)
    with clone.open_index(commit) as index:
        tree = commit
        for stored_batch in batches:
            batch = renamed_batches.get(stored_batch.id, stored_batch)
            if batch.id not in renamed_batches:
                (result.merged_batches if batch.state is State.MERGED else result.open_batches).append(batch)
                continue
            if batch.id in merged_ids:
                result.merged_batches.append(batch)
                continue
            located_edits = {
                rebase: rebase.locate_edits(file_versions.get(rebase.diff.path)) for rebase in series.files[batch.id]
            }
            changes = _apply_edits(located_edits, file_versions)
            if changes.keys() <= {*batch.characterization_paths}:
                result.conflicting_batches.append(batch)
                continue
            file_versions |= changes
            index.write_files(changes)
            previous_tree, tree = tree, index.write_tree()
            is_partial = any(edit.status is EditStatus.APPLIED for edits in located_edits.values() for edit in edits)
            batch = batch.with_original_patch(batch.complete_patch if is_partial else None)
            patch = clone.create_patch(previous_tree, tree)
            if patches.hash_changed_lines(patch) != patches.hash_changed_lines(batch.patch or b""):
                batch = batch.with_evidence(equivalence={}, coverage={})  # their indexes refer to other lines
            result.open_batches.append(replace(batch, patch=patch, paths=tuple(sorted(changes))))
    return result


def _find_affected_batches(clone: Clone, batches: Sequence[Batch], commit: str) -> list[Batch]:
    """Return the `batches` whose status or patch may differ at `commit`, and those that share a file with them."""
    diffs = {batch.id: parse_patch(batch.patch) for batch in batches}
    paths = {batch.id: {diff.path for diff in parse_patch(batch.complete_patch)} for batch in batches}
    files = clone.list_files(commit, set().union(*paths.values()))
    base_ids = {path: object_id for path, (_, object_id) in files.items()}
    patched_ids: dict[str, str | None] = {**base_ids}

    @cache
    def get_changed_paths(base_commit: str | None) -> frozenset[str] | None:
        return (
            frozenset(clone.list_changed_paths(base_commit, commit))
            if base_commit and clone.has_commit(base_commit)
            else None
        )

    def has_changed_files(batch: Batch) -> bool:
        changed_paths = get_changed_paths(batch.base)
        return changed_paths is None or not changed_paths.isdisjoint(paths[batch.id])

    affected_paths: set[str] = set()
    for batch in batches:
        if batch.state is State.MERGED:
            # Schema 0001 stored the commit before the merge as `batch.base`, so a revert may show no changed path.
            fixed_files = [diff for diff in diffs[batch.id] if diff.path not in batch.characterization_paths]
            is_affected = has_changed_files(batch) or any(_has_old_side(base_ids, diff) for diff in fixed_files)
        else:
            is_affected = not all(_has_old_side(patched_ids, diff) for diff in diffs[batch.id])
            patched_ids |= {diff.path: diff.new_id if diff.new_mode else None for diff in diffs[batch.id]}
            # The patch regains the characterization tests that it shares with a patch that is no longer applied.
            lacks_tests = not all(map(patched_ids.get, batch.characterization_paths))
            is_affected |= bool(batch.evidence.original_patch) and (lacks_tests or has_changed_files(batch))
        if is_affected:
            affected_paths |= paths[batch.id]
    while True:
        affected_batches = [batch for batch in batches if not affected_paths.isdisjoint(paths[batch.id])]
        reached_paths = {path for batch in affected_batches for path in paths[batch.id]}
        if reached_paths <= affected_paths:
            return affected_batches
        affected_paths = reached_paths


def _has_old_side(object_ids: Mapping[str, str | None], diff: FileDiff) -> bool:
    return object_ids.get(diff.path) == (diff.old_id if diff.old_mode else None)


def _find_batch_renames(clone: Clone, batches: Iterable[Batch], commit: str) -> dict[str, dict[str, str]]:
    find_renames_since = cache(lambda base_commit: find_renames(clone, base_commit, commit))
    batch_renames = {}
    for batch in batches:
        renames = find_renames_since(batch.base) if batch.base else {}
        patch_paths = {diff.path for diff in parse_patch(batch.complete_patch)}
        renamed_paths = renames.keys() & (patch_paths | batch.flagged_paths)
        # A rename to one of the patch's own files is a change that the patch makes.
        if own_renames := {path: renames[path] for path in renamed_paths if renames[path] not in patch_paths}:
            batch_renames[batch.id] = own_renames
    return batch_renames


def _rename_files(batch: Batch, renames: Mapping[str, str]) -> Batch:
    if not renames:
        return batch
    if batch.evidence.original_patch:
        batch = batch.with_original_patch(patches.rename_paths(batch.complete_patch, renames))
    return replace(
        batch,
        issues=tuple(replace(issue, path=renames.get(issue.path, issue.path)) for issue in batch.issues),
        evidence=batch.evidence.with_renamed_paths(renames),
        patch=patches.rename_paths(batch.patch or b"", renames),
        pins=batch.pins and patches.rename_paths(batch.pins, renames),
        paths=tuple(sorted(renames.get(path, path) for path in batch.paths)),
    )


def _apply_edits(
    located_edits: Mapping[FileRebase, Sequence[LocatedEdit]], file_versions: Mapping[str, FileVersion | None]
) -> dict[str, FileVersion | None]:
    """Return the new versions of the files that the pending edits change, or an empty dict on a conflict."""
    try:
        new_versions = {
            rebase.diff.path: rebase.apply_edits(file_versions.get(rebase.diff.path), edits)
            for rebase, edits in located_edits.items()
        }
    except EditConflictError:
        return {}
    return {
        path: file_version for path, file_version in new_versions.items() if file_version != file_versions.get(path)
    }
