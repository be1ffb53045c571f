"""The shelves of the users served lately, kept in step with the store and bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lorewell.infra.store import Store
from lorewell.recall.index.user_index import Shelf
from lorewell.schemas.events.event import Scope


@dataclass
class _Place:
    lock: threading.Lock = field(default_factory=threading.Lock)
    shelf: Shelf | None = None
    pulse: object = None
    size: int = 0


class Shelves:
    def __init__(self, store: Store, capacity: int) -> None:
        self._store = store
        self._capacity = capacity
        self._places: OrderedDict[Scope, _Place] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()

    @contextmanager
    def open(self, scope: Scope) -> Iterator[Shelf]:
        """The user's shelf, up to date, for this thread alone."""
        with self._lock:
            place = self._places.setdefault(scope, _Place())
            self._places.move_to_end(scope)
        with place.lock:
            # Taken out meanwhile, so that a failure halfway leaves no half-filled shelf.
            shelf, place.shelf = place.shelf, None
            pulse = self._store.user(scope).pulse()
            if shelf is None or pulse != place.pulse:
                shelf = self._caught_up(scope, shelf)
            place.shelf, place.pulse = shelf, pulse
            self._weigh(scope, place, shelf.size)
            yield shelf

    def warm(self, scope: Scope) -> None:
        with self.open(scope):
            pass

    def forget(self, scope: Scope) -> None:
        with self._lock:
            self._held -= self._places.pop(scope, _Place()).size

    def _caught_up(self, scope: Scope, shelf: Shelf | None) -> Shelf:
        user = self._store.user(scope)
        if shelf and not shelf.is_cluttered:
            news = user.news(since=shelf.account.version)
            if news.account == shelf.account:
                return shelf
            if news.account.encoder == shelf.account.encoder:
                shelf.take(news)
                return shelf
        news = user.news(since=0)
        shelf = Shelf(news.account)
        shelf.take(news)
        return shelf

    def _weigh(self, scope: Scope, place: _Place, size: int) -> None:
        with self._lock:
            if self._places.get(scope) is place:
                self._held += size - place.size
                place.size = size
            while self._held > self._capacity and len(self._places) > 1:
                self._held -= self._places.popitem(last=False)[1].size
