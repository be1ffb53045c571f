"""Keyword search: BM25 over one user's memories, with all their terms in one array."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorewell.recall.index.search_entries import POSTING
from lorewell.schemas.ports import Mask, Rows, Scores

Codes = Sequence[int] | NDArray[np.uint32]

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.6
_SIEVE = 1 << 16


class Hits(NamedTuple):
    """Every occurrence of the searched terms in the index."""

    codes: NDArray[np.uint32]
    """The codes of the searched terms, in ascending order."""
    rarity: Scores
    """The inverse document frequency of each code."""
    rarest: float
    """The rarity of a term that no row holds."""
    term: Rows
    row: Rows
    strength: Scores
    """BM25's term frequency, which is 1 for one use in a text of usual length."""
    rows: int

    def rarity_of(self, codes: Codes) -> Scores:
        return self.rarity[np.searchsorted(self.codes, codes)]

    def holding(self, code: int) -> Mask:
        rows = np.zeros(self.rows, np.bool_)
        rows[self.row[self.codes[self.term] == code]] = True
        return rows

    def scores(self, codes: Codes, weights: Scores) -> Scores:
        """Each row's BM25 score for these terms, with these weights."""
        by_term = np.bincount(np.searchsorted(self.codes, codes), weights, len(self.codes))
        return np.bincount(self.row, by_term[self.term] * self.strength, self.rows).astype(float)


class KeywordIndex:
    def __init__(self) -> None:
        self._codes = np.empty(0, np.uint32)
        self._times = np.empty(0, np.uint8)
        self._rows = np.empty(0, np.int32)
        self.lengths = np.empty(0, np.intp)

    def append(self, postings: Sequence[bytes]) -> None:
        added = np.frombuffer(b"".join(postings), POSTING)
        lengths = np.array([len(each) // POSTING.itemsize for each in postings], np.intp)
        rows = np.arange(len(postings), dtype=np.int32) + len(self.lengths)
        self._codes = np.concatenate([self._codes, added["code"]])
        self._times = np.concatenate([self._times, added["times"]])
        self._rows = np.concatenate([self._rows, np.repeat(rows, lengths)])
        self.lengths = np.concatenate([self.lengths, lengths])

    def codes_in(self, row: int) -> set[int]:
        first = np.searchsorted(self._rows, np.int32(row))
        return set(self._codes[first : first + self.lengths[row]].tolist())

    def find(self, codes: Codes, among: Mask, uncounted: Mask | None = None) -> Hits:
        """Finds the terms in the rows `among`. `uncounted` rows do not affect a term's rarity."""
        sought = np.unique(np.array(codes, np.uint32))
        # A lookup on the codes' low 16 bits cheaply rules out nearly every posting.
        sieve = np.zeros(_SIEVE, np.bool_)
        sieve[sought.astype(np.uint16)] = True
        places = np.flatnonzero(sieve.take(self._codes.astype(np.uint16)))
        term = np.searchsorted(sought, self._codes[places]).clip(max=len(sought) - 1)
        row = self._rows[places].astype(np.intp)
        true = (sought[term] == self._codes[places]) & among[row]
        term, row, times = term[true], row[true], self._times[places[true]]
        counted = among if uncounted is None else among & ~uncounted
        count = np.count_nonzero(counted)
        holders = np.bincount(term[counted[row]], minlength=len(sought))
        relative_length = self.lengths[row] * count / max(self.lengths @ counted, 1)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length)
        return Hits(
            codes=sought,
            rarity=np.log1p((count - holders + 0.5) / (holders + 0.5)),
            rarest=math.log(2 * count + 3),
            term=term,
            row=row,
            strength=times * (_SATURATION + 1) / (times + damping),
            rows=len(among),
        )
