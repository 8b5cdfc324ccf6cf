"""Records what `apply` wrote, to find a rejected patch in the checkout even after a retry has deleted its batch."""

import base64
import json
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import CharacterizationEvidence, Evidence
from orchestrator.domain.issues import ReasonCode, State, sanitize_identifier
from orchestrator.errors import SonarError
from orchestrator.git.checkout import Checkout
from orchestrator.git.clone import Clone
from orchestrator.git.file_rebase import EditStatus, FileRebase
from orchestrator.git.files import write_file_atomically
from orchestrator.git.merge_proof import PatchSeries
from orchestrator.git.patches import Edit, FileVersion
from orchestrator.git.rebase import rebase_batches
from orchestrator.store import batches, issue_queries, key_value
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

_FINAL_STATES = (State.MERGED, State.CLOSED)


def record_applied_patches(workspace: Workspace, applied_batches: Sequence[Batch]) -> None:
    """Store `applied_batches` before the checkout is written. Detection is by content, so a failed write is safe."""
    database, current_user = workspace.database, workspace.current_user
    with database.begin_transaction() as connection:
        batches_by_digest = {
            batch.digest: batch for batch in (*_load_applied_batches(connection, current_user), *applied_batches)
        }
        records = [_serialize_batch(batch) for batch in batches_by_digest.values()]
        key_value.set_value(connection, _get_storage_key(current_user), json.dumps(records))


def check_rejected_patches(workspace: Workspace) -> list[str]:
    """Raise if a checkout has an uncommitted rejected patch. Return warnings for committed or partial patches."""
    database = workspace.database
    with database.connect() as connection:
        # Rejected batches cover patches that were applied without a record: manually, or by an earlier version.
        rejected_batches = [
            batch
            for batch in batches.find_batches_by_states(connection, [State.BLOCKED])
            if batch.patch and batch.issues[0].reason_code is ReasonCode.REJECTED
        ]
        applied_batches = _load_applied_batches(connection, workspace.current_user)
    batches_by_digest = {batch.digest: batch for batch in (*applied_batches, *rejected_batches)}
    batches_by_project = defaultdict(list)
    for batch in batches_by_digest.values():  # in the order of application
        batches_by_project[batch.project].append(batch)
    warnings = []
    for project_name, project_batches in batches_by_project.items():
        if any(batch.state is State.BLOCKED for batch in project_batches):
            project = Project(workspace, project_name)
            repository = project.repository
            if repository.checkout:
                warnings += _check_checkout_for_rejected_patches(
                    project.clone, Checkout(repository.checkout), project_batches
                )
    return warnings


def find_applied_batch_ids(clone: Clone, checkout: Checkout, candidate_batches: Sequence[Batch]) -> set[str]:
    """Return the ids of the `candidate_batches` whose patches the working tree of `checkout` contains."""
    _, working_commit = _import_checkout(clone, checkout, candidate_batches)
    return _find_merged_ids(clone, candidate_batches, working_commit)


def _import_checkout(clone: Clone, checkout: Checkout, candidate_batches: Sequence[Batch]) -> tuple[str, str]:
    """Return two commits in `clone`: the HEAD of `checkout`, and HEAD plus local edits to the batches' files."""
    head_commit = clone.fetch_ref(str(checkout.root), "HEAD")
    local_edits = checkout.diff_files(head_commit, {path for batch in candidate_batches for path in batch.paths})
    return head_commit, clone.apply_patches(head_commit, [local_edits] if local_edits else []) or head_commit


def _find_merged_ids(clone: Clone, candidate_batches: Sequence[Batch], commit: str) -> set[str]:
    return {batch.id for batch in rebase_batches(clone, candidate_batches, commit).merged_batches}


def _find_partially_applied_paths(
    clone: Clone, candidate_batches: Sequence[Batch], head_commit: str, working_commit: str
) -> dict[str, list[str]]:
    """Return, by rejected batch id, the files with an uncommitted edit from its patch that no approved patch makes."""
    patch_series = PatchSeries(clone, candidate_batches)
    head_versions = clone.read_versions(head_commit, patch_series.paths)
    working_versions: dict[str, FileVersion | None] = {**clone.read_versions(working_commit, patch_series.paths)}
    for batch in reversed(candidate_batches):
        for file_rebase in patch_series.files[batch.id] if batch.state is not State.BLOCKED else ():
            file_version = working_versions.get(file_rebase.diff.path)
            edits = file_rebase.locate_edits(file_version)
            is_created = file_rebase.diff.old_mode is None and edits[0].status is EditStatus.APPLIED
            working_versions[file_rebase.diff.path] = (
                None if is_created else file_rebase.revert_edits(file_version, edits)
            )
    return {
        batch.id: [
            file_rebase.diff.path
            for file_rebase in patch_series.files[batch.id]
            if _find_applied_edits(file_rebase, working_versions) - _find_applied_edits(file_rebase, head_versions)
        ]
        for batch in candidate_batches
        if batch.state is State.BLOCKED
    }


