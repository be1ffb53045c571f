"""Parses a query once into all that the searches need: terms, vector, dates and intent."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from lorewell.core.language.dates import DateMention, find_dates
from lorewell.core.language.text import edges, terms
from lorewell.infra.embeddings.encoders import StampedEncoder, beyond_chance
from lorewell.recall.index.probes import PROBES, Probes, chance
from lorewell.recall.index.search_entries import entry_from, word_bits
from lorewell.recall.retrieval.intent import asks, intent_of, looks_back
from lorewell.schemas.ports import Scores, Vectors
from lorewell.schemas.recall.search import Intent

_EDGE_CHARS = 500


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    terms: list[str]
    vector: Vectors
    stems: list[str]
    bits: NDArray[np.uint8]
    """The sign bits of each stem's word vector, a row for each stem."""
    centrality: Scores
    """Each stem's estimated cosine with the whole query."""
    periods: list[DateMention]
    date_terms: frozenset[str]
    asks: frozenset[str]
    intent: Intent
    looks_back: bool
    unrelated: float
    foreign: float
    """The chance that it is not in English."""

    @property
    def is_foreign(self) -> bool:
        return self.foreign > 0.5

    def beyond_chance(self, cosines: Scores) -> Scores:
        return beyond_chance(cosines, self.unrelated)


def parse_query(
    text: str, moment: datetime, encoder: StampedEncoder, probes: Probes
) -> ParsedQuery:
    text = edges(text, _EDGE_CHARS)
    [encoded] = encoder.encode_words([text])
    stems, bits = word_bits(encoded)
    periods, asked = find_dates(text, moment), asks(text)
    [probed] = chance(probes.log_odds([text], [entry_from(text, encoded)]))
    return ParsedQuery(
        text=text,
        terms=list(dict.fromkeys(terms(text))),
        vector=encoded.vector,
        stems=stems,
        bits=bits,
        centrality=_centrality(bits, encoded.vector),
        periods=periods,
        date_terms=frozenset(term for p in periods for term in terms(text[p.start : p.end])),
        looks_back=looks_back(text, asked) or any(p.last < moment.date() for p in periods),
        unrelated=encoder.unrelated,
        foreign=float(probed[[*PROBES].index("foreign")]),
        asks=asked,
        intent=intent_of(text, asked, bool(periods)),
    )


def _centrality(bits: NDArray[np.uint8], vector: Vectors) -> Scores:
    signs = np.unpackbits(bits, axis=1)[:, : len(vector)] - 0.5
    cosines: Scores = signs @ vector * 2 / np.sqrt(len(vector))
    return cosines
