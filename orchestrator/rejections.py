"""The effects of rejecting a patch on later patches in its files, and on later attempts at its issues."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from orchestrator.domain.batches import Batch, Failure, find_dependents, find_required_batches
from orchestrator.domain.issues import OPEN_PATCH, Issue, ReasonCode, State
from orchestrator.errors import UsageError
from orchestrator.git import patches
from orchestrator.store import batches, key_value
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.git.clone import Clone
lazy from orchestrator.git.rebase import rebase_batches
lazy from orchestrator.workspace.project import Project

# An edit with a larger offset from the flagged line is compared only by content: a new base may change the offset.
_MAX_LINE_OFFSET = 10


@dataclass(frozen=True, slots=True)
class RejectionEffect:
    """The effect of a rejection on the later finished patches in the same files."""

    kept: list[Batch] = field(default_factory=list)  # batches that the next run or sync rebases and re-verifies
    discarded: list[Batch] = field(default_factory=list)  # batches that change lines of the rejected patch


class _Fingerprint(NamedTuple):
    """Identifies a patch relative to one of its issues, by hashes of the edits and their offsets from its line."""

    own_edits: Collection[str]  # the edits that are nearer to this issue than to any other issue
    all_edits: Collection[str]


def preview_rejection(
    workspace: Workspace, rejected_batch: Batch, other_rejected_ids: Collection[str] = ()
) -> RejectionEffect:
    """Compute the effect of rejecting `rejected_batch` and `other_rejected_ids`, without writes or network access."""
    database = workspace.database
    with database.connect() as connection:
        states = OPEN_PATCH | {State.TESTING}
        stored_batches = batches.find_batches_by_states(
            connection, states, project=rejected_batch.project, owner=rejected_batch.owner
        )
    rejected_ids = {rejected_batch.id, *other_rejected_ids}
    remaining_batches = [batch for batch in stored_batches if batch.sequence and batch.id not in rejected_ids]
    dependent_batches = find_dependents(rejected_batch, remaining_batches)
    if not dependent_batches:
        return RejectionEffect()
    try:
        clone = Project(workspace, rejected_batch.project).clone
    except UsageError:
        return RejectionEffect(kept=dependent_batches)
    conflicting_ids = _find_conflicting_ids(
        clone, rejected_batch.base, find_required_batches(dependent_batches, remaining_batches)
    )
    return RejectionEffect(
        kept=[batch for batch in dependent_batches if batch.id not in conflicting_ids],
        discarded=[batch for batch in dependent_batches if batch.id in conflicting_ids],
    )


def record_rejected_patch(connection: Connection, batch: Batch, *, replace_existing: bool = True) -> None:
    """Store the fingerprints of `batch` for `find_repeated_rejection`, because a retry deletes the patch."""
    storage_key = _get_storage_key(batch.digest)
    if batch.patch and (replace_existing or key_value.get_value(connection, storage_key) is None):
        fingerprints_by_key = {
            key: [sorted(edit_hashes) for edit_hashes in fingerprint]
            for key, fingerprint in _get_fingerprints(batch).items()
        }
        key_value.set_value(connection, storage_key, json.dumps(fingerprints_by_key))


def record_rejected_patches(connection: Connection, issues: Iterable[Issue]) -> None:
    """Store the fingerprints that schema 0001 did not, before `issues` leave their rejected patches."""
    rejected_ids = {issue.batch_id for issue in issues if issue.reason_code is ReasonCode.REJECTED}
    for batch in batches.find_batches_by_ids(connection, rejected_ids):
        record_rejected_patch(connection, batch, replace_existing=False)


def find_repeated_rejection(connection: Connection, batch: Batch) -> Failure | None:
    """Return a failure if `batch.patch` repeats a rejected patch's edits for all the issues that they share."""
    issues_by_digest: dict[str, list[Issue]] = defaultdict(list)
    for issue in batch.issues:
        for digest in {rejection.digest for rejection in issue.rejections if rejection.digest}:
            issues_by_digest[digest].append(issue)
    if not issues_by_digest:
        return None
    fingerprints, failures = _get_fingerprints(batch), []
    for digest, issues in issues_by_digest.items():
        stored_fingerprints = json.loads(key_value.get_value(connection, _get_storage_key(digest)) or "{}")
        if stored_fingerprints:
            is_identical = all(
                issue.key in stored_fingerprints
                and _is_same_fix(fingerprints[issue.key], _Fingerprint(*stored_fingerprints[issue.key]))
                for issue in issues
            )
        else:  # The patch was rejected in another member's workspace.
            is_identical = digest == patches.hash_changed_lines(batch.patch or b"")
        if is_identical or digest == batch.digest:
            rejection_text = next(rejection.text for rejection in issues[0].rejections if rejection.digest == digest)
            reason = f"The patch is identical to one that a person rejected. Make a different change. {rejection_text}"
            failures.append(Failure(reason, frozenset(issue.key for issue in issues)))
    return Failure.merge_all(failures) if failures else None


