"""Chooses what to show for each scored candidate: its passage, its fact or the fact's successor."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lorewell.core.flywheel.credit import standing, topic_of
from lorewell.core.language.text import sentences, terms
from lorewell.core.nightly.decay import strength
from lorewell.recall.index.search_entries import code
from lorewell.recall.ranking.inferences import with_inferences
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.rendering.exchanges import in_context
from lorewell.recall.rendering.matches import WEAK_BELOW, Match
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.ports import Mask, Scores
from lorewell.schemas.recall.search import Query

# These shift log-odds.
_FADED = -0.2
_SAME_TURN_AGAIN = -2.5
_SUMMARY = -3

_SPARE_TERMS = 3
"""A passage with no more terms than this beyond its facts says little that they do not."""
_FEW_PLACES = 5
_MAX_OUTDATED = 3
_MAX_UNREAD, _UNREAD_PLACE, _MAY_LAST = 3, 8, -1
_CLEARLY = 0.1
_SECOND = 0.5
"""The share of a candidate's score that a second memory shown for it gets."""


class Selector:
    def __init__(self, found: Candidates, matching: Matching, query: Query) -> None:
        self._found, self._matching, self._query = found, matching, query
        self._index, self._view = found.index, found.view
        # An id says which thing is meant, even if the extractor took a later one for its successor.
        named = any(found.hits.holding(code(term)).any() for term in found.identifiers)
        self._wants_present = not (query.history or found.parsed.looks_back or named)
        self._sought = {code(term) for term in found.topic}
        self._topic = topic_of(found.parsed.text)
        self._facts: defaultdict[int, list[Fact]] = defaultdict(list)
        """Each candidate's facts, the one that best matches the query first."""
        order = np.argsort(-matching.fact_blend, kind="stable")
        for row, candidate in np.column_stack([matching.facts, matching.fact_candidate])[
            order
        ].tolist():
            if (fact := self._index.memories[row]).kind == "fact":
                self._facts[candidate].append(fact)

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
        # With a large `k`, one outdated match keeps its score, as a sign of history. The rest go
        # last.
        outdated = [at for at, match in enumerate(matches) if match.rule == "outdated"]
        for at in outdated[self._query.k > _FEW_PLACES :]:
            matches[at] = replace(matches[at], score=0)
        return sorted(matches, key=lambda match: -match.score)

    def verbatim(self, log_odds: Scores, count: int) -> list[Match]:
        """The matches, best first, as the original passages: a misread fact cannot hide one.

        Each is shown with its later turns, so outdated ones are only kept from crowding out the
        rest.
        """
        odds, reasons = with_inferences(self._found, self._matching, self._shifted(log_odds))
        ranked, rows = np.argsort(-odds, kind="stable"), self._found.rows
        unread = ranked[self._unread()[ranked]][:_MAX_UNREAD]
        odds[unread] = np.maximum(odds[unread], odds[ranked[:_UNREAD_PLACE][-1]])
        if self._wants_present:
            odds[ranked[self._view.outdated[rows[ranked]]][_MAX_OUTDATED:]] += math.log(WEAK_BELOW)
        matches = (
            self._whole(at, float(odds[at]), reasons.get(at))
            for at in np.argsort(-odds, kind="stable")[:count].tolist()
        )
        kept = (m for m in matches if m.rule == "overview" or not self._is_retelling(m.memory))
        return sorted(kept, key=lambda match: -match.score)

    def _unread(self) -> Mask:
        """Lasting statements in another language, which an English-only encoder cannot rank.

        They are raised all the same, because the model that gets the prompt can read them.
        """
        probed, rows = self._index.layout.probed, self._found.rows
        unread: Mask = (probed["foreign"][rows] > 0) & (probed["lasts"][rows] > _MAY_LAST)
        return unread & (self._index.models.english_only and not self._found.parsed.is_foreign)

    def _is_retelling(self, memory: Memory) -> bool:
        return memory.kind == "summary" and not self._index.row_of.keys().isdisjoint(
            memory.made_from
        )

    def _shifted(self, log_odds: Scores) -> Scores:
        layout, rows = self._index.layout, self._found.rows
        turn = layout.turn[rows]
        order = np.lexsort([-log_odds, turn])
        better_in_turn = np.empty_like(order)
        better_in_turn[order] = np.arange(len(order)) - np.searchsorted(turn[order], turn[order])
        summary = layout.is_summary[rows]
        shift: Scores = _SAME_TURN_AGAIN * better_in_turn + _SUMMARY * summary * (not summary.all())
        return log_odds + shift

    def _whole(self, candidate: int, log_odds: float, rule: str | None = None) -> Match:
        row, facts = self._found.rows[candidate], self._facts[candidate]
        memory, cosines = self._index.memories[row], self._matching.cosines
        faded = 1 - strength(memory, self._index.usage.get(memory.id), self._view.moment)
        shift = _FADED * faded + standing([memory, *facts[:1]], self._index.usage, self._topic)
        score = 1 / (1 + math.exp(min(-log_odds - shift, 50)))
        fact, before = next(filter(self._may_show, facts), None), self._index.layout.replies_to[row]
        briefer = Match(fact, score, self._view.status_of(fact), candidate) if fact else None
        match = Match(memory, score, self._view.status_of(memory), candidate, rule, briefer)
        found_by_question = before >= 0 and cosines[before] > cosines[row] + _CLEARLY
        return in_context(match, self._index, self._view, with_question=found_by_question)

    def _shown_for(self, candidate: int, log_odds: float) -> Iterator[Match]:
        whole, facts = self._whole(candidate, log_odds), self._facts[candidate]
        memory, score = whole.memory, whole.score
        live = [
            Match(f, score, self._view.status_of(f), candidate) for f in facts if self._may_show(f)
        ]
        outdated = self._wants_present and whole.status in ("superseded", "archived")
        if outdated and not (live and live[0].memory.text == facts[0].text):
            yield from self._outdated(whole, candidate)
        elif live and (outdated or len(facts) == 1) and self._is_covered(memory, facts):
            yield live[0]
            yield from (replace(match, score=score * _SECOND) for match in live[1:])
        else:
            yield whole

    def _outdated(self, whole: Match, candidate: int) -> Iterator[Match]:
        """What to show for an outdated passage: its fact's successor, the passage, or both.

        That depends on whether the query is about the outdated fact or the rest of the passage.
        """
        facts, matching = self._facts[candidate], self._matching
        spare = self._spare_terms(whole.memory, facts) if facts else set()
        after_rest = not spare.isdisjoint(self._sought)
        after_fact = not facts or not self._sought.isdisjoint(self._index.term_codes(facts[0].id))
        if not (after_fact or after_rest):
            closest = matching.fact_blend[matching.fact_candidate == candidate].max()
            after_fact = len(spare) <= _SPARE_TERMS or closest >= 0.9 * matching.blend[candidate]
        # A quotation has all its sentence's words, so they do not show which part is sought.
        if not after_fact or (facts and facts[0].quotes and self._is_beside(facts[0])):
            yield whole
            return
        if facts and (current := self._successor(facts[0])):
            rule = f"replaces {facts[0].id}"
            yield Match(current, whole.score, self._view.status_of(current), candidate, rule)
        if after_rest:
            yield replace(whole, score=whole.score * _SECOND)
        else:
            yield replace(whole, score=whole.score * WEAK_BELOW, rule="outdated")

    def _is_beside(self, fact: Fact) -> bool:
        """Whether the query seeks words of the fact's text, but not its value."""
        value = {code(term) for term in terms(fact.object)}
        return not self._sought.isdisjoint(self._index.term_codes(fact.id) - value)

    def _successor(self, fact: Fact) -> Memory | None:
        """The fact that holds in this one's place."""
        rows = self._index.successors(self._index.row_of[fact.id])
        return next((self._index.memories[row] for row in rows if self._view.facts[row]), None)

    def _may_show(self, fact: Fact) -> bool:
        """Whether a fact may replace its passage. Not if it was last said after `as_of`."""
        known = self._query.as_of is None or fact.last_confirmed <= self._query.as_of
        return known and bool(self._view.facts[self._index.row_of[fact.id]])

    def _is_covered(self, memory: Memory, facts: list[Fact]) -> bool:
        """Whether a passage's facts can replace it without losing what the query asks for."""
        if facts[0].quotes and facts[0].category != "instruction":
            return False
        spare = self._spare_terms(memory, facts)
        answers = not self._sought.isdisjoint(self._index.term_codes(facts[0].id))
        return len(spare) <= _SPARE_TERMS and (answers or spare.isdisjoint(self._sought))

    def _spare_terms(self, memory: Memory, facts: list[Fact]) -> set[int]:
        own, *stated = (self._index.term_codes(each.id) for each in (memory, *facts))
        spare = own.difference(*stated)
        # In a single short sentence, the extra terms only reword the fact.
        return set() if len(spare) <= _SPARE_TERMS and len(sentences(memory.text)) == 1 else spare
