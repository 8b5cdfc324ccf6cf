"""Repeats a task on a background thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from orchestrator.errors import SonarError


@contextmanager
def run_periodically(
    task_name: str, interval_seconds: float, task: Callable[[], None], report_error: Callable[[str], None]
) -> Iterator[None]:
    """Runs `task` every `interval_seconds`. Exceptions go to `report_error`, except for consecutive duplicates."""
    stop_event = threading.Event()

    def repeat_task() -> None:
        last_message = ""
        while not stop_event.wait(interval_seconds):
            try:
                task()
            except Exception as error:
                message = str(error) if isinstance(error, SonarError) else f"This is a bug in sonar: {error!r}."
                if message != last_message:
                    with suppress(OSError):  # stdout may be a closed pipe
                        report_error(f"The {task_name} failed and will be retried. {message}")
                last_message = message

    thread = threading.Thread(target=repeat_task, name=task_name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
    thread.join()  # An exception skips the join, because Ctrl-C must not wait for a network timeout.