def _find_conflicting_ids(clone: Clone, base_commit: str | None, remaining_batches: Sequence[Batch]) -> set[str]:
    """Return the ids of the `remaining_batches` that conflict with `base_commit`.

    The set is empty if `clone` lacks `base_commit`. The owner's next run then finds the conflicts.
    """
    if not (base_commit and clone.git_directory.exists() and clone.has_commit(base_commit)):
        return set()
    return {batch.id for batch in rebase_batches(clone, remaining_batches, base_commit).conflicting_batches}


def _get_storage_key(digest: str | None) -> str:
    return f"rejected:{digest}"


def _is_same_fix(first_fingerprint: _Fingerprint, second_fingerprint: _Fingerprint) -> bool:
    """Return whether each fingerprint's `own_edits` are among the other fingerprint's `all_edits`.

    `all_edits` is used because a shared edit, such as an import, may belong to another issue in the other patch.
    """
    return {*first_fingerprint.own_edits} <= {*second_fingerprint.all_edits} and {*second_fingerprint.own_edits} <= {
        *first_fingerprint.all_edits
    }


def _get_fingerprints(batch: Batch) -> dict[str, _Fingerprint]:
    """Return the fingerprints of `batch` by issue key. They omit characterization tests and, for renames, paths."""
    own_edits: dict[str, set[str]] = {key: set() for key in batch.keys}
    all_edits: dict[str, set[str]] = {key: set() for key in batch.keys}
    line_numbers = {issue.key: batch.evidence.lines.get(issue.key) or issue.line or 0 for issue in batch.issues}
    for diff in patches.parse_patch(batch.patch):
        if diff.path in batch.characterization_paths:
            continue
        flagged_keys = [issue.key for issue in batch.issues if issue.path == diff.path]
        referencing_keys = [issue.key for issue in batch.issues if diff.path in (issue.analysis or {}).get("files", ())]
        binary_edit = patches.Edit(0, 0, (), (diff.new_id.encode(),))
        for edit in (line_edit for file_edit in diff.edits or [binary_edit] for line_edit in file_edit.split_by_line()):
            distances = {key: edit.get_line_distance(line_numbers[key]) for key in flagged_keys}
            nearest_keys = [key for key in flagged_keys if distances[key] == min(distances.values())]
            for key in batch.keys:
                offset = edit.old_line - line_numbers[key]
                edit_hash = _hash_edit(
                    edit, offset if key in flagged_keys and abs(offset) <= _MAX_LINE_OFFSET else None
                )
                all_edits[key].add(edit_hash)
                if key in (nearest_keys or referencing_keys or batch.keys):
                    own_edits[key].add(edit_hash)
    # An issue with no edit of its own was fixed by the edits for other issues.
    return {key: _Fingerprint(own_edits[key] or all_edits[key], all_edits[key]) for key in batch.keys}


def _hash_edit(edit: patches.Edit, offset: int | None) -> str:
    return hashlib.sha256(repr((edit.removed, edit.added, offset)).encode()).hexdigest()[:12]
