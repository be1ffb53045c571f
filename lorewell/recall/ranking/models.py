"""Loads the probes, link model and ranker that ship with Lorewell.

`benchmarks/ranker/fit.py` fits them.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lorewell.recall.index.probes import Probes
from lorewell.recall.ranking.network import Ranker
from lorewell.schemas.ranker import Weights

DEFAULT_ENCODER, ANY_ENCODER = "all-MiniLM-L6-v2", "any-encoder"
_DATA = files("lorewell.recall") / "data"

# For `LOREWELL_RANKER=unfitted`: a few weights that were chosen, and not fitted on any data.
_UNFITTED = {
    "match.meaning": 3,
    "match.meaning_heat": 1,
    "match.keywords": 2,
    "match.keywords_heat": 0.7,
    "match.words": 3,
    "match.words_heat": 1,
    "worth.lasts": 0.3,
    "worth.changes": 0.15,
    "worth.is_answer": 1,
    "facts.keywords": 1,
    "neighbours.matching_question_before": 1,
    "neighbours.blend_after": 0.4,
    "who.user": -1.2,
    "who.other_speaker": -1.5,
    "time.in_period": 2,
    "graph.linked": 1,
    "knowledge.broader": 1,
}
UNFITTED = Weights(signals=tuple(_UNFITTED), linear=tuple(_UNFITTED.values()), bias=-5.5)


class Models(NamedTuple):
    probes: Probes
    links: Ranker
    ranker: Ranker
    english_only: bool = False
    """Whether the encoder is known to read no other language."""


def models_for(encoder: str | None) -> Models:
    """The models for the encoder with this identity."""
    fitted = for_default_encoder()
    return fitted if encoder == fitted.ranker.weights.encoder else for_any_encoder()


@cache
def for_default_encoder() -> Models:
    links, ranker = (_network(f"{DEFAULT_ENCODER}.{part}") for part in ("links", "ranker"))
    return Models(_probes(DEFAULT_ENCODER), links, ranker, english_only=True)


@cache
def for_any_encoder() -> Models:
    """Models that use only wording and cosines, and so work with any encoder's vectors."""
    ranker = Ranker(for_default_encoder().ranker.weights.model_copy(update={"encoder": None}))
    return Models(_probes(ANY_ENCODER), _network(f"{ANY_ENCODER}.links"), ranker)


def _probes(name: str) -> Probes:
    with (_DATA / f"{name}.probes.npz").open("rb") as file, np.load(file) as arrays:
        return Probes(arrays)


def _network(name: str) -> Ranker:
    return Ranker(Weights.model_validate_json((_DATA / f"{name}.json").read_bytes()))
