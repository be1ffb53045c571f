"""Reads one shard's feed: its change log and its notices, with each memory as it is now."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from lorewell.infra.store.database import Cursor
from lorewell.infra.store.shard import Shard, last_position
from lorewell.infra.store.tables import CHANGES, ID_IN, MEMORIES, SCOPE_IN
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.warehouse.feed import START_OVER, FeedAction, FeedItem, Mark

_MARK = TypeAdapter(Mark)
_WANTED = "WHERE position > $1 AND tenant = coalesce($2, tenant)"
_ENTRIES = " UNION ALL ".join(
    f"(SELECT position, tenant, scope, memory_id, action, {rest} {_WANTED} ORDER BY 1 LIMIT $3)"
    for rest in ("body, NULL FROM changes", "NULL, at_time FROM feed_notices")
)


class _Entry(NamedTuple):
    position: int
    tenant: str
    key: str
    memory_id: str | None
    action: FeedAction
    change: str | None
    at_time: float


class Feed:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard

    def read(self, mark: Mark | None, tenant: str | None, most: int) -> tuple[list[FeedItem], Mark]:
        """The next items, and the mark after them. With fewer than `most`, there are no more."""

        def snapshot(session: Cursor) -> tuple[list[FeedItem], Mark]:
            session.run("BEGIN")
            items, start = self._resume(session, mark)
            if (last := last_position(session, start.position)) < start.position:
                raise InvalidInputError(
                    "after: this cursor is ahead of the store, whose files must have been put back "
                    f"to an earlier state. {START_OVER}"
                )
            if last > start.position:
                rows = session.run(_ENTRIES, start.position, tenant, most)
                entries = sorted(map(_Entry._make, rows))[: most - len(items)]
                items += self._items(session, entries)
            return items, start._replace(position=last if len(items) < most else items[-1].position)

        return self._shard.read(snapshot)

    def note_restore(self) -> None:
        """From now on, every earlier mark is answered with a `reset`."""
        with self._shard.transaction() as session:
            session.run("UPDATE feed SET restored_at = ?", time.time())

    def sent_to(self, topic: str) -> Mark:
        with self._shard.session() as session:
            if rows := session.run("SELECT body FROM feed_topics WHERE name = ?", topic):
                return _MARK.validate_json(rows[0][0])
            # A backup may be older than its topic, which then needs the `reset` all the same.
            return _first_mark(session)._replace(restored_at=0)

    def note_sent(self, topic: str, mark: Mark) -> None:
        with self._shard.transaction() as session:
            session.run("DELETE FROM feed_topics WHERE name = ?", topic)
            body = _MARK.dump_json(mark).decode()
            session.run("INSERT INTO feed_topics VALUES (?, ?)", topic, body)

    def count_after(self, mark: Mark) -> int:
        def snapshot(session: Cursor) -> int:
            resets, start = self._resume(session, mark)
            return len(resets) + sum(
                session.run(f"SELECT count(*) FROM {table} {_WANTED}", start.position, None)[0][0]
                for table in ("changes", "feed_notices")
            )

        return self._shard.read(snapshot)

    def _resume(self, session: Cursor, mark: Mark | None) -> tuple[list[FeedItem], Mark]:
        """Where to go on, and the `reset` that comes first if that is not at the mark."""
        first = _first_mark(session)
        if mark is None:
            return [], first
        if mark.origin != first.origin:
            raise InvalidInputError(f"after: this cursor is from another store. {START_OVER}")
        if mark.restored_at == first.restored_at:
            return [], mark
        # Even a mark from before the backup: its reader was given the memories of a later time.
        at = datetime.fromtimestamp(first.restored_at, UTC)
        return [FeedItem(action="reset", at=at, shard=self._shard.number, position=0)], first

    def _items(self, session: Cursor, entries: Sequence[_Entry]) -> list[FeedItem]:
        query = f"SELECT scope, body->'$.scope' FROM accounts WHERE {SCOPE_IN}"
        rows = session.run(query, [entry.key for entry in entries])
        scopes = {key: Scope.model_validate_json(scope) for key, scope in rows}
        # By way of rowids, so that no other memory's body is decoded.
        rows = session.run(
            "SELECT scope, id, body FROM memories "
            f"WHERE rowid IN (SELECT rowid FROM memories WHERE {ID_IN})",
            [entry.memory_id for entry in entries],
        )
        memories = {(key, name): MEMORIES.model.validate_json(body) for key, name, body in rows}

        def item(entry: _Entry) -> FeedItem:
            scope = scopes.get(entry.key)
            change = CHANGES.model.validate_json(entry.change) if entry.change else None
            return FeedItem(
                action=entry.action,
                at=change.at if change else datetime.fromtimestamp(entry.at_time, UTC),
                shard=self._shard.number,
                position=entry.position,
                tenant=entry.tenant,
                user_key=entry.key,
                user_id=scope.user_id if scope and not scope.is_space else None,
                space=scope.user_id if scope and scope.is_space else None,
                memory_id=entry.memory_id,
                memory=memories.get((entry.key, entry.memory_id)),
                change_id=change.id if change else None,
                cause=change.cause if change else None,
            )

        return list(map(item, entries))


def last_mark(session: Cursor) -> Mark:
    """The mark of a reader who has all that this session sees."""
    return _first_mark(session)._replace(position=last_position(session))


def _first_mark(session: Cursor) -> Mark:
    [(origin, restored_at)] = session.run("SELECT origin, restored_at FROM feed")
    return Mark(origin, restored_at, 0)
