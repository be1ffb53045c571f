"""Sentence encoders that run in this process, through ONNX Runtime."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from lorewell.schemas.ports import Vectors

MAX_TOKENS = 256
_WORTH_THREADS = 8


class OnnxEncoder:
    def __init__(self, model: Path, tokenizer: Path, *, first_token: bool = False) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        draft = Tokenizer.from_file(tokenizer)
        draft.padding, draft.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = draft.compile()
        self._first_token = first_token
        self.identity = f"onnx:{_fingerprint(model, tokenizer)}" + (":cls" if first_token else "")

    def encode(self, texts: Sequence[str]) -> Vectors:
        # One text a pass: a quantised model scales a whole batch together, so a text's vector
        # would depend on its neighbours, and with it the outcome on how events were batched.
        if len(texts) < _WORTH_THREADS:
            return np.array([self._encode_one(text) for text in texts], dtype=np.float32)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.array(list(pool.map(self._encode_one, texts)), dtype=np.float32)

    def _encode_one(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        tokens = np.atleast_2d(output)  # Some exports pool for themselves.
        pooled: Vectors = tokens[0] if self._first_token else tokens.mean(axis=0)
        return pooled / np.linalg.norm(pooled)


def _fingerprint(*files: Path) -> str:
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]
