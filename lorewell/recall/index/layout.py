"""The structure of an index: each passage's turn and session, and the facts that it states."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lorewell.core.ingest.conversation import SESSION_GAP
from lorewell.recall.index.probes import PROBES
from lorewell.recall.index.traits import TRAITS
from lorewell.schemas.ports import Mask, Rows, Scores

COLUMNS = np.dtype(
    [
        ("present", "?"),
        ("id", "i8"),
        ("is_episode", "?"),
        ("is_fact", "?"),
        ("traits", "i8"),
        ("importance", "f4"),
        ("said", "f8"),
        ("misdated", "?"),
        ("day", "i4"),
        ("event", "i8"),
        ("serial", "i8"),  # The last number in the event's id, which orders turns of one instant.
        ("session", "i8"),  # Not above 0 if it has no id. No two projects share one.
        ("project", "i4"),  # Its number in the index, or 0 for none.
        *((name, "f4") for name in PROBES),
        ("bytes", "i4"),
        ("position", "i4"),
        ("by_user", "?"),
        ("by_person", "?"),  # A user's own turn, unlike a fact or a business event.
        ("speaker", "i4"),
        ("after_gap", "?"),
        (
            "spans",
            "i2",
        ),  # How many the tagger found, or -1 for a user's passage that it never read.
        ("live", "?"),
        ("holds_from", "f8"),
        ("holds_until", "f8"),
        ("overtaken_at", "f8"),
    ],
    align=True,
)
REACH = 2
"""How many turns to each side count as a turn's neighbours."""

# A short reply to a question depends on that question. A curt one depends on any turn before it.
_SHORT_BYTES, _CURT_BYTES = 25, 12
_LEANS_ABOVE = -2


