"""Rules that raise a candidate's score to a floor, in cases too rare for the ranker to learn."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from lorewell.core.language.dates import DateMention
from lorewell.core.language.text import terms
from lorewell.recall.index.search_entries import code, phrase_terms
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.retrieval import knowledge
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.recall.retrieval.graph import MAX_HOPS, asks_for_chain
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.ports import Mask, Rows, Scores

Floors = Iterator[tuple[int, float]]
"""Pairs of a candidate and its minimum log-odds."""

_LIKELY = 0.5
_HOP = 0.3
_ALIKE, _SOME_WORDS = 0.7, 0.1
_MAX_HOLDERS = 8
"""A number in more passages than this identifies nothing."""
_VAGUE_KIND = 400
"""A class with more subclasses than this, such as food, is too broad for a warning."""
_NO_TOPIC = frozenset(
    terms("happen talk discuss say said tell told go went done new anything know remember")
)


def with_inferences(
    found: Candidates, matching: Matching, log_odds: Scores
) -> tuple[Scores, dict[int, str]]:
    """The new log-odds, and for each raised candidate the name of the rule that raised it."""
    raised, reasons = log_odds.copy(), {}
    for inference in _INFERENCES:
        for candidate, floor in inference(found, matching, log_odds):
            if floor > raised[candidate]:
                raised[candidate], reasons[candidate] = floor, inference.__name__
    return raised, reasons


def chain(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """For "my sister's employer", raises the memories that the graph walk reached from "sister"."""
    own = found.hops[found.rows]
    hops = np.maximum(own, matching.best_of_facts(found.hops[matching.facts]))
    if (hops > 1).any() and asks_for_chain(found.parsed.text):
        # The floor is the first hop's score, less a little for each hop.
        lead = log_odds[hops == 1].max(initial=-np.inf)
        for length in range(2, MAX_HOPS + 1):
            links = np.flatnonzero(hops == length)
            for candidate in links[np.argsort(-log_odds[links], kind="stable")[:2]].tolist():
                yield candidate, lead - _HOP * length


def caution(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Raises an allergy to crustaceans, or the like, when the query names a shrimp."""
    if found.parsed.looks_back or found.named_speakers:
        return
    classes = {each for term in found.topic for each in knowledge.broader(term).tolist()}
    suspects = (found.broader[matching.facts] > 0) & found.view.holding[matching.facts]
    for at in np.flatnonzero(suspects).tolist():
        for term in _avoided(found.index.memories[matching.facts[at]]):
            if code(term) in classes and len(knowledge.narrower(term)) <= _VAGUE_KIND:
                yield matching.fact_candidate[at], _LIKELY


