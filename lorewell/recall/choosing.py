"""From scored candidates to the memories that are shown: current, varied, and one to a place."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lorewell.core.decay import strength
from lorewell.recall.candidates import Candidates
from lorewell.recall.inferences import with_inferences
from lorewell.recall.matching import Matching
from lorewell.schemas.memory import Fact, Memory, Status
from lorewell.schemas.ports import Scores
from lorewell.schemas.recall import Explanation, Query

WEAK_BELOW = 0.03
UNANSWERED_BELOW = 0.2
"""If even the best match scores less, memory probably holds no answer, and all are weak."""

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
    weak: bool = False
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
        self._facts: defaultdict[int, list[Fact]] = defaultdict(list)
        """Of each candidate. The one that matches the cue best comes first."""
        order = np.argsort(-matching.fact_blend, kind="stable")
        for row, owner in np.column_stack([matching.facts, matching.fact_owner])[order].tolist():
            if (fact := self._shelf.memories[row]).kind == "fact":
                self._facts[owner].append(fact)

    def matches(self, log_odds: Scores, count: int) -> list[Match]:
        """The best first, from the `count` best candidates and as many outdated ones."""
        odds, reasons = with_inferences(self._found, self._matching, self._shifted(log_odds))
        ranked = np.argsort(-odds, kind="stable")
        aside = self._view.outdated[self._found.rows[ranked]] & self._wants_present
        matches = [
            replace(match, rule=match.rule or reasons[candidate]) if candidate in reasons else match
            for candidate in (*ranked[~aside][:count].tolist(), *ranked[aside][:count].tolist())
            for match in self._shown_for(candidate, float(odds[candidate]))
        ]
        return sorted(matches, key=lambda match: -match.score)

    def _shifted(self, log_odds: Scores) -> Scores:
        layout, rows = self._shelf.layout, self._found.rows
        turn = layout.turn[rows]
        order = np.lexsort([-log_odds, turn])
        better_in_turn = np.empty_like(order)
        better_in_turn[order] = np.arange(len(order)) - np.searchsorted(turn[order], turn[order])
        summary = ~layout.column["is_episode"][rows] & ~layout.column["is_fact"][rows]
        shift: Scores = _SAME_TURN_AGAIN * better_in_turn + _SUMMARY * summary * (not summary.all())
        return log_odds + shift

    def _shown_for(self, candidate: int, log_odds: float) -> Iterator[Match]:
        row = int(self._found.rows[candidate])
        memory = self._shelf.memories[row]
        faded = 1 - strength(memory, self._shelf.usage.get(memory.id), self._view.moment)
        score = 1 / (1 + math.exp(min(-log_odds - _FADED * faded, 50)))
        facts = self._facts[candidate]
        status = self._status(memory)
        if (
            status in ("superseded", "archived")
            and self._wants_present
            and (self._is_bare(memory, facts) or self._matches_by_fact(candidate) or not facts)
        ):
            if facts and (current := self._current(facts[0])):
                rule = None if current is facts[0] else f"replaces {facts[0].id}"
                yield Match(current, score, self._status(current), candidate, rule)
            yield Match(memory, score * WEAK_BELOW, status, candidate, "outdated")
        elif len(facts) == 1 and self._may_show(facts[0]) and self._is_bare(memory, facts):
            yield Match(facts[0], score, self._status(facts[0]), candidate)
        else:
            yield Match(memory, score, status, candidate)

    def _matches_by_fact(self, candidate: int) -> bool:
        """As against by the rest of the passage, which may well be true still."""
        matching = self._matching
        of_facts = matching.fact_blend[matching.fact_owner == candidate]
        return bool(of_facts.max(initial=0) >= 0.9 * matching.blend[candidate])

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
        own, *stated = (self._shelf.term_codes(each.id) for each in (memory, *facts))
        further = own.difference(*stated)
        return len(further) <= _SPARE_TERMS

    def _status(self, memory: Memory) -> Status:
        row_of, view = self._shelf.row_of, self._view
        if memory.kind == "fact":
            if view.holding[row_of[memory.id]]:
                return "disputed" if memory.status == "disputed" else "active"
            return "superseded" if memory.status == "superseded" else "archived"
        parts = [memory.id] if memory.kind == "episode" else memory.made_from
        rows = [row_of[part] for part in parts if part in row_of]
        return "superseded" if any(view.outdated[row] for row in rows) else "active"


def with_weak_flagged(matches: Sequence[Match]) -> Iterator[Match]:
    """Takes the matches best first."""
    bar = WEAK_BELOW if matches and matches[0].score >= UNANSWERED_BELOW else math.inf
    return (match if match.score >= bar else replace(match, weak=True) for match in matches)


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