class Layout:
    """Numbers the turns and sessions. A fact or a summary counts as one of each by itself."""

    def __init__(
        self, columns: NDArray[Any], stated: NDArray[np.int64], deleted: Sequence[tuple[int, float]]
    ) -> None:
        """`deleted` has the session and the time of each deleted passage."""
        self.column = {name: np.ascontiguousarray(columns[name]) for name in COLUMNS.names or ()}
        """One contiguous array for each column, which is several times faster to read."""
        self.is_summary = ~(self.column["is_episode"] | self.column["is_fact"])
        self._number_turns()
        self._pair_facts(stated)
        self._find_gaps(deleted)
        self._pair_exchanges()

    @cached_property
    def chronology(self) -> Rows:
        """Each row's place in time, across sessions."""
        return np.argsort(np.lexsort([self.place, self.column["said"], ~self.column["present"]]))

    @cached_property
    def probed(self) -> dict[str, Scores]:
        """The probes' log-odds. A short answer has its question's, where those are higher."""
        answers = np.flatnonzero(self.question >= 0)
        probed = {name: self.column[name].copy() for name in PROBES}
        for odds in (probed[name] for name in ("informs", "lasts", "changes", "instructs")):
            odds[answers] = np.maximum(odds[answers], odds[self.question[answers]])
        return probed

    @cached_property
    def overtaken(self) -> set[int]:
        """The facts that have an end, and the passages that state them."""
        ends = self.column["overtaken_at"] < np.inf
        return {*np.flatnonzero(ends).tolist(), *self.stated_in[ends[self.stated]].tolist()}

    def has(self, trait: str) -> Mask:
        marked: Mask = self.column["traits"] >> TRAITS.index(trait) & 1 > 0
        return marked

    def facts_in(self, passage: int) -> list[int]:
        return list(self.stated[self.stated_in == passage].tolist())

    def passages_of(self, fact: int) -> list[int]:
        """The rows of the passages that state this fact, oldest first."""
        rows = self.stated_in[self.stated == fact]
        return list(rows[np.argsort(self.chronology[rows])].tolist())

    def earlier_in_turn(self, row: int) -> list[int]:
        """The passages before this one in its turn, the nearest first."""
        first = self.place[self.first_row[self.turn[row]]]
        return list(self._order[first : self.place[row]][::-1].tolist())

    def turns_before(self, row: int) -> Iterator[int]:
        """The last passage of each earlier turn, the nearest first, as far back as a gap."""
        first = self.first_row[self.turn[row]]
        while not self.after_gap[first] and self.first_row[self.turn[first] - 1] >= 0:
            yield int(self._order[self.place[first] - 1])
            first = self.first_row[self.turn[first] - 1]

    def _number_turns(self) -> None:
        spoken = self.column["is_episode"] & self.column["present"]
        keys = ("id", "position", "event", "serial", "said", "session")
        self._order = order = np.lexsort([*(self.column[key] for key in keys), ~spoken])
        self.place = np.argsort(order)
        """Each row's position in conversation order: by session, then by time."""
        said, event, session = (self.column[key][order] for key in ("said", "event", "session"))
        silence = np.diff(said, prepend=0) >= SESSION_GAP.total_seconds()
        new_session = (np.diff(session, prepend=session[:1] - 1) != 0) | (silence & (session <= 0))
        new_session |= ~spoken[order]
        new_turn = new_session | (np.diff(event, prepend=-1) != 0)
        # Unused numbers between sessions, so that stepping to a neighbour never leaves one.
        self.turn, self.session = np.empty_like(order), np.empty_like(order)
        self.turn[order] = np.cumsum(new_turn + REACH * new_session)
        self.session[order] = np.cumsum(new_session) - 1
        self.turns = int(self.turn.max(initial=0)) + REACH + 1
        self.first_row = np.full(self.turns, -1)
        """The first row of each turn, or -1 for an unused turn number."""
        self.first_row[self.turn[order[new_turn]]] = order[new_turn]

    def _find_gaps(self, deleted: Sequence[tuple[int, float]]) -> None:
        column = self.column
        self.after_gap: Mask = column["after_gap"].copy()
        """For each row, whether the turn before it was erased or deleted."""
        if deleted:
            spoken = self._order[: np.count_nonzero(column["is_episode"] & column["present"])]
            # Complex numbers sort by their real part first.
            places = column["session"][spoken] + 1j * column["said"][spoken]
            gaps = np.array([complex(*each) for each in deleted])
            following = np.searchsorted(places, gaps, side="right")
            gaps, following = gaps[following < len(spoken)], following[following < len(spoken)]
            turns = self.turn[spoken[following[places[following].real == gaps.real]]]
            self.after_gap |= np.isin(self.turn, turns)

    def _pair_exchanges(self) -> None:
        column, before = self.column, self._order[self.place - 1]
        same_voice = [column[name][before] == column[name] for name in ("by_user", "speaker")]
        replies = (self.turn[before] == self.turn - 1) & ~np.logical_and(*same_voice)
        self.replies_to = np.where(replies & ~self.after_gap, before, -1)
        """For a turn's first passage, the other speaker's passage just before it, or -1."""
        leans = (column["bytes"] <= _SHORT_BYTES) | (column["leans"] > _LEANS_ABOVE)
        curt = (column["bytes"] <= _CURT_BYTES) & ~self.has("asks") & ~self.has("first_person")
        answers = column["by_person"] & ((leans & self.has("asks")[before]) | curt)
        self.question = np.where(answers, self.replies_to, -1)
        """For a short answer, the passage that asked for it, or -1."""

    def _pair_facts(self, stated: NDArray[np.int64]) -> None:
        ids, present = self.column["id"], self.column["present"]
        passages = np.flatnonzero(self.column["is_episode"] & present)
        passages = passages[np.argsort(ids[passages])]
        stated = stated[present[stated[:, 0]] & np.isin(stated[:, 1], ids[passages])]
        homes = passages[np.searchsorted(ids[passages], stated[:, 1])]
        by_home = np.lexsort([ids[stated[:, 0]], homes])
        self.stated, self.stated_in = stated[by_home, 0], homes[by_home]
        """Pairs of a fact and a passage that states it."""
        self.is_statement = present & self.column["by_user"] & ~self.is_summary
        """People's own passages, and the facts that have none, such as those added by hand."""
        self.is_statement[self.stated] = False
