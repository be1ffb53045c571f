"""Turns ranked matches into recalled items, each with the later turns that may update it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

import numpy as np

from lorewell.core.memory import disputes
from lorewell.core.memory.filtering import Filter
from lorewell.core.nightly import outlines
from lorewell.core.prompt.story import Count, size_of
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.rendering.exchanges import in_context
from lorewell.recall.rendering.later_turns import LaterTurns
from lorewell.recall.rendering.lines import line
from lorewell.recall.rendering.matches import Match
from lorewell.recall.rendering.records import Records
from lorewell.recall.retrieval.filters import Visible
from lorewell.recall.rollups.rollups import RolledUp
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.memory.memories import Fact, Memory, Question
from lorewell.schemas.memory.statement import SURE
from lorewell.schemas.recall.prompt import StandingFact
from lorewell.schemas.recall.search import Query, RecalledItem, fingerprint

_MAX_MISFITS = 20
"""After this many lines in a row that were too long, the room is taken to be full."""
_BEST_FEW, _EVIDENCE_SCORE = 3, 0.1
_MAX_UNSURE = 3
"""Instructions never fade, so misread ones would pile up. Older unsure ones are only recalled."""
_STANDING_SCORE = 0.01
"""The score assumed for an instruction or profile fact. It must not vary with the query."""


class ItemBuilder:
    """Builds the items for one query. Use it only while the user's index is open."""

    def __init__(
        self,
        index: UserIndex,
        query: Query,
        now: datetime,
        encoders: Encoders,
        count: Count,
        schema: Schema | None,
    ) -> None:
        self._index, self._query, self._encoders, self._count = index, query, encoders, count
        self._schema = schema
        self._view = Visible(index, query, now)
        self._filter = Filter(query.where, index.labels)
        scope = index.user_state.scope
        self._space = scope.user_id if scope.is_space else None
        self.today = self._view.moment.date()
        self.match_of: dict[str, Match] = {}
        """The match from which each item was made, by the item's id."""

    def fitting(self, matches: Iterable[Match], room: float, longest: float) -> Iterator[Match]:
        """The matches that fit the room. A passage that is too long is replaced by its fact.

        If that is too long as well, the match is skipped.
        """
        taken: set[str] = set()
        misfits = 0
        for match in matches:
            for form in match.forms():
                is_free = self._is_in_view(form)
                size = 0 if is_free else size_of([self._line(form)], self._count)
                if size <= min(room, longest):
                    room, misfits = room - size, 0
                    if form.memory.id not in taken:
                        taken.add(form.memory.id)
                        yield form
                    break
            else:
                if (misfits := misfits + 1) > _MAX_MISFITS and room < longest:
                    return

    def with_the_rest(self, matches: Iterable[Match], rolled: RolledUp) -> Iterator[Match]:
        """The matches, then every other memory, the latest first, to fill any budget left.

        The turns behind the rollups follow the best few, and what they outdate is left out.
        """
        rows = (self._index.row_of[each] for each in rolled.evidence if each in self._index.row_of)
        evidence = (self._match(row, _EVIDENCE_SCORE, weak=False) for row in rows)
        matches = iter(matches)
        best = list(islice(matches, _BEST_FEW))
        rest = chain(evidence, matches, self._unranked())
        seen: set[str] = set()
        quoted: set[tuple[str, str]] = set()
        for match in chain(
            best, (it for it in rest if rolled.needless.isdisjoint(it.memory.sources))
        ):
            memory = match.memory
            if (match.weak and self._is_echo(match)) or rolled.outdated & {*memory.sources}:
                continue
            if memory.id not in seen and (memory.id, memory.text) not in quoted:
                seen.add(memory.id)
                quoted.update([(match.question.id, match.question.text)] if match.question else ())
                yield match

    def items(self, matches: Iterable[Match]) -> list[RecalledItem]:
        """The items. A match already in the conversation is left out, but its update is kept."""
        row_of = self._index.row_of
        kept = [
            m for m in matches if m.memory.id in row_of and not (m.weak and self._is_in_view(m))
        ]
        # A fact that is shown instead of its passage also replaces it among the later turns.
        shown = {part: m for m in kept if m.memory.kind == "fact" for part in m.memory.episode_ids}
        shown |= {match.memory.id: match for match in kept}
        items: list[RecalledItem] = []
        for match in kept:
            rows = self._later(match.memory, match.score)
            found = (self._match(row, match.score, weak=match.weak) for row in rows)
            later = [shown.get(each.memory.id, each) for each in found]
            others = (each for each in later if each.memory.id != match.memory.id)
            later_items = self._items(each for each in others if not self._is_in_view(each))
            if self._is_in_view(match):
                items += later_items[-1:]
            elif rows and self._query.verbatim:
                # No "superseded" note: the later turns show it, and the extractor may be wrong.
                by_hand = any(self._index.memories[row].kind == "fact" for row in rows)
                marked = by_hand or match.memory.kind == "fact"
                items.append(self._item(match, later_items, marked=marked))
            else:
                items.append(self._item(match, later_items))
        return items

    def standing(self, room: float) -> tuple[list[StandingFact], list[StandingFact]]:
        """The instructions and the profile, as far as each could fit, the most needed first."""
        facts = [fact for fact in self._facts() if fact.status == "active"]
        instructions = [fact for fact in facts if fact.category == "instruction"]
        instructions.sort(key=lambda fact: (not fact.pinned, -fact.first_seen.timestamp(), fact.id))
        unsure = [fact.id for fact in instructions if fact.confidence < SURE and not fact.pinned]
        instructions = [fact for fact in instructions if fact.id not in unsure[_MAX_UNSURE:]]
        profile = outlines.core_facts(fact for fact in facts if fact.category != "instruction")
        leading, rest = ([f for f in profile if f.leads is it] for it in (True, False))
        instructions = self._first(instructions, room)
        profile = [*self._first(leading, room), *self._first(rest, room)]
        facts_shown = []
        for fact in (*instructions, *profile):
            rows = self._later(fact, _STANDING_SCORE)
            later = [*rows, *self._said_again(fact, rows, instructions)]
            later += self._records.said_against(fact)
            later_items = self._items(
                self._match(row, 0, weak=True) for row in dict.fromkeys(later)
            )
            facts_shown.append(
                StandingFact(fact=self._filter.with_metadata(fact), later=later_items)
            )
        return facts_shown[: len(instructions)], facts_shown[len(instructions) :]

    def questions(self, among: Iterable[Match] | None = None) -> list[Question]:
        """The open disputes: all of them, or those of these matches."""
        if among is None:
            return disputes.questions(self._facts())
        shown = [m.memory for m in among if isinstance(m.memory, Fact) and m.memory.disputed_with]
        rivals = {rival for fact in shown for rival in fact.disputed_with}
        others = (fact for fact in self._facts() if fact.id in rivals) if rivals else ()
        return disputes.questions([*shown, *others])

    def is_in_view(self, item: RecalledItem) -> bool:
        return self._is_in_view(self.match_of[item.id])

    def _is_echo(self, match: Match) -> bool:
        """The assistant's reply to a turn that was deleted or erased may well repeat it."""
        layout, row = self._index.layout, self._index.row_of.get(match.memory.id)
        return row is not None and layout.after_gap[row] and not layout.column["by_user"][row]

    def _facts(self) -> list[Fact]:
        memories = (self._index.memories[row] for row in np.flatnonzero(self._view.holding))
        return [memory for memory in memories if isinstance(memory, Fact)]

    def _first(self, facts: Sequence[Fact], room: float) -> list[Fact]:
        matches = (Match(fact, 1, "active") for fact in facts)
        fitting = {match.memory.id for match in self.fitting(matches, room, room)}
        return [fact for fact in facts if fact.id in fitting]

    def _said_again(
        self, fact: Fact, later: Sequence[int], instructions: Sequence[Fact]
    ) -> list[int]:
        """The row of the passage that last repeated this fact, if that must be shown.

        The fact is dated by its first mention, so anything said between then and the repeat would
        otherwise seem to overrule it.
        """
        rivals = [self._index.memories[row].last_confirmed for row in later]
        rivals += [each.first_seen for each in instructions if fact.category == "instruction"]
        if not any(fact.first_seen < moment < fact.last_confirmed for moment in rivals):
            return []
        passages = self._index.layout.passages_of(self._index.row_of[fact.id])
        return [row for row in passages if self._view.shown[row]][-1:]

    def _later(self, memory: Memory, score: float) -> list[int]:
        """A prompt has a budget to fill. In a recall or a space, a doubtful turn only adds size."""
        sources, is_prompt = self._sources(memory), self._query.verbatim
        if is_prompt and self._space and memory.kind == "episode":
            return self._later_turns.with_sequel(sources)
        rows = self._later_turns.of(sources, score if is_prompt and not self._space else 0)
        if memory.kind == "fact" and memory.keyed and memory.status == "active":
            # One key's value says nothing of another's, however alike they read.
            rows = [row for row in rows if self._index.memories[row].kind == "episode"]
            return list(dict.fromkeys([*rows, *self._records.said_against(memory)]))
        return rows

    @cached_property
    def _later_turns(self) -> LaterTurns:
        return LaterTurns(self._index, self._view.shown, self._unrelated)

    @cached_property
    def _records(self) -> Records:
        return Records(self._index, self._view, self._unrelated, self._schema)

    @property
    def _unrelated(self) -> float:
        return self._encoders.serving(self._index.user_state).unrelated

    def _sources(self, memory: Memory) -> list[int]:
        """The rows of the user's own words behind this memory, whose later turns it inherits."""
        row_of, layout = self._index.row_of, self._index.layout
        row = row_of[memory.id]
        if memory.kind == "summary":
            return [row_of[part] for part in memory.made_from if part in row_of]
        if memory.kind == "fact":
            passages = layout.passages_of(row)
            return list({*passages[:1], *passages[-1:]}) or [row]
        asked = int(layout.replies_to[layout.first_row[layout.turn[row]]])
        return [asked if memory.role == "assistant" and asked >= 0 else row]

    def _unranked(self) -> Iterator[Match]:
        layout = self._index.layout
        rows = np.flatnonzero(self._view.units & ~layout.is_summary)
        order = np.lexsort([-layout.chronology[rows], ~layout.column["by_user"][rows]])
        return (self._match(row, 0, weak=True) for row in rows[order].tolist())

    def _match(self, row: int, score: float, *, weak: bool) -> Match:
        memory = self._index.memories[row]
        match = Match(memory, score, self._view.status_of(memory), weak=weak)
        return in_context(match, self._index, self._view)

    def _is_in_view(self, match: Match) -> bool:
        """Whether the conversation already has this passage, and its question if it has one."""
        if not (match.memory.kind == "episode" and self._query.in_view):
            return False
        parts = (match.memory, match.question and self._index.get(match.question.id))
        return all(fingerprint(part.text) in self._query.in_view for part in parts if part)

    def _line(self, match: Match) -> str:
        """In a prompt, a space's lines stand beside others, and so are labelled."""
        space = self._space if self._query.verbatim else None
        records = self._records.beside(match.memory)
        return line(match, self.today, self._query.project, space, records)

    def _items(self, matches: Iterable[Match]) -> tuple[RecalledItem, ...]:
        items = (self._item(match) for match in matches)
        return tuple(sorted(items, key=lambda item: item.place))

    def _item(
        self, match: Match, later: tuple[RecalledItem, ...] = (), *, marked: bool = True
    ) -> RecalledItem:
        memory = match.memory
        if match.candidate is not None or memory.id not in self.match_of:
            self.match_of[memory.id] = match
        return RecalledItem(
            id=memory.id,
            kind=memory.kind,
            text=memory.text,
            score=round(match.score, 4),
            weak=match.weak,
            status=match.status,
            sources=memory.sources,
            said_on=memory.last_confirmed.date(),
            project=memory.project,
            space=self._space,
            metadata=self._filter.metadata_of(memory),
            explanation=match.explanation,
            line=self._line(match if marked else replace(match, status="active")),
            place=int(self._index.layout.chronology[self._index.row_of[memory.id]]),
            later=later,
        )
