"""Keeps the edits of a failed attempt, and restores them for the batch, or the part of it, that continues."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from orchestrator.agents.replies import sanitize_text
from orchestrator.checks import guard
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import PreviousPatch
from orchestrator.git.clone import Clone
from orchestrator.git.file_rebase import EditConflictError, FileRebase, LocatedEdit
from orchestrator.git.patches import FileDiff, FileVersion, parse_patch
from orchestrator.pipeline.repair import update_repair_state

_MAX_FILE_DIFF_BYTES = 2_000_000
# An edit that is farther than this from every flagged line, such as an import, may belong to any issue of its file.
_MAX_EDIT_DISTANCE_LINES = 10


@dataclass(frozen=True, slots=True)
class RestoredPatch:
    tree: str
    summary: str
    is_complete: bool  # true if `tree` has every edit for the batch's issues and no other, so it needs no agent


def keep_patch(batch: Batch) -> Batch:
    """Return `batch` without its patch, which becomes the previous patch that the DEVELOP step restores."""
    if batch.patch and not batch.fixer:
        batch = keep_edits(batch, batch.complete_patch, batch.evidence.lines)
        # A review on top of unverified patches does not show that the patch is correct without them.
        passed_review = None if batch.predecessor_digests else batch.evidence.fix_review
        batch = update_repair_state(batch, reviewed_digest=batch.digest, passed_review=passed_review)
    return batch.without_patch().with_evidence(repair=batch.evidence.repair)


def keep_edits(
    batch: Batch,
    patch: bytes,
    lines: Mapping[str, int | None],
    *,
    is_complete: bool = True,
    excluded_paths: Collection[str] = (),
) -> Batch:
    """Return `batch` with `patch` as its previous patch. `lines` has each issue's line in the old side of `patch`."""
    test_object_ids = {diff.path: diff.new_id for diff in parse_patch(batch.pins)}
    diffs = [diff for diff in parse_patch(patch) if test_object_ids.get(diff.path) != diff.new_id]
    kept_diffs = [diff for diff in diffs if diff.path not in excluded_paths and _is_restorable(diff)]
    paths_by_key = {issue.key: [issue.path] for issue in batch.issues}
    for analysis in batch.analyses:
        paths_by_key[analysis.key] += [*analysis.files, *(test_object_ids if analysis.changes_behaviour else ())]
    previous_patch = PreviousPatch(
        content=_join_diffs(kept_diffs),
        lines=dict(lines),
        paths=paths_by_key,
        is_complete=is_complete and len(kept_diffs) == len(diffs),
        summary=batch.evidence.summary,
    )
    return update_repair_state(batch, previous_patch=previous_patch)


def keep_tests(batch: Batch, patch: bytes | None) -> Batch:
    """Return `batch` without characterization tests. The test files that `patch` adds become its previous tests."""
    diffs = [
        diff
        for diff in parse_patch(patch)
        if not diff.old_mode and guard.is_test_path(diff.path) and _is_restorable(diff)
    ]
    return update_repair_state(
        batch.without_characterization(), previous_tests=_join_diffs(diffs), has_shared_tests=False
    )


def restore_patch(clone: Clone, batch: Batch, head_commit: str, start_commit: str) -> RestoredPatch | None:
    """Apply the previous edits for the issues of `batch` to `start_commit`, which is `head_commit` with its tests."""
    previous_patch = batch.evidence.repair.previous_patch
    if previous_patch is None:
        return None
    diffs, keys = parse_patch(previous_patch.content), {*batch.keys}
    blobs = clone.read_blobs(object_id for diff in diffs for object_id in (diff.old_id, diff.new_id))
    head_versions = clone.read_versions(head_commit, [diff.path for diff in diffs])
    new_versions: dict[str, FileVersion | None] = {}
    is_complete = previous_patch.is_complete
    for diff in diffs:
        # Another part of a split batch may have added the characterization test since.
        is_added_test = diff.path in batch.characterization_paths and not diff.old_mode
        rebase, head_version = FileRebase(diff, blobs), None if is_added_test else head_versions.get(diff.path)
        edits, is_certain = _select_edits(previous_patch, diff, rebase.locate_edits(head_version), keys)
        is_complete &= is_certain
        try:
            if edits:
                new_versions[diff.path] = rebase.apply_edits(head_version, edits)
        except EditConflictError:
            is_complete = False
    summary = previous_patch.summary
    if previous_patch.lines.keys() - keys:  # `summary` also describes the edits of another part
        summary = sanitize_text(" ".join(dict.fromkeys(analysis.plan for analysis in batch.analyses)))
    with clone.open_index(start_commit) as index:
        index.write_files(new_versions)
        return RestoredPatch(index.write_tree(), summary, is_complete)


