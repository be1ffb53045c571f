"""The ONNX cross-encoder that reranks passages: slower than vectors, but more accurate."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lorewell.infra.embeddings.onnx_encoder import OnnxModel
from lorewell.schemas.errors import EncoderError


class CrossEncoder:
    """Loads the model on first use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def log_odds(self, query: str, passages: Sequence[str]) -> list[float]:
        return [float(self._model.run((query, passage))[1][-1]) for passage in passages]

    @cached_property
    def _model(self) -> OnnxModel:
        try:
            return OnnxModel(self._folder / "model.onnx", self._folder / "tokenizer.json")
        except Exception as error:  # ONNX Runtime's and the tokenizer's errors share no other base.
            raise EncoderError(
                f"LOREWELL_RERANKER must be a folder with a cross-encoder's model.onnx and"
                f" tokenizer.json. {self._folder} is not ({type(error).__name__})."
            ) from error
