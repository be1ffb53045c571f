"""A query's filters as masks over an index's rows.

They apply before any top-k cut, so rows that are filtered out cannot crowd out a match.
"""

from collections import defaultdict
from datetime import datetime

import numpy as np

from lorewell.core.memory.filtering import Filter
from lorewell.recall.index.user_index import UserIndex
from lorewell.schemas.memory.memories import Memory, Status
from lorewell.schemas.ports import Mask
from lorewell.schemas.recall.search import Query
from lorewell.schemas.recall.where import Condition


def rows_in_scope(index: UserIndex, query: Query) -> Mask:
    """The rows that a query may see: those of its agent, session and project that meet its `where`.

    Whatever is shown, counted or followed must be among them. `Visible` narrows them further, by
    time and kind.
    """
    column = index.layout.column
    rows: Mask = column["present"].copy()
    for tag, name in (("agent", query.agent_id), ("session", query.session_id)):
        if name is not None:
            rows &= index.tagged(tag, name)
    if query.project is not None:
        rows &= np.isin(column["project"], [0, index.projects.get(query.project, 0)])
    if query.where:
        if query.where not in index.filtered:
            index.filtered = {query.where: _meeting(query.where, index)}
        rows &= index.filtered[query.where]
    if query.among is not None:
        named = [index.row_of[name] for name in query.among & index.row_of.keys()]
        rows &= np.isin(np.arange(len(rows)), named)
    return rows


def _meeting(conditions: tuple[Condition, ...], index: UserIndex) -> Mask:
    """A passage has its facts' categories. A summary passes only if all that it retells does."""
    layout, wanted = index.layout, Filter(conditions, index.labels)
    categories: defaultdict[int, list[str]] = defaultdict(list)
    for fact, passage in np.column_stack([layout.stated, layout.stated_in]).tolist():
        if (memory := index.memories[fact]).kind == "fact":
            categories[passage].append(memory.category)

    def passes(memory_id: str) -> bool:
        if (memory := index.get(memory_id)) is None:
            return False
        if memory.kind == "summary":
            return all(map(passes, memory.made_from))
        own = [memory.category] if memory.kind == "fact" else categories[index.row_of[memory_id]]
        return wanted.passes_categories(own) and wanted.passes_events(memory.sources)

    rows = np.zeros(len(index.memories), bool)
    rows[[row for memory_id, row in index.row_of.items() if passes(memory_id)]] = True
    return rows


class Visible:
    """The rows in a query's scope, by the part that each may play at the query's moment."""

    def __init__(self, index: UserIndex, query: Query, now: datetime) -> None:
        layout, column = index.layout, index.layout.column
        self._row_of = index.row_of
        self.moment = query.as_of or now
        instant = self.moment.timestamp()
        present = rows_in_scope(index, query)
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

        self.outdated = column["present"] & (column["overtaken_at"] <= instant)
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
