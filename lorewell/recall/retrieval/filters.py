"""A query's filters (time, kind, agent and session) as masks over an index's rows.

They apply before any top-k cut, so rows that are filtered out cannot crowd out a match.
"""

from datetime import datetime

from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.memory.memories import Memory, Status
from lorewell.schemas.recall.search import Query


class Visible:
    def __init__(self, index: UserIndex, query: Query, now: datetime) -> None:
        layout, column = index.layout, index.layout.column
        self._row_of = index.row_of
        self.moment = query.as_of or now
        instant = self.moment.timestamp()
        present = index.in_scope(query)
        said = present
        if query.as_of:
            said = present & (column["said"] <= instant) & ~column["misdated"]
        self.said = said
        """The rows that had been said by the query's moment."""
        begun = column["holds_from"] <= instant if query.as_of else column["is_fact"]
        wanted = query.kinds if query.kinds is not None else {"episode", "fact", "summary"}

        self.holding = present & (begun if query.as_of else column["live"])
        self.holding &= column["holds_until"] > instant
        """The facts that are true at the query's moment."""
        self.facts = (present & begun if query.history else self.holding) & ("fact" in wanted)
        """The facts that may be shown."""
        passages = said & column["is_episode"] & ("episode" in wanted)
        summaries = said & layout.is_summary & ("summary" in wanted)

        linked = passages[layout.stated_in] & (present & begun)[layout.stated]
        self.stated, self.stated_in = layout.stated[linked], layout.stated_in[linked]
        """Pairs of a fact, current or not, and a passage that can be found through it."""
        self.units = passages | summaries | self.facts
        self.units[self.stated] = False
        """What is ranked: passages, summaries, and the facts that no visible passage states."""
        self.shown = self.units | (self.facts & said)
        """The rows that may be shown as a later turn of another."""
        self.searched = self.units.copy()
        self.searched[self.stated] = True

        self.outdated = present & (column["overtaken_at"] <= instant)
        """Facts that have since been replaced or have run out, and the passages that state them."""
        self.outdated[layout.stated_in[self.outdated[layout.stated]]] = True

    def status_of(self, memory: Memory) -> Status:
        row_of = self._row_of
        if memory.kind == "fact":
            if self.holding[row_of[memory.id]]:
                return "disputed" if memory.status == "disputed" else "active"
            return "superseded" if memory.status == "superseded" else "archived"
        parts = [memory.id] if memory.kind == "episode" else memory.made_from
        outdated = any(self.outdated[row_of[part]] for part in parts if part in row_of)
        return "superseded" if outdated else "active"
