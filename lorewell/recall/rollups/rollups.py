"""Gives the rollups that a question asks for."""

from datetime import date, datetime
from typing import NamedTuple

import numpy as np

from lorewell.core.language.text import edges
from lorewell.core.prompt.block_tags import as_data
from lorewell.core.prompt.story import noted
from lorewell.core.tracking.drafts import Draft
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.periods import Calendar
from lorewell.core.tracking.tagger import MAY_ASK, OPENINGS, QUESTIONS, Tagger
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.rollups.history import History
from lorewell.recall.rollups.lists import asks_for_closed, closed_items, lists_asked_for, open_items
from lorewell.recall.rollups.tastes import asks_for_a_suggestion, present_tastes, related
from lorewell.recall.rollups.totals import totals
from lorewell.schemas.memory.tracking import ListItem, Rollup, Tracked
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
    needless: frozenset[str] = frozenset()
    """The ids of events that closed items, which are worth showing only among the best matches."""


class Rollups:
    def __init__(self, tagger: Tagger, encoders: Encoders, week_start: int) -> None:
        self._tagger, self._encoders, self._week_start = tagger, encoders, week_start

    def asked_for(
        self, text: str, follows: str, index: UserIndex, query: Query, now: datetime
    ) -> RolledUp:
        """`follows` is the user's question before, if this one leans on it: "And last month?"."""
        if query.kinds is not None or query.history or not query.k or not index.row_of:
            return RolledUp()
        moment, whole = query.as_of or now, edges(f"{follows} {text}".strip(), _EDGE_CHARS)
        question = Passage.of(whole, self._tagger.spans(whole), moment)
        wants_ideas = asks_for_a_suggestion(whole)
        if not (wants_ideas or question.spans(*QUESTIONS, *OPENINGS, "title", above=MAY_ASK)):
            return RolledUp()
        history = self._history(index, query, now)
        if wants_ideas and (tastes := related(whole, history.tastes, history.likeness)):
            earlier = {event for each in tastes for event in each.sources[:-1]}
            earlier -= {each.sources[-1] for each in history.tastes if each.stance != "tired"}
            return RolledUp((present_tastes(tastes),), outdated=history.with_replies(earlier))
        found, closed = _lists(question, history, moment.date())
        if question.spans("total?", above=MAY_ASK):
            calendar = Calendar(moment, self._week_start)
            windows = calendar.asked(edges(text, _EDGE_CHARS)) or calendar.asked(whole)
            found += filter(None, [totals(question, windows, history, calendar)])
        rolled = _with_evidence(found, closed, history)
        is_on_document = question.spans(*OPENINGS, "title", above=MAY_ASK)
        if draft := is_on_document and history.documents.named_in(question):
            outdated = rolled.outdated | draft.sources.keys()
            return rolled._replace(rollups=(*found, _document(draft)), outdated=outdated)
        return rolled

    def tracked(self, index: UserIndex, query: Query, now: datetime) -> Tracked:
        if not index.row_of:
            return Tracked()
        history = self._history(index, query, now)
        return Tracked(
            amounts=tuple(history.ledger.amounts),
            goals=tuple(history.ledger.goals),
            items=tuple(history.lists.on((query.as_of or now).astimezone(index.zone).date())),
            documents=tuple(draft.document for draft in history.documents.drafts),
            tastes=tuple(history.tastes),
        )

    def _history(self, index: UserIndex, query: Query, now: datetime) -> History:
        """It is kept until the next write, as long as queries see the same rows."""
        visible = Visible(index, query, now).said
        kept = index.history
        if not (isinstance(kept, History) and np.array_equal(kept.visible, visible)):
            encoder = self._encoders.serving(index.user_state)
            kept = index.history = History(index, visible, encoder, self._tagger)
        return kept


def _lists(question: Passage, history: History, today: date) -> tuple[list[Rollup], list[ListItem]]:
    """The lists that are asked for, and the closed items that they leave out."""
    if not question.spans("todo?", "buy?", "event?", above=MAY_ASK):
        return [], []
    lists = list(lists_asked_for(question, history.lists.on(today)))
    if asks_for_closed(question):
        return list(map(closed_items, lists)), []
    closed = [item for items in lists for item in items if item.status != "open"]
    return [open_items(items, today) for items in lists], closed


def _with_evidence(found: list[Rollup], closed: list[ListItem], history: History) -> RolledUp:
    behind = {event for each in found for event in each.sources}
    shown = behind if len(behind) <= _MAX_EVIDENCE else set()
    over = {event for item in closed for event in item.sources} - behind
    if len(over) <= _MAX_CLOSED:
        return RolledUp(tuple(found), history.with_next_turns(shown | over))
    added = over & {item.sources[0] for item in closed}
    return RolledUp(
        tuple(found),
        history.with_next_turns(shown),
        outdated=history.with_replies(added),
        needless=history.with_replies(over - added),
    )


def _document(draft: Draft) -> Rollup:
    name = f"{draft.kind}: {draft.title}" if draft.title else draft.kind
    about = noted([f"begun {draft.started_on}", f"last revised {draft.revised_on}"], name)
    lines = (about, *(f"- {as_data(line)}" for line in draft.lines))
    return Rollup(kind="document", heading=_DOCUMENT, lines=lines, sources=tuple(draft.sources))
