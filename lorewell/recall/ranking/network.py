"""The ranker: a small network that turns a matrix of named signals into log-odds."""

import base64
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from lorewell.infra.embeddings.vector_index import inner_products
from lorewell.schemas.ports import Mask, Scores
from lorewell.schemas.ranker import Weights


class Features(NamedTuple):
    names: tuple[str, ...]
    values: Scores
    """A row for each name, and a column for each candidate."""

    @classmethod
    def of(cls, named: Mapping[str, Scores | Mask | float], candidates: int) -> Self:
        values = np.empty((len(named), candidates), np.float32)
        for row, value in enumerate(named.values()):
            values[row] = value
        return cls(tuple(named), values)

    def packed(self) -> str:
        """As compressed text. It includes the names, since a release may add or drop a signal."""
        plain = " ".join(self.names).encode() + b"\n" + self.values.astype("<f2").tobytes()
        return base64.b64encode(zlib.compress(plain)).decode()

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        heading, _, values = zlib.decompress(base64.b64decode(packed)).partition(b"\n")
        names = tuple(heading.decode().split())
        return cls(names, np.frombuffer(values, "<f2").astype(np.float32).reshape(len(names), -1))


class Ranker:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._first = np.array([weights.linear, *weights.hidden], np.float32)
        self._hidden_bias = np.array(weights.hidden_bias, np.float32)
        self._output = np.array(weights.output, np.float32)
        self._aligned: dict[tuple[str, ...], Scores] = {}

    def log_odds(self, signals: Features) -> Scores:
        sums = inner_products(signals.values.T, self._for(signals.names))
        hidden = np.maximum(sums[:, 1:] + self._hidden_bias, 0)
        odds: Scores = self.weights.bias + sums[:, 0] + (hidden * self._output).sum(axis=1)
        return odds

    def reads_only(self, names: Iterable[str]) -> bool:
        return set(self.weights.signals).issubset(names)

    def _for(self, names: tuple[str, ...]) -> Scores:
        """The first layer's weights in the order of `names`, with zeros for an unknown signal."""
        if names not in self._aligned:
            known = dict(zip(self.weights.signals, self._first.T, strict=True))
            nothing = np.zeros(len(self._first), np.float32)
            self._aligned[names] = np.array([known.get(name, nothing) for name in names]).T
        return self._aligned[names]
