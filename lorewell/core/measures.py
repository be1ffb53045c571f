"""How much of a question's evidence a ranked list holds."""

from collections.abc import Iterable, Set
from itertools import chain


def first_events(sources: Iterable[Iterable[str]], k: int) -> list[str]:
    """The first `k` distinct events, so that an item which cites many uses up many places."""
    return list(dict.fromkeys(chain.from_iterable(sources)))[:k]


def evidence_recall(events: Iterable[str], evidence: Set[str]) -> float:
    return len(evidence & set(events)) / len(evidence)


def reciprocal_rank(events: Iterable[str], evidence: Set[str]) -> float:
    return next((1 / rank for rank, event in enumerate(events, start=1) if event in evidence), 0)
