"""Stores rejected rows as dead letters, unless a tombstone covers them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache

from lorewell.core.ingest.dead_letters import clues
from lorewell.core.lifecycle.tombstones import TombstoneSet, letter_mark, marks
from lorewell.infra.store import Store
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import DeadLetter


def park(store: Store, dead_letters: Sequence[DeadLetter]) -> list[DeadLetter]:
    """Stores the dead letters that no tombstone covers, and returns them."""
    user_of = cache(store.spellings.user)
    dead_letters = [
        each.model_copy(update={"scope": user_of(each.scope)})
        if each.stage == "ingest" and each.scope
        else each
        for each in dead_letters
    ]
    parked: set[str] = set()
    for scope, own in by_user(dead_letters).items():
        with store.user_lock(scope) if scope else nullcontext():
            tombstone_set = tombstones_for(store, scope, own)
            spared = [each for each in own if not tombstone_set.cover_letter(each)]
            if scope and not store.holds(scope):
                # The control database keeps them, and an erasure still finds them by their clues.
                spared = [each.model_copy(update={"scope": None}) for each in spared]
            store.put_dead_letters(spared)
        parked.update(each.id for each in spared)
    return [each for each in dead_letters if each.id in parked]


def places_of_busy_users(store: Store, dead_letters: Iterable[DeadLetter]) -> tuple[str, ...]:
    """The places of the dead letters for which `park` would have to wait."""
    busy = (own for scope, own in by_user(dead_letters).items() if scope and store.is_busy(scope))
    return tuple(each.place for own in busy for each in own)


def by_user(dead_letters: Iterable[DeadLetter]) -> dict[Scope | None, list[DeadLetter]]:
    """Groups dead letters by the user whom each seems to belong to."""
    grouped: defaultdict[Scope | None, list[DeadLetter]] = defaultdict(list)
    for each in dead_letters:
        grouped[clues(each).scope].append(each)
    return grouped


def tombstones_for(
    store: Store, scope: Scope | None, dead_letters: Sequence[DeadLetter]
) -> TombstoneSet:
    ids = set(map(letter_mark, dead_letters))
    tombstones = store.tombstones(None, ids)
    if scope:
        for found in map(clues, dead_letters):
            ids.update(marks(scope, found.session_id, found.event_id).values())
        tombstones += store.tombstones(scope, ids)
    return TombstoneSet(tombstones)
