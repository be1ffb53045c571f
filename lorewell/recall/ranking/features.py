"""The ranker's input: the named signals that are computed for each candidate."""

from collections.abc import Iterator

import numpy as np

from lorewell.recall.index.probes import chance
from lorewell.recall.ranking.matching import Matching
from lorewell.recall.ranking.network import Features
from lorewell.recall.retrieval.candidates import Candidates
from lorewell.schemas.memory.statement import SURE
from lorewell.schemas.ports import Mask, Rows, Scores

Named = Iterator[tuple[str, Scores | Mask | float]]

_SHARPNESS = {"meaning": 8, "keywords": 5, "words": 10, "blend": 12}
"""How fast a score's heat, its closeness to the best score, falls from 1 towards 0."""
_NEIGHBOURS = {"2_before": -2, "before": -1, "after": 1, "2_after": 2}
_PROBES = ("informs", "lasts", "changes", "instructs", "foreign")
_TRAITS = ("asks", "first_person", "liking", "aversion", "denial")
_ASKS = (
    "when",
    "amount",
    "list",
    "advice",
    "whether",
    "past",
    "own",
    "reply",
    "overview",
    "sequence",
)


def features_of(found: Candidates, matching: Matching) -> Features:
    signals = _Signals(found, matching)
    named = {
        f"{group.__name__}.{name}": value
        for group in (
            signals.match,
            signals.words,
            signals.worth,
            signals.facts,
            signals.neighbours,
            signals.who,
            signals.time,
            signals.graph,
            signals.knowledge,
            signals.manner,
            signals.query,
        )
        for name, value in group()
    }
    return Features.of(named, len(found.rows))


