"""Gives recalls priority over the writes that run in the same process.

The state is global because the threads compete for one interpreter.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_WAIT_SECONDS = 0.1
# After a wait, a thread runs unhindered for this share of the wait, so that a flood of recalls
# cannot stop the writes.
_FREE_SHARE = 0.25

_changed = threading.Condition()
_urgent: set[int] = set()
_thread_state = threading.local()


@contextmanager
def urgent() -> Iterator[None]:
    with _changed:
        _urgent.add(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _urgent.discard(threading.get_ident())
            _changed.notify_all()


def give_way() -> None:
    """Waits briefly while another thread is `urgent`. Call it between short pieces of work."""
    if not _urgent or threading.get_ident() in _urgent:
        return
    if (began := time.monotonic()) >= getattr(_thread_state, "free_until", 0):
        with _changed:
            _changed.wait_for(lambda: not _urgent, _MAX_WAIT_SECONDS)
        now = time.monotonic()
        _thread_state.free_until = now + _FREE_SHARE * (now - began)
