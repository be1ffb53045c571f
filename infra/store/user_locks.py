"""A lock for each user, which exists only while a thread holds it or waits for it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from lorewell.infra.write_priority import stepping_aside


class UserLocks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._finding = threading.Lock()

    def is_taken(self, key: str) -> bool:
        return key in self._locks

    @contextmanager
    def holding(self, key: str) -> Iterator[None]:
        """Re-entrant."""
        with self._finding:
            lock = self._locks.setdefault(key, threading.RLock())
        if not lock.acquire(blocking=False):
            with stepping_aside():
                lock.acquire()
        try:
            yield
        finally:
            lock.release()
