"""Letting a recall go ahead of the writes that share its process.

The state is the module's own, because what they compete for is the process's: the interpreter.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_WAIT_SECONDS = 0.1
# After a wait, this share of its length is free of waits, so no flood of recalls stops the writes.
_MADE_UP = 0.25

_changed = threading.Condition()
_urgent: set[int] = set()
_own = threading.local()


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
    """Between two short pieces of work: waits while another thread does something urgent."""
    if not _urgent or threading.get_ident() in _urgent:
        return
    if (began := time.monotonic()) >= getattr(_own, "free_until", 0):
        with _changed:
            _changed.wait_for(lambda: not _urgent, _MAX_WAIT_SECONDS)
        now = time.monotonic()
        _own.free_until = now + _MADE_UP * (now - began)
