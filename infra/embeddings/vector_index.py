"""Searching vectors with FAISS, and comparing their sign bits."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from lorewell.schemas.ports import Mask, Rows, Scores, Vectors

_TILE = 24


class VectorIndex:
    """Exact search by inner product. Not thread-safe: FAISS crashes if it grows mid-search."""

    def __init__(self, width: int) -> None:
        self._index: Any = faiss.IndexScalarQuantizer(
            width, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
        )

    def append(self, half_floats: bytes) -> None:
        """Adds float16 vectors, as the store keeps them. Rows are numbered in the order added."""
        codes = np.frombuffer(half_floats, np.uint8).reshape(-1, self._index.code_size)
        self._index.add_sa_codes(codes)

    def of(self, rows: Rows) -> Vectors:
        faiss.omp_set_num_threads(1)
        vectors: Vectors = self._index.reconstruct_batch(rows)
        return vectors

    def nearest(self, query: Vectors, count: int, among: Mask) -> Rows:
        """The `count` nearest rows of those in the mask, best first."""
        return self._search(query, count, among)[1]

    def products(self, query: Vectors, among: Mask) -> Scores:
        """Each row's inner product with the query, or 0 for rows outside the mask."""
        found, rows = self._search(query, max(int(np.count_nonzero(among)), 1), among)
        products = np.zeros(len(among), np.float32)
        products[rows] = found
        return products

    def _search(self, query: Vectors, count: int, among: Mask) -> tuple[Scores, Rows]:
        faiss.omp_set_num_threads(1)  # Per thread. A second one makes small searches far slower.
        bitmap = np.packbits(among, bitorder="little")
        allowed = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        parameters = faiss.SearchParameters()
        parameters.sel = allowed
        products, rows = self._index.search(query[None], count, params=parameters)
        return products[rows != -1], rows[rows != -1]


def inner_products(ours: Vectors, theirs: Vectors) -> Vectors:
    """The inner product of each row of `ours` with each row of `theirs`.

    In tiles, because BLAS hands a large product to threads whose spinning costs more than the work.
    """
    left, right = _tiles(ours), _tiles(theirs)
    products = np.matmul(left[:, None], right.transpose(0, 2, 1)).transpose(0, 2, 1, 3)
    whole: Vectors = products.reshape(len(left) * _TILE, len(right) * _TILE)
    return whole[: len(ours), : len(theirs)]


def _tiles(rows: Vectors) -> Vectors:
    tiles = np.zeros((-(-len(rows) // _TILE), _TILE, rows.shape[1]), np.float32)
    tiles.reshape(-1, rows.shape[1])[: len(rows)] = rows
    return tiles


def differing_bits(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> NDArray[np.int32]:
    """The Hamming distance from each of our rows to each of theirs. Rows are whole 64-bit words.

    Not `faiss.hammings`: in FAISS 1.10 it overruns its output at widths such as 384 bits.
    """
    distances = np.zeros((len(ours), len(theirs)), np.int32)
    for our, their in zip(ours.view(np.uint64).T, theirs.view(np.uint64).T.copy(), strict=True):
        distances += np.bitwise_count(our[:, None] ^ their)
    return distances


def similar_pairs(vectors: Vectors, threshold: float) -> list[tuple[int, int]]:
    """The pairs of rows, lower number first, whose inner product is above the threshold."""
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    limits, _, neighbours = index.range_search(vectors, threshold)
    rows = np.repeat(np.arange(len(vectors)), np.diff(limits).astype(int))
    lower = rows < neighbours
    return list(zip(rows[lower].tolist(), neighbours[lower].tolist(), strict=True))