def adopt_shared_tests(clone: Clone, batch: Batch, head_commit: str) -> Batch | None:
    """Return `batch` with the tests of `head_commit`, if another part of its original batch has added them there."""
    paths = batch.characterization_paths
    characterization = batch.evidence.pinning
    if not (characterization and batch.evidence.repair.has_shared_tests):
        return None
    if len(clone.list_files(head_commit, paths)) < len(paths):
        return None
    with clone.open_index(head_commit) as index:
        index.write_files(dict.fromkeys(paths))
        tests_patch = clone.create_patch(index.write_tree(), head_commit)
    if tests_patch == batch.pins:
        return None
    return replace(batch, pins=tests_patch).with_evidence(pinning=characterization.with_changes(passed_before=False))


def include_shared_tests(batch: Batch) -> Batch:
    """Add to `batch.complete_patch` the tests that the head already has, so that they survive a rejection."""
    if not batch.evidence.repair.has_shared_tests:
        return batch
    patch_paths = {diff.path for diff in parse_patch(batch.patch)}
    omitted_tests = _join_diffs([diff for diff in parse_patch(batch.pins) if diff.path not in patch_paths])
    batch = replace(batch, paths=tuple(sorted(patch_paths)))
    return batch.with_original_patch(omitted_tests + (batch.patch or b"")) if omitted_tests else batch


def _select_edits(
    previous_patch: PreviousPatch, diff: FileDiff, edits: list[LocatedEdit], keys: set[str]
) -> tuple[list[LocatedEdit], bool]:
    """Return the `edits` of `diff` that belong to the issues in `keys`, and whether that attribution is certain."""
    other_keys = previous_patch.lines.keys() - keys
    owner_keys = {key for key, paths in previous_patch.paths.items() if diff.path in paths}
    if not owner_keys:  # a file that no analysis names, such as a new test
        return edits, not other_keys
    if owner_keys.isdisjoint(keys):
        return [], True
    if owner_keys.isdisjoint(other_keys):
        return edits, True
    flagged_lines = {
        key: line
        for key in owner_keys
        if previous_patch.paths[key][0] == diff.path and (line := previous_patch.lines.get(key))
    }
    if not (flagged_lines and all(edit.line for edit in edits)):
        return edits, False
    selected_edits, edited_keys = [], set()
    is_certain = owner_keys & previous_patch.lines.keys() <= flagged_lines.keys()
    for located_edit in edits:
        for offset, edit in enumerate(located_edit.edit.split_by_line()):
            distances = {key: edit.get_line_distance(line) for key, line in flagged_lines.items()}
            min_distance = min(distances.values())
            nearest_keys = {key for key, distance in distances.items() if distance == min_distance}
            is_selected = not nearest_keys.isdisjoint(keys)
            is_certain &= min_distance <= _MAX_EDIT_DISTANCE_LINES and (nearest_keys <= keys or not is_selected)
            if is_selected:
                selected_edits.append(replace(located_edit, edit=edit, line=located_edit.line + offset))
                edited_keys |= nearest_keys
    return selected_edits, is_certain and keys & flagged_lines.keys() <= edited_keys


def _is_restorable(diff: FileDiff) -> bool:
    """Return whether `diff` changes a regular file. Through a restored symbolic link, a prompt could quote any file."""
    is_regular_file = all(mode is None or mode.startswith("100") for mode in (diff.old_mode, diff.new_mode))
    return is_regular_file and len(diff.format_text(diff.path)) <= _MAX_FILE_DIFF_BYTES


def _join_diffs(diffs: list[FileDiff]) -> bytes:
    return b"".join(diff.format_text(diff.path) for diff in diffs)
