"""Background runs, which outlive the tool call that started them, for the backends that do not track their own."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from orchestrator import process
from orchestrator.errors import SonarError
from orchestrator.ide.results import RunInfo

MAX_OUTPUT_BYTES = 1_000_000
_NO_EXIT_CODE_MESSAGE = "No exit code was reported, so the run has not passed. It may still be running in the IDE."


@dataclass
class Job:
    run: RunInfo
    log_file: IO[bytes] = field(default_factory=lambda: tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
    child_process: subprocess.Popen[bytes] | None = None
    thread: threading.Thread | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    read_offset: int = 0

    def wait_for_exit(self) -> int:
        """Return the exit code of `child_process`. Truncate `log_file` while waiting, to limit its disk usage."""
        assert self.child_process
        while True:
            try:
                self.child_process.wait(1)
                process.kill_process(self.child_process)  # also kills the child's remaining descendants
                return self.child_process.returncode
            except subprocess.TimeoutExpired:
                self._truncate_log()

    def read_log(self, *, clear: bool) -> bytes:
        with self.lock:
            log_size = os.fstat(self.log_file.fileno()).st_size
            start_offset = max(self.read_offset, log_size - MAX_OUTPUT_BYTES)
            self.read_offset = log_size if clear else self.read_offset
            return os.pread(self.log_file.fileno(), log_size - start_offset, start_offset)

    def _truncate_log(self) -> None:
        if os.fstat(self.log_file.fileno()).st_size > 20 * MAX_OUTPUT_BYTES:
            unread_output = self.read_log(clear=False)
            with self.lock:
                self.log_file.truncate(0)
                self.log_file.write(unread_output)
                self.read_offset = 0


class RunRegistry:
    def __init__(self, mask_secrets: Callable[[bytes], bytes]) -> None:
        self._mask_secrets = mask_secrets
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._jobs

    def start_task(
        self, backend_name: str, project_directory: Path, config_name: str, task: Callable[[Job], int | None]
    ) -> RunInfo:
        """Run `task` in a thread. `task` returns the exit code, or None if the IDE reported none."""
        return self._start_job(self._create_job(backend_name, project_directory, config_name), task)

    def start_process(
        self,
        backend_name: str,
        project_directory: Path,
        config_name: str,
        arguments: Sequence[str],
        env: Mapping[str, str],
    ) -> RunInfo:
        job = self._create_job(backend_name, project_directory, config_name)
        job.child_process = process.start_process(arguments, cwd=project_directory, env=env, output=job.log_file)
        return self._start_job(job, Job.wait_for_exit)

    def list_runs(self) -> list[RunInfo]:
        return [job.run for job in list(self._jobs.values())]

    def read_output(self, run_id: str, *, clear: bool) -> RunInfo:
        job = self._jobs[run_id]
        # Copy the state before reading the log, so that a run reported as ended includes all of its output.
        run = job.run.model_copy()
        run.output = self._mask_secrets(job.read_log(clear=clear)).decode(errors="replace")
        return run

    def stop_run(self, run_id: str) -> RunInfo:
        job = self._jobs[run_id]
        if not job.run.is_running:
            return job.run.model_copy(update={"success": True, "message": "The run had already ended."})
        if not (job.child_process and job.thread):
            raise SonarError(f"The {job.run.backend} backend cannot stop a run. Stop it in the IDE.")
        process.kill_process(job.child_process)
        job.thread.join()
        return job.run.model_copy(update={"success": True, "message": "Stopped."})

    def _create_job(self, backend_name: str, project_directory: Path, config_name: str) -> Job:
        start_time_ms = int(1000 * time.time())
        return Job(
            RunInfo(
                backend=backend_name,
                run_id="",
                config_name=config_name,
                project_name=project_directory.name,
                start_time=start_time_ms,
                is_running=True,
            )
        )

    def _start_job(self, job: Job, task: Callable[[Job], int | None]) -> RunInfo:
        def run_task() -> None:
            exit_code, message = None, None
            try:
                exit_code = task(job)
            except SonarError as error:
                message = str(error)
            if exit_code is None:
                message = message or _NO_EXIT_CODE_MESSAGE
            job.run = job.run.model_copy(update={"is_running": False, "exit_code": exit_code, "message": message})

        with self._lock:
            job.run.run_id = f"{job.run.backend}-{len(self._jobs) + 1}"
            self._jobs[job.run.run_id] = job
        started_run = job.run.model_copy(update={"success": True})
        job.thread = threading.Thread(target=run_task, daemon=True)
        job.thread.start()
        return started_run
