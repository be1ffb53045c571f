"""The indexes of the users served lately, kept in step with the store and bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lorewell.infra.store import Store
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.events.event import Scope


@dataclass
class _Place:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: UserIndex | None = None
    commit_count: object = None
    size: int = 0


class IndexCache:
    def __init__(self, store: Store, capacity: int) -> None:
        self._store = store
        self._capacity = capacity
        self._places: OrderedDict[Scope, _Place] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()

    @contextmanager
    def open(self, scope: Scope) -> Iterator[UserIndex]:
        """The user's index, up to date, for this thread alone."""
        with self._lock:
            place = self._places.setdefault(scope, _Place())
            self._places.move_to_end(scope)
        with place.lock:
            # Taken out meanwhile, so that a failure halfway leaves no half-filled index.
            index, place.index = place.index, None
            commit_count = self._store.user(scope).commit_count()
            if index is None or commit_count != place.commit_count:
                index = self._caught_up(scope, index)
            place.index, place.commit_count = index, commit_count
            self._weigh(scope, place, index.size)
            yield index

    def warm(self, scope: Scope) -> None:
        with self.open(scope):
            pass

    def forget(self, scope: Scope) -> None:
        with self._lock:
            self._held -= self._places.pop(scope, _Place()).size

    def _caught_up(self, scope: Scope, index: UserIndex | None) -> UserIndex:
        user = self._store.user(scope)
        if index and not index.is_cluttered:
            delta = user.delta(since=index.user_state.version)
            if delta.user_state == index.user_state:
                return index
            if delta.user_state.encoder == index.user_state.encoder:
                index.take(delta)
                return index
        delta = user.delta(since=0)
        index = UserIndex(delta.user_state)
        index.take(delta)
        return index

    def _weigh(self, scope: Scope, place: _Place, size: int) -> None:
        with self._lock:
            if self._places.get(scope) is place:
                self._held += size - place.size
                place.size = size
            while self._held > self._capacity and len(self._places) > 1:
                self._held -= self._places.popitem(last=False)[1].size
