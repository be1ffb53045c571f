"""The small interfaces behind which models can be swapped."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.statement import Statement, Turn

Vectors = NDArray[np.float32]


class Encoder(Protocol):
    @property
    def identity(self) -> str:
        """Differs between any two models whose vectors cannot be compared."""

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text, whatever other texts come with it."""


class Extractor(Protocol):
    def extract(self, turns: Sequence[Turn]) -> list[list[Statement]]:
        """The statements of each turn, whatever other turns come with it."""
