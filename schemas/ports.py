"""The protocols that an encoder or an extractor must implement, and NumPy type aliases."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.statement import Statement, Turn
from lorewell.schemas.warehouse.feed import FeedItem

Vectors = NDArray[np.float32]
Scores = NDArray[Any]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Encoder(Protocol):
    @property
    def identity(self) -> str:
        """Differs between any two models whose vectors cannot be compared."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit-length row for each text. A row must not depend on the other texts."""


class Encoded(NamedTuple):
    vector: Vectors
    words: Sequence[str]
    word_vectors: Vectors
    """A contextual vector for each word. Only its direction matters."""


@runtime_checkable
class WordEncoder(Encoder, Protocol):
    def encode_words(self, texts: Sequence[str]) -> Iterator[Encoded]:
        """What `encode` gives, and the words' vectors from the same pass."""


class Labeller(Protocol):
    """The local extractor's models."""

    def vectors(self, words: Sequence[str]) -> Vectors:
        """A row for each word, read in the context of the others."""

    def scores(self, vectors: Vectors, features: NDArray[np.int64]) -> Vectors:
        """A row for each word, laid out as `core/extraction/labels.py` says."""


class Extractor(Protocol):
    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        """The statements of each turn. They must not depend on the other turns."""


class ChangeSink(Protocol):
    """Takes the feed of changes."""

    name: str
    """Tells one sink from another."""

    def send(self, items: Sequence[FeedItem]) -> None:
        """Returns once they are all durable, each shard's in order."""

    def close(self) -> None: ...


class ErasureLog(Protocol):
    """Keeps a copy of every tombstone off the store's disk."""

    name: str
    """Tells one log from another."""
    is_created: bool
    """Whether `create` has succeeded in this process."""

    def create(self) -> bool:
        """Creates the log, unless it exists. Returns whether it is new."""

    def append(self, deployment: str, tombstones: Sequence[Tombstone]) -> None:
        """Returns once they are all durable."""

    def read(self, deployment: str) -> list[Tombstone] | None:
        """None if the log does not exist."""
