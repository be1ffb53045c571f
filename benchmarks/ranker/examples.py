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

Indexed = list[tuple[Memory, SearchEntry]]

_SHORT_HISTORY = 150
_YOUNG_HISTORIES = 6
_CUT_DOWN = 0.25
"""The share of questions that are also asked of a tiny history, with or without the answer."""
_CROWDS = {
    "memora": (15, 150),
    "advice": (15, 60),
    "tastes": (15, 40),
    "threads": (30, 100),
    "diary": (20, 60),
}
"""For each source, how many of its sessions a short history may be mixed with."""


@dataclass(frozen=True)
class Example:
    """The candidates for one question, or the earlier turns tried for one possible change."""

    source: str
    fold: int
    signals: Features
    relevant: Mask


class Library:
    """The histories' stored memories, from which indexes are built."""

    def __init__(self, well: Lorewell, histories: Sequence[History]) -> None:
        self.encoder = well._services.encoders.configured()
        self._histories = [each for each in histories if each.events]
        users = (well._services.store.user(Scope(user_id=each.user)) for each in self._histories)
        self._delta = {user.scope.user_id: user.delta(since=0) for user in users}

    def indexed(self, history: History) -> Indexed:
        delta = self._delta[history.user]
        return list(zip(delta.memories, delta.keys, strict=True))

    def index(self, history: History, indexed: Indexed, models: Models) -> UserIndex:
        user_state = self._delta[history.user].user_state
        index = UserIndex(user_state, models)
        index.apply(
            Delta(user_state, [each[0] for each in indexed], [each[1] for each in indexed], (), ())
        )
        return index

    def variants(self, history: History, chance: random.Random) -> list[Indexed]:
        """A long history as it is, or a short one twice, mixed with sessions of two sources."""
        indexed = self.indexed(history)
        if len(indexed) >= _SHORT_HISTORY and not history.source.endswith("threads"):
            return [indexed]
        sources = chance.sample(sorted(_CROWDS), 2)
        return [indexed + self._crowd(history, source, chance) for source in sources]

    def _crowd(self, history: History, source: str, chance: random.Random) -> Indexed:
        """Other users' sessions, moved to this user's dates, and unseen by this fold's probes."""
        sessions = defaultdict(list)
        for other in self._histories:
            unseen = other.fold == history.fold or not other.labels
            if other.source == source and unseen and other is not history:
                for memory, entry in self.indexed(other):
                    if memory.kind != "summary" and len(memory.session_ids) == 1:
                        sessions[memory.session_ids].append((memory, entry))
        times = [memory.first_seen for memory, _ in self.indexed(history)]
        first, span = min(times), max(max(times) - min(times), timedelta(days=1))
        count = min(chance.choice(_CROWDS[source]), len(sessions))
        crowd = []
        for session in chance.sample(list(sessions.values()), count):
            shift = first + span * chance.random() - session[0][0].first_seen
            for memory, entry in session:
                moved = {n: getattr(memory, n) + shift for n in ("first_seen", "last_confirmed")}
                crowd.append((memory.model_copy(update=moved), entry))
        return crowd


def ranker_examples(library: Library, history: History, models: Models) -> Iterator[Example]:
    chance, indexed = random.Random(history.user), library.indexed(history)
    indexes = [library.index(history, each, models) for each in library.variants(history, chance)]
    for question in history.questions:
        parsed = parse_query(question.text, NOW, library.encoder, models.probes)
        cases = [(chance.choice(indexes), None)]
        if chance.random() < _CUT_DOWN:
            part, kinds = _cut_down(indexed, question, chance)
            cases += [(library.index(history, part, models), kinds)] if part else []
        for index, kinds in cases:
            if judged := _judged(index, parsed, kinds, question):
                yield Example(history.source, history.fold, *judged)


def link_examples(library: Library, history: History, models: Models) -> Iterator[Example]:
    chance, own = random.Random(history.user), {event["event_id"] for event in history.events}
    if not history.topics:
        return
    young = _young(library.indexed(history), history, chance)
    for indexed in [*library.variants(history, chance), *young]:
        index = library.index(history, indexed, models)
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
        # Mixed-in turns have no topic. A pair of them is a known negative only within a session.
        apart = np.array([history.topics.get(a) != history.topics.get(b) for a, b in ends], bool)
        apart |= index.layout.session[pairs.earlier] == index.layout.session[pairs.later]
        for row in rows:
            if (judged := (pairs.later == row) & (linked | apart)).any():
                signals = Features(pairs.signals.names, pairs.signals.values[:, judged])
                yield Example(history.source, history.fold, signals, linked[judged])


def _young(indexed: Indexed, history: History, chance: random.Random) -> Iterator[Indexed]:
    """Histories of only a few topics, as new users have."""
    topics = sorted(set(history.topics.values()))
    for _ in range(_YOUNG_HISTORIES):
        some = set(chance.sample(topics, min(len(topics), chance.choice([1, 1, 2, 3, 5]))))
        events = {event for event, topic in history.topics.items() if topic in some}
        yield [each for each in indexed if events.issuperset(each[0].sources)]


def _cut_down(indexed: Indexed, question: Question, chance: random.Random) -> tuple:
    """A small sample of a history, which may lack the answer, as most real ones do."""
    telling = question.evidence | question.unjudged
    others = sorted({memory.sources[0] for memory, _ in indexed} - telling)
    kept = set(chance.sample(others, min(len(others), round(40 ** chance.random()))))
    kept |= telling if chance.random() < 0.5 else set()
    kinds = {"fact"} if chance.random() < 0.3 else None
    return [each for each in indexed if kept.issuperset(each[0].sources)], kinds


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
    # Only an evidence turn's best passage is a positive. Its other passages are not judged.
    telling = question.evidence | question.unjudged
    judged = np.array([telling.isdisjoint(memory.sources) for memory in memories])
    relevant = np.zeros_like(judged)
    for event in question.evidence.intersection(events):
        relevant[np.argmax(np.where(events == event, matching.blend, -1))] = True
    judged |= relevant
    signals = features_of(found, matching)
    kept = Features(signals.names, signals.values[:, judged].astype(np.float16))
    return (kept, relevant[judged]) if judged.any() else None
