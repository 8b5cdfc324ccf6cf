"""Caches the full results of recent searches, so that consecutive pages come from the same result."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

_TTL_SECONDS = 300
_MAX_ENTRY_COUNT = 4
_EXPIRED_ENTRY: tuple[float, Any] = (float("-inf"), None)


class ResultCache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[float, Any]] = {}  # (fetch time, result), least recently used first
        self._lock = threading.Lock()

    def get_or_fetch[T](self, key: Hashable, fetch_result: Callable[[], T], *, offset: int) -> T:
        """Always call `fetch_result` for `offset` 0. For a later page, reuse the cached result unless it expired."""
        result: T
        with self._lock:
            fetched_at, result = self._entries.pop(key, _EXPIRED_ENTRY)
        if offset == 0 or time.monotonic() - fetched_at > _TTL_SECONDS:
            fetched_at, result = time.monotonic(), fetch_result()
        with self._lock:
            self._entries = dict([*self._entries.items(), (key, (fetched_at, result))][-_MAX_ENTRY_COUNT:])
        return result
