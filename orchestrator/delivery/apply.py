"""Applies approved patches to the user's checkout atomically, after testing them together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator import reports
from orchestrator.decisions import apply_current_decisions
from orchestrator.delivery.applied_patches import record_applied_patches
from orchestrator.domain.batches import Batch, Failure, find_required_batches
from orchestrator.domain.issues import OPEN_PATCH, State
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.git.checkout import Checkout, Update, create_concurrent_change_error
from orchestrator.git.clone import Clone
from orchestrator.git.rebase import rebase_batches
from orchestrator.git.transaction import apply_updates
from orchestrator.store import batches, history
from orchestrator.store.database import Database
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.check_worktrees import RecordUsage
from orchestrator.verification.suite_verifier import SuiteVerifier
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

_VerifyPatches = Callable[[Project, str, str, Sequence[Batch]], None]


@dataclass(frozen=True, slots=True)
class Delivery:
    checkout_root: Path
    update: Update
    batches: list[Batch]


def apply_patches(
    workspace: Workspace, requested_batches: Sequence[Batch], progress: Progress, *, create_commit: bool
) -> list[Delivery]:
    """Apply `requested_batches` and their approved predecessors, skipping patches that the checkout already has."""
    batches_by_project = defaultdict(list)
    for batch in requested_batches:
        if batch.state is not State.APPROVED:
            raise SonarError(f"{batch.keys[0]} is {batch.state}. Only an APPROVED patch can be applied.")
        batches_by_project[batch.project].append(batch)
    # Projects that share a checkout share its HEAD and its index, so they are one update.
    batches_by_checkout: dict[Path, dict[Project, list[Batch]]] = defaultdict(dict)
    for project_name, project_batches in batches_by_project.items():
        project = Project(workspace, project_name)
        batches_by_checkout[Checkout.from_repository(project.repository).root][project] = load_required_batches(
            workspace, project_batches
        )
    verify_patches = partial(_verify_combined_patches, progress, partial(_record_usage, workspace.database))
    prepared_deliveries = (
        _prepare_delivery(Checkout(checkout_root), project_batches, verify_patches, create_commit)
        for checkout_root, project_batches in batches_by_checkout.items()
    )
    deliveries = [delivery for delivery in prepared_deliveries if delivery]
    if not deliveries:
        return []

    backlog = workspace.backlog
    with suppress(ServiceUnavailableError):  # A member may have rejected a patch in the sheet while the tests ran.
        apply_current_decisions(workspace, backlog.pull_updates())
    applied_batches = [batch for delivery in deliveries for batch in delivery.batches]
    record_applied_patches(workspace, applied_batches)
    updates = [delivery.update for delivery in deliveries]
    apply_updates(workspace.apply_journal_path, updates, partial(_lock_approvals, workspace.database, applied_batches))
    return deliveries


def load_required_batches(workspace: Workspace, requested_batches: Sequence[Batch]) -> list[Batch]:
    database = workspace.database
    with database.connect() as connection:
        return find_required_batches(
            requested_batches,
            batches.find_batches_by_states(connection, OPEN_PATCH, project=requested_batches[0].project),
        )


def rebase_and_apply_batches(
    project: Project, parent_commit: str, patch_batches: Sequence[Batch], parent_description: str
) -> tuple[str, list[Batch]]:
    """Return `parent_commit` with `patch_batches` applied, and the batches that `parent_commit` did not contain."""
    clone = project.clone
    rebase_result = rebase_batches(clone, patch_batches, parent_commit)
    patched_commit = clone.apply_patches(parent_commit, [batch.patch or b"" for batch in rebase_result.open_batches])
    if rebase_result.conflicting_batches or patched_commit is None:
        batch = (rebase_result.conflicting_batches or patch_batches)[0]
        raise SonarError(
            f"The patch of {batch.keys[0]} conflicts with {parent_description}, so nothing was changed. Its files: "
            f"{', '.join(batch.paths)}. Update your checkout to the base branch, then run `sonar sync`."
        )
    return patched_commit, rebase_result.open_batches


def _prepare_delivery(
    checkout: Checkout,
    batches_by_project: dict[Project, list[Batch]],
    verify_patches: _VerifyPatches,
    will_commit: bool,
) -> Delivery | None:
    clones = [project.clone for project in batches_by_project]
    head_commit, *other_head_commits = {clone.fetch_ref(str(checkout.root), "HEAD") for clone in clones}
    if other_head_commits:
        raise create_concurrent_change_error("HEAD", checkout.root)
    uncommitted_by_project = {
        project: rebase_and_apply_batches(project, head_commit, project_batches, "your HEAD")[1]
        for project, project_batches in batches_by_project.items()
    }
    uncommitted_batches = [batch for project_batches in uncommitted_by_project.values() for batch in project_batches]
    if unapproved_keys := [batch.keys[0] for batch in uncommitted_batches if batch.state is not State.APPROVED]:
        raise SonarError(
            f"An approved patch depends on an unapproved patch, so nothing was changed. "
            f"See `sonar show {unapproved_keys[0]}`, then `sonar approve {unapproved_keys[0]}`."
        )
    if not uncommitted_batches:
        return None

    snapshot = checkout.create_snapshot({path for batch in uncommitted_batches for path in batch.paths})
    if snapshot.head != head_commit:
        raise create_concurrent_change_error("HEAD", checkout.root)
    checkout.require_patchable_files(snapshot, will_commit=will_commit)
    local_edits = checkout.diff_files(head_commit, snapshot.files)
    if will_commit and (local_edits or snapshot.staged_paths):
        raise SonarError("You have uncommitted changes in files that the patches change. Commit or stash them first.")
    unapplied_batches = []
    for project, project_batches in uncommitted_by_project.items():
        working_commit = _create_patched_commit(project.clone, head_commit, [local_edits] if local_edits else [])
        unapplied_batches += (
            rebase_and_apply_batches(project, working_commit, project_batches, "your uncommitted changes")[1]
            if local_edits
            else project_batches
        )
    if not unapplied_batches:
        return None
    commit_message = reports.format_commit_message(unapplied_batches) if will_commit else None
    update = checkout.plan_update(snapshot, b"".join(batch.patch or b"" for batch in unapplied_batches), commit_message)
    for project in [project for project, project_batches in uncommitted_by_project.items() if project_batches]:
        patched_commit = _create_patched_commit(
            project.clone, head_commit, [batch.patch or b"" for batch in uncommitted_batches]
        )
        verify_patches(project, head_commit, patched_commit, uncommitted_batches)
    return Delivery(checkout.root, update, unapplied_batches)


def _create_patched_commit(clone: Clone, parent_commit: str, patches: Sequence[bytes]) -> str:
    if patched_commit := clone.apply_patches(parent_commit, patches):
        return patched_commit
    raise SonarError("The patches conflict with each other, so nothing was changed. Use `sonar apply --project NAME`.")


@contextmanager
def _lock_approvals(database: Database, approved_batches: Sequence[Batch]) -> Iterator[None]:
    """Check that `approved_batches` are still approved, and block rejections with a write transaction until exit."""
    with database.begin_transaction() as connection:
        stored_batches = batches.find_batches_by_ids(connection, (batch.id for batch in approved_batches))
        approved_digests = {batch.id: batch.digest for batch in stored_batches if batch.state is State.APPROVED}
        if revoked_keys := [
            batch.keys[0] for batch in approved_batches if approved_digests.get(batch.id) != batch.digest
        ]:
            raise SonarError(
                f"The patch of {revoked_keys[0]} is no longer approved, so nothing was applied. "
                f"See `sonar show {revoked_keys[0]}`, then run the command again."
            )
        yield


def _record_usage(database: Database, usage: history.UsageRecord) -> None:
    with database.begin_transaction() as connection:
        history.record_usage(connection, usage)


def _verify_combined_patches(
    progress: Progress,
    record_usage: RecordUsage,
    project: Project,
    head_commit: str,
    patched_commit: str,
    applied_batches: Sequence[Batch],
) -> None:
    """Raise if the tests fail on `patched_commit`, which is `head_commit` with `applied_batches` applied."""
    verifier = SuiteVerifier(project, CheckRunner(project, head_commit, progress, record_usage))
    verdict = verifier.verify_batches(head_commit, patched_commit, applied_batches)
    if isinstance(verdict, Failure):
        suspect_keys = [batch.keys[0] for batch in applied_batches if not verdict.paths.isdisjoint(batch.paths)]
        hint = f"The failure is attributed to {', '.join(suspect_keys[:5])}. " if suspect_keys else ""
        raise SonarError(
            f"The combined patches fail the tests on your HEAD, so nothing was changed. {hint}"
            f"Apply fewer with `sonar apply KEY`, or `sonar reject` the one that causes the failure.\n{verdict.reason}"
        )
