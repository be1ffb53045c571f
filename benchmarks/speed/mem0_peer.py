"""mem0's side of the comparison. It runs in mem0's own environment and prints JSON.

python mem0_peer.py FOLDER MODEL.onnx TOKENIZER.json
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": SCRATCH.name, "ORT_DISABLE_TELEMETRY": "1"}

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
from fastembed.sparse.bm25 import Bm25  # noqa: E402
from mem0 import Memory  # noqa: E402
from spacy.lang.en.stop_words import STOP_WORDS  # noqa: E402
from tokenizers import Tokenizer  # noqa: E402


class SameMiniLM:
    def __init__(self, model: str, tokenizer: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options)
        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)

    def embed(self, text: str, action: str | None = None) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        pooled = self._session.run(None, feed)[0][0].mean(axis=0)
        return (pooled / np.linalg.norm(pooled)).tolist()

    def embed_batch(self, texts: list[str], action: str | None = None) -> list[list[float]]:
        return [self.embed(text) for text in texts]


def open_memory(model: str, tokenizer: str) -> Memory:
    # Neither is ever called: the embedder is replaced, and `infer=False` needs no LLM.
    unused = {"provider": "openai", "config": {"api_key": "none"}}
    qdrant = {"path": f"{SCRATCH.name}/qdrant", "embedding_model_dims": 384, "on_disk": True}
    memory = Memory.from_config(
        {
            "llm": unused,
            "embedder": unused,
            "vector_store": {"provider": "qdrant", "config": qdrant},
        }
    )
    memory.embedding_model = SameMiniLM(model, tokenizer)
    # The BM25 "model" is a stop-word list from a hub. Without one, mem0 drops its keyword search.
    Path(SCRATCH.name, "english.txt").write_text("\n".join(STOP_WORDS))
    memory.vector_store._bm25_encoder = Bm25("Qdrant/bm25", specific_model_path=SCRATCH.name)
    return memory


def main(folder: str, model: str, tokenizer: str) -> None:
    events, questions = (
        list(map(json.loads, Path(folder, name).read_text().splitlines()))
        for name in ("events.jsonl", "questions.jsonl")
    )
    memory = open_memory(model, tokenizer)
    memory.add("A first call loads the models.", user_id="warm-up", infer=False)
    memory.search("models", filters={"user_id": "warm-up"})
    assert memory.vector_store.keyword_search("model", top_k=1), "keyword search is off"
    started = time.process_time()
    for event in events:
        captions = [each.get("caption") or "" for each in event.get("attachments", [])]
        text = " ".join([f"{event.get('speaker', event['role'])}:", event["content"], *captions])
        memory.add(
            text, user_id=event["user_id"], metadata={"event": event["event_id"]}, infer=False
        )
    ingest_seconds = time.process_time() - started
    seconds, found = [], []
    for asked in questions:
        started = time.perf_counter()
        results = memory.search(asked["question"], filters={"user_id": asked["user_id"]}, top_k=20)
        seconds.append(time.perf_counter() - started)
        found.append([each["metadata"]["event"] for each in results["results"]])
    memory.vector_store.client.close()
    print(json.dumps({"ingest_seconds": ingest_seconds, "seconds": seconds, "found": found}))


if __name__ == "__main__":
    main(*sys.argv[1:])
