"""Defers SIGINT, SIGTERM and SIGHUP, so that a rollback or a commit point runs to completion."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

_TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class DeferredSignals:
    """Inside the context, a signal raises `KeyboardInterrupt` only within `allow_interrupt`, or at the exit."""

    def __enter__(self) -> Self:
        self._is_pending = self._is_interruptible = False
        # Python runs handlers in the main thread only. An ignored signal stays ignored, as under nohup.
        signal_numbers = _TERMINATION_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        self._previous_handlers = {
            signal_number: signal.signal(signal_number, self._handle_signal)
            for signal_number in signal_numbers
            if callable(signal.getsignal(signal_number))
        }
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        for signal_number, handler in self._previous_handlers.items():
            signal.signal(signal_number, handler)
        if self._is_pending and error_type is None:
            raise KeyboardInterrupt

    @contextmanager
    def allow_interrupt(self) -> Iterator[None]:
        """Lets the first signal raise `KeyboardInterrupt`. A second signal cannot interrupt the resulting cleanup."""
        self._is_interruptible = True
        try:
            if self._is_pending:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_interruptible = False

    def _handle_signal(self, *_: object) -> None:
        self._is_pending = True
        if self._is_interruptible:
            self._is_interruptible = False
            raise KeyboardInterrupt
