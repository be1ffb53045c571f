"""Sentence encoders that run in this process, through ONNX Runtime."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from lorewell.infra.read_priority import give_way
from lorewell.schemas.ports import Encoded, Vectors

MAX_TOKENS = 256
_WORTH_THREADS = 8
# The train extra's transformers holds tokenizers below 1, where its interface differs.
_OLD_TOKENIZERS = tokenizers.__version__.startswith("0.")


class OnnxModel:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.tokenizer = _read_tokenizer(tokenizer)

    def run(self, text: str | tuple[str, str]) -> tuple[list[int], Vectors]:
        """The ids of the tokens, and the model's first output for them."""
        give_way()
        arguments = text if _OLD_TOKENIZERS and isinstance(text, tuple) else (text,)
        tokens = self.tokenizer.encode(*arguments)
        feed = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        batch = {name: np.array([feed[name]], dtype=np.int64) for name in self._inputs}
        return list(tokens.ids), self._session.run(None, batch)[0][0]


class OnnxEncoder:
    def __init__(self, model: Path, tokenizer: Path, *, first_token: bool = False) -> None:
        self._model = OnnxModel(model, tokenizer)
        self._piece = cache(self._read_piece)
        self._first_token = first_token
        self.identity = f"onnx:{_fingerprint(model, tokenizer)}" + (":cls" if first_token else "")

    def encode(self, texts: Sequence[str]) -> Vectors:
        return np.array([each.vector for each in self.encode_words(texts)], dtype=np.float32)

    def encode_words(self, texts: Sequence[str]) -> Iterator[Encoded]:
        # One text a pass: a quantised model scales a whole batch together, so a text's vector
        # would depend on its neighbours, and with it the outcome on how events were batched.
        if len(texts) < _WORTH_THREADS:
            yield from map(self._encode_one, texts)
        else:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                yield from pool.map(self._encode_one, texts)

    def _encode_one(self, text: str) -> Encoded:
        ids, output = self._model.run(text)
        if output.ndim == 1:  # Some ONNX exports do their own pooling.
            return Encoded(output / np.linalg.norm(output), [], output[None][:0])
        pooled = output[0] if self._first_token else output.mean(axis=0)
        return Encoded(pooled / np.linalg.norm(pooled), *self._words(ids, output))

    def _words(self, ids: list[int], tokens: Vectors) -> tuple[list[str], Vectors]:
        """Joins the pieces of each word. A special token is an empty word."""
        words: list[str] = []
        starts = []
        for at, (piece, continues) in enumerate(map(self._piece, ids)):
            if continues and words and words[-1]:
                words[-1] += piece
            else:
                words.append(piece)
                starts.append(at)
        return words, np.add.reduceat(tokens, starts)

    def _read_piece(self, token_id: int) -> tuple[str, bool]:
        """A token's text, and whether it continues the previous word."""
        decode = self._model.tokenizer.decode
        alone, twice = (decode([token_id] * times).strip() for times in (1, 2))
        return alone.removeprefix("##"), alone[-1:].isalnum() and " " not in twice


def _read_tokenizer(path: Path) -> Any:
    library: Any = tokenizers
    draft = library.Tokenizer.from_file(str(path))
    if _OLD_TOKENIZERS:
        draft.no_padding()
        draft.enable_truncation(MAX_TOKENS)
        return draft
    draft.padding, draft.truncation = None, library.Truncation(MAX_TOKENS)
    return draft.compile()


def _fingerprint(*files: Path) -> str:
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
