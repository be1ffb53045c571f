"""From scored candidates to the memories that are shown: current, varied, and one to a place."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lorewell.core.decay import strength
from lorewell.core.text import terms
from lorewell.recall.candidates import Candidates
from lorewell.recall.matching import Matching
from lorewell.schemas.memory import Fact, Memory, Status
from lorewell.schemas.ports import Scores
from lorewell.schemas.recall import Explanation, Query

WEAK_BELOW = 0.05
# These shift log-odds.
_FADED = -0.2
_SAME_TURN_AGAIN = -2.5
_SUMMARY = -3

_SPARE_TERMS = 3
"""A passage with no more terms than this beyond its facts says nothing that they do not."""


@dataclass(frozen=True)
class Match:
    memory: Memory
    score: float
    status: Status
    candidate: int | None = None
    """Whose signals earned its place."""
    rule: str | None = None
    explanation: Explanation | None = None

    def by(self, path: str) -> "Match":
        """With one more path in its explanation, if it has one."""
        if self.explanation is None:
            return self
        paths = {"found_by": (*self.explanation.found_by, path)}
        return replace(self, explanation=self.explanation.model_copy(update=paths))


class Chooser:
    def __init__(self, found: Candidates, matching: Matching, query: Query) -> None:
        self._found, self._matching, self._query = found, matching, query
        self._shelf, self._view = found.shelf, found.view
        self._wants_present = not (query.history or found.cue.looks_back)

    def matches(self, log_odds: Scores, count: int) -> list[Match]:
        """The best first, from the `count` best candidates and as many outdated ones."""
        odds = self._varied(log_odds)
        ranked = np.argsort(-odds, kind="stable")
        aside = self._view.outdated[self._found.rows[ranked]] & self._wants_present
        matches = [
            match
            for candidate in (*ranked[~aside][:count].tolist(), *ranked[aside][:count].tolist())
            for match in self._shown_for(candidate, float(odds[candidate]))
        ]
        return sorted(matches, key=lambda match: -match.score)

    def _varied(self, log_odds: Scores) -> Scores:
        layout, rows = self._shelf.layout, self._found.rows
        turn = layout.turn[rows]
        order = np.lexsort([-log_odds, turn])
        better_in_turn = np.empty_like(order)
        better_in_turn[order] = np.arange(len(order)) - np.searchsorted(turn[order], turn[order])
        summary = ~layout.column["is_episode"][rows] & ~layout.column["is_fact"][rows]
        others_wanted = self._found.cue.intent != "overview" and not summary.all()
        shift: Scores = _SAME_TURN_AGAIN * better_in_turn + _SUMMARY * summary * others_wanted
        return log_odds + shift

    def _shown_for(self, candidate: int, log_odds: float) -> Iterator[Match]:
        row = int(self._found.rows[candidate])
        memory = self._shelf.memories[row]
        faded = 1 - strength(memory, self._shelf.usage.get(memory.id), self._view.moment)
        score = 1 / (1 + math.exp(min(-log_odds - _FADED * faded, 50)))
        facts = self._facts_of(candidate)
        status = self._status(memory)
        if status in ("superseded", "archived") and self._wants_present:
            current = self._current(facts[0]) if facts else None
            if current:
                rule = None if current is facts[0] else f"replaces {facts[0].id}"
                yield Match(current, score, self._status(current), candidate, rule)
            if current not in facts or not self._is_bare(memory, facts):
                yield Match(memory, score * WEAK_BELOW, status, candidate, "outdated")
        elif len(facts) == 1 and self._may_show(facts[0]) and self._is_bare(memory, facts):
            yield Match(facts[0], score, self._status(facts[0]), candidate)
        else:
            yield Match(memory, score, status, candidate)

    def _facts_of(self, candidate: int) -> list[Fact]:
        """The one that matches the cue best comes first."""
        matching = self._matching
        own = np.flatnonzero(matching.fact_owner == candidate)
        rows = matching.facts[own[np.argsort(-matching.fact_blend[own], kind="stable")]]
        return [fact for row in rows if (fact := self._shelf.memories[row]).kind == "fact"]

    def _current(self, fact: Fact) -> Fact | None:
        """The fact itself if it holds, or else the one that holds in its place."""
        seen = set()
        while not self._may_show(fact):
            seen.add(fact.id)
            successor = self._shelf.get(fact.superseded_by)
            if not isinstance(successor, Fact) or successor.id in seen:
                return None
            fact = successor
        return fact

    def _may_show(self, fact: Fact) -> bool:
        return bool(self._view.facts[self._shelf.row_of[fact.id]])

    def _is_bare(self, memory: Memory, facts: list[Fact]) -> bool:
        further = set(terms(memory.text)).difference(*(terms(fact.text) for fact in facts))
        return len(further) <= _SPARE_TERMS

    def _status(self, memory: Memory) -> Status:
        row_of, view = self._shelf.row_of, self._view
        if memory.kind == "fact":
            if view.holding[row_of[memory.id]]:
                return "disputed" if memory.status == "disputed" else "active"
            return "superseded" if memory.status == "superseded" else "archived"
        parts = [memory.id] if memory.kind == "episode" else memory.made_from
        rows = [row_of[part] for part in parts if part in row_of]
        return "superseded" if view.outdated[rows].any() else "active"


def without_repeats(matches: Iterable[Match]) -> Iterator[Match]:
    """Drops the same words said again, and whatever only retells something shown already."""
    texts: set[tuple[str, Status]] = set()
    told: set[str] = set()
    for match in matches:
        memory = match.memory
        retells = {memory.id, *(memory.made_from if memory.kind == "summary" else ())}
        if (memory.search_text, match.status) not in texts and told.isdisjoint(retells):
            texts.add((memory.search_text, match.status))
            told |= {memory.id, *(memory.episode_ids if memory.kind == "fact" else ())}
            yield match
