"""Paged queries for the console: users, memories, changes, sessions and dead letters."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from lorewell.infra.store.database import Cursor, Database
from lorewell.infra.store.store import Store
from lorewell.infra.store.tables import CHANGES, EVENTS, MEMORIES, SAID, rows_of_scope
from lorewell.schemas.api.console import (
    ChangedMemory,
    Listing,
    NamedHeldUser,
    Page,
    SessionOutline,
    UserOutline,
)
from lorewell.schemas.errors import WrongOwnerError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Kind, Memory, Status
from lorewell.schemas.memory.storage import DeadLetter, UserState
from lorewell.schemas.reports import HeldUser

Order = Literal["newest", "by_subject"]

_ORDERS: dict[Order, str] = {
    "newest": "(body->>'last_confirmed')::TIMESTAMPTZ DESC, rowid DESC",
    # Facts that replaced each other share a slot, and so are listed together.
    "by_subject": "lower(body->>'subject'), "
    "min((body->>'valid_from')::TIMESTAMPTZ) OVER (PARTITION BY slots[1]), slots[1], "
    "(body->>'valid_from')::TIMESTAMPTZ, id",
}
_TALK = "(PARTITION BY session_id ORDER BY occurred_at)"
_TURNS = (
    "(SELECT occurred_at, body->>'session_id' AS session_id "
    f"FROM {rows_of_scope('events', '$1')} WHERE (body->>'kind') = 'message' AND {SAID})"
)
_SESSIONS = f"""(
    SELECT session_id, min(occurred_at) AS began, max(occurred_at) AS ended, count(*) AS turns
    FROM (
        SELECT *, count_if(session_id IS NULL AND silence >= $2) OVER {_TALK} AS silences
        FROM (
            SELECT session_id, occurred_at,
                coalesce(occurred_at - lag(occurred_at) OVER {_TALK}, 0) AS silence
            FROM {_TURNS}
        )
    )
    GROUP BY session_id, silences
)"""


class Listings:
    """Covers only the shards that this server holds."""

    def __init__(self, store: Store) -> None:
        self._store, self._shards = store, store.shards

    def users(self, tenant: str | None, listing: Listing) -> Page[UserOutline]:
        """A page of users. The search matches part of a user id, or a report's opaque key."""
        matches = _holds("body->>'$.scope.user_id'", "$2")
        rows, total = _merged(
            self._shards.held(),
            "lower(body->>'$.scope.user_id'), scope",
            "accounts WHERE (body->>'$.scope.is_space') IS NULL "
            "AND (body->>'$.scope.tenant') = coalesce($1, body->>'$.scope.tenant') "
            f"AND ({matches} OR scope = $2)",
            listing,
            tenant,
            listing.search,
        )
        scopes = (UserState.model_validate_json(body).scope for body in rows)
        return Page(items=[self.user(scope) for scope in scopes], total=total)

    def scope_of(self, key: str) -> Scope | None:
        rows = self._shards.of(key).run("SELECT body FROM accounts WHERE scope = ?", key)
        return UserState.model_validate_json(rows[0][0]).scope if rows else None

    def user(self, scope: Scope) -> UserOutline:
        with self._shards.of(scope.key).session() as session:
            [(events, first, last)] = session.run(
                "SELECT count(*), min(heard), max(heard) FROM (SELECT CASE WHEN "
                f"{SAID} AND (body->>'misdated') IS NULL THEN occurred_at END AS heard "
                "FROM events WHERE scope = ?)",
                scope.key,
            )
            [(facts, disputed)] = session.run(
                "SELECT count(*), count(*) FILTER (status = 'disputed') FROM memories "
                "WHERE scope = ? AND kind = 'fact' AND status IN ('active', 'disputed')",
                scope.key,
            )
        return UserOutline(
            scope=scope,
            key=scope.key,
            events=events,
            facts=facts,
            disputed=disputed,
            first_event=None if first is None else _moment(first),
            last_event=None if last is None else _moment(last),
            held=self._store.runs.why_held(scope.key),
        )

    def held_by(self, started_at: datetime, listing: Listing) -> Page[NamedHeldUser]:
        """The users whom that run held back."""

        def named(user: HeldUser) -> NamedHeldUser:
            with suppress(WrongOwnerError):
                return NamedHeldUser(**dict(user), scope=self.scope_of(user.key))
            return NamedHeldUser(**dict(user), scope=None)

        held = self._store.runs.held_by(started_at, listing)
        return Page(items=[named(user) for user in held.items], total=held.total)

    def memories(
        self,
        scope: Scope,
        kind: Kind | None,
        statuses: Sequence[Status],
        order: Order,
        listing: Listing,
    ) -> Page[Memory]:
        matches = _holds("body->>'text'", "$4")
        bodies, total = _page(
            self._shards.of(scope.key),
            "memories",
            "scope = $1 AND kind = coalesce($2, kind) AND list_contains($3, status) "
            f"AND ($4 = '' OR {matches})",
            _ORDERS[order],
            listing,
            *(scope.key, kind, list(statuses), listing.search),
        )
        return Page(items=[MEMORIES.model.validate_json(body) for body in bodies], total=total)

    def changes(
        self, scope: Scope, kind: Kind | None, memory_id: str | None, listing: Listing
    ) -> Page[ChangedMemory]:
        """The latest first."""
        bodies, total = _page(
            self._shards.of(scope.key),
            "changes",
            "scope = $1 AND memory_id = coalesce($2, memory_id) AND ($3 IS NULL "
            "OR memory_id IN (SELECT id FROM memories WHERE scope = $1 AND kind = $3) "
            # These two leave no memory behind to tell the kind.
            "OR action = CASE $3 WHEN 'fact' THEN 'merged' WHEN 'summary' THEN 'withdrawn' END)",
            "rowid DESC",
            listing,
            *(scope.key, memory_id, kind),
        )
        changes = [(scope, CHANGES.model.validate_json(body)) for body in bodies]
        return Page(items=self._with_texts(changes), total=total)

    def changes_at(self, moment: datetime, listing: Listing) -> Page[ChangedMemory]:
        """All users' changes at that time. Those that created or revised a memory come last."""
        rows, total = _merged(
            self._shards.held(),
            "action IN ('created', 'revised'), scope, id",
            "(SELECT action, scope, changes.id, [accounts.body, changes.body] AS body "
            "FROM changes JOIN accounts USING (scope) "
            "WHERE epoch_us((changes.body->>'at')::TIMESTAMPTZ) = epoch_us($1::TIMESTAMPTZ))",
            listing,
            moment.isoformat(),
        )
        changes = [
            (UserState.model_validate_json(user_state).scope, CHANGES.model.validate_json(change))
            for user_state, change in rows
        ]
        return Page(items=self._with_texts(changes), total=total)

    def sessions(self, scope: Scope, gap_seconds: float, listing: Listing) -> Page[SessionOutline]:
        """The latest first."""
        rows = self._shards.of(scope.key).run(
            f"FROM {_SESSIONS} ORDER BY ended DESC, 1", scope.key, gap_seconds
        )
        items = [
            SessionOutline(session_id=name, began=_moment(began), ended=_moment(ended), turns=turns)
            for name, began, ended, turns in listing.of(rows)
        ]
        return Page(items=items, total=len(rows))

    def last_turns(self, scope: Scope, of: SessionOutline | None, most: int) -> Page[LoggedEvent]:
        """The last turns of a session, or of the whole history, oldest first."""
        span = (of.began.timestamp(), of.ended.timestamp()) if of else (-math.inf, math.inf)
        bodies, total = _page(
            self._shards.of(scope.key),
            "events",
            "scope = $1 AND occurred_at BETWEEN $2 AND $3 AND (body->>'kind') = 'message' "
            f"AND {SAID} AND ($4 OR (body->>'session_id') IS NOT DISTINCT FROM $5)",
            "occurred_at DESC, rowid DESC",
            Listing(limit=most),
            *(scope.key, *span, of is None, of and of.session_id),
        )
        return Page(items=[EVENTS.model.validate_json(it) for it in reversed(bodies)], total=total)

    def dead_letters(self, listing: Listing) -> Page[DeadLetter]:
        """The latest first."""
        rows, total = _merged(
            self._store.databases(),
            "-epoch_us((body->>'at')::TIMESTAMPTZ), id",
            "dead_letters",
            listing,
        )
        return Page(items=[DeadLetter.model_validate_json(body) for body in rows], total=total)

    def _with_texts(self, changes: Sequence[tuple[Scope, Change]]) -> list[ChangedMemory]:
        wanted: defaultdict[Scope, set[str]] = defaultdict(set)
        for scope, change in changes:
            wanted[scope].add(change.memory_id)
        texts = {
            (scope, memory.id): memory.text
            for scope, ids in wanted.items()
            for memory in self._store.user(scope).memories(ids)
        }
        return [
            ChangedMemory(scope=scope, change=change, text=texts.get((scope, change.memory_id)))
            for scope, change in changes
        ]


