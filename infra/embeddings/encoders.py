"""Picks each user's encoder: the one that made their vectors, until they are reindexed."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from lorewell.infra.embeddings.onnx_encoder import OnnxEncoder
from lorewell.schemas.errors import EncoderError
from lorewell.schemas.memory.storage import EncoderStamp, UserState
from lorewell.schemas.ports import Encoded, Encoder, Scores, Vectors, WordEncoder

log = logging.getLogger("lorewell")

_FIX = "Run `lorewell reindex`, or call `reindex()`, to encode the memories again."
_UNRELATED = (
    "Where is my umbrella?",
    "Copper conducts heat.",
    "She sang two arias.",
    "Tax is due.",
)


@dataclass(frozen=True)
class StampedEncoder:
    stamp: EncoderStamp
    model: Encoder

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.model.encode(texts)

    def encode_words(self, texts: Sequence[str]) -> Iterator[Encoded]:
        """If the encoder has no word vectors, each result has an empty list of words."""
        if self._knows_words:
            return cast(WordEncoder, self.model).encode_words(texts)
        return (Encoded(vector, [], vector[None][:0]) for vector in self.encode(texts))

    @property
    def serves_extractor(self) -> bool:
        return isinstance(self.model, OnnxEncoder) and self.model.serves_extractor

    @cached_property
    def unrelated(self) -> float:
        """The cosine of texts with nothing in common: near 0 for some models, 0.7 for others."""
        vectors = self.encode(_UNRELATED)
        return min(float((vectors[1:] @ vectors[0]).mean()), 0.9)

    @cached_property
    def _knows_words(self) -> bool:
        return isinstance(self.model, WordEncoder)


def beyond_chance(cosines: Scores, unrelated: float) -> Scores:
    """Rescales cosines so that unrelated texts get 0, whatever the encoder."""
    return (cosines - unrelated) / (1 - unrelated)


class Encoders:
    """Loads nothing until it is needed, so that listing facts never waits for a model."""

    def __init__(self, name: str, load: Callable[[str], Encoder]) -> None:
        self._name = name
        self._load = load
        self._loaded: dict[str, StampedEncoder] = {}
        self._lock = threading.Lock()

    def configured(self) -> StampedEncoder:
        return self._named(self._name)

    def serving(self, user_state: UserState) -> StampedEncoder:
        wanted, used = self.configured(), user_state.encoder
        if used is None or used.matches(wanted.stamp):
            return wanted
        change = f"The encoder changed from {_describe(used)} to {_describe(wanted.stamp)}."
        first_time = used.name not in self._loaded
        try:
            earlier = self._named(used.name)
        except EncoderError:
            earlier = wanted
        if not earlier.stamp.matches(used):
            raise EncoderError(f"{change} The old one cannot be loaded any more. {_FIX}")
        if first_time:
            log.warning("%s The old one serves for now. %s", change, _FIX)
        return earlier

    def _named(self, name: str) -> StampedEncoder:
        with self._lock:
            if name not in self._loaded:
                encoder = self._load(name)
                width = encoder.encode(["width"]).shape[1]
                stamp = EncoderStamp(name=name, identity=encoder.identity, width=width)
                self._loaded[name] = StampedEncoder(stamp, encoder)
            return self._loaded[name]


def _describe(stamp: EncoderStamp) -> str:
    return f"{stamp.name} ({stamp.identity}, {stamp.width} wide)"
