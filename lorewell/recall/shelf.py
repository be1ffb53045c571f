"""One user's searchable memories, held in RAM and kept in step with the store."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lorewell.infra.store import Store
from lorewell.infra.store.user import UserStore
from lorewell.infra.vector_index import VectorIndex
from lorewell.recall.keywords import KeywordIndex
from lorewell.schemas.event import Scope
from lorewell.schemas.memory import Fact, Memory, Usage, text_id
from lorewell.schemas.storage import Account


class Shelf:
    """All of a user's memories but the deleted ones. It reads only what changed since last time."""

    def __init__(self, user: UserStore, path: Path) -> None:
        self.lock = threading.Lock()
        self._user = user
        self._path = path
        self._clear(Account(scope=user.scope))

    def facts_in(self, episode_id: str) -> list[Fact]:
        return list(self._facts_by_episode.get(episode_id, {}).values())

    def save(self) -> None:
        if self.index:
            self.index.save(self._path)

    def refresh(self) -> None:
        # Reads are not one snapshot: if a write falls between them, go round again.
        while (account := self._user.account()).version != self.account.version:
            if account.encoder != self.account.encoder:
                self._clear(account.model_copy(update={"version": 0}))
            self._catch_up(account)

    def _clear(self, account: Account) -> None:
        self.account = account
        self.memories: dict[str, Memory] = {}
        self.usage: dict[str, Usage] = {}
        self.keywords = KeywordIndex()
        self.index: VectorIndex | None = None
        self._facts_by_episode: defaultdict[str, dict[str, Fact]] = defaultdict(dict)

    def _catch_up(self, account: Account) -> None:
        since = self.account.version
        removed = self._user.removed_memory_ids(since=since) if since else set()
        written = self._user.memories(since=since)
        outdated = removed | {memory.id for memory in written}
        for memory_id in outdated & self.memories.keys():
            self._take_down(self.memories.pop(memory_id))
        for memory in written:
            if memory.status != "deleted":
                self._put_up(memory)
        if account.nightly_version != self.account.nightly_version or not since:
            self.usage = self._user.usage()
        if self.index is None and account.encoder:
            self.index = VectorIndex.load(self._path, account.encoder, account.version)
            newer = self._user.memory_ids(since=self.index.version)
            outdated = newer | (self.index.ids() ^ self.memories.keys())
        if self.index and not self._reindex(self.index, outdated, account):
            return
        self.account = account

    def _reindex(self, index: VectorIndex, outdated: set[str], account: Account) -> bool:
        present = sorted(outdated & self.memories.keys())
        names = {each: text_id(self.memories[each].search_text) for each in present}
        vectors = self._user.vectors(set(names.values()))
        if self._user.account().encoder != account.encoder:
            return False  # A reindex swapped the vectors meanwhile.
        index.update(outdated, {each: vectors[n] for each, n in names.items() if n in vectors})
        index.version = account.version
        return True

    def _put_up(self, memory: Memory) -> None:
        self.memories[memory.id] = memory
        self.keywords.add(memory.id, _keywords(memory))
        if memory.kind == "fact":
            for episode_id in memory.episode_ids:
                self._facts_by_episode[episode_id][memory.id] = memory

    def _take_down(self, memory: Memory) -> None:
        self.keywords.remove(memory.id, _keywords(memory))
        for episode_id in memory.episode_ids if memory.kind == "fact" else ():
            del self._facts_by_episode[episode_id][memory.id]


def _keywords(memory: Memory) -> str:
    dates = [period.label for period in memory.dates] if memory.kind == "episode" else []
    return " ".join([memory.search_text, *dates])


class Shelves:
    """The shelves of the users served lately, up to a total number of memories."""

    def __init__(self, store: Store, folder: Path, capacity: int) -> None:
        self._store = store
        self._folder = folder
        self._capacity = capacity
        self._shelves: OrderedDict[Scope, tuple[Shelf, int]] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()

    @contextmanager
    def open(self, scope: Scope) -> Iterator[Shelf]:
        """The user's shelf, up to date, for this thread alone."""
        with self._lock:
            if scope not in self._shelves:
                path = self._folder / f"{scope.key}.faiss"
                self._shelves[scope] = Shelf(self._store.user(scope), path), 0
            shelf, _ = self._shelves[scope]
        with shelf.lock:
            try:
                shelf.refresh()
            except BaseException:
                self.forget(scope)
                raise
            self._keep(scope, shelf)
            yield shelf

    def forget(self, scope: Scope) -> None:
        with self._lock:
            self._held -= self._shelves.pop(scope, (None, 0))[1]

    def _keep(self, scope: Scope, shelf: Shelf) -> None:
        size = len(shelf.memories) + 10  # Even an empty shelf takes some room.
        with self._lock:
            self._held += size - self._shelves.pop(scope, (None, 0))[1]
            self._shelves[scope] = shelf, size
            while self._held > self._capacity and len(self._shelves) > 1:
                self._held -= self._shelves.popitem(last=False)[1][1]
