"""Runs a recall from start to finish: search, fit the results to the budget, and log them."""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from lorewell.core.ingest.scrub import scrub_text
from lorewell.core.ingest.secret_answers import mask_answer
from lorewell.core.prompt.memory_blocks import Blocks
from lorewell.core.prompt.rollups import fitted, sections
from lorewell.core.prompt.story import Count, block, fill, in_order, size_of
from lorewell.infra.embeddings.encoders import Encoders
from lorewell.infra.store import Store
from lorewell.infra.tracing import span
from lorewell.recall.index.cache import IndexCache
from lorewell.recall.index.user_index import UserIndex
from lorewell.recall.ranking.rankers import Rankers
from lorewell.recall.recall_log import Entry, RecallLog
from lorewell.recall.rendering.items import ItemBuilder
from lorewell.recall.rendering.matches import Match, with_weak_flagged, without_repeats
from lorewell.recall.retrieval.deep import Deep
from lorewell.recall.retrieval.intent import needs_memory, seeks_advice, standing_alone
from lorewell.recall.retrieval.procedures import affordable, guidance
from lorewell.recall.rollups.rollups import RolledUp, Rollups
from lorewell.recall.search import Searched, search
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Guidance
from lorewell.schemas.memory.memories import Question, Usage
from lorewell.schemas.memory.tracking import Rollup, Tracked
from lorewell.schemas.recall.prompt import Briefing, SharedMemories
from lorewell.schemas.recall.search import Query, Recall, RecalledItem

_RECENT_TURNS = 2
_LOGGED_CHARS = 2_000
_MAX_QUESTIONS = 3
_OFFERED = 1.2
"""Matches are prepared for this multiple of the budget: some will not fit with later turns."""


class _Found(NamedTuple):
    heading: LoggedRecall
    began: float
    searched: Searched
    matches: Iterator[Match]
    """The matches worth showing, the best first."""
    learnt: list[Guidance]
    problems: list[str]
    rolled: RolledUp


