"""Baseline searches that `lorewell eval` compares recall with: BM25, vectors and their fusion."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date

import numpy as np

from lorewell.core.language.text import terms
from lorewell.core.prompt.story import Count, block, size_of
from lorewell.infra.embeddings.encoders import StampedEncoder
from lorewell.recall.index.search_entries import code
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.rendering.lines import line
from lorewell.recall.rendering.matches import Match
from lorewell.recall.retrieval.candidates import best_rows
from lorewell.schemas.ports import Mask

_FUSION_OFFSET = 60


def bm25(index: UserIndex, text: str, encoder: StampedEncoder, depth: int) -> list[int]:
    codes = [code(term) for term in set(terms(text))]
    hits = index.keywords.find(codes, _passages(index))
    scores = hits.scores(codes, hits.rarity_of(codes))
    return list(best_rows(scores, _passages(index), depth).tolist())


def vector(index: UserIndex, text: str, encoder: StampedEncoder, depth: int) -> list[int]:
    return list(index.vectors.nearest(encoder.encode([text])[0], depth, _passages(index)).tolist())


def fused(index: UserIndex, text: str, encoder: StampedEncoder, depth: int) -> list[int]:
    """Reciprocal rank fusion of the other two."""
    votes: Counter[int] = Counter()
    for rows in (bm25(index, text, encoder, depth), vector(index, text, encoder, depth)):
        votes.update({row: 1 / (_FUSION_OFFSET + rank) for rank, row in enumerate(rows, start=1)})
    return [row for row, _ in votes.most_common()]


BASELINES: dict[str, Callable[[UserIndex, str, StampedEncoder, int], list[int]]] = {
    baseline.__name__: baseline for baseline in (bm25, vector, fused)
}


def block_of(index: UserIndex, rows: Iterable[int], today: date) -> str:
    """The passages as dated lines, oldest first."""
    ordered = sorted(rows, key=lambda row: index.layout.chronology[row])
    return block([_line(index, row, today) for row in ordered])


def filling(
    index: UserIndex, ranked: Sequence[int], today: date, budget: int, count: Count
) -> list[int]:
    """The best rows whose block fits the budget. A row that is too long is skipped."""
    room, kept = budget - count(block(["", ""])), []
    for row in ranked:
        if (size := size_of([_line(index, row, today)], count)) <= room:
            room -= size
            kept.append(row)
    return kept


def _line(index: UserIndex, row: int, today: date) -> str:
    return line(Match(index.memories[row], 1, "active"), today)


def _passages(index: UserIndex) -> Mask:
    passages: Mask = np.logical_and(
        index.layout.column["is_episode"], index.layout.column["present"]
    )
    return passages
