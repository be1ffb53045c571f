"""An encoder behind an OpenAI-compatible embeddings endpoint."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lorewell.infra.llm.openai_server import OpenAIServer, OutageError, RefusedError
from lorewell.schemas.errors import EncoderError, TransientError
from lorewell.schemas.ports import Vectors

BATCH = 32  # The lowest limit among common servers.
MAX_CHARS = 2_000  # As with local encoders, only the start of a long text is encoded.
_SURELY_FITS = 64  # Characters. If so few are refused, length is not why.
_SETTINGS = "LOREWELL_ENCODER, LOREWELL_ENCODER_URL and LOREWELL_ENCODER_API_KEY"


class EndpointEncoder:
    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key: str | None = None,
        dimensions: int | None = None,
        timeout: float = 60,
        retries: int = 3,
        retry_wait: float = 0.5,
    ) -> None:
        # The identity leaves out the URL, so a model that moves to another host needs no reindex.
        self.identity = f"endpoint:{model}" + (f"@{dimensions}" if dimensions else "")
        self._server = OpenAIServer(
            base_url, api_key, timeout=timeout, retries=retries, retry_wait=retry_wait
        )
        self._model, self._dimensions = model, dimensions
        self._width = dimensions

    def encode(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, self._width or 0), dtype=np.float32)
        sendable = [_sendable(text) for text in texts]
        return np.concatenate(
            [self._encode_fitting(sendable[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        )

    def close(self) -> None:
        self._server.close()

    def _encode_fitting(self, texts: Sequence[str]) -> Vectors:
        """Halves a refused batch until the text at fault is alone, and shortens only that.

        Servers word such a refusal in many ways, and none tells its limit in characters.
        """
        try:
            return self._encode_batch(texts)
        except RefusedError as refusal:
            if len(texts) == 1 and len(texts[0]) <= _SURELY_FITS:
                advice = (
                    "If the model has one fixed width, unset LOREWELL_ENCODER_DIMENSIONS."
                    if self._dimensions
                    else f"Check {_SETTINGS}."
                )
                raise EncoderError(f"The embeddings server {refusal}. {advice}") from None
        if middle := len(texts) // 2:
            return np.concatenate([*map(self._encode_fitting, (texts[:middle], texts[middle:]))])
        return self._encode_fitting([texts[0][: len(texts[0]) * 2 // 3]])

    def _encode_batch(self, texts: Sequence[str]) -> Vectors:
        vectors = _unit_vectors(self._request(texts), len(texts))
        width = vectors.shape[1]
        self._width = self._width or width
        if width != self._width:
            raise EncoderError(
                f"The embeddings server gave {width} dimensions, not {self._width}. Check"
                " LOREWELL_ENCODER_DIMENSIONS, and that its model has not changed."
            )
        return vectors

    def _request(self, texts: Sequence[str]) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "input": list(texts),
            "encoding_format": "float",
        }
        if self._dimensions:
            body["dimensions"] = self._dimensions
        try:
            return self._server.post("/embeddings", body)
        except OutageError as outage:
            kind = EncoderError if outage.retry_after is None else TransientError
            raise kind(f"The embeddings server {outage}. Check it and {_SETTINGS}.") from None


def _sendable(text: str) -> str:
    # Servers refuse an empty string, and UTF-8 has no place for a lone surrogate.
    return text.strip()[:MAX_CHARS].encode(errors="ignore").decode() or "."


def _unit_vectors(answer: dict[str, Any], count: int) -> Vectors:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
        vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if (
            vectors.ndim == 2
            and len(vectors) == count
            and np.all(np.isfinite(lengths) & (lengths > 0))
        ):
            units: Vectors = vectors / lengths
            return units

    raise EncoderError(
        "The embeddings server did not give one usable vector for each text. Check that"
        " LOREWELL_ENCODER names an embedding model."
    )
