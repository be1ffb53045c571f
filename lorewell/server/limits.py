"""Rate limits for API keys, and bounded thread pools. Both refuse a call when overloaded."""

import time
from collections.abc import Callable
from typing import TypeVar

import anyio

from lorewell.schemas.errors import RateLimitError

Result = TypeVar("Result")


class RateLimit:
    """A token bucket for each key, holding a second's requests. Not thread-safe."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, key_id: str) -> None:
        if not self._rate:
            return
        now, full = time.monotonic(), max(self._rate, 1)
        tokens, then = self._buckets.get(key_id, (full, now))
        tokens = min(full, tokens + (now - then) * self._rate)
        if tokens < 1:
            raise RateLimitError(f"This key is over its {self._rate:g} requests a second.")
        self._buckets[key_id] = tokens - 1, now


class Lane:
    """A thread pool and queue for one kind of call, so that many writes cannot starve reads."""

    def __init__(self, threads: int, queue: int) -> None:
        self._threads = anyio.CapacityLimiter(threads)
        self._capacity = threads + queue
        self.calls = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self.calls >= self._capacity:
            raise RateLimitError("The server has too many calls of this kind waiting.")
        self.calls += 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._threads)
        finally:
            self.calls -= 1
