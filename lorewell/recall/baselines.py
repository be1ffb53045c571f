"""The usual ways to search memory, over the same passages, for recall to be measured against."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from lorewell.core.text import terms
from lorewell.infra.serving import StampedEncoder
from lorewell.recall.candidates import best_rows
from lorewell.recall.keys import code
from lorewell.recall.shelf import Shelf
from lorewell.schemas.ports import Mask

_DEPTH = 200
_FUSION_OFFSET = 60


def bm25(shelf: Shelf, text: str, encoder: StampedEncoder) -> list[int]:
    codes = [code(term) for term in set(terms(text))]
    hits = shelf.keywords.find(codes, _passages(shelf))
    scores = hits.scores(codes, hits.rarity_of(codes))
    return list(best_rows(scores, _passages(shelf), _DEPTH).tolist())


def vector(shelf: Shelf, text: str, encoder: StampedEncoder) -> list[int]:
    return list(shelf.vectors.nearest(encoder.encode([text])[0], _DEPTH, _passages(shelf)).tolist())


def fused(shelf: Shelf, text: str, encoder: StampedEncoder) -> list[int]:
    """By reciprocal rank."""
    votes: Counter[int] = Counter()
    for rows in (bm25(shelf, text, encoder), vector(shelf, text, encoder)):
        votes.update({row: 1 / (_FUSION_OFFSET + rank) for rank, row in enumerate(rows, start=1)})
    return [row for row, _ in votes.most_common()]


BASELINES: dict[str, Callable[[Shelf, str, StampedEncoder], list[int]]] = {
    baseline.__name__: baseline for baseline in (bm25, vector, fused)
}


def _passages(shelf: Shelf) -> Mask:
    passages: Mask = np.logical_and(
        shelf.layout.column["is_episode"], shelf.layout.column["present"]
    )
    return passages
