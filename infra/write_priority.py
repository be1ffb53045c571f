"""Shares the processor among a server's writes, so that a heavy one does not slow the light ones.

The state is global because the threads compete for the same cores.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A rest is at most this many times the work before it, so that a heavy write always goes on.
_REST_PER_WORK = 3
_WORTH_THREADS = 8

_changed = threading.Condition()
_light = 0
_held: ContextVar["Places | None"] = ContextVar("place", default=None)


class Places:
    """Lets `count` writes of one kind work at once."""

    def __init__(self, count: int, *, heavy: bool) -> None:
        self.heavy = heavy
        self._free = threading.Semaphore(count)

    @contextmanager
    def working(self) -> Iterator[None]:
        self.take()
        token = _held.set(self)
        try:
            yield
        finally:
            _held.reset(token)
            self.leave()

    def take(self) -> None:
        self._free.acquire()
        self._count(1)

    def leave(self) -> None:
        self._count(-1)
        self._free.release()

    def _count(self, change: int) -> None:
        global _light
        if not self.heavy:
            with _changed:
                _light += change
                _changed.notify_all()


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Leaves this write's place to another, for as long as it only waits."""
    if places := _held.get():
        places.leave()
    try:
        yield
    finally:
        if places:
            places.take()


@contextmanager
def paced() -> Iterator[None]:
    """For a short piece of work, outside any transaction. A heavy write then lets light ones by."""
    began = time.monotonic()
    yield
    if (places := _held.get()) and places.heavy:
        with _changed:
            _changed.wait_for(lambda: not _light, _REST_PER_WORK * (time.monotonic() - began))


def on_all_cores(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Like `map`. Its threads keep the caller's priority, so that a heavy write still pauses."""
    if len(items) < _WORTH_THREADS:
        yield from map(work, items)
    else:
        caller = copy_context()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            yield from pool.map(lambda item: caller.copy().run(work, item), items)
