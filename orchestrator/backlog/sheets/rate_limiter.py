"""Limits a run to its share of Google's request quota."""

import threading
import time
from collections import deque

from orchestrator.process import sleep_interruptibly


class RateLimiter:
    def __init__(self, requests_per_minute: int) -> None:
        self._request_times: deque[float] = deque(maxlen=requests_per_minute)
        self._lock = threading.Lock()

    def acquire_capacity(self, request_count: int) -> None:
        """Block until `request_count` more requests fit into the sliding one-minute window."""
        with self._lock:
            for _ in range(request_count):
                if len(self._request_times) == self._request_times.maxlen:
                    sleep_interruptibly(max(0, self._request_times[0] + 60 - time.monotonic()))
                self._request_times.append(time.monotonic())
