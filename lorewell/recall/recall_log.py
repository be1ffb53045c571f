"""Logs recalls and usage counters. They are buffered in RAM, so no request waits for the disk."""

import atexit
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lorewell.core.flywheel import measures
from lorewell.infra.store import Store
from lorewell.recall.ranking.network import Features
from lorewell.recall.rendering.matches import Match
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.feedback import LoggedRecall, Shown
from lorewell.schemas.memory.memories import Memory

log = logging.getLogger("lorewell")

_SAVE_AFTER_SECONDS = 5
_LOGGED_ITEMS = 50
_MAX_WAITING = 20_000


@dataclass(frozen=True)
class Entry:
    recall: LoggedRecall
    memories: Sequence[Memory]
    signals: Features | None

    @classmethod
    def of(cls, heading: LoggedRecall, shown: Sequence[Match], signals: Features | None) -> Self:
        shown = shown[:_LOGGED_ITEMS]
        ranked = (match.candidate for match in shown if signals and match.candidate is not None)
        columns: dict[int | None, int] = {each: at for at, each in enumerate(dict.fromkeys(ranked))}
        items = tuple(
            Shown(id=m.memory.id, status=m.status, weak=m.weak, column=columns.get(m.candidate))
            for m in shown
        )
        own = (
            Features(signals.names, signals.values[:, np.array([*columns])])
            if signals and columns
            else None
        )
        return cls(heading.model_copy(update={"items": items}), [m.memory for m in shown], own)

    def logged(self) -> LoggedRecall:
        packed = self.signals.packed() if self.signals else ""
        return self.recall.model_copy(update={"signals": packed})


@dataclass
class _Buffer:
    entries: list[tuple[Scope, Entry]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class RecallLog:
    def __init__(
        self, store: Store, storable: Callable[[str, str], str], *, keeps_recalls: bool
    ) -> None:
        """`storable` takes a tenant and a query, and leaves out what that tenant never stores."""
        self._store, self._storable = store, storable
        self._keeps_recalls = keeps_recalls
        self._waiting = _Buffer()
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()
        self._saving = threading.Lock()

    def note(self, scope: Scope, entry: Entry) -> None:
        with self._lock:
            if len(self._waiting.entries) < _MAX_WAITING:
                self._waiting.entries.append((scope, entry))
            self._save_soon()

    def count(self, counts: Mapping[str, int]) -> None:
        with self._lock:
            self._waiting.counts.update(counts)
            self._save_soon()

    def forget(self, scope: Scope) -> None:
        with self._saving, self._lock:
            self._waiting.entries = [each for each in self._waiting.entries if each[0] != scope]

    def save(self) -> None:
        """Writes the buffer. On a failure, such as a full disk, drops it with a warning."""
        with self._saving:
            with self._lock:
                waiting, self._waiting = self._waiting, _Buffer()
                if self._timer:
                    self._timer.cancel()
                    atexit.unregister(self.save)
                self._timer = None
            try:
                if waiting.entries or waiting.counts:
                    self._write(waiting)
            except LorewellError as error:
                log.warning("%d recalls were not logged: %s", len(waiting.entries), error)

    def _write(self, waiting: _Buffer) -> None:
        recalls: defaultdict[Scope, list[LoggedRecall]] = defaultdict(list)
        for scope, entry in waiting.entries:
            waiting.counts.update(measures.of_recall(entry.recall, entry.memories))
            # Recalls from a space are not kept: erasing the asker would not find their query there.
            if self._keeps_recalls and not scope.is_space:
                query = self._storable(scope.tenant, entry.recall.query)
                recalls[scope].append(entry.logged().model_copy(update={"query": query}))
        self._store.feedback_queries.log(recalls)
        self._store.counters.add(waiting.counts)

    def _save_soon(self) -> None:
        if self._timer is None:
            self._timer = threading.Timer(_SAVE_AFTER_SECONDS, self.save)
            self._timer.daemon = True
            self._timer.start()
            # For a program that ends without closing its client.
            atexit.register(self.save)
