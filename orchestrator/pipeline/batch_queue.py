"""Decides which batch is processed next. It uses no thread and no database.

Two rules prevent conflicts between patches. A planned batch starts only after the earlier batches of its files have
ended. From the DEVELOP step until its merge train ends, a batch has an exclusive lock on its files.
In a file with many batches, both rules end when the patch has passed its review: see `patch_stacks.py`.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

from orchestrator.domain.batches import Batch
from orchestrator.domain.stacks import MIN_STACKED_BATCH_COUNT
from orchestrator.domain.steps import MERGE_TRAIN_STEPS, Step, get_next_step
from orchestrator.pipeline.patch_stacks import PatchStacks
from orchestrator.store.ownership import ProjectFile

# The batches of one file run in sequence. A file with more than this fraction of a worker's batches is on the
# critical path and has the highest priority. Otherwise the run would end with only one active worker.
_CRITICAL_SHARE = 1 / 8
# A batch is urgent if its file has more than this share of a worker's remaining batches. Its merge train does not wait.
_URGENT_SHARE = 1 / 4
# Each scan reports the whole backlog, so a longer run needs longer merge trains to keep the cost per issue constant.
_TARGET_MERGE_TRAIN_COUNT = 100
_STEPS_WITH_PATCH = frozenset({Step.REVIEW_FIX, Step.VERIFY, Step.WRITE_COVERAGE_TESTS})


class BatchQueue:
    def __init__(self, planned_batches: Sequence[Batch], started_batches: Iterable[Batch], worker_count: int) -> None:
        self._worker_queue: list[Batch] = []
        self._merge_train_queues: dict[str, list[Batch]] = defaultdict(list)  # by project
        self._started_counts: Counter[ProjectFile] = Counter()
        self._lock_counts: Counter[ProjectFile] = Counter()
        self._file_queues: dict[ProjectFile, deque[Batch]] = defaultdict(deque)  # the planned batches of each file
        self._startable_heap: list[tuple[tuple[int, ...], Batch]] = []
        self._startable_ids: set[str] = set()
        for batch in planned_batches:
            for file in _get_flagged_files(batch):
                self._file_queues[file].append(batch)
        critical_queue_length = max(2, len(planned_batches) / worker_count * _CRITICAL_SHARE)
        self._critical_files = {
            file for file, batches in self._file_queues.items() if len(batches) > critical_queue_length
        }
        self._stacks = PatchStacks(
            file for file, batches in self._file_queues.items() if len(batches) >= MIN_STACKED_BATCH_COUNT
        )
        self._priorities = self._compute_priorities(planned_batches)
        self._worker_count = worker_count
        self._unstarted_count = len(planned_batches)
        self._full_merge_train_size = max(worker_count, len(planned_batches) // _TARGET_MERGE_TRAIN_COUNT)
        self._add_started_batches(started_batches)
        self._enqueue_startable_batches(list(self._file_queues))

    def dequeue_worker_batch(self) -> Batch | None:
        """Dequeue the next batch: critical-path batches first, then started batches, to limit work in progress."""
        runnable_batches = (batch for batch in self._worker_queue if not self._is_waiting(batch))
        started_batch = max(runnable_batches, key=self._is_critical, default=None)
        if self._startable_heap:
            _, planned_batch = self._startable_heap[0]
            if started_batch is None or self._is_critical(planned_batch) > self._is_critical(started_batch):
                return self._start_next_batch()
        if started_batch:
            if get_next_step(started_batch) is Step.DEVELOP:
                self._lock_counts.update(_get_locked_files(started_batch))
            self._worker_queue.remove(started_batch)
        return started_batch

    def list_pending_batches(self, batch: Batch) -> list[Batch]:
        """Return the batches on whose unverified patches the next step of `batch` works."""
        return self._stacks.list_pending_batches(batch)

    def list_waiting_projects(self) -> list[str]:
        """Return the projects that have batches waiting for a merge train."""
        return [
            project_name for project_name in self._merge_train_queues if self._list_merge_train_batches(project_name)
        ]

    def is_merge_train_full(self, project_name: str) -> bool:
        """Return whether the merge train of `project_name` is full. Critical-path batches lower the size threshold."""
        batches = self._list_merge_train_batches(project_name)
        if any(map(self._is_urgent, batches)):
            return True
        if any(map(self._is_critical, batches)):
            return len(batches) >= self._worker_count
        return sum(get_next_step(batch) is Step.VERIFY for batch in batches) >= self._full_merge_train_size

    def dequeue_merge_train_batches(self, project_name: str) -> list[Batch]:
        """Dequeue the batches of `project_name`. If only characterization runs are urgent, skip VERIFY batches."""
        batches = self._list_merge_train_batches(project_name)
        if {get_next_step(batch) for batch in batches if self._is_urgent(batch)} == {Step.RUN_CHARACTERIZATION}:
            batches = [batch for batch in batches if get_next_step(batch) is Step.RUN_CHARACTERIZATION]
        batch_ids, queued_batches = {batch.id for batch in batches}, self._merge_train_queues[project_name]
        queued_batches[:] = [batch for batch in queued_batches if batch.id not in batch_ids]
        return batches

    def finish_step(self, dequeued_batches: Sequence[Batch], remaining_batches: Sequence[Batch]) -> None:
        """Replace `dequeued_batches`, whose step has ended, with the `remaining_batches` that the step returned."""
        self._add_started_batches(remaining_batches)
        for batch in dequeued_batches:
            shared_files = self._stacks.get_shared_files(batch)
            self._stacks.remove_patch(batch, remaining_batches)
            self._started_counts.subtract(_get_flagged_files(batch) - shared_files)
            if get_next_step(batch) in _STEPS_WITH_PATCH | {Step.DEVELOP}:
                self._lock_counts.subtract(_get_locked_files(batch) - shared_files)
            self._enqueue_startable_batches(_get_flagged_files(batch) | shared_files)

    def _add_started_batches(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            step, shared_files = get_next_step(batch), self._stacks.get_shared_files(batch)
            self._stacks.add_patch(batch)
            self._started_counts.update(_get_flagged_files(batch) - shared_files)
            if step in _STEPS_WITH_PATCH:
                self._lock_counts.update(_get_locked_files(batch) - shared_files)
            (self._merge_train_queues[batch.project] if step in MERGE_TRAIN_STEPS else self._worker_queue).append(batch)

    def _list_merge_train_batches(self, project_name: str) -> list[Batch]:
        return [batch for batch in self._merge_train_queues[project_name] if not self._stacks.is_waiting(batch)]

    def _start_next_batch(self) -> Batch:
        _, batch = heapq.heappop(self._startable_heap)
        for file in _get_flagged_files(batch):
            self._file_queues[file].popleft()
        self._started_counts.update(_get_flagged_files(batch))
        self._unstarted_count -= 1
        return batch

    def _is_waiting(self, batch: Batch) -> bool:
        is_locked = get_next_step(batch) is Step.DEVELOP and any(map(self._lock_counts.get, _get_locked_files(batch)))
        return is_locked or self._stacks.is_waiting(batch)

    def _is_critical(self, batch: Batch) -> bool:
        return not self._critical_files.isdisjoint(_get_flagged_files(batch))

    def _is_urgent(self, batch: Batch) -> bool:
        successor_count = max(len(self._file_queues.get(file, ())) for file in _get_flagged_files(batch))
        return successor_count > self._unstarted_count / self._worker_count * _URGENT_SHARE

    def _enqueue_startable_batches(self, files: Iterable[ProjectFile]) -> None:
        for batch in (self._file_queues[file][0] for file in files if self._file_queues.get(file)):
            is_next = batch.id not in self._startable_ids and all(
                self._file_queues[file][0] is batch and not self._started_counts[file]
                for file in _get_flagged_files(batch)
            )
            if is_next and not self._stacks.may_be_fixed_by_pending_patch(batch):
                self._startable_ids.add(batch.id)
                heapq.heappush(self._startable_heap, (self._priorities[batch.id], batch))

    def _compute_priorities(self, batches: Sequence[Batch]) -> dict[str, tuple[int, ...]]:
        """Return a unique sort key by batch id: critical path first, then severity, then the longest file queue."""
        ranks_by_file = {
            file: min(issue.rank for batch in file_queue for issue in batch.issues)
            for file, file_queue in self._file_queues.items()
        }
        priorities: dict[str, tuple[int, ...]] = {}
        for index, batch in enumerate(batches):
            queue_length = max(len(self._file_queues[file]) for file in _get_flagged_files(batch))
            rank = min(ranks_by_file[file] for file in _get_flagged_files(batch))
            priorities[batch.id] = (-queue_length if self._is_critical(batch) else 0, rank, -queue_length, index)
        return priorities


def _get_flagged_files(batch: Batch) -> set[ProjectFile]:
    return {(batch.project, path) for path in batch.flagged_paths}


def _get_locked_files(batch: Batch) -> set[ProjectFile]:
    return {
        (batch.project, path) for path in batch.flagged_paths.union(batch.extra_paths, batch.characterization_paths)
    }
