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
from lorewell.recall.rollups.lists import open_lists
from lorewell.recall.rollups.totals import totals
from lorewell.schemas.memory.tracking import Rollup, Tracked
from lorewell.schemas.recall.search import Query

_EDGE_CHARS = 400
_DOCUMENT = "A document that the user has worked on, with revisions applied. Later lines win:"


class RolledUp(NamedTuple):
    rollups: tuple[Rollup, ...] = ()
    covered: frozenset[str] = frozenset()
    """The events behind the lists and documents, which would bring back what is over."""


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
        found = list(open_lists(question, history, moment.date()))
        if question.spans("total?", above=0):
            found += filter(None, [totals(question, history, Calendar(moment, self._week_start))])
        if question.spans(*OPENINGS, "title", above=0):
            found += map(_document, filter(None, [history.documents.named_in(question)]))
        replaced = (each.sources for each in found if each.kind != "totals")
        covered = history.with_replies({event for sources in replaced for event in sources})
        return RolledUp(tuple(found), frozenset(covered))

    def tracked(self, index: UserIndex, query: Query, now: datetime) -> Tracked:
        if not index.row_of:
            return Tracked()
        history = self._history(index, query, now)
        return Tracked(
            amounts=tuple(history.ledger.amounts),
            goals=tuple(history.ledger.goals),
            items=tuple(history.lists.items((query.as_of or now).astimezone(index.zone).date())),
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
