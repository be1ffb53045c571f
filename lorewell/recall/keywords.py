"""BM25 over one user's memories."""

import math
from collections import Counter, defaultdict

from lorewell.core.text import terms

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.6


class KeywordIndex:
    def __init__(self) -> None:
        self._postings: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._lengths: dict[str, int] = {}
        self._total_length = 0

    def add(self, memory_id: str, text: str) -> None:
        found = terms(text)
        self._lengths[memory_id] = len(found)
        self._total_length += len(found)
        for term, count in Counter(found).items():
            self._postings[term][memory_id] = count

    def remove(self, memory_id: str, text: str) -> None:
        self._total_length -= self._lengths.pop(memory_id)
        for term in set(terms(text)):
            del self._postings[term][memory_id]

    def scores(self, query: str) -> dict[str, float]:
        """From 0 to 1, where 1 is a memory of usual length that holds every term of the query."""
        postings = [self._postings.get(term, {}) for term in sorted(set(terms(query)))]
        count = len(self._lengths)
        rarities = [math.log(1 + (count - len(p) + 0.5) / (len(p) + 0.5)) for p in postings]
        scores: defaultdict[str, float] = defaultdict(float)
        for posting, rarity in zip(postings, rarities, strict=True):
            for memory_id, times in posting.items():
                relative_length = self._lengths[memory_id] * count / self._total_length
                damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length)
                scores[memory_id] += rarity * times * (_SATURATION + 1) / (times + damping)
        perfect = sum(rarities)
        return {memory_id: min(score / perfect, 1) for memory_id, score in scores.items()}
