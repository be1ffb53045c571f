"""Scoring one user's memories for a query, and choosing among them."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from lorewell.core.decay import strength
from lorewell.core.text import terms
from lorewell.recall.shelf import Shelf
from lorewell.recall.standing import is_visible, status_at
from lorewell.schemas.memory import Kind, Memory, Status
from lorewell.schemas.ports import Vectors
from lorewell.schemas.recall import Query

WEAK_BELOW = 0.25
_VECTOR_SHARE = 0.6
_STRENGTH_SHARE = 0.1
_OUTDATED = 0.7
_KIND: dict[Kind, float] = {"fact": 1, "episode": 1, "summary": 0.75}
_SPARE_CANDIDATES = 100


class Match(NamedTuple):
    memory: Memory
    score: float
    status: Status


def rank(shelf: Shelf, query: Query, vector: Vectors, now: datetime) -> list[Match]:
    """The best first. Filters come before any cut, so that no crowd can hide a match."""
    if shelf.index is None:
        return []
    hidden = {m.id for m in shelf.memories.values() if not is_visible(m, query, now)}
    keyword_scores = shelf.keywords.scores(query.text)
    depth = min(2 * query.k + _SPARE_CANDIDATES, len(shelf.memories) + 1)
    by_keyword = heapq.nlargest(
        depth, keyword_scores.keys() - hidden, key=lambda each: (keyword_scores[each], each)
    )
    candidates = sorted({*shelf.index.nearest(vector, depth, hidden), *by_keyword})
    moment = query.as_of or now
    matches = []
    for memory_id, cosine in zip(candidates, shelf.index.scores(vector, candidates), strict=True):
        memory = shelf.memories[memory_id]
        status = status_at(memory, shelf, moment)
        keyword = keyword_scores.get(memory_id, 0)
        relevance = _VECTOR_SHARE * max(cosine, 0) + (1 - _VECTOR_SHARE) * keyword
        fading = 1 - _STRENGTH_SHARE * (1 - strength(memory, shelf.usage.get(memory_id), moment))
        currency = 1 if status in ("active", "disputed") or query.history else _OUTDATED
        matches.append(Match(memory, relevance * fading * currency * _KIND[memory.kind], status))
    return sorted(_facts_for_their_passages(matches, shelf), key=lambda match: -match.score)


def _facts_for_their_passages(matches: list[Match], shelf: Shelf) -> Iterable[Match]:
    """A passage that says little beyond one fact gives that fact its place and its score."""
    by_id = {match.memory.id: match for match in matches}
    for match in matches:
        facts = shelf.facts_in(match.memory.id)
        if len(facts) == 1 and (stated := by_id.get(facts[0].id)):
            further = set(terms(match.memory.text)) - set(terms(stated.memory.text))
            if len(further) <= 3:
                by_id[stated.memory.id] = stated._replace(score=max(stated.score, match.score))
                del by_id[match.memory.id]
    return by_id.values()


def without_repeats(matches: Iterable[Match]) -> Iterator[Match]:
    """Drops the same words said again, and summaries of what is shown already."""
    texts: set[tuple[str, Status]] = set()
    shown: set[str] = set()
    for match in matches:
        memory = match.memory
        rehash = memory.kind == "summary" and not shown.isdisjoint(memory.made_from)
        if (memory.search_text, match.status) not in texts and not rehash:
            texts.add((memory.search_text, match.status))
            shown.add(memory.id)
            yield match
