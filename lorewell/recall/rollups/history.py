"""Reads a user's amounts, lists and documents from the passages that a query may see."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import regex

from lorewell.core.tracking.amounts import Ledger
from lorewell.core.tracking.documents import Documents
from lorewell.core.tracking.lists import Lists
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.quantities import FIGURE
from lorewell.core.tracking.tagger import AMOUNTS, EDITS, OPENINGS, Tagger
from lorewell.core.tracking.tastes import tastes_of
from lorewell.infra.embeddings.encoders import StampedEncoder, beyond_chance
from lorewell.recall.index.search_entries import code
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.memory.memories import Episode, Fact
from lorewell.schemas.memory.tracking import Span, Taste
from lorewell.schemas.ports import Mask, Rows, Scores

_SUBJECT = regex.compile(r"^User\b")


class History:
    """Use it only while the user's index is open."""

    def __init__(
        self, index: UserIndex, visible: Mask, encoder: StampedEncoder, tagger: Tagger
    ) -> None:
        self._index, self._encoder, self._tagger = index, encoder, tagger
        self.visible = visible

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._tagged, self.likeness)

    @cached_property
    def lists(self) -> Lists:
        return Lists(self._tagged, self.likeness)

    @cached_property
    def documents(self) -> Documents:
        sessions = [each.session for each in self._tagged if each.spans(*OPENINGS, *EDITS)]
        layout = self._index.layout
        return Documents(self._passages(np.isin(layout.session, sessions)))

    @cached_property
    def tastes(self) -> list[Taste]:
        return tastes_of(self._tagged)

    @property
    def untagged(self) -> int:
        """How many of the user's passages were stored before there was a tagger."""
        return int((self.visible & (self._index.layout.column["spans"] < 0)).sum())

    def with_replies(self, event_ids: Collection[str]) -> frozenset[str]:
        """Those events and the assistant's replies to them, which often repeat them."""
        replies = np.isin(self._index.layout.replies_to, self._rows_of(event_ids))
        return frozenset({*event_ids, *(each.event_id for each in self._passages(replies))})

    def with_next_turns(self, event_ids: Collection[str]) -> tuple[str, ...]:
        """The passages of those events and of the user's next words, which may put them right."""
        layout, rows = self._index.layout, self._rows_of(event_ids)
        # The numbers of turns leave a gap between sessions.
        near = np.isin(layout.turn, layout.turn[rows][:, None] + [1, 2])
        own = layout.column["is_episode"] & layout.column["by_user"] & self.visible
        chosen = dict.fromkeys([*rows.tolist(), *np.flatnonzero(near & own).tolist()])
        return tuple(self._index.memories[row].id for row in chosen)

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

    def _rows_of(self, event_ids: Collection[str]) -> Rows:
        column = self._index.layout.column
        wanted = np.isin(column["event"], [code(each) for each in event_ids])
        return np.flatnonzero(wanted & column["is_episode"] & self.visible)

    def _passages(self, chosen: Mask) -> list[Passage]:
        layout = self._index.layout
        rows = np.flatnonzero(chosen & self.visible)
        rows = rows[np.argsort(layout.chronology[rows])].tolist()
        found = ((self._index.memories[row], int(layout.session[row])) for row in rows)
        return [Passage(each, session) for each, session in found if isinstance(each, Episode)]

    def _edits(self, said: Sequence[Passage]) -> Iterator[Passage]:
        """Facts that were added or corrected by hand have no passage, so each gets a stand-in."""
        rows = np.flatnonzero(self.visible & self._index.layout.column["is_fact"])
        facts = [it for row in rows.tolist() if isinstance(it := self._index.memories[row], Fact)]
        by_id, corrections = {each.episode.id: each for each in said}, set[str]()
        for old in facts:
            successors = self._index.successors(self._index.row_of[old.id])
            new = self._index.memories[successors[-1]] if successors else None
            if isinstance(new, Fact) and new.is_by_hand:
                for each in filter(None, map(by_id.get, old.episode_ids)):
                    if each.spans(*AMOUNTS):
                        corrections.add(new.id)
                        yield _corrected(each, old, new)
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
