"""Dispatches worker steps and merge trains until the queue is empty or an error stops the run.

The scheduler and its `BatchQueue` belong to the main thread. Other threads only put results on its queue.
"""

import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from orchestrator import process
from orchestrator.domain.batches import Batch
from orchestrator.errors import ClaimLostError, PausedError, ServiceUnavailableError
from orchestrator.pipeline.batch_queue import BatchQueue
from orchestrator.pipeline.merge_train import TrainResult
from orchestrator.pipeline.run_store import RunStore
from orchestrator.pipeline.step_executor import RetryLater
from orchestrator.workspace.progress import Progress, describe_issues

_RETRY_DELAYS_SECONDS = (1, 4, 15)
_TICKET_RETRY_DELAY_SECONDS = 5
_MAX_MERGE_TRAIN_WAIT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class ProjectHandlers:
    execute_step: Callable[[Batch, Sequence[Batch]], list[Batch]]  # see `StepExecutor.execute_step`
    stream_merge_train: Callable[[Sequence[Batch]], Iterator[TrainResult]]


@dataclass(frozen=True, slots=True)
class _Job:
    batches: list[Batch]  # a batch is removed when its merge train yields it
    merge_train_project: str | None  # None for a worker's step


class Scheduler:
    def __init__(
        self,
        batch_queue: BatchQueue,
        handlers: Mapping[str, ProjectHandlers],
        store: RunStore,
        progress: Progress,
        worker_count: int,
    ) -> None:
        self._batch_queue = batch_queue
        self._handlers = handlers
        self._store = store
        self._progress = progress
        self._worker_count = worker_count
        self._executor = ThreadPoolExecutor(worker_count + len(handlers), thread_name_prefix="worker")
        self._jobs: dict[Future[list[Batch]], _Job] = {}
        self._results: queue.SimpleQueue[Future[list[Batch]] | tuple[_Job, TrainResult]] = queue.SimpleQueue()
        self._delayed_retries: list[tuple[float, list[Batch]]] = []  # pairs of monotonic retry time and batches
        self._merge_train_waiting_since: dict[str, float] = {}
        self._retry_counts: Counter[str] = Counter()  # keyed by the id of a job's first batch
        self._stop_error: BaseException | None = None

    def process_queue(self) -> None:
        with self._executor:
            try:
                while self._dispatch_jobs():
                    self._collect_result()
            except BaseException:
                process.kill_all_processes()
                raise
        if self._stop_error:
            raise self._stop_error

    def _dispatch_jobs(self) -> bool:
        """Submit every runnable job. Return False once no job is running or delayed."""
        self._requeue_delayed_batches()
        while not self._stop_error and self._has_idle_worker() and (batch := self._batch_queue.dequeue_worker_batch()):
            pending_batches = self._batch_queue.list_pending_batches(batch)
            future = self._executor.submit(self._handlers[batch.project].execute_step, batch, pending_batches)
            self._track_job(_Job([batch], None), future)
        # Merge trains invoke no agent, so they continue after a `PausedError`.
        if not self._stop_error or isinstance(self._stop_error, PausedError):
            busy_projects = {job.merge_train_project for job in self._jobs.values()}
            for project_name in self._batch_queue.list_waiting_projects():
                if project_name not in busy_projects and self._is_merge_train_due(project_name):
                    batches = self._batch_queue.dequeue_merge_train_batches(project_name)
                    del self._merge_train_waiting_since[project_name]
                    job = _Job([*batches], project_name)
                    self._track_job(job, self._executor.submit(self._run_merge_train, job, batches))
        return bool(self._jobs or (self._delayed_retries and not self._stop_error))

    def _run_merge_train(self, job: _Job, batches: Sequence[Batch]) -> list[Batch]:
        """Run on the merge train's thread, and pass each result to the main thread."""
        for result in self._handlers[batches[0].project].stream_merge_train(batches):
            self._results.put((job, result))
        return []

    def _is_merge_train_due(self, project_name: str) -> bool:
        """Return whether to start the merge train of `project_name`.

        While all workers are busy, waiting for more patches delays nothing and saves suite runs.
        """
        wait_seconds = time.monotonic() - self._merge_train_waiting_since.setdefault(project_name, time.monotonic())
        is_full = self._batch_queue.is_merge_train_full(project_name)
        return is_full or self._has_idle_worker() or wait_seconds > _MAX_MERGE_TRAIN_WAIT_SECONDS

    def _has_idle_worker(self) -> bool:
        return sum(job.merge_train_project is None for job in self._jobs.values()) < self._worker_count

    def _track_job(self, job: _Job, future: Future[list[Batch]]) -> None:
        self._jobs[future] = job
        future.add_done_callback(self._results.put)

    def _collect_result(self) -> None:
        try:
            result = self._results.get(timeout=0.5)
        except queue.Empty:
            return
        if isinstance(result, Future):
            self._finish_job(self._jobs.pop(result), result)
            return
        job, train_result = result
        finished_ids = {batch.id for batch in train_result.batches}
        self._finish_step([batch for batch in job.batches if batch.id in finished_ids], train_result.next_batches)
        job.batches[:] = [batch for batch in job.batches if batch.id not in finished_ids]

    def _finish_step(self, batches: Sequence[Batch], next_batches: Sequence[Batch]) -> None:
        self._batch_queue.finish_step(batches, next_batches)
        for batch in batches:
            self._retry_counts.pop(batch.id, None)

    def _finish_job(self, job: _Job, future: Future[list[Batch]]) -> None:
        try:
            self._finish_step(job.batches, future.result())
        except RetryLater:
            self._delayed_retries.append((time.monotonic() + _TICKET_RETRY_DELAY_SECONDS, job.batches))
        except (ServiceUnavailableError, ClaimLostError) as error:
            self._schedule_retry(job, error)
        except Exception as error:
            self._stop_dispatching(error)

    def _schedule_retry(self, job: _Job, error: Exception) -> None:
        first_batch = job.batches[0]
        retry_count = self._retry_counts[first_batch.id]
        if retry_count == len(_RETRY_DELAYS_SECONDS):
            self._stop_dispatching(error)
            return
        self._retry_counts[first_batch.id] += 1
        self._progress.print_message(f"waiting  {describe_issues(first_batch.issues)}: {str(error).splitlines()[0]}")
        delay_seconds = 0 if isinstance(error, ClaimLostError) else _RETRY_DELAYS_SECONDS[retry_count]
        self._delayed_retries.append((time.monotonic() + delay_seconds, job.batches))

    def _requeue_delayed_batches(self) -> None:
        current_time = time.monotonic()
        due_retries = [batches for retry_at, batches in self._delayed_retries if retry_at <= current_time]
        self._delayed_retries = [
            (retry_at, batches) for retry_at, batches in self._delayed_retries if retry_at > current_time
        ]
        for batches in due_retries:
            # The failed job may have stored part of its work, and another member may have claimed some of its issues.
            self._batch_queue.finish_step(batches, self._store.reload_batches(batches))

    def _stop_dispatching(self, error: BaseException) -> None:
        """Record `error`, which stops new jobs. Any other error takes precedence over a `PausedError`.

        Running steps finish and are stored, because their cost is already incurred.
        """
        if self._stop_error is None or (
            isinstance(self._stop_error, PausedError) and not isinstance(error, PausedError)
        ):
            self._stop_error = error
