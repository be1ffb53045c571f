"""Links each turn to the earlier turns that it changes, ends or questions.

A turn is linked once, when the index first needs it after it is written. Its links depend on no
query and on no later turn, so they stay until something before it is added or removed.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorewell.infra.embeddings.encoders import beyond_chance
from lorewell.infra.embeddings.vector_index import differing_bits, inner_products
from lorewell.recall.index.probes import PROBES, chance
from lorewell.recall.index.search_entries import bytes_per_word
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.ranking.network import Features
from lorewell.schemas.ports import Mask, Rows, Scores, Vectors

LEAST_CHANCE = 0.02
"""A link that is less likely than this is not kept."""

_TRIED = 16
"""How many earlier turns are scored for each possible change."""
_MAX_CHANGES = 2_000
"""In a longer history, only the turns that most look like changes are linked."""
_HARDLY_CHANGES, _HARDLY_INFORMS = -4, -5
_LASTING_WEIGHT = 0.05
"""The weight of a turn's "lasts" probe against its cosine, in choosing the turns to score."""
_OTHER_SPEAKER = -2
_WORDS = 20
_BATCH = 120


class Pairs(NamedTuple):
    earlier: Rows
    later: Rows
    signals: Features


def later_by_row(index: UserIndex, unrelated: float) -> dict[int, list[tuple[int, float]]]:
    """For each row that may have changed: the later rows with their chances, likeliest first."""
    if index.later is None:
        changes = possible_changes(index)
        if new := [row for row in changes.tolist() if row not in index.links]:
            _link(index, np.array(new), unrelated)
        links = [(*link, row) for row in changes.tolist() for link in index.links[row]]
        later = defaultdict(list)
        for earlier, likely, row in sorted(links, key=lambda link: -link[1]):
            later[earlier].append((row, likely))
        index.later = dict(later)
    return index.later


def possible_changes(index: UserIndex) -> Rows:
    """The rows that may change an earlier turn, oldest first.

    Lasting statements are included, since one may replace another without saying so.
    """
    probed = index.layout.probed
    odds = np.maximum(probed["changes"], probed["lasts"] + _HARDLY_CHANGES)
    rows = _statements(index, odds > _HARDLY_CHANGES)
    return rows[np.sort(np.argsort(odds[rows], kind="stable")[-_MAX_CHANGES:])]


def _link(index: UserIndex, changes: Rows, unrelated: float) -> None:
    pairs, speaker = pairs_of(index, changes, unrelated), index.layout.column["speaker"]
    odds = index.models.links.log_odds(pairs.signals).astype(float)
    speakers = speaker[[pairs.earlier, pairs.later]]
    odds += _OTHER_SPEAKER * ((speakers.min(axis=0) >= 0) & (speakers[0] != speakers[1]))
    index.links |= {row: [] for row in changes.tolist()}
    chances = chance(odds).round(3)
    for at in np.flatnonzero(chances >= LEAST_CHANCE):
        index.links[pairs.later[at]].append((int(pairs.earlier[at]), float(chances[at])))


def pairs_of(index: UserIndex, changes: Rows, unrelated: float) -> Pairs:
    """Pairs each row with the few earlier turns that it may change, and computes their signals."""
    statements = _statements(index, index.layout.probed["informs"] > _HARDLY_INFORMS)
    meanings = _meanings(index, statements)
    batches = [
        _pairs(index, changes[at : at + _BATCH], statements, meanings, unrelated)
        for at in range(0, len(changes), _BATCH)
    ]
    earlier, later, signals = zip(*batches, strict=True)
    values = np.concatenate([each.values for each in signals], axis=1)
    return Pairs(np.concatenate(earlier), np.concatenate(later), Features(signals[0].names, values))


