"""How well each candidate matches a query: by meaning, by keywords and word by word."""

import numpy as np

from lorewell.infra.embeddings.vector_index import differing_bits
from lorewell.recall.index.search_entries import bytes_per_word
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.schemas.ports import Rows, Scores

_CENTRALITY = 5
"""How much more a query word weighs for being central, as "hotel" in "a quiet hotel"."""


class Matching:
    """Match scores. Arrays have an entry for each candidate, or if named `fact*` for each fact."""

    def __init__(self, found: Candidates) -> None:
        index, view, parsed, rows = found.index, found.view, found.parsed, found.rows
        candidate_of = np.full(len(view.units), -1)
        candidate_of[rows] = np.arange(len(rows))
        stated = candidate_of[view.stated_in] >= 0
        alone = rows[index.layout.column["is_fact"][rows]]
        self.facts = np.concatenate([view.stated[stated], alone])
        """The rows of the facts that the candidates state or are."""
        self.fact_candidate = candidate_of[np.concatenate([view.stated_in[stated], alone])]
        # A short answer matches whatever its question does, if the filters allow the question.
        question = index.layout.question[rows]
        answers = np.flatnonzero((question >= 0) & view.units[question])
        matched = np.concatenate([rows, self.facts, question[answers]])
        asked = index.layout.replies_to[rows]
        wanted = np.zeros_like(view.units)
        wanted[matched] = wanted[asked[asked >= 0]] = True
        self.cosines = parsed.beyond_chance(index.vectors.products(parsed.vector, wanted))
        """Cosines with the query, by row: of the candidates, their facts and their questions."""
        self.word_weights, closeness = _closest_words(found, matched)
        meaning, keywords = self.cosines[matched], found.keywords[matched].clip(0, 1)
        questions = slice(len(rows) + len(self.facts), None)
        for values in (meaning, keywords, closeness):
            values[..., answers] = np.maximum(values[..., answers], values[..., questions])
        words = self.word_weights @ closeness if len(closeness) else meaning
        scores = {"meaning": meaning, "keywords": keywords, "words": words}
        self.closeness = closeness[:, : len(rows)]
        self.scores = {name: each[: len(rows)] for name, each in scores.items()}
        self.fact_scores = {
            name: each[len(rows) : questions.start] for name, each in scores.items()
        }
        self.blend, self.fact_blend = _blend(self.scores), _blend(self.fact_scores)

    def best_of_facts(self, values: Scores) -> Scores:
        best = np.zeros(len(self.blend))
        np.maximum.at(best, self.fact_candidate, values)
        return best


def _blend(scores: dict[str, Scores]) -> Scores:
    return 0.35 * scores["meaning"] + 0.15 * scores["keywords"] + 0.5 * scores["words"]


def _closest_words(found: Candidates, rows: Rows) -> tuple[Scores, Scores]:
    """Each query word's weight, and its cosine with the closest word of each row."""
    index, parsed = found.index, found.parsed
    topical = [at for at, stem in enumerate(parsed.stems) if stem not in found.circumstances]
    size = bytes_per_word(index.width)
    # A row with no words gets a blank one, which is close to nothing.
    bits = [index.word_bits[row] or bytes(size) for row in rows.tolist()]
    starts = np.cumsum([0, *map(len, bits[:-1])]) // size
    theirs = np.frombuffer(b"".join(bits), np.uint8).reshape(-1, size)
    fewest = np.minimum.reduceat(differing_bits(parsed.bits[topical], theirs), starts, axis=1)
    weights = found.stem_rarity[topical] * np.exp(_CENTRALITY * parsed.centrality[topical])
    # The share of signs that differ estimates the angle between two vectors.
    cosines = np.cos(fewest * np.float32(np.pi / index.width))
    return weights / weights.sum(), parsed.beyond_chance(cosines)
