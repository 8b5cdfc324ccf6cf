"""A stack: unverified patches to one file, each of which was made on top of its predecessors."""

from collections.abc import Iterable, Set

from orchestrator.domain.batches import Batch

# A file with fewer batches gains little time from a stack. Its patches are verified one at a time, which can prove
# more of them equivalent and attributes each re-scan to one patch.
MIN_STACKED_BATCH_COUNT = 5
MAX_STACK_DEPTH = 20


def partition_by_predecessors(batches: Iterable[Batch], applied_digests: Set[str]) -> tuple[list[Batch], list[Batch]]:
    """Return the `batches` that can follow the patches with `applied_digests`, in a valid order, and the others.

    Each of the others has a predecessor that is neither applied nor among the first `batches`.
    """
    ordered_batches: list[Batch] = []
    ordered_digests: set[str] = set()
    other_batches = list(batches)
    while True:
        candidate_batches, other_batches = other_batches, []
        for batch in candidate_batches:
            if all(digest in ordered_digests or digest in applied_digests for digest in batch.predecessor_digests):
                ordered_batches.append(batch)
                ordered_digests.add(batch.fix_digest)
            else:
                other_batches.append(batch)
        if len(other_batches) in (0, len(candidate_batches)):
            return ordered_batches, other_batches
