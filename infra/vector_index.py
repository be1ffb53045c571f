"""One user's FAISS index, and the file that saves building it again."""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.ports import Vectors
from lorewell.schemas.storage import EncoderStamp


class VectorIndex:
    """Exact search by inner product. Not thread-safe: FAISS crashes if it grows mid-search."""

    def __init__(self, encoder: EncoderStamp) -> None:
        self._encoder = encoder
        self._index: Any = faiss.IndexIDMap2(faiss.IndexFlatIP(encoder.width))
        self.version = 0
        """The user's version that the index reflects."""

    def ids(self) -> set[str]:
        return set(_ids(faiss.vector_to_array(self._index.id_map)))

    def update(self, remove: Collection[str], add: Mapping[str, Vectors]) -> None:
        if remove:
            self._index.remove_ids(faiss.IDSelectorBatch(_labels(remove)))
        if add:
            self._index.add_with_ids(np.array(list(add.values())), _labels(add))

    def nearest(self, query: Vectors, count: int, excluded: Collection[str]) -> list[str]:
        faiss.omp_set_num_threads(1)  # Per thread. A second one makes small searches far slower.
        unwanted = faiss.IDSelectorBatch(_labels(excluded))
        wanted = faiss.IDSelectorNot(unwanted)
        parameters = faiss.SearchParameters()
        parameters.sel = wanted
        _, labels = self._index.search(query[None], count, params=parameters)
        return _ids(labels[labels != -1])

    def scores(self, query: Vectors, ids: Collection[str]) -> list[float]:
        """An id that the index lacks scores 0."""
        try:
            return list((self._index.reconstruct_batch(_labels(ids)) @ query).tolist())
        except RuntimeError:
            held = self.ids()
            return [self.scores(query, [each])[0] if each in held else 0 for each in ids]

    def save(self, path: Path) -> None:
        payload = faiss.serialize_index(self._index).tobytes()
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(self._header(self.version, payload) + b"\n" + payload)
        partial.replace(path)

    @classmethod
    def load(cls, path: Path, encoder: EncoderStamp, newest_version: int) -> Self:
        """An empty index if the file is missing, damaged, another encoder's or too new."""
        index = cls(encoder)
        try:
            header, _, payload = path.read_bytes().partition(b"\n")
            version = json.loads(header)["version"]
            if header == index._header(version, payload) and version <= newest_version:
                index._index = faiss.deserialize_index(np.frombuffer(payload, np.uint8))
                index.version = version
        except (OSError, ValueError, LookupError, TypeError):
            pass
        return index

    def _header(self, version: int, payload: bytes) -> bytes:
        fields = {"version": version, "sha256": hashlib.sha256(payload).hexdigest()}
        return json.dumps(fields | self._encoder.model_dump(exclude={"name"})).encode()


def similar_pairs(vectors: Vectors, threshold: float) -> list[tuple[int, int]]:
    """The rows, lower first, whose inner product passes the threshold."""
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    limits, _, neighbours = index.range_search(vectors, threshold)
    rows = np.repeat(np.arange(len(vectors)), np.diff(limits).astype(int))
    lower = rows < neighbours
    return list(zip(rows[lower].tolist(), neighbours[lower].tolist(), strict=True))


# A memory's id is 64 bits in hexadecimal, so it is its own FAISS label: none is ever reused.
def _labels(ids: Collection[str]) -> NDArray[np.int64]:
    return np.frombuffer(bytes.fromhex("".join(ids)), np.int64).copy()


def _ids(labels: NDArray[np.int64]) -> list[str]:
    return labels.tobytes().hex(" ", 8).split()
