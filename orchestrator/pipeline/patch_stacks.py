"""Tracks the unverified patches on which a file's next batch may start. It is part of `BatchQueue`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State, hash_line
from orchestrator.domain.stacks import MAX_STACK_DEPTH
from orchestrator.domain.steps import Step, get_next_step
from orchestrator.git.patches import parse_patch
from orchestrator.store.ownership import ProjectFile


class _PendingPatch(NamedTuple):
    batch: Batch  # in TESTING
    files: frozenset[ProjectFile]


class PatchStacks:
    def __init__(self, stacked_files: Iterable[ProjectFile]) -> None:
        self._depth_limits = dict.fromkeys(stacked_files, MAX_STACK_DEPTH)
        self._pending_patches: list[_PendingPatch] = []

    def get_shared_files(self, batch: Batch) -> frozenset[ProjectFile]:
        """Return the files in which other batches may start on top of the patch of `batch`."""
        # `IssueLocator` knows only the renames of verified patches.
        if batch.state is not State.TESTING or batch.evidence.renamed_files:
            return frozenset()
        return self._get_stacked_files(batch)

    def add_patch(self, batch: Batch) -> None:
        if files := self.get_shared_files(batch):
            self._pending_patches.append(_PendingPatch(batch, files))

    def remove_patch(self, batch: Batch, next_batches: Sequence[Batch]) -> None:
        """Remove `batch`, whose step has returned `next_batches`, and adapt the depth limits of its files.

        A failure costs one more review for each successor, so it halves the limit. A finished patch adds 1.
        """
        if files := self.get_shared_files(batch):
            self._pending_patches.remove(_PendingPatch(batch, files))
            next_states = {part.state for part in next_batches if not {*part.keys}.isdisjoint(batch.keys)}
            for file in files:
                if State.DEVELOPING in next_states:
                    self._depth_limits[file] = max(1, self._depth_limits[file] // 2)
                elif not next_states:
                    self._depth_limits[file] = min(MAX_STACK_DEPTH, self._depth_limits[file] + 1)

    def list_pending_batches(self, batch: Batch) -> list[Batch]:
        """Return the batches with an unverified patch to a file of `batch`, and their unverified predecessors."""
        files = self._get_stacked_files(batch) if self._pending_patches else frozenset()
        patches = [patch for patch in self._pending_patches if patch.batch.project == batch.project]
        digests = {digest for patch in patches if patch.files & files for digest in patch.batch.predecessor_digests}
        return [patch.batch for patch in patches if patch.files & files or patch.batch.fix_digest in digests]

    def may_be_fixed_by_pending_patch(self, batch: Batch) -> bool:
        """Return whether an unverified patch may fix an issue of `batch`, which only the re-scan can confirm."""
        return any(_changes_flagged_line(pending_batch, batch) for pending_batch in self.list_pending_batches(batch))

    def is_waiting(self, batch: Batch) -> bool:
        """Return whether the next step of `batch` must wait for an unverified patch."""
        if not self._pending_patches:
            return False
        match get_next_step(batch):
            case Step.DEVELOP:
                return any(
                    sum(file in patch.files for patch in self._pending_patches) >= self._depth_limits[file]
                    for file in self._get_stacked_files(batch)
                )
            # New tests are written for the head commit, because they first run there.
            case Step.WRITE_CHARACTERIZATION:
                return bool(self.list_pending_batches(batch))
            case Step.WRITE_COVERAGE_TESTS:
                return bool(self._list_predecessor_steps(batch))
            case Step.VERIFY:
                return Step.WRITE_COVERAGE_TESTS in self._list_predecessor_steps(batch)
        return False

    def _list_predecessor_steps(self, batch: Batch) -> list[Step]:
        return [
            get_next_step(patch.batch)
            for patch in self._pending_patches
            if patch.batch.id != batch.id and patch.batch.fix_digest in batch.predecessor_digests
        ]

    def _get_stacked_files(self, batch: Batch) -> frozenset[ProjectFile]:
        files = ((batch.project, path) for path in batch.flagged_paths | batch.extra_paths)
        return frozenset(file for file in files if file in self._depth_limits)


def _changes_flagged_line(patched_batch: Batch, batch: Batch) -> bool:
    """Return whether the patch of `patched_batch` may change a line that an issue of `batch` flags."""
    locations = {(issue.path, issue.line) for issue in patched_batch.issues if issue.line}
    # Lines are compared by hash, without those flagged for `patched_batch`: a rule often flags many equal lines.
    own_lines = {(issue.path, patched_batch.evidence.lines.get(issue.key)) for issue in patched_batch.issues}
    removed_hashes = {
        (diff.path, hash_line(content.rstrip(b"\r\n")))
        for diff in parse_patch(patched_batch.patch)
        for edit in diff.edits
        for line, content in enumerate(edit.removed, edit.old_line)
        if (diff.path, line) not in own_lines
    }
    return any(
        (issue.path, issue.line) in locations or (issue.line_hash and (issue.path, issue.line_hash) in removed_hashes)
        for issue in batch.issues
    )
