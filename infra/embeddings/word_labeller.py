"""Runs the extractor's network on the word vectors of the one encoder that it was fitted on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorewell.infra.embeddings.onnx_encoder import OnnxEncoder, open_session
from lorewell.schemas.ports import Vectors


class WordLabeller:
    """Loads nothing until it is needed, so that a store opens without waiting for a model."""

    def __init__(self, load: Callable[[], OnnxEncoder], network: Callable[[], bytes]) -> None:
        self._load = load
        self._network = network

    @cached_property
    def encoder(self) -> OnnxEncoder:
        return self._load()

    def vectors(self, words: Sequence[str]) -> Vectors:
        return self.encoder.vectors_of(words)

    def scores(self, vectors: Vectors, features: NDArray[np.int64]) -> Vectors:
        feed = {"vectors": vectors[None], "features": features[None]}
        scores: Vectors = self._session.run(None, feed)[0][0]
        return scores

    @cached_property
    def _session(self) -> Any:
        return open_session(self._network())
