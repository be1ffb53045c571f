"""Finds that follow by reasoning. They are too rare for a ranker to learn, so each sets a floor."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lorewell.core.text import terms
from lorewell.recall import knowledge
from lorewell.recall.candidates import Candidates
from lorewell.recall.graph import MAX_HOPS, asks_for_chain
from lorewell.recall.keys import code, phrase_terms
from lorewell.recall.matching import Matching
from lorewell.schemas.memory import Fact, Memory
from lorewell.schemas.ports import Scores

Floors = Iterator[tuple[int, float]]
"""A candidate, and the least log-odds that it deserves."""

_LIKELY = 0.5
_HOP = 0.3
_VAGUE_KIND = 400
"""A class with more kinds than this, such as food, warns of nothing in particular."""
_NO_TOPIC = frozenset(terms("happen talk discuss say said tell told go went done new anything"))


def with_inferences(
    found: Candidates, matching: Matching, log_odds: Scores
) -> tuple[Scores, dict[int, str]]:
    """The log-odds, and the inference that raised each candidate that was raised."""
    raised, reasons = log_odds.copy(), {}
    for inference in (chain, caution, period, predecessor, overview):
        for candidate, floor in inference(found, matching, log_odds):
            if floor > raised[candidate]:
                raised[candidate], reasons[candidate] = floor, inference.__name__
    return raised, reasons


def chain(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Asking of "my sister's employer" leads to a name, and so to what was said of it."""
    own = found.hops[found.rows]
    hops = np.maximum(own, matching.best_of_facts(found.hops[matching.facts]))
    if (hops > 1).any() and asks_for_chain(found.cue.text):
        # A chain is worth as much as its start.
        lead = log_odds[hops == 1].max(initial=-np.inf)
        for length in range(2, MAX_HOPS + 1):
            links = np.flatnonzero(hops == length)
            for candidate in links[np.argsort(-log_odds[links], kind="stable")[:2]].tolist():
                yield candidate, lead - _HOP * length


def caution(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Someone who must avoid crustaceans must hear of it when the query names a shrimp."""
    if found.cue.looks_back or found.named_speakers:
        return
    classes = {each for term in found.topic for each in knowledge.broader(term).tolist()}
    suspects = (found.broader[matching.facts] > 0) & found.view.holding[matching.facts]
    for at in np.flatnonzero(suspects).tolist():
        for term in _avoided(found.shelf.memories[matching.facts[at]]):
            if code(term) in classes and len(knowledge.narrower(term)) <= _VAGUE_KIND:
                yield matching.fact_owner[at], _LIKELY


def period(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """A query with a date and no topic is answered by whatever falls in that period."""
    if found.cue.periods and _NO_TOPIC.issuperset(found.subject_matter):
        own = found.shelf.layout.column["by_user"][found.rows]
        inside = np.flatnonzero((found.dated[found.rows] == 1) & own)
        lift = max(_LIKELY, log_odds.max()) + _HOP - log_odds[inside].max(initial=-np.inf)
        yield from zip(inside.tolist(), np.maximum(log_odds[inside] + lift, -2), strict=True)


def predecessor(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """Asking "where did I live before?" matches the present address, but means the last one."""
    if "former" in found.cue.asks and found.cue.looks_back:
        facts = [found.shelf.memories[row] for row in matching.facts]
        odds: defaultdict[str | None, float] = defaultdict(lambda: -np.inf)
        for fact, owner in zip(facts, matching.fact_owner, strict=True):
            odds[fact.id] = max(odds[fact.id], log_odds[owner])
        for fact, owner in zip(facts, matching.fact_owner.tolist(), strict=True):
            if isinstance(fact, Fact):
                yield owner, odds[fact.superseded_by] + _HOP


def overview(found: Candidates, matching: Matching, log_odds: Scores) -> Floors:
    """A request for a recap gets the closest summary, if that is about as close as anything."""
    column = found.shelf.layout.column
    closeness = matching.blend * ~(column["is_episode"] | column["is_fact"])[found.rows]
    if found.cue.intent == "overview" and closeness.max() > 0.8 * matching.blend.max() > 0:
        yield int(closeness.argmax()), log_odds.max() + _HOP


def _avoided(fact: Memory) -> tuple[str, ...]:
    """A dislike counts only if it is of a whole class: of "reptiles", not of "animal films"."""
    if fact.kind != "fact":
        return ()
    named = phrase_terms(fact.object)
    averse = fact.predicate.startswith(("dislikes", "not_", "avoid", "fear")) and len(named) == 1
    return named if averse or fact.category == "health" else ()