class Recaller:
    def __init__(
        self,
        store: Store,
        indexes: IndexCache,
        encoders: Encoders,
        rankers: Rankers,
        deep: Deep,
        rollups: Rollups,
        recall_log: RecallLog,
        count_tokens: Callable[[str], int],
    ) -> None:
        self.rankers = rankers
        self.rollups = rollups
        self.recall_log = recall_log
        self.count_tokens = count_tokens
        self._store = store
        self._indexes = indexes
        self._encoders = encoders
        self._deep = deep
        self._unsaved: defaultdict[Scope, dict[str, Usage]] = defaultdict(dict)
        self._lock = threading.Lock()

    def recall(self, scope: Scope, query: Query, now: datetime) -> Recall:
        found = self._find(scope, query, now, now)
        learnt, budget, count = found.learnt, query.budget, self.count_tokens
        if budget is not None:
            learnt = affordable(learnt, budget, count)
        # A turn that needs no memory gets no block, but a prompt still keeps its instructions.
        advice = [] if found.searched.intent == "none" else learnt
        with self._indexes.open(scope) as index:
            builder = self._builder(index, query, now, count)
            rollups, outdated = found.rolled.rollups, found.rolled.outdated
            # A document's turns stay, as a caller may want their ids.
            is_list = all(each.kind != "document" for each in rollups)
            matches = (
                it for it in found.matches if not (is_list and outdated & {*it.memory.sources})
            )
            if budget is None:
                items = builder.items(islice(matches, query.k))
            else:
                room = budget - count(block([], advice) or block([""]))
                rollups = fitted(rollups, room, count)
                room -= size_of(sections(rollups), count)
                offered = builder.fitting(matches, _OFFERED * room, room)
                items = builder.items(islice(offered, query.k))
                items = list(fill(items, room, count))
            questions = builder.questions(builder.match_of[item.id] for item in items)
        items, context = self._rendered(items, advice, questions, rollups, budget)
        self._log(scope, query, found._replace(learnt=learnt), items, builder)
        return Recall(
            id=found.heading.id,
            items=tuple(items),
            questions=tuple(questions),
            context=context,
            tokens=count(context),
            intent=found.searched.intent,
            problems=tuple(found.problems),
            procedures=tuple(learnt),
            rollups=rollups,
        )

    def brief(
        self,
        scope: Scope,
        query: Query,
        shared: SharedMemories,
        asked_at: datetime | None,
        now: datetime,
    ) -> Briefing:
        if asked_at is None:
            with self._indexes.open(scope) as index:
                asked_at = now.astimezone(index.zone)
        found, budget = self._find(scope, query, asked_at, now), query.budget or 0
        count = cache(self.count_tokens)
        with self._indexes.open(scope) as index:
            builder = self._builder(index, query, asked_at, count)
            instructions, profile = builder.standing(budget / 2)
            needs_none = found.searched.intent == "none" or not query.k
            matches = () if needs_none else builder.with_the_rest(found.matches, found.rolled)
            recalled = builder.items(builder.fitting(matches, _OFFERED * budget, budget))
            strong = {item.id for item in recalled if not item.weak}
            questions = sorted(
                builder.questions(), key=lambda it: strong.isdisjoint(_memory_ids(it))
            )
            offered = Blocks(
                recall_id=found.heading.id,
                today=builder.today,
                project=query.project,
                instructions=tuple(instructions),
                learnt_instructions=tuple(it for it in found.learnt if it.kind == "instruction"),
                profile=tuple(profile),
                lessons=tuple(it for it in found.learnt if it.kind == "lesson"),
                questions=tuple(questions[:_MAX_QUESTIONS]),
                recalled=tuple(recalled),
                rollups=found.rolled.rollups,
                shared=shared.items,
                problems=shared.problems,
            )
            chosen = offered.chosen(budget, count, query.k, builder.is_in_view)
        learnt = [*chosen.learnt_instructions, *chosen.lessons]
        self._log(
            scope,
            query,
            found._replace(learnt=learnt),
            [*chosen.recalled, *chosen.updates],
            builder,
        )
        return chosen

    def tracked(self, scope: Scope, query: Query, now: datetime) -> Tracked:
        with self._indexes.open(scope) as index:
            return self.rollups.tracked(index, query, now)

    def offer(self, space: Scope, query: Query, asked_at: datetime) -> list[RecalledItem]:
        """A space's best matches for a prompt. Nothing is logged, as the space has no asker."""
        found, budget = self._find(space, query, asked_at, asked_at), query.budget or 0
        with self._indexes.open(space) as index:
            builder = self._builder(index, query, asked_at, self.count_tokens)
            return builder.items(islice(builder.fitting(found.matches, budget, budget), query.k))

    def save_usage(self) -> None:
        """Writes the recall log and the use counts, which are buffered so that no recall waits."""
        self.recall_log.save()
        with self._lock:
            unsaved, self._unsaved = self._unsaved, defaultdict(dict)
        for scope, usage in unsaved.items():
            self._store.user(scope).record_usage(list(usage.values()))

    def forget(self, scope: Scope) -> None:
        """Drops all that is held in RAM of a user."""
        self._indexes.forget(scope)
        self.recall_log.forget(scope)
        with self._lock:
            self._unsaved.pop(scope, None)

    def _builder(self, index: UserIndex, query: Query, now: datetime, count: Count) -> ItemBuilder:
        schema = self._store.schemas.current(index.user_state.scope.tenant)
        return ItemBuilder(index, query, now, self._encoders, count, schema)

    @span("recall.search")
    def _find(self, scope: Scope, query: Query, asked_at: datetime, now: datetime) -> _Found:
        began, ranker_epoch = time.perf_counter(), self.rankers.ranker_epoch(scope.tenant)
        *recent, asked = _masked_turns(query)
        text = standing_alone(asked, recent)
        searched, problems = self._ranked(scope, text, query, asked_at)
        flagged = with_weak_flagged(searched.matches, seeks_advice=seeks_advice(query.text))
        matches = without_repeats(
            [match for match in flagged if match.score >= query.min_score],
            days_matter=searched.intent in ("episodes", "time_range"),
        )
        heading = LoggedRecall(
            id=uuid.uuid4().hex,
            at=now,
            query=text[:_LOGGED_CHARS],
            session_id=query.session_id,
            project=query.project,
            seconds=0,
            items=(),
            encoder=searched.encoder,
            ranker_epoch=ranker_epoch,
        )
        learnt = self._guidance(scope, "" if searched.intent == "none" else text, query)
        with self._indexes.open(scope) as index:
            # A prompt's totals and lists are the user's own.
            needed = searched.intent != "none" and not (scope.is_space and query.verbatim)
            follows = recent[0] if text != asked and len(recent) > 1 else ""
            rolled = RolledUp()
            if needed:
                rolled = self.rollups.asked_for(asked, follows, index, query, asked_at)
        return _Found(heading, began, searched, matches, learnt, problems, rolled)

    def _ranked(
        self, scope: Scope, text: str, query: Query, now: datetime
    ) -> tuple[Searched, list[str]]:
        def search_for(text: str) -> Searched:
            with self._indexes.open(scope) as index:
                return search(index, text, query, now, self._encoders, self.rankers)

        if query.gate and not needs_memory(query.text):
            return Searched("none", []), []
        searched = search_for(text)
        if not (query.deep and searched.matches):
            return searched, []
        matches, problems = self._deep.deepen(
            text, _masked_turns(query)[:-1], searched.matches, lambda text: search_for(text).matches
        )
        return Searched(searched.intent, matches), problems

    def _guidance(self, scope: Scope, task: str, query: Query) -> list[Guidance]:
        """The procedures for this task. Empty if the query sets `kinds` or `as_of`."""
        if scope.is_space or query.kinds is not None or query.as_of or not query.k:
            return []
        shared = self._store.shared_procedures.of(scope.tenant)
        with self._indexes.open(scope) as index:
            return guidance(index, shared, task, query, self._encoders)

    def _rendered(
        self,
        items: list[RecalledItem],
        advice: Sequence[Guidance],
        questions: Sequence[Question],
        rollups: Sequence[Rollup],
        budget: int | None,
    ) -> tuple[list[RecalledItem], str]:
        """Renders the block, dropping the questions and then the last items until it fits.

        The whole text is counted each time, since the counts of its parts need not add up.
        """
        while True:
            lines = [item.line for item in in_order(items)]
            for context in (block(lines, advice, asks, rollups) for asks in (questions, ())):
                if budget is None or not items or self.count_tokens(context) <= budget:
                    return items, context
            *items, last = items
            items += [each for each in last.later[-1:] if each.id not in {it.id for it in items}]

    def _log(
        self,
        scope: Scope,
        query: Query,
        found: _Found,
        items: list[RecalledItem],
        builder: ItemBuilder,
    ) -> None:
        shown = [
            builder.match_of[name] for name in {item.id: 0 for item in (*items, *in_order(items))}
        ]
        if query.as_of is None:
            self._note_use(scope, shown, found.heading.at)
        outcome = {
            "seconds": time.perf_counter() - found.began,
            "procedures": {each.id: each.version for each in found.learnt},
        }
        heading = found.heading.model_copy(update=outcome)
        self.recall_log.note(scope, Entry.of(heading, shown, found.searched.signals))

    def _note_use(self, scope: Scope, matches: Sequence[Match], now: datetime) -> None:
        with self._lock:
            for memory in (match.memory for match in matches if not match.weak):
                earlier = self._unsaved[scope].get(memory.id)
                self._unsaved[scope][memory.id] = Usage(
                    memory_id=memory.id, uses=earlier.uses + 1 if earlier else 1, last_used=now
                )


def _masked_turns(query: Query) -> list[str]:
    """The recent turns, and last the query itself."""
    pairs = pairwise(["", *query.recent, query.text])
    return [scrub_text(mask_answer(*pair)) for pair in [*pairs][-_RECENT_TURNS - 1 :]]


def _memory_ids(question: Question) -> list[str]:
    return [name for fact in question.options for name in (fact.id, *fact.episode_ids)]
