"""Sorts a batch's events by the user or space that they are stored with."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from lorewell.infra.store.spellings import Spellings
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.events.rows import Row

Arrival = tuple[Row, LoggedEvent]


def by_owner(spellings: Spellings, arrivals: Iterable[Arrival]) -> dict[Scope, list[Arrival]]:
    """Each event comes back with its tenant, user and space spelled as the store has them."""
    user_of, space_of = cache(spellings.user), cache(spellings.space)
    grouped: defaultdict[Scope, list[Arrival]] = defaultdict(list)
    for row, event in arrivals:
        author = user_of(event.author)
        scope = space_of(author, event.space)
        names = author.model_dump() | {"space": event.space and scope.user_id}
        grouped[scope].append((row, event.model_copy(update=names)))
    return grouped
