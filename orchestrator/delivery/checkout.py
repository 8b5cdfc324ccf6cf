"""`sonar checkout`: creates a worktree of the user's repository that contains a patch, for manual editing."""

import json
import shlex
from pathlib import Path

from orchestrator.delivery.applied_patches import find_applied_batch_ids
from orchestrator.delivery.apply import load_required_batches, rebase_and_apply_batches
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import OPEN_PATCH, sanitize_identifier
from orchestrator.errors import SonarError
from orchestrator.git.checkout import Checkout
from orchestrator.git.clone import Clone
from orchestrator.git.files import write_file_atomically
from orchestrator.git.transaction import apply_updates
from orchestrator.store import issue_queries
from orchestrator.store.database import Database
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

# A file in the worktree's git directory that lists the digests of the applied patches.
_DIGESTS_FILE = "sonar-patches"


def check_out_patch(workspace: Workspace, key: str, requested_batches: list[Batch]) -> tuple[Path, list[Batch]]:
    """Create a worktree for `key`, and return its directory and the applied batches.

    An existing worktree is not modified, and the returned batch list is then empty.
    """
    for batch in requested_batches:
        if batch.state not in OPEN_PATCH:
            raise SonarError(f"{key} is {batch.state}. Only a DONE or APPROVED patch can be checked out.")
    directory, branch = workspace.get_worktree_directory(key), f"fix/{sanitize_identifier(key)}"
    project = Project(workspace, requested_batches[0].project)
    clone = project.clone
    checkout = Checkout.from_repository(project.repository)
    required_batches = load_required_batches(workspace, requested_batches)
    if (directory / ".git").exists():
        if not _has_current_patches(workspace.database, clone, Checkout(directory), required_batches):
            raise SonarError(
                f"{directory} does not have the current patch of {key}, and may contain your work. Save that, run "
                f"`git worktree remove --force {shlex.quote(str(directory))}` and `git branch -D {branch}` in "
                f"{checkout.root}, then run this command again."
            )
        return directory, []
    patched_commit, applied_batches = rebase_and_apply_batches(
        project, project.base_commit, required_batches, "the base"
    )
    if not applied_batches:
        raise SonarError(f"The base already contains the patch of {key}. `sonar sync` marks it as merged.")
    with checkout.create_worktree(
        directory, branch, project.base_commit, source_repository=clone.git_directory
    ) as worktree:
        snapshot = worktree.create_snapshot(clone.list_changed_paths(project.base_commit, patched_commit))
        worktree.require_patchable_files(snapshot, will_commit=False)
        update = worktree.plan_update(snapshot, clone.create_patch(project.base_commit, patched_commit))
        apply_updates(workspace.apply_journal_path, [update])
    keys_by_digest = {batch.digest: batch.keys for batch in required_batches}
    write_file_atomically(worktree.git_directory / _DIGESTS_FILE, json.dumps(keys_by_digest).encode())
    return directory, applied_batches


def _has_current_patches(database: Database, clone: Clone, worktree: Checkout, required_batches: list[Batch]) -> bool:
    """Return whether `worktree` has `required_batches` and no rejected patch.

    Recorded digests take precedence over file content, because the user may have edited the patched lines.
    """
    digests_path = worktree.git_directory / _DIGESTS_FILE
    if not digests_path.exists():
        return find_applied_batch_ids(clone, worktree, required_batches) == {batch.id for batch in required_batches}
    keys_by_digest = json.loads(digests_path.read_bytes())
    with database.connect() as connection:
        issues = issue_queries.find_issues_by_keys(
            connection, [key for keys in keys_by_digest.values() for key in keys]
        )
    has_rejected_patch = any(rejection.digest in keys_by_digest for issue in issues for rejection in issue.rejections)
    return not has_rejected_patch and all(batch.digest in keys_by_digest for batch in required_batches)
