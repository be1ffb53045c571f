"""Keeping rejected rows as dead letters, unless they were erased."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from lorewell.core.ingest.dead_letters import clues
from lorewell.core.lifecycle.tombstones import TombstoneSet, letter_mark, marks
from lorewell.infra.store import Store
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.storage import DeadLetter


def park(store: Store, letters: Sequence[DeadLetter]) -> list[DeadLetter]:
    """Returns those that were parked."""
    parked: set[str] = set()
    for scope, own in by_owner(letters).items():
        with store.user_lock(scope) if scope else nullcontext():
            tombstone_set = graves_for(store, scope, own)
            spared = [letter for letter in own if not tombstone_set.cover_letter(letter)]
            if scope and not store.holds(scope):
                # The control database keeps them, and an erasure still finds them by their clues.
                spared = [letter.model_copy(update={"scope": None}) for letter in spared]
            store.park(spared)
        parked.update(letter.id for letter in spared)
    return [letter for letter in letters if letter.id in parked]


def by_owner(letters: Iterable[DeadLetter]) -> dict[Scope | None, list[DeadLetter]]:
    """By the user whom each seems to belong to."""
    grouped: defaultdict[Scope | None, list[DeadLetter]] = defaultdict(list)
    for letter in letters:
        grouped[clues(letter).scope].append(letter)
    return grouped


def graves_for(store: Store, scope: Scope | None, letters: Sequence[DeadLetter]) -> TombstoneSet:
    ids = set(map(letter_mark, letters))
    tombstones = store.tombstones(None, ids)
    if scope:
        for told in map(clues, letters):
            ids.update(marks(scope, told.session_id, told.event_id).values())
        tombstones += store.tombstones(scope, ids)
    return TombstoneSet(tombstones)
