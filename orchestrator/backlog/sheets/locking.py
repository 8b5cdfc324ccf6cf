"""Acquires file locks in the sheet's log, which isolate an operation on the replica from other members."""

import logging
import random
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from orchestrator.backlog.sheets.client import Spreadsheet
from orchestrator.backlog.sheets.file_locks import APPEND_LOCK, build_request_changes, get_locked_files
from orchestrator.backlog.sheets.replicator import SheetReplicator
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.process import sleep_interruptibly
from orchestrator.store.ownership import ProjectFile

logger = logging.getLogger(__name__)

type Files = set[ProjectFile]

_MAX_LOCK_ATTEMPTS = 12
_MAX_REREADS = 3
# The owner of an older lock has probably lost the network, so its release is not awaited.
_MAX_AWAITED_LOCK_AGE = timedelta(seconds=30)


class FileLocker:
    def __init__(self, replicator: SheetReplicator, spreadsheet: Spreadsheet) -> None:
        self._replicator = replicator
        self._spreadsheet = spreadsheet

    def run_with_locks(self, select_files: Callable[[Files], Files], operation: Callable[[Files], object]) -> None:
        """Call `operation` with the files that could be locked, and repeat until `select_files` returns none.

        `select_files` receives the files that other members have locked, and must exclude them.
        """
        for attempt_index in range(_MAX_LOCK_ATTEMPTS):
            competing_locks = self._replicator.list_competing_locks()
            stale_locks = [lock for lock in competing_locks if lock.age > _MAX_AWAITED_LOCK_AGE]
            if files := select_files(get_locked_files(competing_locks)):
                with self.lock_files(files) as acquired_files:
                    operation(acquired_files)
                if acquired_files == files:
                    continue
            elif not (competing_locks and select_files(set())):
                return
            elif not select_files(get_locked_files(stale_locks)):
                break
            sleep_interruptibly(random.uniform(0.1, 0.4) * (attempt_index + 1))
            self._replicator.pull_log(include_board=False)
        if select_files(set()):
            logger.warning("Some files were skipped, as another member has locked them. Try again in a few minutes.")

    def run_with_all_locks[T](self, files: Files, operation: Callable[[], T]) -> T:
        """Call `operation` once, while all of `files` are locked."""
        if not files:
            return operation()
        results: list[T] = []

        def run_operation_if_all_locked(acquired_files: Files) -> None:
            if acquired_files == files:
                results.append(operation())

        self.run_with_locks(
            lambda locked_files: set() if results or files & locked_files else files, run_operation_if_all_locked
        )
        if not results:
            raise ServiceUnavailableError("Another member has locked one of these files. Try again in a few minutes.")
        return results[0]

    @contextmanager
    def lock_files(self, files: Files) -> Iterator[Files]:
        """Yield the subset of `files` that was acquired. On exit, push the local changes and release the lock."""
        self._require_valid_log(files)
        token = secrets.token_hex(8)
        self._replicator.push_changes(*build_request_changes(token, files, self._spreadsheet.get_server_time()))
        try:
            yield self._resolve_contention(token, files)
        except ServiceUnavailableError:
            raise  # the next push releases the lock
        except BaseException:
            with suppress(SonarError):
                self._replicator.push_changes()
            raise
        self._replicator.push_changes()

    def _resolve_contention(self, token: str, files: Files) -> Files:
        """Return the acquired files. The request with the lower token waits briefly for its competitor's release."""
        # Reading the board now saves the next board refresh a request.
        self._replicator.pull_log(include_board=True)
        for attempt_index in range(_MAX_REREADS + 1):
            self._require_valid_log(files)
            competing_locks = [lock for lock in self._replicator.list_competing_locks() if files & lock.files]
            if (
                not competing_locks
                or attempt_index == _MAX_REREADS
                or any(lock.token < token for lock in competing_locks)
            ):
                break
            sleep_interruptibly(0.3 * (attempt_index + 1))
            # The competitor may have acquired its lock before this request arrived, and appended board rows since.
            self._replicator.pull_log(include_board=APPEND_LOCK in files)
        # This request may have expired if the machine was suspended.
        own_locks = [lock for lock in self._replicator.list_live_locks() if lock.token == token]
        return get_locked_files(own_locks) - get_locked_files(competing_locks)

    def _require_valid_log(self, files: Files) -> None:
        """Raise if a log row is missing or edited: that row may be a competing lock request, or this request."""
        if self._replicator.log_error and files != {APPEND_LOCK}:
            log_error, self._replicator.log_error = self._replicator.log_error, None
            raise ServiceUnavailableError(f"Nothing was claimed. {log_error}")
