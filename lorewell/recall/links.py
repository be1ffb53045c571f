"""Which later turns change, end or question an earlier one.

A link depends on the user's turns alone, and on no query. It is worked out from their stored keys
and kept until the next write, so no order of arrival changes it, and none outlives an erasure.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lorewell.infra.vector_index import inner_products
from lorewell.recall.keys import bytes_per_word
from lorewell.recall.network import Signals
from lorewell.recall.probes import PROBES
from lorewell.recall.shelf import Shelf
from lorewell.schemas.ports import Mask, Rows, Scores, Vectors

LINKED_ABOVE = -2.0
"""In log-odds. A needless line costs a few tokens, and a missed update a wrong answer."""
MAX_LATER = 3

_TRIED = 8
"""How many later turns are weighed for each earlier one."""
_MAX_UPDATES, _MAX_RIVALS = 4_000, 500
"""In a longer history, only the turns that most look like changes or statements take part."""
_UNLIKELY = -5
_CHANGE_WEIGHT = 0.05
"""What a turn's log-chance of being a change counts beside a cosine, in choosing those tried."""
_OTHER_SPEAKER = -2
_MAX_STEPS = 3
_WORDS = 16


class Pairs(NamedTuple):
    earlier: Rows
    later: Rows
    signals: Signals


def later_words(
    shelf: Shelf, groups: Sequence[Sequence[int]], visible: Mask, unrelated: float
) -> list[list[int]]:
    """For each group of rows, the visible rows that follow from it, step by step, oldest first."""
    reached = frontier = {row for group in groups for row in group}
    for _ in range(_MAX_STEPS):
        _link(shelf, frontier - shelf.links.keys(), unrelated)
        frontier = {each for row in frontier for each in _next(shelf, row, visible)} - reached
        reached = reached | frontier
    return [_chosen(shelf, list(_following(shelf, group, visible))) for group in groups]


def _following(shelf: Shelf, start: Sequence[int], visible: Mask) -> Iterator[int]:
    """The nearest and surest first."""
    seen, frontier = set(start), start
    for _ in range(_MAX_STEPS):
        found = (each for row in frontier for each in _next(shelf, row, visible))
        frontier = [row for row in dict.fromkeys(found) if row not in seen]
        seen.update(frontier)
        yield from frontier


def _next(shelf: Shelf, row: int, visible: Mask) -> list[int]:
    return [*_replacing(shelf, row, visible), *(each for each in shelf.links[row] if visible[each])]


def _chosen(shelf: Shelf, rows: list[int]) -> list[int]:
    """Of many, the surest and the latest, for the last word is the one that holds."""

    def by_time(rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=shelf.layout.chronology.__getitem__)

    surest = rows[: MAX_LATER - 1]
    return by_time([*surest, *by_time(rows[len(surest) :])[-1:]])


def _replacing(shelf: Shelf, row: int, visible: Mask) -> Iterator[int]:
    """Where the extractor saw a fact of this row replaced: the words of its last successor."""
    layout = shelf.layout
    for stated in (row, *layout.facts_in(row)) if row in layout.overtaken else ():
        for successor in reversed(shelf.successors(stated)):
            forms = [at for at in (successor, *layout.passages_of(successor)) if visible[at]]
            if forms:
                yield forms[-1]
                break


def _link(shelf: Shelf, rows: set[int], unrelated: float) -> None:
    if not rows:
        return
    pairs = pairs_of(shelf, np.array(sorted(rows)), unrelated)
    speaker = shelf.layout.column["speaker"]
    named = np.minimum(speaker[pairs.earlier], speaker[pairs.later]) >= 0
    odds = shelf.models.links.log_odds(pairs.signals)
    odds += _OTHER_SPEAKER * (named & (speaker[pairs.earlier] != speaker[pairs.later]))
    shelf.links |= {row: [] for row in rows}
    for at in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > LINKED_ABOVE)]:
        shelf.links[pairs.earlier[at]].append(int(pairs.later[at]))


