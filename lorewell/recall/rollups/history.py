"""Reads a user's amounts, lists and documents from the passages that a query may see."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import regex

from lorewell.core.tracking.amounts import Ledger
from lorewell.core.tracking.documents import Documents
from lorewell.core.tracking.lists import Lists
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.quantities import FIGURE
from lorewell.core.tracking.tagger import AMOUNTS, EDITS, OPENINGS, Tagger
from lorewell.infra.embeddings.encoders import StampedEncoder, beyond_chance
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.memory.memories import Episode, Fact
from lorewell.schemas.memory.tracking import Span
from lorewell.schemas.ports import Mask, Scores

_SUBJECT = regex.compile(r"^User\b")


class History:
    """Use it only while the user's index is open."""

    def __init__(
        self, index: UserIndex, visible: Mask, encoder: StampedEncoder, tagger: Tagger
    ) -> None:
        self._index, self._encoder, self._tagger = index, encoder, tagger
        self._visible = visible

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.likeness).read(self._tagged)

    @cached_property
    def lists(self) -> Lists:
        return Lists(self.likeness).read(self._tagged)

    @cached_property
    def documents(self) -> Documents:
        sessions = [each.session for each in self._tagged if each.spans(*OPENINGS, *EDITS)]
        layout = self._index.layout
        return Documents().read(self._passages(np.isin(layout.session, sessions)))

    @property
    def untagged(self) -> int:
        """How many of the user's passages were stored before there was a tagger."""
        return int((self._visible & (self._index.layout.column["spans"] < 0)).sum())

    def with_replies(self, event_ids: set[str]) -> set[str]:
        """Those events and the assistant's replies to them, which often repeat them."""
        layout, memories = self._index.layout, self._index.memories
        replies = np.flatnonzero((layout.replies_to >= 0) & ~layout.column["by_user"])
        replies = replies[layout.column["spans"][layout.replies_to[replies]] > 0]
        return event_ids | {
            memories[row].sources[-1]
            for row in replies.tolist()
            if memories[layout.replies_to[row]].sources[-1] in event_ids
        }

    def likeness(self, phrase: str, others: Sequence[str]) -> Scores:
        known = self._index.phrase_vectors
        if new := [each for each in dict.fromkeys([phrase, *others]) if each not in known]:
            known.update(zip(new, self._encoder.encode(new), strict=True))
        cosines = np.array([known[each] for each in others]) @ known[phrase]
        return beyond_chance(cosines, self._encoder.unrelated)

    @cached_property
    def _tagged(self) -> list[Passage]:
        said = self._passages(self._index.layout.column["spans"] > 0)
        return sorted([*said, *self._edits(said)], key=_time)

    def _passages(self, chosen: Mask) -> list[Passage]:
        layout = self._index.layout
        rows = np.flatnonzero(chosen & self._visible)
        rows = rows[np.argsort(layout.chronology[rows])].tolist()
        found = ((self._index.memories[row], int(layout.session[row])) for row in rows)
        return [Passage(each, session) for each, session in found if isinstance(each, Episode)]

    def _edits(self, said: Sequence[Passage]) -> Iterator[Passage]:
        """Facts that were added or corrected by hand have no passage, so each gets a stand-in."""
        rows = np.flatnonzero(self._visible & self._index.layout.column["is_fact"])
        facts = [it for row in rows.tolist() if isinstance(it := self._index.memories[row], Fact)]
        by_id, corrections = {each.episode.id: each for each in said}, set[str]()
        for old in facts:
            successors = self._index.successors(self._index.row_of[old.id])
            new = self._index.memories[successors[-1]] if successors else None
            if isinstance(new, Fact) and new.is_by_hand:
                corrections.add(new.id)
                stating = filter(None, map(by_id.get, old.episode_ids))
                yield from (_corrected(each, old, new) for each in stating if each.spans(*AMOUNTS))
        for fact in facts:
            if fact.is_by_hand and fact.status == "active" and fact.id not in corrections:
                yield self._added(fact)

    def _added(self, fact: Fact) -> Passage:
        text, known = _SUBJECT.sub("I", fact.text), self._index.added_spans
        if text not in known:
            known[text] = self._tagger.spans(text)
        return Passage.of(text, known[text], fact.first_seen, fact.id, fact.sources)


def _corrected(passage: Passage, old: Fact, new: Fact) -> Passage:
    """As if the speaker had put the figures right at once."""
    before, after = (FIGURE.findall(fact.text) for fact in (old, new))
    changed = (
        [each for each in before if each not in after],
        [it for it in after if it not in before],
    )
    text, spans = "", []
    for pair in zip(*changed, strict=False):
        for label, figure in zip(("wrong", "fix"), pair, strict=True):
            spans.append(Span(label=label, start=len(text), end=len(text) + len(figure), chance=1))
            text += f"{figure}; "
    update = {"text": text, "spans": tuple(spans), "dates": ()}
    return Passage(passage.episode.model_copy(update=update), passage.session)


def _time(passage: Passage) -> tuple[bool, float]:
    return not passage.episode.misdated, passage.episode.last_confirmed.timestamp()
