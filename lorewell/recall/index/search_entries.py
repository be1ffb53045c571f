"""Builds a text's search entry: its vector, word bits, terms and traits.

Entries are stored, so a change to their layout needs a migration.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lorewell.core.language.text import STOP_WORDS, stem, terms
from lorewell.infra.embeddings.encoders import StampedEncoder
from lorewell.recall.index.traits import traits_of
from lorewell.schemas.memory.storage import SearchEntry
from lorewell.schemas.ports import Encoded, Vectors

HALF_FLOAT = np.dtype("<f2")
POSTING = np.dtype([("code", "<u4"), ("times", "u1")])
# What is left of a contraction once a tokenizer has cut it at the apostrophe.
_STUBS = frozenset({"d", "ll", "m", "re", "s", "t", "ve"})


def entries_of(texts: Mapping[str, str], encoder: StampedEncoder) -> dict[str, SearchEntry]:
    encoded = encoder.encode_words(list(texts.values())) if texts else ()
    return {
        name: entry_from(text, each)
        for (name, text), each in zip(texts.items(), encoded, strict=True)
    }


def entry_from(text: str, encoded: Encoded) -> SearchEntry:
    return SearchEntry(
        vector=encoded.vector.astype(HALF_FLOAT).tobytes(),
        words=word_bits(encoded)[1].tobytes(),
        terms=postings(terms(text)),
        traits=traits_of(text),
    )


def vectors_in(entries: Sequence[SearchEntry]) -> Vectors:
    joined = np.frombuffer(b"".join(each.vector for each in entries), HALF_FLOAT)
    return joined.reshape(len(entries), -1).astype(np.float32)


def word_bits(encoded: Encoded) -> tuple[list[str], NDArray[np.uint8]]:
    """The distinct stems of the content words, and the sign bits of each one's vector."""
    first_use: dict[str, int] = {}
    for at, word in enumerate(map(str.casefold, encoded.words)):
        if word.isalnum() and word not in STOP_WORDS and word not in _STUBS:
            first_use.setdefault(stem(word), at)
    width = len(encoded.vector)
    signs = np.zeros((len(first_use), 8 * bytes_per_word(width)), np.bool_)
    signs[:, :width] = encoded.word_vectors[list(first_use.values())] > 0
    return list(first_use), np.packbits(signs, axis=1)


def bytes_per_word(width: int) -> int:
    return -(-width // 64) * 8


def postings(found: Iterable[str]) -> bytes:
    counted = [(code(term), min(times, 255)) for term, times in Counter(found).items()]
    return np.array(counted, POSTING).tobytes()


@lru_cache(maxsize=4_096)
def phrase_terms(phrase: str) -> tuple[str, ...]:
    """`terms`, cached for short phrases that recur, such as names and predicates."""
    return tuple(terms(phrase))


def code(term: str) -> int:
    return zlib.crc32(term.encode())