def _pairs(
    index: UserIndex, changes: Rows, statements: Rows, meanings: Vectors, unrelated: float
) -> Pairs:
    layout, probed = index.layout, index.layout.probed
    begins = layout.chronology[layout.first_row[layout.turn[changes]]]
    before = np.searchsorted(layout.chronology[statements], begins)
    statements = statements[: before.max()]
    cosines = inner_products(_meanings(index, changes), meanings[: len(statements)])
    cosines = beyond_chance(cosines, unrelated)
    promise = cosines - _LASTING_WEIGHT * np.logaddexp(0, -probed["lasts"][statements])
    # Nothing that is said in one project changes what was said in another.
    ours, theirs = layout.column["project"][changes, None], layout.column["project"][statements]
    promise[(ours != theirs) & (ours > 0) & (theirs > 0)] = -np.inf
    tried = [_best(each[:count]) for each, count in zip(promise, before, strict=True)]
    change = np.repeat(np.arange(len(changes)), [len(each) for each in tried])
    rank = np.arange(len(change)) - np.searchsorted(change, change)
    statement = np.concatenate(tried)
    earlier, later, promised = statements[statement], changes[change], promise[change, statement]
    differing = _closest_words(index, changes, [statements[each] for each in tried])
    closest = beyond_chance(np.cos(differing * np.pi / index.width), unrelated)
    last_tried = np.searchsorted(change, change, side="right") - 1
    has_number = layout.has("has_number")
    named = {
        "meaning": cosines[change, statement],
        "rank": np.log1p(rank),
        "behind": promised[np.arange(len(change)) - rank] - promised,
        "rivals": np.log(before[change]),
        # When a whole history is on one subject, similarity says little.
        "crowding": np.where(before[change] >= _TRIED, promised[last_tried], 0),
        "earlier.length": np.log1p(layout.column["bytes"][earlier]),
        "later.length": np.log1p(layout.column["bytes"][later]),
        "closest_word": closest[:, 0],
        "closest_words": closest.mean(axis=1),
        "same_session": layout.session[earlier] == layout.session[later],
        "both_have_numbers": has_number[earlier] & has_number[later],
        **{f"earlier.{name}": probed[name][earlier].clip(-6, 6) for name in PROBES},
        **{f"later.{name}": probed[name][later].clip(-6, 6) for name in PROBES},
    }
    return Pairs(earlier, later, Features.of(named, len(earlier)))


def _statements(index: UserIndex, among: Mask) -> Rows:
    """The users' own statements among these rows, oldest first."""
    rows = np.flatnonzero(index.layout.is_statement & among)
    return rows[np.argsort(index.layout.chronology[rows])]


def _best(promise: Scores) -> Rows:
    """The positions of the `_TRIED` highest scores. In a tie, the later turn wins."""
    bar = np.partition(promise, -_TRIED)[-_TRIED] if len(promise) > _TRIED else -np.inf
    places = np.flatnonzero((promise >= bar) & (promise > -np.inf))
    return places[np.argsort(promise[places], kind="stable")[::-1][:_TRIED]]


def _meanings(index: UserIndex, rows: Rows) -> Vectors:
    """The rows' vectors. A short answer's vector is combined with its question's."""
    vectors, questions = index.vectors.of(rows), index.layout.question[rows]
    answers = questions >= 0
    joint = vectors[answers] + index.vectors.of(questions[answers])
    vectors[answers] = joint / np.linalg.norm(joint, axis=1, keepdims=True).clip(1e-6)
    return vectors


def _closest_words(index: UserIndex, changes: Rows, tried: list[Rows]) -> Rows:
    """For each pair, the Hamming distances of the later turn's three best-matching words."""
    size, question = bytes_per_word(index.width), index.layout.question

    def words(row: int) -> bytes:
        asked = index.word_bits[question[row]] if question[row] >= 0 else b""
        return (index.word_bits[row] + asked)[: _WORDS * size]

    def as_rows(joined: bytes) -> NDArray[np.uint8]:
        return np.frombuffer(joined, np.uint8).reshape(-1, size)

    # A passage with no words gets a blank one, which is close to nothing.
    known = {row: words(row) or bytes(size) for row in np.unique(np.concatenate(tried)).tolist()}
    closest = np.full((len(changes), _TRIED, _WORDS), index.width // 2)
    for own, earlier, into in zip(map(words, changes.tolist()), tried, closest, strict=True):
        if own and (theirs := [known[row] for row in earlier.tolist()]):
            starts = np.cumsum([0, *map(len, theirs[:-1])]) // size
            distances = differing_bits(as_rows(own), as_rows(b"".join(theirs)))
            into[: len(theirs), : len(distances)] = np.minimum.reduceat(distances, starts, axis=1).T
    real = np.arange(_TRIED) < np.array([len(each) for each in tried])[:, None]
    return np.sort(closest[real], axis=1)[:, :3]
