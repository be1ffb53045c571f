"""Finds the later turns that may update a memory, by learned links and by superseding facts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from lorewell.recall.index.links import later_by_row
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.ports import Mask

MAX_LATER = 3
_MAX_STEPS = 3
_RESULT_WITHIN_TURNS = 4
_ALWAYS = 0.3
"""A link of this chance is always followed: a needless line costs less than a missed update."""
_WORTH_A_BYTE = 3e-5
"""A less likely link is followed if its chance times the match's score is this much a byte."""
_BRIEF_BYTES = 40


class LaterTurns:
    def __init__(self, index: UserIndex, visible: Mask, unrelated: float) -> None:
        self._index, self._layout, self._visible = index, index.layout, visible
        self._linked = later_by_row(index, unrelated)

    def of(self, rows: Sequence[int], score: float) -> list[int]:
        """The later turns of these rows, oldest first. Of many, the surest and the latest.

        The higher the match's score, the less likely a link may be and still be followed.
        """
        sure = list(self._following(rows))
        chosen = [*sure[: MAX_LATER - 1], *self._by_time(sure[MAX_LATER - 1 :])[-1:]]
        for row in self._doubtful(rows, score):
            if len(chosen) < MAX_LATER and row not in (*rows, *sure, *chosen):
                chosen += [row, *self._by_time(self._following([row]))[-1:]]
        return self._by_time(set(chosen))

    def with_sequel(self, rows: Sequence[int]) -> list[int]:
        """For a space's note: its sure later turns, and the very next note if that is brief.

        "Resolved." shares no word with its outage, and the links were learnt from people's lives.
        """
        column, chronology = self._layout.column, self._layout.chronology
        last = self._by_time(rows)[-1]
        after = column["present"] & column["is_episode"] & (chronology > chronology[last])
        following = (after & (column["project"] == column["project"][last])).nonzero()[0]
        sequel = [
            row
            for row in following[chronology[following].argsort()[:1]].tolist()
            if self._visible[row] and not column["after_gap"][row]
            if column["bytes"][row] <= _BRIEF_BYTES
        ]
        return self._by_time({*self.of(rows, 0), *sequel})

    def _following(self, start: Sequence[int]) -> Iterator[int]:
        """The rows that sure links lead to from these, the nearest and surest first."""
        seen, frontier = set(start), start
        for _ in range(_MAX_STEPS):
            found = (each for row in frontier for each in self._next(row))
            frontier = [row for row in dict.fromkeys(found) if row not in seen]
            seen.update(frontier)
            yield from frontier

    def _next(self, row: int) -> list[int]:
        linked = (each for each, chance in self._links_of(row) if chance >= _ALWAYS)
        return [*self._replacing(row), *self._next_result(row), *linked]

    def _next_result(self, row: int) -> list[int]:
        """After a tool's result, the next one of its session: how a failure was put right."""
        layout, memories = self._layout, self._index.memories
        if not _is_result(memories[row]):
            return []
        following = layout.first_row[layout.turn[row] + 1 :][:_RESULT_WITHIN_TURNS].tolist()
        in_session = takewhile(lambda each: each >= 0, following)
        return [it for it in in_session if self._visible[it] and _is_result(memories[it])][:1]

    def _doubtful(self, rows: Sequence[int], score: float) -> Iterator[int]:
        size = self._layout.column["bytes"]
        links = (link for row in rows for link in self._links_of(row))
        return (row for row, chance in links if chance * score >= _WORTH_A_BYTE * size[row])

    def _links_of(self, row: int) -> list[tuple[int, float]]:
        return [link for link in self._linked.get(row, ()) if self._visible[link[0]]]

    def _replacing(self, row: int) -> Iterator[int]:
        """For each superseded fact of this row, the row that states its last visible successor."""
        layout = self._layout
        for stated in (row, *layout.facts_in(row)) if row in layout.overtaken else ():
            for successor in reversed(self._index.successors(stated)):
                forms = [successor, *layout.passages_of(successor)]
                if shown := [each for each in forms if self._visible[each]]:
                    yield shown[-1]
                    break

    def _by_time(self, rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=self._layout.chronology.__getitem__)


def _is_result(memory: Memory) -> bool:
    return memory.kind == "episode" and memory.role == "tool"
