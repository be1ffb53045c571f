"""Evaluation metrics: evidence recall, reciprocal rank, and whether a prompt is up to date."""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import chain
from typing import NamedTuple

# A memory's line opens with a dash, and then its date and notes. Headings do not.
_MEMORY = re.compile(r"^- (?:\[(\d{4}-\d\d-\d\d)([^]\n]*)\])?.*", re.MULTILINE)


class Truth(NamedTuple):
    right: bool
    misled: bool


def first_events(sources: Iterable[Iterable[str]], k: int) -> list[str]:
    """The first `k` distinct events, so that an item which cites many uses up many places."""
    return list(dict.fromkeys(chain.from_iterable(sources)))[:k]


def evidence_recall(events: Iterable[str], evidence: Set[str]) -> float:
    return len(evidence & set(events)) / len(evidence)


def reciprocal_rank(events: Iterable[str], evidence: Set[str]) -> float:
    return next((1 / rank for rank, event in enumerate(events, start=1) if event in evidence), 0)


def mentions(text: str, values: Iterable[str]) -> bool:
    folded = text.casefold()
    return any(value.casefold() in folded for value in values)


def truth_of(blocks: str, current: Sequence[str], stale: Sequence[str]) -> Truth:
    """A stale value does no harm if it is marked superseded, or dated beside the current one."""
    has_current = has_stale = has_undated_stale = False
    for memory in _MEMORY.finditer(blocks):
        line, day, notes = memory.group(0, 1, 2)
        if notes and "superseded" in notes:
            continue
        if mentions(line, current):
            has_current = True
        elif mentions(line, stale):
            has_stale = True
            has_undated_stale |= not day
    misled = has_undated_stale or (has_stale and not has_current)
    return Truth(right=has_current and not misled, misled=misled)