def _find_applied_edits(file_rebase: FileRebase, file_versions: Mapping[str, FileVersion | None]) -> set[Edit]:
    located_edits = file_rebase.locate_edits(file_versions.get(file_rebase.diff.path))
    return {
        line_edit
        for located_edit in located_edits
        if located_edit.status is EditStatus.APPLIED
        for line_edit in located_edit.edit.split_by_line()
    }


def _check_checkout_for_rejected_patches(
    clone: Clone, checkout: Checkout, candidate_batches: Sequence[Batch]
) -> list[str]:
    rejected_batches = [batch for batch in candidate_batches if batch.state is State.BLOCKED]
    # A later patch to the same lines would prevent the rejected patch's detection, unless both are checked together.
    rejected_paths = {path for batch in rejected_batches for path in batch.paths}
    related_batches = [batch for batch in candidate_batches if not rejected_paths.isdisjoint(batch.paths)]
    head_commit, working_commit = _import_checkout(clone, checkout, related_batches)
    working_tree_ids, head_ids = (
        _find_merged_ids(clone, related_batches, commit) for commit in (working_commit, head_commit)
    )
    # An approved successor may repeat all the edits of a rejected patch.
    successor_batches = [
        batch for batch in candidate_batches if batch.id in working_tree_ids and batch.state is not State.BLOCKED
    ]
    replaced_keys = {key for batch in successor_batches for key in batch.keys}
    unreverted_batches = [
        batch
        for batch in reversed(rejected_batches)
        if batch.id in working_tree_ids and not replaced_keys.issuperset(batch.keys)
    ]
    messages = [_format_rejection_warning(checkout, batch) for batch in unreverted_batches]
    if any(batch.id not in head_ids for batch in unreverted_batches):
        raise SonarError("\n".join([*messages, "Nothing was changed."]))
    partial_paths = _find_partially_applied_paths(clone, related_batches, head_commit, working_commit)
    # A partially applied patch causes only a warning, because the user may have kept those edits intentionally.
    return messages + [
        f"A part of the rejected patch of {batch.keys[0]} is still in your checkout, in "
        f"{', '.join(partial_paths[batch.id][:5])}. Remove it before you commit."
        for batch in rejected_batches
        if batch not in unreverted_batches and partial_paths[batch.id]
    ]


def _format_rejection_warning(checkout: Checkout, batch: Batch) -> str:
    """Save the patch of `batch` in the git directory, and return a message with the command that reverts it."""
    patch_path = checkout.git_directory / f"sonar-rejected-{sanitize_identifier(batch.keys[0])}.patch"
    write_file_atomically(patch_path, batch.patch or b"")
    command = shlex.join(["git", "-C", os.fspath(checkout.root), "apply", "--reverse", os.fspath(patch_path)])
    return (
        f"The rejected patch of {batch.keys[0]} is still in your checkout, in {', '.join(batch.paths[:5])}. "
        f"Remove it with `{command}`."
    )


def _get_storage_key(user: str) -> str:
    return f"applied:{user}"


def _serialize_batch(batch: Batch) -> dict[str, Any]:
    fields = {field_name: getattr(batch, field_name) for field_name in ("project", "base", "digest", "paths", "keys")}
    return fields | {
        "pinning_paths": batch.characterization_paths,
        "patch": base64.b64encode(batch.patch or b"").decode(),
    }


def _load_applied_batches(connection: Connection, user: str) -> list[Batch]:
    """Load the batches that `user` applied, except those whose issues are all MERGED or CLOSED.

    Rejected batches are returned in the state BLOCKED.
    """
    records = json.loads(key_value.get_value(connection, _get_storage_key(user)) or "[]")
    keys = [key for record in records for key in record["keys"]]
    issues_by_key = {
        issue.key: issue
        for issue in issue_queries.find_issues_by_keys(connection, keys)
        if issue.state not in _FINAL_STATES
    }
    applied_batches = [
        Batch(
            id=record["digest"],
            owner=user,
            state=State.APPROVED,
            issues=tuple(issues_by_key[key] for key in record["keys"] if key in issues_by_key),
            patch=base64.b64decode(record["patch"]),
            paths=tuple(record["paths"]),
            evidence=Evidence(pinning=CharacterizationEvidence(paths=record["pinning_paths"])),
            **{field_name: record[field_name] for field_name in ("project", "base", "digest")},
        )
        for record in records
    ]
    return [
        replace(batch, state=State.BLOCKED) if _is_rejected(batch) else batch
        for batch in applied_batches
        if batch.issues
    ]


def _is_rejected(batch: Batch) -> bool:
    return any(rejection.digest == batch.digest for issue in batch.issues for rejection in issue.rejections)
