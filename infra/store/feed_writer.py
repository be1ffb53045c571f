"""Writes one user's part of the feed, within the transaction that changes their memories.

Every write or removal of a memory is followed by a row of the feed. For an ordinary write that
is its row of the change log, which costs no further statement. The other cases get a notice.
"""

import time
from collections.abc import Iterable, Mapping

from lorewell.infra.store.database import Cursor
from lorewell.infra.store.shard import Shard
from lorewell.infra.store.tables import CHANGES, ID_IN, rows_of_scope
from lorewell.schemas.events.event import BY_HAND, Scope
from lorewell.schemas.memory.storage import ChangeSet
from lorewell.schemas.warehouse.feed import FeedAction


class FeedWriter:
    def __init__(self, shard: Shard, session: Cursor, scope: Scope) -> None:
        self._shard, self._session = shard, session
        self._key, self._tenant = scope.key, scope.tenant

    def log(self, change_set: ChangeSet, version: int) -> None:
        """Applies the change set's part in the change log. Call it once its memories are stored."""
        records, removed = change_set.records, change_set.removed
        touched = {memory.id for memory in records.memories}.union(removed.get("memories", ()))
        if dropped := removed.get("changes"):
            # A reader may not have come to these yet.
            query = f"DELETE FROM changes WHERE scope = ? AND {ID_IN} RETURNING memory_id"
            touched.update(name for (name,) in self._session.run(query, self._key, list(dropped)))
        if change_set.erases and any(removed.values()):
            self.erased()
            touched = self._memory_ids()
        elif expired := removed.get("events"):
            touched |= self._labelled_by(expired)
        self._insert("changes", CHANGES.rows(self._key, records.changes, version))
        if unlogged := touched - {change.memory_id for change in records.changes}:
            stored = self._memory_ids()
            self._notify("withdrawn", sorted(unlogged - stored))
            self._notify("resent", sorted(unlogged & stored))

    def erased(self) -> None:
        """Has copies drop the user. It names no memory, as its words can be guessed from its id."""
        self._session.run("DELETE FROM feed_notices WHERE scope = ?", self._key)
        self._insert("feed_notices", [self._notice("erased")])

    def _notify(self, action: FeedAction, memory_ids: Iterable[str]) -> None:
        notice = self._notice(action)
        self._insert("feed_notices", (notice | {"memory_id": name} for name in memory_ids))

    def _notice(self, action: FeedAction) -> dict[str, object]:
        return {"scope": self._key, "action": action, "at_time": time.time()}

    def _insert(self, table: str, rows: Iterable[Mapping[str, object]]) -> None:
        placed = [
            {**row, "tenant": self._tenant, "position": self._shard.next_position()} for row in rows
        ]
        self._session.insert(table, placed)

    def _labelled_by(self, event_ids: Iterable[str]) -> set[str]:
        """The memories whose metadata may be these events'. A correction inherits it."""
        rows = self._session.run(
            "SELECT id FROM (SELECT id, unnest(body->>'$.sources[*]') AS source "
            f"FROM {rows_of_scope('memories')}) "
            f"WHERE source IN (SELECT unnest(?::VARCHAR[])) OR starts_with(source, '{BY_HAND}')",
            self._key,
            list(event_ids),
        )
        return {name for (name,) in rows}

    def _memory_ids(self) -> set[str]:
        rows = self._session.run("SELECT id FROM memories WHERE scope = ?", self._key)
        return {name for (name,) in rows}
