"""The small interfaces behind which models can be swapped."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.memory.statement import Statement, Turn

Vectors = NDArray[np.float32]
Scores = NDArray[Any]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Encoder(Protocol):
    @property
    def identity(self) -> str:
        """Differs between any two models whose vectors cannot be compared."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text, whatever other texts come with it."""


class Encoded(NamedTuple):
    vector: Vectors
    words: Sequence[str]
    word_vectors: Vectors
    """A row for each word, as it is meant in this text. Only directions count."""


@runtime_checkable
class WordEncoder(Encoder, Protocol):
    def encode_words(self, texts: Sequence[str]) -> Iterator[Encoded]:
        """What `encode` gives, and the words' vectors from the same pass."""


class Extractor(Protocol):
    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        """The statements of each turn, whatever other turns come with it."""