def period(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """A query with a date and no topic is answered by whatever falls in that period."""
    if found.parsed.periods and _NO_TOPIC.issuperset(found.subject_matter):
        own = found.index.layout.column["by_user"][found.rows]
        inside = np.flatnonzero((found.dated[found.rows] == 1) & own)
        lift = max(_LIKELY, log_odds.max()) + _HOP - log_odds[inside].max(initial=-np.inf)
        yield from zip(inside.tolist(), np.maximum(log_odds[inside] + lift, -2), strict=True)


def in_period(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Of two similar turns, prefers the one from the period that the query names."""
    dated, best = found.dated[found.rows], int(log_odds.argmax())
    if found.parsed.periods and not dated[best]:
        like = np.flatnonzero((dated == 1) & (matching.blend > _ALIKE * matching.blend[best]))
        if len(like):
            yield like[log_odds[like].argmax()], log_odds[best] + _HOP


def foreign_words(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Puts the best keyword match first when the encoder does not know the query's language."""
    keywords = matching.scores["keywords"]
    if found.parsed.is_foreign and found.index.models.english_only and keywords.max() > _SOME_WORDS:
        yield int(keywords.argmax()), log_odds.max() + _HOP


def earlier_value(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """For "where did I live before?" or "in 2019?", puts first the fact that held then."""
    parsed, best = found.parsed, int(log_odds.argmax())
    if not (parsed.looks_back and (parsed.periods or "former" in parsed.asks)):
        return
    rows = zip(matching.facts.tolist(), matching.fact_candidate.tolist(), strict=True)
    facts = [(f, at) for row, at in rows if isinstance(f := found.index.memories[row], Fact)]
    slots = {fact.slots[0] for fact, at in facts if at == best}
    ended = [
        (fact.valid_from, at)
        for fact, at in facts
        if fact.slots[0] in slots and fact.superseded_by and _held_in(fact, parsed.periods)
    ]
    if ended and not ("former" in parsed.asks and found.view.outdated[found.rows[best]]):
        yield max(ended)[1], log_odds[best] + _HOP


def overview(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """For a recap, puts the closest summary first, if it matches nearly as well as the best."""
    closeness = matching.blend * found.index.layout.is_summary[found.rows]
    if found.parsed.intent == "overview" and closeness.max() > 0.8 * matching.blend.max() > 0:
        yield int(closeness.argmax()), max(log_odds.max() + _HOP, _LIKELY)


def verbatim(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """For a bare name or keyword, raises the memories that contain it."""
    sought = [term for term in found.topic if term not in _NO_TOPIC]
    is_one_word = len(found.parsed.text.split()) == 1
    if sought and (len(sought) <= 2 or is_one_word) and not found.parsed.asks - {"past"}:
        holders = np.flatnonzero(_hold_all(sought, found.rows, found))
        for place, at in enumerate(np.argsort(-log_odds[holders], kind="stable")[:3].tolist()):
            yield (
                holders[at],
                max(-1, log_odds.max() + 0.01) if is_one_word and not place else -1 - place,
            )


def direct(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """A fact about the right person that holds all of the query's terms answers it."""
    sought = found.subject_matter
    if not sought or found.parsed.looks_back:
        return
    holds = _hold_all(sought, matching.facts, found)
    answering = {
        candidate
        for row, candidate in zip(
            matching.facts[holds], matching.fact_candidate[holds], strict=True
        )
        if isinstance(fact := found.index.memories[row], Fact) and _is_asked_about(fact, found)
    }
    for place, candidate in enumerate(sorted(answering, key=lambda at: (-log_odds[at], at))[:3]):
        yield candidate, _LIKELY - _HOP * place


def identifier(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Puts exact matches of an id first: an encoder hardly tells order 10442 from 10977."""
    for term in found.identifiers:
        holders = np.flatnonzero(found.hits.holding(code(term))[found.rows])
        if 0 < len(holders) <= _MAX_HOLDERS:
            lift = max(log_odds.max(), _LIKELY) + 2 * _HOP - log_odds[holders].max()
            yield from zip(holders.tolist(), log_odds[holders] + lift, strict=True)


def short_answer(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Ranks the user's short answer just above the assistant's question that it answers."""
    layout = found.index.layout
    by_row = np.full(len(layout.question), -np.inf)
    by_row[found.rows] = np.where(layout.column["by_user"][found.rows], -np.inf, log_odds)
    question = layout.question[found.rows]
    for candidate in np.flatnonzero((question >= 0) & layout.has("ends_asking")[question]).tolist():
        yield candidate, by_row[question[candidate]] + 0.01


_INFERENCES = (
    chain,
    caution,
    period,
    in_period,
    foreign_words,
    earlier_value,
    overview,
    verbatim,
    direct,
    identifier,
    short_answer,
)


def _hold_all(sought: Sequence[str], rows: Rows, found: Candidates) -> Mask:
    holds: Mask = np.logical_and.reduce([found.hits.holding(code(term))[rows] for term in sought])
    return holds


def _is_asked_about(fact: Fact, found: Candidates) -> bool:
    is_speaker = fact.subject in (found.index.user_state.scope.user_id, *found.index.speakers)
    if is_speaker and not found.named_speakers:
        return "own" in found.parsed.asks
    return set(found.parsed.terms).issuperset(phrase_terms(fact.subject.rpartition("'s ")[2]))


def _held_in(fact: Fact, periods: Sequence[DateMention]) -> bool:
    first, end = fact.valid_from.date(), fact.valid_to.date() if fact.valid_to else date.max
    return all(first <= period.last and end > period.first for period in periods)


def _avoided(fact: Memory) -> tuple[str, ...]:
    """The terms of a health fact, or of a one-term dislike: "reptiles", not "animal films"."""
    if fact.kind != "fact":
        return ()
    named = phrase_terms(fact.object)
    averse = fact.predicate.startswith(("dislikes", "not_", "avoid", "fear")) and len(named) == 1
    return named if averse or fact.category == "health" else ()
