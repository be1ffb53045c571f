"""Sentence encoders that run in this process, through ONNX Runtime."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from lorewell.infra.read_priority import give_way
from lorewell.infra.write_priority import on_all_cores, paced
from lorewell.schemas.ports import Encoded, Vectors

MAX_TOKENS = 256
_RECENT_PASSES = 16
_EXTRACTORS_ENCODER = "onnx:80f4ac48976a8863"
# The last layer is trained to tell a text's topic, and has lost much of its grammar.
_INNER_LAYERS = [f"/encoder/layer.{n}/output/LayerNorm/Add_1_output_0" for n in (2, 4)]
# The train extra's transformers holds tokenizers below 1, where its interface differs.
_OLD_TOKENIZERS = tokenizers.__version__.startswith("0.")


def open_session(model: Path | bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    def __init__(self, model: Path, tokenizer: Path, inner: Sequence[str] = ()) -> None:
        """`inner` names values inside the graph, which are then given after its own outputs."""
        self._session = open_session(_with_outputs(model, inner) if inner else model)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.tokenizer = _read_tokenizer(tokenizer)
        # The extractor and the index ask for the same passage, one just after the other.
        self.outputs = lru_cache(maxsize=_RECENT_PASSES)(self._outputs)

    def run(self, text: str | tuple[str, str]) -> tuple[list[int], Vectors]:
        """The ids of the tokens, and the model's first output for them."""
        arguments = text if _OLD_TOKENIZERS and isinstance(text, tuple) else (text,)
        tokens = self.tokenizer.encode(*arguments)
        return list(tokens.ids), self.outputs(tuple(tokens.ids), tuple(tokens.type_ids))[0]

    def _outputs(self, ids: tuple[int, ...], types: tuple[int, ...]) -> list[Vectors]:
        give_way()
        feed = {"input_ids": ids, "attention_mask": [1] * len(ids), "token_type_ids": types}
        batch = {name: np.array([feed[name]], dtype=np.int64) for name in self._inputs}
        with paced():
            return [output[0] for output in self._session.run(None, batch)]


class OnnxEncoder:
    def __init__(self, model: Path, tokenizer: Path, *, first_token: bool = False) -> None:
        self.identity = f"onnx:{_fingerprint(model, tokenizer)}" + (":cls" if first_token else "")
        self.serves_extractor = self.identity == _EXTRACTORS_ENCODER
        self._model = OnnxModel(model, tokenizer, _INNER_LAYERS if self.serves_extractor else ())
        self._piece = cache(self._read_piece)
        self._ids = lru_cache(maxsize=65_536)(self._read_ids)
        self._first_token = first_token

    def encode(self, texts: Sequence[str]) -> Vectors:
        return np.array([each.vector for each in self.encode_words(texts)], dtype=np.float32)

    def encode_words(self, texts: Sequence[str]) -> Iterator[Encoded]:
        # One text a pass: a quantised model scales a whole batch together, so a text's vector
        # would depend on its neighbours, and with it the outcome on how events were batched.
        return on_all_cores(self._encode_one, texts)

    def vectors_of(self, words: Sequence[str]) -> Vectors:
        """A row for each word: the last layer, then the inner ones. Zeros past the token limit."""
        opening, closing = self._model.tokenizer.encode("").ids
        pieces = [self._ids(word) for word in words]
        ids = (opening, *[each for word in pieces for each in word][: MAX_TOKENS - 2], closing)
        tokens = np.hstack(self._model.outputs(ids, (0,) * len(ids)))[1:-1]
        sizes = np.array([len(word) for word in pieces])
        starts = np.cumsum(sizes) - sizes
        read = (sizes > 0) & (starts < len(tokens))
        means = np.zeros((len(words), tokens.shape[1]), np.float32)
        means[read] = tokens[starts[read]]
        for at in np.flatnonzero(read & (sizes > 1)):
            means[at] = tokens[starts[at] : starts[at] + sizes[at]].mean(axis=0)
        return means

    def _read_ids(self, word: str) -> tuple[int, ...]:
        return tuple(self._model.tokenizer.encode(word).ids[1:-1])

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


def _with_outputs(model: Path, names: Sequence[str]) -> bytes:
    """Protocol buffers merge when joined, so a graph gains an output by a few appended bytes."""

    def field(number: int, value: bytes) -> bytes:
        return bytes([number << 3 | 2, len(value)]) + value

    graph, output, name = 7, 12, 1
    added = (field(graph, field(output, field(name, each.encode()))) for each in names)
    return b"".join([model.read_bytes(), *added])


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
