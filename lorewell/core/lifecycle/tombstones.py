"""Making tombstones, and telling what they cover."""

from collections.abc import Iterable
from datetime import datetime

from lorewell.core.ingest.dead_letters import clues
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent, Scope, plain_id
from lorewell.schemas.lifecycle.records import Extent, Stub, Tombstone
from lorewell.schemas.memory.storage import NO_SCOPE, DeadLetter


def tombstone(scope: Scope, extent: Extent, name: str, cut_off: datetime) -> Tombstone:
    name = name if extent == "user" else plain_id(name)
    return Tombstone(owner=scope.key, id=_mark(scope, extent, name), cut_off=cut_off)


def letter_tombstone(letter: DeadLetter, cut_off: datetime) -> Tombstone:
    scope_key = letter.scope.key if letter.scope else NO_SCOPE
    return Tombstone(owner=scope_key, id=letter_mark(letter), cut_off=cut_off)


def letter_mark(letter: DeadLetter) -> str:
    """A dead letter's tombstone id: a hash of its row, which a replay may bring from elsewhere."""
    return digest("letter", letter.raw, length=32)


def marks(scope: Scope, session_id: str | None, event_id: str | None) -> dict[str, str]:
    """The ids of the tombstones that could cover such an event."""
    found = {"user": _mark(scope, "user", scope.user_id)}
    names: dict[Extent, str | None] = {"session": session_id, "event": event_id}
    for extent, name in names.items():
        if name:
            found[extent] = _mark(scope, extent, plain_id(name))
            # Stored tombstones may hash a name as it was given.
            found[f"{extent} as given"] = _mark(scope, extent, name)
    return found


def opted_out(tombstones: Iterable[Tombstone]) -> set[str]:
    """The keys of the users whose latest choice is to opt out of training."""
    by_time = sorted(tombstones, key=lambda each: each.cut_off)
    latest = {each.owner: answer for each in by_time if (answer := each.opts_out) is not None}
    return {key for key, answer in latest.items() if answer}


class TombstoneSet:
    def __init__(self, tombstones: Iterable[Tombstone]) -> None:
        self._cut_offs = {t.id: t.cut_off for t in sorted(tombstones, key=lambda t: t.cut_off)}

    def cover(self, scope: Scope, event: LoggedEvent | Stub, *, dated: bool = True) -> bool:
        """Whether the event was erased. If it came with no time, its id's tombstone is enough."""
        own = marks(scope, event.session_id, event.event_id)
        return self._reach(own, event.occurred_at, dated)

    def cover_letter(self, letter: DeadLetter) -> bool:
        if letter_mark(letter) in self._cut_offs:
            return True
        told = clues(letter)
        own = marks(told.scope, told.session_id, told.event_id) if told.scope else {}
        return self._reach(own, min(told.at or letter.at, letter.at), told.at is not None)

    def _reach(self, own: dict[str, str], moment: datetime, dated: bool) -> bool:
        ids = (own.get("event"), own.get("event as given"))
        if not dated and not self._cut_offs.keys().isdisjoint(ids):
            return True
        return any(moment <= self._cut_offs[m] for m in own.values() if m in self._cut_offs)


def _mark(scope: Scope, extent: Extent, name: str) -> str:
    return digest(scope.key, extent, name, length=32)
