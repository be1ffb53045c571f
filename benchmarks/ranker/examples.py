"""Turning labelled histories into examples for the ranker and for the links."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from ranker.corpus import NOW, History, Question

from lorewell import Lorewell
from lorewell.recall.index.links import pairs_of, possible_changes
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.ranking.features import features_of
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.ranking.models import Models
from lorewell.recall.ranking.network import Features
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.retrieval.parsed_query import ParsedQuery, parse_query
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.memory.storage import Delta, SearchEntry
from lorewell.schemas.ports import Mask
from lorewell.schemas.recall.search import Query

Stock = list[tuple[Memory, SearchEntry]]

_SHORT_HISTORY = 150
_YOUNG_HISTORIES = 6
_CUT_DOWN = 0.25
"""The share of questions that are also put to a few turns, with or without their answer."""
_CROWDS = {
    "memora": (15, 150),
    "advice": (15, 60),
    "tastes": (15, 40),
    "threads": (30, 100),
    "diary": (20, 60),
}
"""Whose sessions a short history is hidden among, and how many of them."""


@dataclass(frozen=True)
class Example:
    """The candidates for one question, or the earlier turns tried for one possible change."""

    source: str
    fold: int
    signals: Features
    relevant: Mask


class Library:
    """The histories as a store keeps them, from which indexes are put together."""

    def __init__(self, well: Lorewell, histories: Sequence[History]) -> None:
        self.encoder = well._services.encoders.configured()
        self._histories = [each for each in histories if each.events]
        users = (well._services.store.user(Scope(user_id=each.user)) for each in self._histories)
        self._delta = {user.scope.user_id: user.delta(since=0) for user in users}

    def stock(self, history: History) -> Stock:
        delta = self._delta[history.user]
        return list(zip(delta.memories, delta.keys, strict=True))

    def index(self, history: History, stock: Stock, models: Models) -> UserIndex:
        user_state = self._delta[history.user].user_state
        index = UserIndex(user_state, models)
        index.take(
            Delta(user_state, [each[0] for each in stock], [each[1] for each in stock], (), ())
        )
        return index

    def settings(self, history: History, chance: random.Random) -> list[Stock]:
        """A long history as it is, and a short one in two crowds."""
        stock = self.stock(history)
        if len(stock) >= _SHORT_HISTORY and not history.source.endswith("threads"):
            return [stock]
        sources = chance.sample(sorted(_CROWDS), 2)
        return [stock + self._crowd(history, source, chance) for source in sources]

    def _crowd(self, history: History, source: str, chance: random.Random) -> Stock:
        """Others' sessions, moved to this user's time. The probes of its fold have seen none."""
        sessions = defaultdict(list)
        for other in self._histories:
            unseen = other.fold == history.fold or not other.labels
            if other.source == source and unseen and other is not history:
                for memory, keys in self.stock(other):
                    if memory.kind != "summary" and len(memory.session_ids) == 1:
                        sessions[memory.session_ids].append((memory, keys))
        times = [memory.first_seen for memory, _ in self.stock(history)]
        first, span = min(times), max(max(times) - min(times), timedelta(days=1))
        count = min(chance.choice(_CROWDS[source]), len(sessions))
        crowd = []
        for session in chance.sample(list(sessions.values()), count):
            shift = first + span * chance.random() - session[0][0].first_seen
            for memory, keys in session:
                moved = {n: getattr(memory, n) + shift for n in ("first_seen", "last_confirmed")}
                crowd.append((memory.model_copy(update=moved), keys))
        return crowd


def ranker_examples(library: Library, history: History, models: Models) -> Iterator[Example]:
    chance, stock = random.Random(history.user), library.stock(history)
    indexes = [library.index(history, each, models) for each in library.settings(history, chance)]
    for question in history.questions:
        parsed = parse_query(question.text, NOW, library.encoder, models.probes)
        cases = [(chance.choice(indexes), None)]
        if chance.random() < _CUT_DOWN:
            part, kinds = _cut_down(stock, question, chance)
            cases += [(library.index(history, part, models), kinds)] if part else []
        for index, kinds in cases:
            if judged := _judged(index, parsed, kinds, question):
                yield Example(history.source, history.fold, *judged)


def link_examples(library: Library, history: History, models: Models) -> Iterator[Example]:
    chance, own = random.Random(history.user), {event["event_id"] for event in history.events}
    if not history.matters:
        return
    young = _young(library.stock(history), history, chance)
    for stock in [*library.settings(history, chance), *young]:
        index = library.index(history, stock, models)
        if not index.row_of:
            continue
        events = [each.sources[-1] for each in index.memories]
        changes = possible_changes(index).tolist()
        rows = [row for row in changes if events[row] in own or chance.random() < 0.25]
        if not rows or not index.layout.is_statement.any():
            continue
        pairs = pairs_of(index, np.array(rows), library.encoder.unrelated)
        ends = [(events[a], events[b]) for a, b in zip(pairs.earlier, pairs.later, strict=True)]
        linked = np.array([pair in history.links for pair in ends], bool)
        # Turns of the crowd have no matter. Only within a sitting are they known to change nothing.
        apart = np.array([history.matters.get(a) != history.matters.get(b) for a, b in ends], bool)
        apart |= index.layout.session[pairs.earlier] == index.layout.session[pairs.later]
        for row in rows:
            if (judged := (pairs.later == row) & (linked | apart)).any():
                signals = Features(pairs.signals.names, pairs.signals.values[:, judged])
                yield Example(history.source, history.fold, signals, linked[judged])


def _young(stock: Stock, history: History, chance: random.Random) -> Iterator[Stock]:
    """Histories of only a few matters, as new users have."""
    matters = sorted(set(history.matters.values()))
    for _ in range(_YOUNG_HISTORIES):
        some = set(chance.sample(matters, min(len(matters), chance.choice([1, 1, 2, 3, 5]))))
        events = {event for event, matter in history.matters.items() if matter in some}
        yield [each for each in stock if events.issuperset(each[0].sources)]


def _cut_down(stock: Stock, question: Question, chance: random.Random) -> tuple:
    """Most users have short histories, and many questions have no answer in them."""
    telling = question.evidence | question.unjudged
    others = sorted({memory.sources[0] for memory, _ in stock} - telling)
    kept = set(chance.sample(others, min(len(others), round(40 ** chance.random()))))
    kept |= telling if chance.random() < 0.5 else set()
    kinds = {"fact"} if chance.random() < 0.3 else None
    return [each for each in stock if kept.issuperset(each[0].sources)], kinds


def _judged(
    index: UserIndex, parsed: ParsedQuery, kinds: set[str] | None, question: Question
) -> tuple | None:
    view = Visible(index, Query(text="", kinds=kinds), NOW)
    if not view.units.any():
        return None
    found = Candidates(index, view, parsed, 10)
    matching = Matching(found)
    memories = [index.memories[row] for row in found.rows]
    events = np.array([each.sources[-1] if each.kind != "summary" else "" for each in memories])
    # The lesser passages of a turn that is evidence may or may not hold it.
    telling = question.evidence | question.unjudged
    judged = np.array([telling.isdisjoint(memory.sources) for memory in memories])
    relevant = np.zeros_like(judged)
    for event in question.evidence.intersection(events):
        relevant[np.argmax(np.where(events == event, matching.blend, -1))] = True
    judged |= relevant
    signals = features_of(found, matching)
    kept = Features(signals.names, signals.values[:, judged].astype(np.float16))
    return (kept, relevant[judged]) if judged.any() else None