def _holds(text: str, wanted: str) -> str:
    """SQL for whether one text holds another, whatever their letter case and accents."""

    def plain(term: str) -> str:
        # Unicode takes these for letters of their own, so `strip_accents` leaves them.
        return f"replace(translate(strip_accents(lower({term})), 'øłđħıς’', 'oldhiσ'''), 'ß', 'ss')"

    return f"contains({plain(text)}, {plain(wanted)})"


def _page(
    shard: Database, table: str, where: str, order: str, listing: Listing, *parameters: object
) -> tuple[list[str], int]:
    """A page's bodies, and how many rows there are. Only row numbers pass through the sort."""

    def page(session: Cursor) -> tuple[list[str], int]:
        session.run("BEGIN")
        [(total,)] = session.run(f"SELECT count(*) FROM {table} WHERE {where}", *parameters)
        places = session.run(
            f"SELECT rowid FROM {table} WHERE {where} ORDER BY {order} "
            f"LIMIT {listing.limit} OFFSET {listing.offset}",
            *parameters,
        )
        query = f"SELECT rowid, body FROM {table} WHERE rowid IN (SELECT unnest(?::BIGINT[]))"
        bodies = dict(session.run(query, [place for (place,) in places]))
        return [bodies[place] for (place,) in places], total

    return shard.read(page)


def _merged(
    databases: Sequence[Database], order: str, rows: str, listing: Listing, *parameters: object
) -> tuple[list[Any], int]:
    """As `_page`, for rows that are spread over several files."""
    found = []
    total = 0
    for database in databases:
        first = database.run(
            f"SELECT {order}, body, count(*) OVER () FROM {rows} ORDER BY {order} "
            f"LIMIT {listing.offset + listing.limit}",
            *parameters,
        )
        found += first
        total += first[0][-1] if first else 0
    return [row[-2] for row in listing.of(sorted(found))], total


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
