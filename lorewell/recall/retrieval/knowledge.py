"""General knowledge from WordNet: a shrimp is a crustacean, and a violin an instrument."""

import gzip
from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from lorewell.recall.index.search_entries import code


@lru_cache(maxsize=4_096)
def broader(term: str) -> NDArray[np.uint32]:
    """The codes of the terms for what this is a kind or a part of, or is made from."""
    return _codes(_broader_terms().get(term, "").split())


@lru_cache(maxsize=4_096)
def narrower(term: str) -> NDArray[np.uint32]:
    return _codes(_narrower_terms().get(term, []))


def _codes(terms: list[str]) -> NDArray[np.uint32]:
    return np.array([code(term) for term in terms], np.uint32)


@cache
def _broader_terms() -> dict[str, str]:
    table = gzip.decompress((files("lorewell.recall") / "data" / "kinds.tsv.gz").read_bytes())
    return dict(line.split("\t") for line in table.decode().splitlines())


@cache
def _narrower_terms() -> dict[str, list[str]]:
    below = defaultdict(list)
    for term, above in _broader_terms().items():
        for each in above.split():
            below[each].append(term)
    return dict(below)
