"""Gathers a few hundred candidates for a query, by vector, keyword, date, graph and WordNet."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lorewell.recall.index.search_entries import code, phrase_terms
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.retrieval import knowledge
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.retrieval.graph import walk
from lorewell.recall.retrieval.parsed_query import ParsedQuery
from lorewell.schemas.ports import Mask, Rows, Scores

DEPTH = 100
_FEW = 20
_IDENTIFIER = re.compile(r"(?=\w{3})(?!(?:19|20)\d\ds?$|\d{1,2}[a-z]{1,3}$|\d{1,2}00+$)\w*\d\w*$")
"""Such as 10442 or QX7, but no year, round number, "7am" or "21st"."""
_LASTING, _MAX_LASTING = 60, 2_000
_HARDLY_LASTS = -3
_DAYS_LATE = 10
"""For how many days after a period a turn may still be reporting on it."""


class Candidates:
    """The rows that any of the searches finds. A fact that is found brings in its passages."""

    def __init__(self, index: UserIndex, view: Visible, parsed: ParsedQuery, k: int) -> None:
        self.index, self.view, self.parsed = index, view, parsed
        names = {number: set(phrase_terms(name)) for name, number in index.speakers.items()}
        self.speaker_terms = set[str]().union(*names.values())
        self.named_speakers = [n for n, name in names.items() if not name.isdisjoint(parsed.terms)]
        # Speakers and dates have their own signals, so they are no part of the topic.
        self.circumstances = self.speaker_terms | parsed.date_terms
        self.subject_matter = [term for term in parsed.terms if term not in self.circumstances]
        self.topic = self.subject_matter or parsed.terms
        self.identifiers = [term for term in self.subject_matter if _IDENTIFIER.match(term)]
        groups = self._groups(max(DEPTH, 2 * min(k, len(view.units))))
        nearest = [index.vectors.nearest(parsed.vector, depth, among) for among, depth in groups]
        self.steps = walk(index, parsed, groups[0][0], self.speaker_terms)
        self.hops = np.zeros(len(view.units))
        """For each row, the number of hops by which the graph walk reached it, or 0."""
        self.hops[[step.row for step in self.steps]] = [len(step.path) for step in self.steps]
        self._search_terms()
        by_keywords = [best_rows(self.keywords, among, depth) for among, depth in groups]
        found = {
            "vector": np.concatenate(nearest),
            "keywords": np.concatenate(by_keywords),
            "lasting": self._lasting(groups[0][0]),
            "date": best_rows(self.dated * (1 + self.keywords), view.units, DEPTH // 2),
            "graph": np.flatnonzero(self.hops),
            "knowledge": best_rows(self.broader + self.narrower, groups[0][0], 2 * _FEW),
        }
        self.found_by = {path: self._with_passages(rows) for path, rows in found.items()}
        leaders = np.concatenate([nearest[0][:_FEW], by_keywords[0][:_FEW]])
        self.found_by["neighbour"] = self._neighbours(self._with_passages(leaders))
        self.found_by["answer"] = self._answers(np.logical_or.reduce(list(self.found_by.values())))
        rows = np.flatnonzero(np.logical_or.reduce(list(self.found_by.values())))
        # In conversation order, so that ties do not depend on the order in which rows arrived.
        self.rows: Rows = rows[np.argsort(index.layout.place[rows])]

    @cached_property
    def dated(self) -> Scores:
        """1 for rows said in the query's period or mentioning it, and less for those near it."""
        day, (row, first, last) = self.index.layout.column["day"], self.index.periods.T
        scores = np.zeros(len(day))
        for period in self.parsed.periods:
            start, end = period.first.toordinal(), period.last.toordinal()
            near = 1 - np.maximum(day - end, 3 * (start - day)).clip(0) / _DAYS_LATE
            np.maximum(scores, near, out=scores)
            scores[row[(first <= end) & (last >= start) & (last - first <= end - start + 31)]] = 1
        return scores

    def walks_to(self, row: int) -> list[str]:
        """The ways through the graph that end at this row, or at a fact that it states."""
        own = {row, *self.view.stated[self.view.stated_in == row].tolist()}
        return [*{" > ".join(path): 0 for end, path in self.steps if end in own and path[1:]}]

    def _groups(self, depth: int) -> list[tuple[Mask, int]]:
        """Masks to search separately, each with its depth.

        This keeps long replies and outdated rows from crowding out the user's current words.
        """
        view, column = self.view, self.index.layout.column
        aside = view.searched & view.outdated
        own = view.searched & column["by_user"] & ~aside
        rest = [view.searched & ~column["by_user"], aside]
        return [(own, depth), *((among, depth // 3) for among in rest if among.any())]

    def _lasting(self, own: Mask) -> Rows:
        """Lasting statements and instructions, which can matter to a query unlike them."""
        probed = self.index.layout.probed
        odds = np.maximum(probed["lasts"], probed["instructs"])
        likely = np.zeros_like(own)
        likely[best_rows(odds - _HARDLY_LASTS, own, _MAX_LASTING)] = True
        cosines = self.parsed.beyond_chance(self.index.vectors.products(self.parsed.vector, likely))
        return best_rows(cosines + 1 - 0.1 * np.logaddexp(0, -odds), likely, _LASTING)

    def _answers(self, found: Mask) -> Mask:
        question = self.index.layout.question
        return self._with_passages(np.flatnonzero((question >= 0) & found[question]))

    def _search_terms(self) -> None:
        topic = [code(term) for term in self.topic]
        above = [knowledge.broader(term) for term in self.topic]
        below = [knowledge.narrower(term) for term in self.topic]
        stems = [code(stem) for stem in self.parsed.stems]
        sought = np.concatenate([np.array(topic + stems, np.uint32), *above, *below])
        self.hits = hits = self.index.keywords.find(sought, self.view.searched, self.view.outdated)
        rarity = hits.rarity_of(topic)
        self.on_topic = np.isin(hits.codes, topic)
        self.stem_rarity = hits.rarity_of(stems)
        self.keywords = hits.scores(topic, rarity / rarity.sum())
        self.broader, self.narrower = (self._related(each, rarity) for each in (above, below))

    def _related(self, relatives: list[NDArray[np.uint32]], rarity: Scores) -> Scores:
        """A related term counts for more when both it and the query's term are rare."""
        codes = np.concatenate([np.empty(0, np.uint32), *relatives])
        weights = np.repeat(rarity, [len(each) for each in relatives]) * self.hits.rarity_of(codes)
        return self.hits.scores(codes, weights / self.hits.rarest**2).clip(0, 1.5)

    def _with_passages(self, rows: Rows) -> Mask:
        found: Mask = np.zeros_like(self.view.units)
        found[rows] = True
        found[self.view.stated_in[found[self.view.stated]]] = True
        found[~self.view.units] = False
        return found

    def _neighbours(self, leaders: Mask) -> Mask:
        layout = self.index.layout
        rows = layout.first_row[np.add.outer(layout.turn[leaders], [-2, -1, 1, 2])]
        return self._with_passages(rows[rows >= 0])


def best_rows(scores: Scores, among: Mask, count: int) -> Rows:
    """The best first."""
    rows = np.flatnonzero((scores > 0) & among)
    if len(rows) > count:
        rows = rows[np.argpartition(-scores[rows], count)[:count]]
    return rows[np.argsort(-scores[rows])]
