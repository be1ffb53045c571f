"""Shares the processor among a server's writes, so that a heavy one does not slow the light ones.

The state is global because the threads compete for the same cores.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A few times as long as a passage takes to encode, so that light writes cannot stop a heavy one.
_MAX_WAIT_SECONDS = 0.03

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


def give_way() -> None:
    """In a heavy write, waits briefly while light ones work. Never call it in a transaction."""
    if (places := _held.get()) and places.heavy:
        with _changed:
            _changed.wait_for(lambda: not _light, _MAX_WAIT_SECONDS)
