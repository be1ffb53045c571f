"""Gives the rollups that a question asks for."""

from datetime import datetime
from typing import NamedTuple

from lorewell.core.prompt.block_tags import as_data
from lorewell.core.prompt.story import noted
from lorewell.core.tracking.drafts import Draft
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.periods import Calendar
from lorewell.core.tracking.tagger import OPENINGS, Tagger
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.rollups.history import History
from lorewell.recall.rollups.lists import lists_asked_for, open_items
from lorewell.recall.rollups.totals import totals
from lorewell.schemas.memory.tracking import Rollup, Tracked
from lorewell.schemas.recall.search import Query

_EDGE_CHARS = 400
_DOCUMENT = (
    "A document that the user has worked on, with its revisions applied by machine. "
    "Later lines win, and so do the user's later words:"
)
_MAX_EVIDENCE, _MAX_CLOSED = 20, 10
"""In turns. So few are shown as well, and a model can then put right what the tagger misread."""


class RolledUp(NamedTuple):
    rollups: tuple[Rollup, ...] = ()
    evidence: tuple[str, ...] = ()
    """The ids of the passages to show with them."""
    outdated: frozenset[str] = frozenset()
    """The ids of events that would bring back closed items or earlier wordings."""


class Rollups:
    def __init__(self, tagger: Tagger, encoders: Encoders, week_start: int) -> None:
        self._tagger, self._encoders, self._week_start = tagger, encoders, week_start

    def asked_for(self, text: str, index: UserIndex, query: Query, now: datetime) -> RolledUp:
        """Most questions ask for none, which one pass of the tagger shows."""
        if query.kinds is not None or query.history or not query.k or not index.row_of:
            return RolledUp()
        if len(text) > 2 * _EDGE_CHARS:
            text = f"{text[:_EDGE_CHARS]} {text[-_EDGE_CHARS:]}"
        moment = query.as_of or now
        question = Passage.of(text, self._tagger.spans(text), moment)
        if not question.episode.spans:
            return RolledUp()
        history = self._history(index, query, now)
        found, closed = list[Rollup](), set[str]()
        if question.spans("todo?", "buy?", "event?", above=0):
            for items in lists_asked_for(question, history.lists.on(moment.date())):
                found.append(open_items(items, moment.date()))
                closed.update(event for item in items for event in item.sources)
        if question.spans("total?", above=0):
            found += filter(None, [totals(question, history, Calendar(moment, self._week_start))])
        behind = {event for each in found for event in each.sources}
        closed -= behind
        shown = behind if len(behind) <= _MAX_EVIDENCE else set()
        if len(closed) <= _MAX_CLOSED:
            shown, closed = shown | closed, set()
        if question.spans(*OPENINGS, "title", above=0):
            for draft in filter(None, [history.documents.named_in(question)]):
                found.append(_document(draft))
                closed.update(draft.sources)
        evidence = (index.memories[row].id for row in history.with_next_turns(shown))
        return RolledUp(tuple(found), tuple(evidence), frozenset(history.with_replies(closed)))

    def tracked(self, index: UserIndex, query: Query, now: datetime) -> Tracked:
        if not index.row_of:
            return Tracked()
        history = self._history(index, query, now)
        return Tracked(
            amounts=tuple(history.ledger.amounts),
            goals=tuple(history.ledger.goals),
            items=tuple(history.lists.on((query.as_of or now).astimezone(index.zone).date())),
            documents=tuple(draft.document for draft in history.documents.drafts),
        )

    def _history(self, index: UserIndex, query: Query, now: datetime) -> History:
        encoder = self._encoders.serving(index.user_state)
        return History(index, Visible(index, query, now).said, encoder, self._tagger)


def _document(draft: Draft) -> Rollup:
    name = f"{draft.kind}: {draft.title}" if draft.title else draft.kind
    about = noted([f"begun {draft.started_on}", f"last revised {draft.revised_on}"], name)
    lines = (about, *(f"- {as_data(line)}" for line in draft.lines))
    return Rollup(kind="document", heading=_DOCUMENT, lines=lines, sources=tuple(draft.sources))
