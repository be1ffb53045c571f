"""Extracts events' passages and claims with no LLM, reading each turn with those before it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lorewell.core.ingest.claims import claims_of, keyed_claims, turn_of
from lorewell.core.ingest.conversation import REACH, Neighbours, neighbours, places_of
from lorewell.core.ingest.episodes import episodes_of
from lorewell.core.prompt.block_tags import without_echo
from lorewell.core.tracking.tagger import edits_a_text
from lorewell.infra.embeddings.encoders import StampedEncoder
from lorewell.infra.read_priority import give_way
from lorewell.infra.store.user import UserStore
from lorewell.recall.index.search_entries import entries_of
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Episode, text_id
from lorewell.schemas.memory.statement import FORGET, EarlierTurn, Turn
from lorewell.schemas.memory.storage import SearchEntry
from lorewell.tasks.services import Services


class Extracted(NamedTuple):
    event: LoggedEvent
    episodes: list[Episode]
    claims: list[Claim]
    has_turn: bool
    """A person spoke in it, so an LLM may find more."""
    entries: dict[str, SearchEntry]
    """Its passages' search entries, if the extractor's pass of the encoder gave them."""


@dataclass(frozen=True)
class Conversation:
    events: Mapping[str, LoggedEvent]
    neighbours: Mapping[str, Neighbours]
    disturbed: Sequence[LoggedEvent] = ()
    """Stored turns before which new ones have come, and which must be read again."""
    is_late: bool = False
    """A stored turn is no older than a new one."""

    @classmethod
    def of(cls, events: Sequence[LoggedEvent], after_gaps: Collection[str]) -> "Conversation":
        """A whole log. The turn before each of `after_gaps` was erased."""
        near = {k: v for k, v in neighbours(places_of(events)).items() if k not in after_gaps}
        return cls({event.event_id: event for event in events}, near)

    @classmethod
    def around(cls, user: UserStore, fresh: Sequence[LoggedEvent]) -> "Conversation":
        """New events, with the stored ones that they touch."""
        if not (new := places_of(fresh)):
            return cls({}, {})
        first = min(place.at for place in new)
        stored = user.places(since=first - REACH.total_seconds())
        before, after = neighbours(stored), neighbours([*stored, *new])
        moved = [p.id for p in stored if p.role == "user" and before[p.id] != after[p.id]]
        read = [*moved, *(place.id for place in new if place.role == "user")]
        needed = {*moved, *(name for each in read for name in after[each] if name in before)}
        found = user.events(list(filter(None, needed))) if needed else []
        events = {event.event_id: event for event in (*found, *fresh)}
        is_late = any(place.at >= first for place in stored)
        return cls(events, after, [events[name] for name in moved], is_late)

    def turn(self, event: LoggedEvent) -> Turn | None:
        turn, near = turn_of(event), self.neighbours.get(event.event_id, Neighbours())
        earlier = {
            field: EarlierTurn(event_id=name, text=without_echo(self.events[name].content))
            for field, name in near._asdict().items()
            if turn and name
        }
        return turn and turn.model_copy(update=earlier)

    def continued(self, fresh: Iterable[Extracted]) -> set[str]:
        """The ids of the users' turns whose talk these go on with, and may repeat."""
        found = set[str | None]()
        for each in fresh:
            near = self.neighbours.get(each.event.event_id, Neighbours())
            if each.event.role == "assistant":
                found.add(near.replies_to)
            elif any(claim.context for claim in each.claims):
                found.add(near.follows)
        return set(filter(None, found))


def extract(
    services: Services,
    event: LoggedEvent,
    conversation: Conversation,
    encoder: StampedEncoder | None = None,
) -> Extracted:
    """Pass the index's `encoder` if it is the extractor's too. It then runs once a passage."""
    give_way()
    turn = conversation.turn(event)
    episodes = services.tagger.tagged(episodes_of(event), turn)
    statements = services.extractor_for(event.scope).extract([turn])[0] if turn else []
    if edits_a_text(episodes):
        statements = [
            it for it in statements if it.predicate != FORGET and it.category != "instruction"
        ]
    texts = {text_id(each.search_text): each.search_text for each in episodes}
    entries = entries_of(texts, encoder) if encoder and turn else {}
    claims = keyed_claims(event) or claims_of(event, statements, "local", episodes)
    return Extracted(event, episodes, claims, bool(turn), entries)
