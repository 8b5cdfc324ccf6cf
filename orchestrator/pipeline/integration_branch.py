"""The base commit with all of the owner's finished patches applied. New patches are made and verified on its head."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.domain.allowed_changes import NO_ALLOWED_CHANGES, AllowedChanges
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import OPEN_PATCH
from orchestrator.domain.stacks import partition_by_predecessors
from orchestrator.errors import SonarError
from orchestrator.git.clone import Clone
from orchestrator.git.rebase import rebase_batches


@dataclass(frozen=True, slots=True)
class BranchSnapshot:
    base_commit: str
    head_commit: str
    batch_ids: frozenset[str] = frozenset()
    patched_paths: frozenset[str] = frozenset()
    allowed_changes: AllowedChanges = NO_ALLOWED_CHANGES
    fix_digests: frozenset[str] = frozenset()
    unverified_digests: tuple[str, ...] = ()  # the patches that `create_stacked_snapshot` has added


class IntegrationBranch:
    """The branch has one writer at a time: `BaseSync` before scheduling starts, and `MergeTrain` from then on.

    Each write replaces the snapshot in one assignment, so readers on other threads need no lock.
    """

    def __init__(self, clone: Clone, base_commit: str) -> None:
        self._clone = clone
        self._snapshot = BranchSnapshot(base_commit, base_commit)
        self._last_passed_file = clone.directory / "last-passed"

    def get_snapshot(self) -> BranchSnapshot:
        return self._snapshot

    def create_stacked_snapshot(self, pending_batches: Sequence[Batch]) -> BranchSnapshot:
        """Return the snapshot with the unverified patches of `pending_batches` on top. The branch does not change."""
        snapshot = self._snapshot
        unlanded_batches = (batch for batch in pending_batches if batch.id not in snapshot.batch_ids)
        batches, _ = partition_by_predecessors(unlanded_batches, snapshot.fix_digests)
        commit = self._clone.apply_patches(snapshot.head_commit, [batch.patch or b"" for batch in batches])
        if not (batches and commit):
            return snapshot
        digests = tuple(batch.fix_digest for batch in batches)
        return replace(_add_batches(snapshot, batches, commit), unverified_digests=digests)

    def rebuild_head(self, finished_batches: Sequence[Batch]) -> list[Batch]:
        """Reset the head to the base plus `finished_batches`, and return the DONE or APPROVED batches that conflict.

        A patch that has to be rebased here is stored and verified again by the next `BaseSync`.
        """
        base_commit = self._snapshot.base_commit
        rebase_result = rebase_batches(self._clone, finished_batches, base_commit)
        head_commit = self._clone.apply_patches(
            base_commit, [batch.patch or b"" for batch in rebase_result.open_batches]
        )
        if head_commit is None:
            project_name = finished_batches[0].project
            raise SonarError(f"The finished patches of {project_name} do not apply to its base. Run `sonar sync`.")
        self._snapshot = _add_batches(BranchSnapshot(base_commit, base_commit), rebase_result.open_batches, head_commit)
        return [batch for batch in rebase_result.conflicting_batches if batch.state in OPEN_PATCH]

    def advance_head(self, verified_batches: Sequence[Batch], head_commit: str) -> None:
        self._snapshot = _add_batches(self._snapshot, verified_batches, head_commit)
        self.mark_head_passed()

    def mark_head_passed(self) -> None:
        self._last_passed_file.write_text(self._snapshot.head_commit)

    def has_head_passed(self) -> bool:
        """Return whether the suites have passed on the head commit's tree, or the branch has no patch."""
        snapshot, clone = self._snapshot, self._clone
        if not snapshot.batch_ids:
            return True
        last_passed_commit = (
            self._last_passed_file.read_text(errors="replace") if self._last_passed_file.is_file() else ""
        )
        return (
            last_passed_commit.isalnum()
            and clone.has_commit(last_passed_commit)
            and clone.get_tree(last_passed_commit) == clone.get_tree(snapshot.head_commit)
        )


def _add_batches(snapshot: BranchSnapshot, batches: Sequence[Batch], head_commit: str) -> BranchSnapshot:
    return BranchSnapshot(
        snapshot.base_commit,
        head_commit,
        snapshot.batch_ids.union(batch.id for batch in batches),
        snapshot.patched_paths.union(path for batch in batches for path in batch.paths),
        snapshot.allowed_changes.with_batches(batches),
        snapshot.fix_digests.union(batch.fix_digest for batch in batches),
    )
