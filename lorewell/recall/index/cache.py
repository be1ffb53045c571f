"""An LRU cache of users' indexes, kept up to date with the store and limited in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lorewell.infra.store import Store
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.events.event import Scope


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: UserIndex | None = None
    commit_count: object = None
    size: int = 0


class IndexCache:
    def __init__(self, store: Store, capacity: int) -> None:
        self._store = store
        self._capacity = capacity
        self._slots: OrderedDict[Scope, _Slot] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    @contextmanager
    def open(self, scope: Scope) -> Iterator[UserIndex]:
        """The user's up-to-date index, locked for the calling thread."""
        with self._lock:
            slot = self._slots.setdefault(scope, _Slot())
            self._slots.move_to_end(scope)
        with slot.lock:
            # Removed during the update, so that a failure halfway leaves no half-filled index.
            index, slot.index = slot.index, None
            commit_count = self._store.user(scope).commit_count()
            if index is None or commit_count != slot.commit_count:
                index = self._updated(scope, index)
            slot.index, slot.commit_count = index, commit_count
            self._resize(scope, slot, index.size)
            yield index

    def warm(self, scope: Scope) -> None:
        with self.open(scope):
            pass

    def uncached(self, scope: Scope) -> UserIndex:
        """An index for a pass over all users, which must not evict those who are talking."""
        return self._updated(scope, None)

    def forget(self, scope: Scope) -> None:
        with self._lock:
            self._size -= self._slots.pop(scope, _Slot()).size

    def _updated(self, scope: Scope, index: UserIndex | None) -> UserIndex:
        user = self._store.user(scope)
        if index and not index.is_cluttered:
            delta = user.delta(since=index.user_state.version)
            if delta.user_state == index.user_state:
                return index
            if delta.user_state.encoder == index.user_state.encoder:
                index.apply(delta)
                return index
        delta = user.delta(since=0)
        index = UserIndex(delta.user_state)
        index.apply(delta)
        return index

    def _resize(self, scope: Scope, slot: _Slot, size: int) -> None:
        with self._lock:
            if self._slots.get(scope) is slot:
                self._size += size - slot.size
                slot.size = size
            while self._size > self._capacity and len(self._slots) > 1:
                self._size -= self._slots.popitem(last=False)[1].size