def pairs_of(shelf: Shelf, rows: Rows, unrelated: float) -> Pairs:
    """Each row with the few later turns that may change it, and what is known of each pair."""
    layout, chances = shelf.layout, shelf.layout.probed
    updates = _likeliest(shelf, chances["changes"], _MAX_UPDATES)
    rivals = _likeliest(shelf, chances["informs"], _MAX_RIVALS)
    own, of_updates = _meanings(shelf, rows), _meanings(shelf, updates)

    def cosines(ours: Vectors, theirs: Vectors) -> Scores:
        return (inner_products(ours, theirs) - unrelated) / (1 - unrelated)

    meaning = cosines(own, of_updates)
    promise = meaning - _CHANGE_WEIGHT * np.logaddexp(0, -chances["changes"][updates])
    promise[~_is_before(shelf, rows[:, None], updates)] = -np.inf
    order = np.argsort(-promise, axis=1, kind="stable")[:, :_TRIED]
    source, rank = np.nonzero(np.isfinite(np.take_along_axis(promise, order, axis=1)))
    target = order[source, rank]
    earlier, later, meaning = rows[source], updates[target], meaning[source, target]

    # An update is mostly about one earlier turn, so the others compete with this one for it.
    tried, index = np.unique(target, return_inverse=True)
    rivalry = cosines(of_updates[tried], _meanings(shelf, rivals))
    rivalry[~_is_before(shelf, rivals, updates[tried, None])] = -1
    rivalry = np.where(rivals == earlier[:, None], -1, rivalry[index])
    column = layout.column
    named = {
        "meaning": meaning,
        "rank": np.log1p(rank),
        "behind": promise[source, order[source, 0]] - promise[source, target],
        "lead": meaning - rivalry.max(axis=1, initial=0),
        "rivals_ahead": np.log1p((rivalry > meaning[:, None]).sum(axis=1)),
        "rivals": np.log1p((rivalry > -1).sum(axis=1)),
        **_shared_words(shelf, earlier, later, unrelated),
        "same_session": layout.session[earlier] == layout.session[later],
        "same_day": column["day"][earlier] == column["day"][later],
        **{f"earlier.{name}": chances[name][earlier].clip(-6, 6) for name in PROBES},
        **{f"later.{name}": chances[name][later].clip(-6, 6) for name in PROBES},
    }
    return Pairs(earlier, later, Signals.of(named, len(earlier)))


def _likeliest(shelf: Shelf, log_odds: Scores, count: int) -> Rows:
    """Of people's own turns, oldest first."""
    column, chronology = shelf.layout.column, shelf.layout.chronology
    spoken = column["present"] & column["is_episode"] & column["by_user"]
    rows = np.flatnonzero(spoken & (log_odds > _UNLIKELY))
    rows = rows[np.lexsort([-chronology[rows], -log_odds[rows]])[:count]]
    return rows[np.argsort(chronology[rows])]


def _is_before(shelf: Shelf, earlier: Rows, later: Rows) -> Mask:
    chronology, event = shelf.layout.chronology, shelf.layout.column["event"]
    before: Mask = (chronology[earlier] < chronology[later]) & (event[earlier] != event[later])
    return before


def _meanings(shelf: Shelf, rows: Rows) -> Vectors:
    """A short answer means what it says together with its question."""
    vectors, questions = shelf.vectors.of(rows), shelf.layout.question[rows]
    answers = questions >= 0
    joint = vectors[answers] + shelf.vectors.of(questions[answers])
    vectors[answers] = joint / np.linalg.norm(joint, axis=1, keepdims=True).clip(1e-6)
    return vectors


def _shared_words(shelf: Shelf, earlier: Rows, later: Rows, unrelated: float) -> dict[str, Scores]:
    """How close the two turns' closest words are, and how rare the terms that they share."""
    rows, index = np.unique(np.concatenate([earlier, later]), return_inverse=True)
    size, questions = bytes_per_word(shelf.width), shelf.layout.question
    exchanges = [[row] if questions[row] < 0 else [row, questions[row]] for row in rows.tolist()]
    words = [b"".join(shelf.word_bits[row] for row in each)[: _WORDS * size] for each in exchanges]
    padded = b"".join(each.ljust(_WORDS * size, b"\0") for each in words)
    bits = np.frombuffer(padded, np.uint64).reshape(len(rows), _WORDS, size // 8)
    ours, theirs = index[: len(earlier)], index[len(earlier) :]
    differing = np.zeros((len(earlier), _WORDS, _WORDS), np.uint16)
    for part in np.moveaxis(bits, 2, 0):
        differing += np.bitwise_count(part[ours, :, None] ^ part[theirs, None, :])
    real = np.arange(_WORDS) < np.array([len(each) // size for each in words], int)[:, None]
    differing[~(real[ours, :, None] & real[theirs, None, :])] = shelf.width // 2
    closest = np.sort(differing.min(axis=2), axis=1)[:, :3]
    closeness = (np.cos(closest * np.pi / shelf.width) - unrelated) / (1 - unrelated)

    terms = [set[int]().union(*map(shelf.keywords.codes_in, each)) for each in exchanges]
    shared = [terms[a] & terms[b] for a, b in zip(ours.tolist(), theirs.tolist(), strict=True)]
    codes = [code for each in shared for code in each]
    column = shelf.layout.column
    hits = shelf.keywords.find(codes, column["present"] & column["is_episode"])
    rarity = hits.rarity_of(codes) / hits.rarest
    owners = np.repeat(np.arange(len(shared)), [len(each) for each in shared])
    rarest = np.zeros(len(shared))
    np.maximum.at(rarest, owners, rarity)
    return {
        "closest_word": closeness[:, 0],
        "closest_words": closeness.mean(axis=1),
        "rarest_term": rarest,
        "terms": np.log1p(np.bincount(owners, rarity**2, len(shared))),
    }
