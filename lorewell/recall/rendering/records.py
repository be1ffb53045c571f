"""Pairs the product's keyed facts with what was said against them, so that both are shown."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lorewell.core.language.text import terms
from lorewell.core.memory.keyed import label
from lorewell.core.memory.mentions import Bearing, Matter
from lorewell.infra.embeddings.encoders import beyond_chance
from lorewell.recall.index.search_entries import code
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.retrieval.filters import Visible
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.memory.memories import Fact, Memory

_MAX_READ = 200
"""Of the passages that share a word with a key or its values, how many of the latest are read."""
_MAX_SHOWN = 2
_NEAREST, _ALIKE = 3, 0.4
"""So many passages may differ by their meaning alone, as "I use an iPhone" does for `device`."""


class Records:
    """The keyed facts as they stand at the query's moment. Use it only while the index is open."""

    def __init__(
        self, index: UserIndex, view: Visible, unrelated: float, schema: Schema | None
    ) -> None:
        self._index, self._layout, self._unrelated = index, index.layout, unrelated
        column = self._layout.column
        self._spoken = view.shown & column["is_episode"] & column["by_user"]
        self._against: dict[str, list[int]] = {}
        self._records: defaultdict[int, list[Fact]] = defaultdict(list)
        for record, matter in self._latest(view, schema):
            bearings = self._bearings(record, matter)
            self._against[record.id] = _worth_showing(bearings)
            for row in (row for row, it in bearings.items() if it > Bearing.AGREES):
                self._records[row].append(record)

    def said_against(self, fact: Fact) -> list[int]:
        """The rows of the passages to show with a fact, for a record and what differs from it."""
        if fact.keyed:
            return self._against.get(fact.id, [])
        return [row for row in self._rows_of(fact) if row in self._records][-1:]

    def beside(self, memory: Memory) -> list[Fact]:
        """The records from which a passage, or the fact that it states, may differ."""
        rows = self._rows_of(memory) if self._records else []
        return [*{each.id: each for row in rows for each in self._records.get(row, ())}.values()]

    def _rows_of(self, memory: Memory) -> list[int]:
        if (row := self._index.row_of.get(memory.id)) is None:
            return []
        return self._layout.passages_of(row) if memory.kind == "fact" else [row]

    def _latest(self, view: Visible, schema: Schema | None) -> Iterator[tuple[Fact, Matter]]:
        """For each key, the fact that holds, or else the last that did."""
        by_key: defaultdict[str, list[Fact]] = defaultdict(list)
        for row in self._index.keyed_rows:
            fact = self._index.memories[row]
            if (
                view.holding[row] or (view.outdated[row] and view.said[row])
            ) and fact.kind == "fact":
                by_key[fact.slots[0]].append(fact)
        for facts in by_key.values():
            holding = [fact for fact in facts if view.holding[self._index.row_of[fact.id]]]
            record = max(holding or facts, key=lambda fact: fact.valid_from)
            value = record.object if holding else None
            former = frozenset(fact.object for fact in facts)
            # Under `as_of`, a record that holds may have an end that was then still to come.
            shown = record.model_copy(update={"valid_to": None}) if holding else record
            declared = schema.named(record.predicate) if schema else None
            yield (
                shown,
                Matter(record.predicate, value, former, declared.values if declared else ()),
            )

    def _bearings(self, record: Fact, matter: Matter) -> dict[int, Bearing]:
        """Of the passages that may speak of it, oldest first."""
        index, layout = self._index, self._layout
        hinted = dict.fromkeys(self._alike(record), Bearing.MAY_DIFFER)
        hinted |= dict.fromkeys(self._stating(record, matter), Bearing.DIFFERS)
        worded = np.zeros_like(self._spoken)
        if matter.cues:
            hits = index.keywords.find([*map(code, matter.cues)], layout.column["present"])
            worded[hits.row] = True
        worded |= (layout.question >= 0) & worded[layout.question]
        by_time = layout.chronology.__getitem__
        rows = sorted(np.flatnonzero(worded & self._spoken).tolist(), key=by_time)[-_MAX_READ:]
        return {
            row: self._bearing(row, matter, hinted.get(row, Bearing.NONE))
            for row in sorted({*rows, *hinted}, key=by_time)
            if _is_comparable(index.memories[row], record)
        }

    def _bearing(self, row: int, matter: Matter, hint: Bearing) -> Bearing:
        index, asked = self._index, int(self._layout.question[row])
        if (reading := (matter, row, asked, hint)) not in index.bearings:
            question = index.memories[asked].text if asked >= 0 else ""
            index.bearings[reading] = matter.bearing(index.memories[row].text, question, hint)
        return index.bearings[reading]

    def _alike(self, record: Fact) -> list[int]:
        """Statements that are close in meaning. One with the key's word is judged by its words."""
        index, layout = self._index, self._layout
        among = self._spoken & layout.has("first_person") & ~layout.has("asks")
        [vector] = index.vectors.of(np.array([index.row_of[record.id]]))
        rows = index.vectors.nearest(vector, _NEAREST, among)
        close = beyond_chance(index.vectors.of(rows) @ vector, self._unrelated) >= _ALIKE
        own = {code(term) for term in terms(f"{label(record.predicate)} {record.object}")}
        return [row for row in rows[close].tolist() if own.isdisjoint(index.keywords.codes_in(row))]

    def _stating(self, record: Fact, matter: Matter) -> Iterator[int]:
        """The passages in which the extractor read a value for the key."""
        for predicate, rows in self._index.rows_by_predicate.items():
            for row in rows if matter.is_filled_by(predicate) else ():
                fact = self._index.memories[row]
                if fact.kind == "fact" and fact.subject == record.subject:
                    yield from (it for it in self._layout.passages_of(row) if self._spoken[it])


def _is_comparable(said: Memory, record: Fact) -> bool:
    is_own = said.kind == "episode" and not said.overheard
    return is_own and record.project in (None, said.project)


def _worth_showing(bearings: dict[int, Bearing]) -> list[int]:
    """The latest that differ, unless the user has agreed since. Of the doubtful, only one."""
    rows = list(bearings)
    agreed = max((at for at, row in enumerate(rows) if bearings[row] == Bearing.AGREES), default=-1)
    sure, doubtful = (
        [row for row in rows[agreed + 1 :] if bearings[row] == level]
        for level in (Bearing.DIFFERS, Bearing.MAY_DIFFER)
    )
    return sure[-_MAX_SHOWN:] or doubtful[-1:]
