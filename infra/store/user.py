"""`UserStore`: reads and writes one user's rows in a shard. Every query is bound to that user."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

from lorewell.infra.store import tables, tombstone_table
from lorewell.infra.store.database import Cursor
from lorewell.infra.store.feed_writer import FeedWriter
from lorewell.infra.store.labels import LABEL_FIELDS, labels_from
from lorewell.infra.store.shard import Shard
from lorewell.infra.store.tables import ID_IN, SAID, Record, Table, rows_of_scope
from lorewell.schemas.errors import StaleVersionError
from lorewell.schemas.events.event import LoggedEvent, Place, Scope
from lorewell.schemas.flywheel.feedback import Checkpoint, LoggedRecall
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Stub, Tombstone
from lorewell.schemas.memory.ledger import Change, Claim, Edit, Ledger
from lorewell.schemas.memory.memories import Kind, Memory, Usage
from lorewell.schemas.memory.saved_values import SavedValue
from lorewell.schemas.memory.storage import (
    ChangeSet,
    DeadLetter,
    Delta,
    Job,
    Labels,
    Records,
    SearchEntry,
    UserState,
)
from lorewell.schemas.training.examples import Example

_KEYS = ", ".join(SearchEntry._fields)
_SLOT_IN = (
    "rowid IN (SELECT place FROM (SELECT rowid AS place, unnest(slots) AS id FROM {table} "
    f"WHERE scope = ?) WHERE {ID_IN})"
)
_LABELS = (
    f"SELECT id, {LABEL_FIELDS} "
    f"FROM (SELECT id, version, body FROM {rows_of_scope('events', '$1')} "
    "UNION ALL SELECT id, version, body FROM stubs WHERE scope = $1)"
)


class UserStore:
    def __init__(self, shard: Shard, scope: Scope) -> None:
        self._shard = shard
        self.scope = scope
        self._key = scope.key

    def user_state(self) -> UserState:
        """Read this first, so that any later write by another is detected as a stale version."""
        with self._shard.session() as session:
            return self._user_state(session)

    def commit_count(self) -> int:
        """The shard's number of commits, with no query. If it is unchanged, so is this user."""
        return self._shard.commits

    def events(self, ids: Collection[str] | None = None, *, since: int = 0) -> list[LoggedEvent]:
        return self._select(tables.EVENTS, ids, "version > ?", since)

    def replies_between(self, first: datetime, last: datetime) -> list[LoggedEvent]:
        where = "occurred_at BETWEEN ? AND ? AND (body->>'role') = 'assistant'"
        return self._select(tables.EVENTS, None, where, first.timestamp(), last.timestamp())

    def speakers(self) -> list[str | None]:
        """Who has spoken in the user's turns, the latest first. None stands for no name."""
        query = (
            f"SELECT body->>'speaker' FROM {rows_of_scope('events')} WHERE {SAID} "
            "AND (body->>'role') = 'user' AND (body->>'kind') = 'message' "
            "AND (body->>'overheard') IS NULL GROUP BY 1 ORDER BY max(occurred_at) DESC, 1"
        )
        return [name for (name,) in self._shard.run(query, self._key)]

    def places(self, *, since: float) -> list[Place]:
        """Those of the user's and the assistant's messages, from that time on."""
        rows = self._shard.run(
            "SELECT id, occurred_at, body->>'session_id', body->>'role' AS role, body->>'speaker', "
            f"body->>'project' FROM events WHERE scope = ? AND occurred_at >= ? AND {SAID} "
            "AND (body->>'kind') = 'message' AND role IN ('user', 'assistant')",
            self._key,
            since,
        )
        return [Place(*row) for row in rows]

    def labels(self, ids: Iterable[str]) -> dict[str, Labels]:
        """What filters read of these events, expired or not, and of those that they amend."""
        found: dict[str, Labels] = {}
        wanted = set(ids)
        while wanted:
            new = self._labels(self._shard, ID_IN.replace("?", "$2"), list(wanted))
            found |= new
            wanted = {name for each in new.values() for name in each.amends} - found.keys()
        return found

    def stubs(self, ids: Collection[str] | None = None) -> list[Stub]:
        return self._select(tables.STUBS, ids)

    def tombstones(self, ids: Collection[str] | None = None) -> list[Tombstone]:
        if ids is None:
            return tombstone_table.read(self._shard, "scope = ?", self._key)
        return tombstone_table.read(self._shard, f"scope = ? AND {ID_IN}", self._key, list(ids))

    def event_counts(self) -> dict[str, int]:
        """How many rows of the log have each id, which should be one."""
        query = "SELECT id, count(*) FROM events WHERE scope = ? GROUP BY id"
        return dict(self._shard.run(query, self._key))

    def memories(
        self, ids: Collection[str] | None = None, *, kind: Kind | None = None
    ) -> list[Memory]:
        return self._select(tables.MEMORIES, ids, "kind = coalesce(?, kind)", kind)

    def memory_ids(self, *, since: int) -> set[str]:
        """The ids of the memories written after that version."""
        return self._ids("memories WHERE scope = ? AND version > ?", since)

    def event_ids(self, *, since: int) -> set[str]:
        return self._ids("events WHERE scope = ? AND version > ?", since)

    def logged_ids(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that an event has, or had until it expired."""
        log = "(SELECT scope, id FROM events UNION ALL SELECT scope, id FROM stubs)"
        return self._ids(f"{log} WHERE scope = ? AND {ID_IN}", list(ids))

    def latest_event_ids(self, count: int) -> list[str]:
        """The ids of the last events to be written, in that order."""
        query = "SELECT id FROM events WHERE scope = ? ORDER BY rowid DESC LIMIT ?"
        return [name for (name,) in reversed(self._shard.run(query, self._key, count))]

    def deleted(self) -> list[Memory]:
        return self._select(tables.MEMORIES, None, "status = 'deleted'")

    def delta(self, since: int) -> Delta:
        with self._shard.session() as session:
            session.run("BEGIN")
            user_state = self._user_state(session)
            if user_state.version == since:
                return Delta(user_state, (), (), (), ())
            written = session.run(
                f"SELECT body, {_KEYS} FROM {rows_of_scope('memories', '$1')} LEFT JOIN "
                f"{rows_of_scope('search_keys', '$1')} AS known ON known.id = text_id "
                "WHERE version > $2",
                self._key,
                since,
            )
            removed = since and session.run(
                "SELECT memory_id FROM changes "
                "WHERE scope = ? AND version > ? AND action IN ('merged', 'withdrawn')",
                self._key,
                since,
            )
            # Usage is saved as a nightly run begins, so only that or feedback can change it.
            learnt = user_state.learnt_version > since or not since
            overnight = learnt or user_state.nightly_version > since
            procedures = (
                tables.PROCEDURES.select(session, "scope = ?", self._key) if learnt else None
            )
            usage = tables.USAGE.select(session, "scope = ?", self._key) if overnight else []
            labels = self._labels(session, "version > $2", since)
        return Delta(
            user_state,
            memories=tuple(tables.MEMORIES.model.validate_json(row[0]) for row in written),
            keys=tuple(SearchEntry(*row[1:]) if row[1] else None for row in written),
            removed=tuple(memory_id for (memory_id,) in removed or ()),
            usage=tuple(usage),
            procedures=None if procedures is None else tuple(procedures),
            labels=labels,
        )

    def claims(self) -> list[Claim]:
        return self._select(tables.CLAIMS)

    def claims_of_events(self, event_ids: Collection[str]) -> list[Claim]:
        return self._select(tables.CLAIMS, None, f"event_{ID_IN}", list(event_ids))

    def changes(
        self, ids: Collection[str] | None = None, *, memory_id: str | None = None
    ) -> list[Change]:
        return self._select(tables.CHANGES, ids, "memory_id = coalesce(?, memory_id)", memory_id)

    def jobs(self) -> list[Job]:
        return self._select(tables.JOBS)

    def dead_letters(self) -> list[DeadLetter]:
        return self._select(tables.DEAD_LETTERS)

    def usage(self) -> dict[str, Usage]:
        return {usage.memory_id: usage for usage in self._select(tables.USAGE)}

    def recalls(self, ids: Collection[str]) -> list[LoggedRecall]:
        return self._select(tables.RECALLS, ids)

    def procedures(self) -> list[Procedure]:
        return self._select(tables.PROCEDURES)

    def examples(self) -> list[Example]:
        return self._select(tables.EXAMPLES)

    def saved_values(
        self, ids: Collection[str] | None = None, *, prefix: Sequence[str] = ()
    ) -> list[SavedValue]:
        """`prefix` has the first labels of their namespaces."""
        where = "namespace[1:?] = ?::VARCHAR[]"
        return self._select(tables.SAVED_VALUES, ids, where, len(prefix), list(prefix))

    def namespaces(self) -> list[tuple[str, ...]]:
        query = f"SELECT DISTINCT namespace FROM {rows_of_scope('saved_values')}"
        return sorted(tuple(labels) for (labels,) in self._shard.run(query, self._key))

    def checkpoint(self) -> Checkpoint:
        rows = self._shard.run("SELECT body FROM bookmarks WHERE scope = ?", self._key)
        return Checkpoint.model_validate_json(rows[0][0]) if rows else Checkpoint()

    def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Saves the checkpoint without raising the user's version."""
        with self._shard.transaction() as session:
            session.run("DELETE FROM bookmarks WHERE scope = ?", self._key)
            row = self._key, checkpoint.version, checkpoint.model_dump_json()
            session.run("INSERT INTO bookmarks VALUES (?, ?, ?)", *row)

    def ledger(self, slots: Iterable[str] | None = None) -> Ledger:
        """All records in those slots, and in every slot that a merge or a replacement links."""
        if slots is None:
            return Ledger(
                claims=tuple(self._select(tables.CLAIMS)),
                edits=tuple(self._select(tables.EDITS)),
                memories=tuple(self._select(tables.MEMORIES)),
            )
        claims: dict[str, Claim] = {}
        edits: dict[str, Edit] = {}
        seen: set[str] = set()
        wanted = set(slots)
        while wanted:
            seen |= wanted
            claims |= {claim.id: claim for claim in self._in_slots(tables.CLAIMS, wanted)}
            edits |= {edit.id: edit for edit in self._in_slots(tables.EDITS, wanted)}
            linked = [*(c.slots for c in claims.values()), *(e.slots for e in edits.values())]
            wanted = set[str]().union(*linked) - seen
        return Ledger(
            claims=tuple(claims.values()),
            edits=tuple(edits.values()),
            memories=tuple(self._in_slots(tables.MEMORIES, seen)),
        )

    def keys(self, text_ids: Collection[str]) -> dict[str, SearchEntry]:
        with self._shard.session() as session:
            query = f"SELECT id, {_KEYS} FROM search_keys WHERE scope = ? AND {ID_IN}"
            rows = session.run(query, self._key, list(text_ids)) if text_ids else []
        return {name: SearchEntry(*keys) for name, *keys in rows}

    def key_ids(self) -> set[str]:
        return self._ids("search_keys WHERE scope = ?")

    def records(self, *, bare_events: bool = False) -> Records:
        """A snapshot of all the user's rows except the search entries.

        Bare events have only their ids and times, so they fit in RAM however much was said.
        """

        def snapshot(session: Cursor) -> Records:
            session.run("BEGIN")
            found = {"events": self._bare_events(session)} if bare_events else {}
            rest = (table for table in tables.USER_TABLES if table.name not in found)
            return Records.model_validate(
                found | {t.name: t.select(session, "scope = ?", self._key) for t in rest}
            )

        return self._shard.read(snapshot)

    def apply(self, change_set: ChangeSet) -> UserState:
        """Writes all of it in one transaction, unless the user has changed since it was read."""
        user_state = change_set.user_state.model_copy(
            update={"version": change_set.user_state.version + 1}
        )
        with self._shard.transaction() as session:
            stored = self._user_state(session)
            if (stored.epoch, stored.version) != (user_state.epoch, change_set.user_state.version):
                raise StaleVersionError("the user changed while this step ran")
            self._write_user_state(session, user_state)
            for table in (each for each in tables.USER_TABLES if each is not tables.CHANGES):
                table.delete(session, self._key, change_set.removed.get(table.name, ()))
                records = getattr(change_set.records, table.name)
                table.write(session, self._key, records, user_state.version)
            FeedWriter(self._shard, session, self.scope).log(change_set, user_state.version)
            self._write_keys(session, change_set)
            tombstone_table.write(session, change_set.tombstones)
            if change_set.purge:
                self._drop_unused_keys(session)
                tombstone_table.ask_for_purge(session)
        return user_state

    def wipe(self, tombstones: Sequence[Tombstone], spared: Sequence[DeadLetter] = ()) -> None:
        """Removes the user from every table that has a `scope`, present or future."""
        with self._shard.transaction() as session:
            for (table,) in session.run(
                "SELECT table_name FROM duckdb_columns() WHERE column_name = 'scope' AND "
                "database_name = current_database() AND NOT internal AND table_name != 'tombstones'"
            ):
                session.run(f"DELETE FROM {table} WHERE scope = ?", self._key)
            FeedWriter(self._shard, session, self.scope).erased()
            tables.DEAD_LETTERS.write(session, self._key, spared)
            tombstone_table.write(session, tombstones)
            tombstone_table.ask_for_purge(session)

    def record_usage(self, recent: Sequence[Usage]) -> None:
        """Adds to the usage counts without raising the user's version."""
        with self._shard.transaction() as session:
            ids = [usage.memory_id for usage in recent]
            # A recall may end after the erasure of what it found.
            query = f"SELECT id FROM memories WHERE scope = ? AND {ID_IN}"
            existing = {found for (found,) in session.run(query, self._key, ids)}
            stored = tables.USAGE.select(session, f"scope = ? AND {ID_IN}", self._key, ids)
            totals = {usage.memory_id: usage for usage in recent if usage.memory_id in existing}
            for old in stored:
                if new := totals.get(old.memory_id):
                    update = {"uses": old.uses + new.uses, "last_used": new.last_used}
                    totals[old.memory_id] = old.model_copy(update=update)
            tables.USAGE.write(session, self._key, [*totals.values()])

    def drop_unused_keys(self) -> None:
        with self._shard.transaction() as session:
            self._drop_unused_keys(session)

    def _bare_events(self, session: Cursor) -> list[LoggedEvent]:
        rows = session.run("SELECT id, occurred_at FROM events WHERE scope = ?", self._key)
        bare = partial(LoggedEvent, user_id=self.scope.user_id, content="", fingerprint="")
        # The column is a float, so a time is rounded up: it must not fall before the true one.
        return [
            bare(event_id=name, occurred_at=datetime.fromtimestamp(at + 1e-5, UTC))
            for name, at in rows
        ]

    def _labels(self, session: Cursor | Shard, where: str, value: object) -> dict[str, Labels]:
        rows = session.run(f"{_LABELS} WHERE {where}", self._key, value)
        return {name: labels_from(fields) for name, fields in rows}

    def _drop_unused_keys(self, session: Cursor) -> None:
        session.run(
            "DELETE FROM search_keys WHERE scope = $1 AND id NOT IN ("
            "SELECT text_id FROM memories WHERE scope = $1 "
            "UNION ALL SELECT text_id FROM claims WHERE scope = $1 "
            "UNION ALL SELECT unnest(text_ids) FROM saved_values WHERE scope = $1)",
            self._key,
        )

    def _user_state(self, session: Cursor) -> UserState:
        if rows := session.run("SELECT body FROM accounts WHERE scope = ?", self._key):
            return UserState.model_validate_json(rows[0][0])
        # Every erasure adds a tombstone, and none is ever removed.
        [(epoch,)] = session.run("SELECT count(*) FROM tombstones WHERE scope = ?", self._key)
        return UserState(scope=self.scope, epoch=epoch)

    def _write_user_state(self, session: Cursor, user_state: UserState) -> None:
        session.run(
            "INSERT INTO accounts (changed, due_at, body, scope) VALUES (?, ?, ?, ?)"
            if user_state.version == 1
            else "UPDATE accounts SET changed = ?, due_at = ?, body = ? WHERE scope = ?",
            user_state.version > user_state.nightly_version,
            user_state.due_at and user_state.due_at.timestamp(),
            user_state.model_dump_json(),
            self._key,
        )

    def _write_keys(self, session: Cursor, change_set: ChangeSet) -> None:
        if change_set.replaces_keys:
            session.run("DELETE FROM search_keys WHERE scope = ?", self._key)
        rows = [
            {"scope": self._key, "id": name, **keys._asdict()}
            for name, keys in change_set.keys.items()
        ]
        session.insert("search_keys", rows)

    def _select(
        self,
        table: Table[Record],
        ids: Collection[str] | None = None,
        where: str = "true",
        *parameters: object,
    ) -> list[Record]:
        if ids is None:
            return table.select_own(self._shard, self._key, where, *parameters)
        # For a few ids a scan is faster than the index, which decodes all the user's rows.
        where = f"scope = ? AND {where} AND {ID_IN}"
        return table.select(self._shard, where, self._key, *parameters, list(ids))

    def _ids(self, rows: str, *parameters: object) -> set[str]:
        found = self._shard.run(f"SELECT id FROM {rows}", self._key, *parameters)
        return {name for (name,) in found}

    def _in_slots(self, table: Table[Record], slots: Collection[str]) -> list[Record]:
        where = _SLOT_IN.format(table=table.name)
        return self._select(table, None, where, self._key, list(slots)) if slots else []
