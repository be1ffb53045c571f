"""Gathers what the LLM is shown with a user's turns: the turns before, drafts and known facts."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from lorewell.core.extraction.llm.precedence import drafts_among
from lorewell.core.extraction.llm.prompt import MAX_KNOWN
from lorewell.core.extraction.llm.transcript import Earlier, Line
from lorewell.core.ingest.claims import turn_of
from lorewell.core.memory.edits import Rulings
from lorewell.infra.store.user import UserStore
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Episode, Fact

_EARLIER_CHARS = (400, 200)
"""How much is shown of the turn before, and of the one before that. A question is at the end."""


def hidden_events(user: UserStore) -> set[str]:
    """The events with a deleted passage. Nothing of them is sent to the LLM."""
    return {memory.sources[0] for memory in user.deleted() if memory.kind == "episode"}


class Surroundings:
    """One user's conversations and facts. Use it only while the index is open."""

    def __init__(self, user: UserStore, index: UserIndex) -> None:
        self._user, self._index, self._layout = user, index, index.layout
        self._hidden = hidden_events(user)
        column = self._layout.column
        opens_turn = column["present"] & column["is_episode"] & (column["position"] == 0)
        rows = np.flatnonzero(opens_turn).tolist()
        self._row_of: dict[str, int] = {index.memories[row].sources[0]: row for row in rows}

    def lines(self, events: Sequence[LoggedEvent]) -> list[Line]:
        """The turns of these events that may be shown, in the order in which they were said."""
        shown = [e for e in events if e.event_id in self._row_of and e.event_id not in self._hidden]
        shown.sort(key=lambda event: self._layout.chronology[self._row_of[event.event_id]])
        claims = self._user.claims_of_events([event.event_id for event in shown])
        rulings = Rulings(self._user.ledger({claim.slot for claim in claims}).edits)
        drafts: dict[str, tuple[Claim, ...]] = {}
        for draft in drafts_among([c for c in claims if c.is_asserted], rulings):
            drafts[draft.event_id] = (*drafts.get(draft.event_id, ()), draft)
        return [
            Line(
                turn,
                turn.text,
                chat=int(self._layout.session[self._row_of[turn.event_id]]),
                before=tuple(self._before(self._row_of[turn.event_id]))[::-1],
                drafts=drafts.get(turn.event_id, ()),
            )
            for turn in filter(None, map(turn_of, shown))
        ]

    def known(self, lines: Sequence[Line]) -> list[Claim]:
        """A claim for each of the facts most like these turns that held when they began."""
        began, ended = lines[0].turn.said_at, lines[-1].turn.said_at
        unseen = self._hidden | {line.turn.event_id for line in lines}
        held = (
            fact
            for fact in self._facts_like(lines)
            if fact.first_seen <= ended
            and not unseen.issuperset(fact.sources)
            and not self._was_over(fact, began)
        )
        return self._wordings(list(islice(held, MAX_KNOWN)), unseen, ended)

    def _before(self, row: int) -> Iterator[Earlier]:
        for earlier, chars in zip(self._layout.turns_before(row), _EARLIER_CHARS, strict=False):
            passage = self._index.memories[earlier]
            assert isinstance(passage, Episode)
            # A reply to a hidden turn may well repeat it.
            may_echo = passage.role != "user" and self._layout.after_gap[earlier]
            if may_echo or passage.sources[0] in self._hidden:
                return
            text = passage.text if len(passage.text) <= chars else f"…{passage.text[-chars:]}"
            yield Earlier(passage.sources[0], passage.first_seen, passage.said_by, text)

    def _facts_like(self, lines: Sequence[Line]) -> Iterator[Fact]:
        column, vectors = self._layout.column, self._index.vectors
        begun = column["holds_from"] <= lines[-1].turn.said_at.timestamp()
        facts = column["present"] & column["is_fact"] & begun
        questions = (line.question.event_id for line in lines if line.question)
        events = (*(line.turn.event_id for line in lines), *questions)
        turns = self._layout.turn[[self._row_of[event] for event in events]]
        passages = vectors.of(np.flatnonzero(np.isin(self._layout.turn, turns)))
        likeness = np.max([vectors.products(passage, facts) for passage in passages], axis=0)
        for row in np.lexsort([column["id"], -likeness, ~facts])[: np.count_nonzero(facts)]:
            if isinstance(fact := self._index.memories[row], Fact) and not fact.keyed:
                yield fact

    def _was_over(self, fact: Fact, moment: datetime) -> bool:
        """What a turn still to be read has ended is not over: its draft may be wrong."""
        if fact.status != "superseded":
            return fact.valid_to is not None and fact.valid_to <= moment
        successor = self._index.get(fact.superseded_by)
        return successor is None or successor.first_seen < moment

    def _wordings(
        self, facts: Sequence[Fact], unseen: Collection[str], by: datetime
    ) -> list[Claim]:
        events = {event for fact in facts for event in fact.sources if event not in unseen}
        wanted = {claim_id: fact.id for fact in facts for claim_id in fact.claim_ids}
        claims = sorted(self._user.claims_of_events(events), key=lambda c: (c.said_at, c.id))
        latest = {wanted[c.id]: c for c in claims if c.id in wanted and c.said_at <= by}
        return sorted(latest.values(), key=lambda claim: (claim.said_at, claim.position, claim.id))
