"""Probes: small classifiers that score a turn by itself, such as whether it states a change.

They read only what is stored, so new weights apply to old stores with no migration.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorewell.core.language.text import fold
from lorewell.infra.embeddings.vector_index import inner_products
from lorewell.recall.index.search_entries import bytes_per_word, vectors_in
from lorewell.recall.index.traits import TRAITS
from lorewell.schemas.memory.storage import SearchEntry
from lorewell.schemas.ports import Rows, Scores, Vectors

PROBES = {
    "informs": "it tells something that may be asked about",
    "lasts": "it tells of a lasting circumstance, taste or rule",
    "changes": "it changes, ends or questions something said before",
    "instructs": "it says how the assistant should answer or work",
    "leans": "it makes sense only with the question before it",
    "foreign": "it is not in English",
}
UNPROBED = -6.0
"""The log-odds given to a text that the probes skip."""
GRAM_BITS = 16

_GRAM_SHIFTS = np.array([64 - 8 * size for size in (3, 6)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MAX_CHARS, _MAX_WORDS = 400, 40
_BATCH = 512


def chance(log_odds: Scores) -> Scores:
    chances: Scores = 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))
    return chances


class Inputs(NamedTuple):
    """A batch of texts for the probes. `grams` and `words` are concatenated, with their counts."""

    manner: Vectors
    grams: Rows
    gram_counts: Rows
    vectors: Vectors
    words: NDArray[np.uint8]
    word_counts: Rows


def inputs_of(texts: Sequence[str], entries: Sequence[SearchEntry]) -> Inputs:
    vectors = vectors_in(entries)
    size = bytes_per_word(vectors.shape[1])
    # A text with no words gets a blank one, since `reduceat` cannot take an empty group.
    words = [each.words[: _MAX_WORDS * size] or bytes(size) for each in entries]
    grams, gram_counts = _grams(texts)
    traits = np.array([each.traits for each in entries])[:, None] >> np.arange(len(TRAITS)) & 1
    return Inputs(
        manner=np.column_stack([traits, np.log(gram_counts / 100)]).astype(np.float32),
        grams=grams,
        gram_counts=gram_counts,
        vectors=vectors,
        words=np.frombuffer(b"".join(words), np.uint8).reshape(-1, size),
        word_counts=np.array([len(each) // size for each in words]),
    )


def _grams(texts: Sequence[str]) -> tuple[Rows, Rows]:
    """Hashed byte n-grams. They include the stop words that terms drop, and suit any script."""
    parts = [f" {fold(text[:_MAX_CHARS])} ".encode() for text in texts]
    lengths = np.array([len(part) for part in parts])
    # A window of eight bytes at each place. The gaps keep it from reading the next text.
    joined = bytes(8).join([*parts, b""])
    windows = np.ndarray(len(joined) - 7, "<u8", joined, strides=(1,))
    windows = windows[np.arange(lengths.sum()) + 8 * np.repeat(np.arange(len(parts)), lengths)]
    hashes = (windows[:, None] << _GRAM_SHIFTS >> _GRAM_SHIFTS) * _MIXER >> np.uint64(
        64 - GRAM_BITS
    )
    return hashes.ravel().astype(np.intp), lengths * len(_GRAM_SHIFTS)


class Probes:
    """A linear model over a text's n-grams and traits, which works with any encoder.

    Weights fitted for a particular encoder add a network over its text and word vectors.
    """

    def __init__(self, weights: Mapping[str, NDArray[np.floating]]) -> None:
        self._weights = {name: each.astype(np.float32) for name, each in weights.items()}

    def log_odds(self, texts: Sequence[str], entries: Sequence[SearchEntry]) -> Scores:
        """A row for each text, and a column for each of `PROBES`."""
        parts = [np.empty((0, len(PROBES)))]
        for at in range(0, len(entries), _BATCH):
            given = inputs_of(texts[at : at + _BATCH], entries[at : at + _BATCH])
            parts.append(self._linear(given) + self._network(given))
        # Rounded, because the last bits of a product depend on the rest of its batch.
        return np.concatenate(parts).round(2)

    def _linear(self, given: Inputs) -> Scores:
        counts, weights = given.gram_counts, self._weights["grams"].take(given.grams, axis=0)
        sums: Scores = np.add.reduceat(weights, np.cumsum(counts) - counts)
        return sums / np.sqrt(counts)[:, None] + self._layer("manner", given.manner)

    def _network(self, given: Inputs) -> Scores | float:
        if "word.weight" not in self._weights:
            return 0
        signs = np.unpackbits(given.words, axis=1).astype(np.float32) - 0.5
        context = np.repeat(self._layer("context", given.vectors), given.word_counts, axis=0)
        words = np.maximum(self._layer("word", signs) + context, 0)
        starts = np.cumsum(given.word_counts) - given.word_counts
        mean = np.add.reduceat(words, starts) / given.word_counts[:, None].astype(np.float32)
        pooled = np.column_stack([given.vectors, np.maximum.reduceat(words, starts), mean])
        return self._layer("output", np.maximum(self._layer("text", pooled), 0))

    def _layer(self, name: str, values: Vectors) -> Vectors:
        weights = self._weights
        return inner_products(values, weights[f"{name}.weight"]) + weights[f"{name}.bias"]
