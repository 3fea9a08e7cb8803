"""What keeps callers from taking more than their share."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeAlias

import grpc

from tocsin.adapters import metrics

Context: TypeAlias = Any
"""A call's `grpc.ServicerContext`."""


def refuse(context: Context, code: grpc.StatusCode, why: str) -> NoReturn:
    metrics.REFUSED_CALLS.labels(code.name).inc()
    context.abort(code, why)
    raise AssertionError("abort always raises")


class Rate:
    """A token bucket that holds one second's worth."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._full_at = per_second, 0.0
        self._lock = threading.Lock()

    def reserve(self, count: int, patience: float) -> float | None:
        """Seconds to wait before going ahead. None, and nothing is taken, if that is longer than `patience`."""
        with self._lock:
            now = time.monotonic()
            full_at = max(self._full_at, now) + count / self._per_second
            if (wait := max(full_at - now - 1, 0)) > patience:
                return None
            self._full_at = full_at
            return wait


class Slots:
    """Calls that can last long hold a thread each. Those beyond the limit are refused, so others always find one."""

    def __init__(self, count: int, refusal: str) -> None:
        self._free, self._refusal = threading.Semaphore(count), refusal

    @contextmanager
    def held(self, context: Context) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, self._refusal)
        try:
            yield
        finally:
            self._free.release()


class Window:
    """The bytes that a stream has read but not yet answered."""

    def __init__(self, size: int) -> None:
        self._room, self._is_closed = size, False
        self._changed = threading.Condition()

    def take(self, size: int) -> bool:
        """Blocks until there is room for more. False once the stream has ended."""
        with self._changed:
            self._room -= size
            self._changed.wait_for(lambda: self._room > 0 or self._is_closed)
            return not self._is_closed

    def give(self, size: int) -> None:
        with self._changed:
            self._room += size
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