class _Signals:
    """Each public method yields a group of signals, and its name is their prefix."""

    def __init__(self, found: Candidates, matching: Matching) -> None:
        self._found, self._matching, self._query = found, matching, found.parsed
        self._layout = layout = found.index.layout
        self._rows = rows = found.rows
        self._turn = layout.turn[rows]
        # Outdated rows are ignored in finding the best scores, however well they match.
        current = ~found.view.outdated[rows]
        self._current = current if current.any() else ~current
        self._scores = matching.scores | {"blend": matching.blend}
        self._best = {name: float(s[self._current].max()) for name, s in self._scores.items()}
        self._heat = {name: self._heat_of(name, s) for name, s in self._scores.items()}
        self._turn_heat = {
            name: _max_by_group(heat, self._turn, layout.turns) for name, heat in self._heat.items()
        }

    def match(self) -> Named:
        """How well the candidate's text matches: absolutely, and relative to the others."""
        for name, scores in self._matching.scores.items():
            yield name, scores
            yield f"{name}_heat", self._heat[name]
        blend = self._matching.blend
        yield "rank", _log_rank(blend, self._current)
        yield "rank_among_own", _log_rank(blend, self._current & self._column("by_user"))
        yield "turn_heat", self._turn_heat["blend"][self._turn]

    def words(self) -> Named:
        """How closely it matches each of the query's words, relative to the other candidates."""
        closeness, weights = self._matching.closeness, self._matching.word_weights
        if not len(weights):
            closeness, weights = np.zeros((1, len(self._rows))), np.ones(1)
        current = self._current
        ceiling = closeness[:, current].max(axis=1, keepdims=True)
        unrivalled = np.exp(8 * np.minimum(closeness - ceiling, 0))
        yield "unrivalled", weights @ unrivalled
        rivals = np.sqrt(unrivalled[:, current].sum(axis=1, keepdims=True))
        yield "singled_out", weights @ (unrivalled * ceiling / rivals)
        lead = closeness - closeness[:, current].mean(axis=1, keepdims=True)
        lead /= np.sqrt((lead[:, current] ** 2).mean(axis=1, keepdims=True)) + 0.02
        lead = lead.clip(max=6)
        yield "lead", weights @ lead
        lead.sort(axis=0)
        yield "least_lead", lead[0]
        yield "greatest_leads", lead[-2:].mean(axis=0)

    def worth(self) -> Named:
        """The probes' scores for the candidate, such as whether it states something lasting."""
        layout, own = self._layout, self._column("by_user")
        for name in _PROBES:
            yield name, np.where(own, layout.probed[name][self._rows], -6).clip(-6, 6)
        yield "is_answer", layout.question[self._rows] >= 0
        yield "other_language", own * abs(chance(self._column("foreign")) - self._query.foreign)
        lasting = np.log(own * chance(layout.probed["lasts"][self._rows]) + 1e-3)
        merit = self._matching.blend + 0.05 * lasting
        yield "lasts_behind", merit.max() - merit
        yield "lasts_rank", _log_rank(merit, self._current)

    def facts(self) -> Named:
        """How well the facts that the candidate states match the query."""
        matching, memories = self._matching, self._found.index.memories
        facts = [memories[row] for row in matching.facts.tolist()]
        categories = np.array([fact.category for fact in facts], str)
        # That a passage lets some detail slip says little of its worth.
        counts = np.array([fact.confidence >= SURE for fact in facts], bool)
        counts |= np.isin(categories, ["preference", "health"])
        for name, scores in matching.fact_scores.items():
            yield name, matching.best_of_facts(scores * counts)
        heat = self._heat_of("blend", matching.fact_blend)
        yield "heat", matching.best_of_facts(heat * counts)
        stated = np.bincount(matching.fact_candidate, counts, minlength=len(self._rows))
        yield "count", np.log1p(stated)
        for category in ("preference", "instruction"):
            yield category, matching.best_of_facts((categories == category) * 1.0)
        yield "stands_alone", self._column("is_fact")

    def neighbours(self) -> Named:
        """How well the nearby turns match: often a question does, while its answer does not."""
        heat, asks = self._turn_heat, self._layout.has("asks") & self._found.view.units
        for side, step in _NEIGHBOURS.items():
            yield f"blend_{side}", heat["blend"][self._turn + step]
        for side, step in (("before", -1), ("after", 1)):
            row = self._layout.first_row[self._turn + step]
            for name in ("meaning", "words"):
                yield f"{name}_{side}", heat[name][self._turn + step]
            yield f"question_{side}", (question := (row >= 0) & asks[row])
            yield f"matching_question_{side}", question * heat["blend"][self._turn + step]
        # The query's words may be spread over an exchange.
        turns, starts, turn_at = np.unique(self._turn, return_index=True, return_inverse=True)
        by_turn = np.maximum.reduceat(self._matching.closeness, starts, axis=1)
        covered = by_turn
        for side, step in (("before", -1), ("after", 1)):
            at = np.searchsorted(turns, turns + step).clip(max=len(turns) - 1)
            covered = np.maximum(covered, by_turn[:, at] * (turns[at] == turns + step))
            together = (self._matching.word_weights @ covered)[turn_at]
            yield f"words_with_{side}", together - self._best["words"]

    def who(self) -> Named:
        named = np.isin(self._column("speaker"), self._found.named_speakers)
        yield "user", self._column("by_user")
        yield "named_speaker", named
        yield (
            "other_speaker",
            ~named & bool(self._found.named_speakers) & (self._column("speaker") >= 0),
        )

    def time(self) -> Named:
        yield "in_period", self._found.dated[self._rows]
        said, heat = (
            self._column("said"),
            self._heat["blend"] * self._column("by_user") * self._current,
        )
        order = np.argsort(said, kind="stable")
        earlier, later = np.empty_like(heat), np.empty_like(heat)
        earlier[order] = np.maximum.accumulate(np.append(0, heat[order][:-1]))
        later[order[::-1]] = np.maximum.accumulate(np.append(0, heat[order][:0:-1]))
        yield "best_earlier", earlier
        yield "best_later", later
        yield "first_mention", self._first_mentions(np.zeros_like(self._layout.session))
        yield "first_mention_in_session", self._first_mentions(self._layout.session)
        names_date = np.zeros(len(self._found.dated), np.bool_)
        names_date[self._found.index.periods[:, 0]] = True
        yield "names_date", names_date[self._rows]

    def graph(self) -> Named:
        yield "names_anchor", self._own_or_facts(self._found.hops == 1)
        yield "linked", self._own_or_facts(self._found.hops > 1)

    def knowledge(self) -> Named:
        yield "broader", self._own_or_facts(self._found.broader)
        yield "narrower", self._own_or_facts(self._found.narrower)

    def manner(self) -> Named:
        for trait in _TRAITS:
            yield trait, self._layout.has(trait)[self._rows]
        yield "length", np.log1p(self._found.index.keywords.lengths[self._rows])

    def query(self) -> Named:
        """Properties of the query itself, by which the network weighs the other signals."""
        for name in _ASKS:
            yield name, name in self._query.asks
        yield "names_period", bool(self._query.periods)
        yield "length", np.log1p(len(self._found.topic))
        yield "best_meaning", self._best["meaning"]
        yield "foreign", self._query.foreign

    def _column(self, name: str) -> Scores:
        column: Scores = self._layout.column[name][self._rows]
        return column

    def _first_mentions(self, group: Rows) -> Scores:
        """The summed rarity of the topic's terms that each row is first in its group to say."""
        hits, column = self._found.hits, self._layout.column
        own = self._found.on_topic[hits.term] & (column["is_episode"] & column["by_user"])[hits.row]
        term, row = hits.term[own], hits.row[own]
        order = np.lexsort([self._layout.place[row], column["said"][row]])
        _, first = np.unique((group[row] * len(hits.codes) + term)[order], return_index=True)
        term, row = term[order[first]], row[order[first]]
        return np.bincount(row, hits.rarity[term] / hits.rarest, hits.rows)[self._rows]

    def _own_or_facts(self, scores: Scores) -> Scores:
        of_facts = self._matching.best_of_facts(scores[self._matching.facts])
        return np.maximum(scores[self._rows], of_facts)

    def _heat_of(self, name: str, scores: Scores) -> Scores:
        """A score's heat: 1 for the best score, falling exponentially towards 0 below it."""
        behind = np.minimum(scores - self._best[name], 0)
        return np.where(scores > 0, np.exp(_SHARPNESS[name] * behind), 0)


def _max_by_group(values: Scores, groups: Scores, count: int) -> Scores:
    most = np.zeros(count)
    np.maximum.at(most, groups, values)
    return most


def _log_rank(scores: Scores, among: Mask) -> Scores:
    rivals = np.sort(scores[among])
    return np.log1p(len(rivals) - np.searchsorted(rivals, scores, side="right"))
