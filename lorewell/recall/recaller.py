"""A recall from start to finish."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice

from lorewell.core.disputes import questions
from lorewell.core.scrub import scrub_text
from lorewell.infra.serving import Encoders
from lorewell.infra.store import Store
from lorewell.recall.block import block, fitting, line
from lorewell.recall.deep import Deep
from lorewell.recall.intent import needs_memory, seeks_advice, standing_alone
from lorewell.recall.matches import Match, with_weak_flagged, without_repeats
from lorewell.recall.rankers import Rankers
from lorewell.recall.search import search
from lorewell.recall.shelves import Shelves
from lorewell.schemas.event import Scope
from lorewell.schemas.memory import Fact, Question, Usage
from lorewell.schemas.recall import Intent, Query, Recall, RecalledItem

_RECENT_TURNS = 2


class Recaller:
    def __init__(
        self,
        store: Store,
        shelves: Shelves,
        encoders: Encoders,
        rankers: Rankers,
        deep: Deep,
        count_tokens: Callable[[str], int],
    ) -> None:
        self.rankers = rankers
        self.count_tokens = count_tokens
        self._store = store
        self._shelves = shelves
        self._encoders = encoders
        self._deep = deep
        self._unsaved: defaultdict[Scope, dict[str, Usage]] = defaultdict(dict)
        self._lock = threading.Lock()

    def recall(self, scope: Scope, query: Query, now: datetime) -> Recall:
        today = (query.as_of or now).date()
        intent, ranked, problems = self._ranked(scope, query, now)
        flagged = with_weak_flagged(ranked, seeks_advice=seeks_advice(query.text))
        kept = (match for match in flagged if match.score >= query.min_score)
        days_matter = intent in ("episodes", "time_range")
        matches: Iterable[Match] = without_repeats(kept, days_matter=days_matter)
        if query.budget is not None:
            matches = fitting(matches, today, query.budget, self.count_tokens)
        chosen = list(islice(matches, query.k))
        disputes = self._disputes(scope, chosen)
        lines = [line(match, today) for match in chosen]
        context = block(lines, disputes)
        # The questions may not fit, and a counter's parts need not add up to its whole.
        while query.budget is not None and lines and self.count_tokens(context) > query.budget:
            if context == block(lines):
                del lines[-1], chosen[-1]
            context = block(lines)
        if query.as_of is None:
            self._note_use(scope, chosen, now)
        return Recall(
            id=uuid.uuid4().hex,
            items=tuple(map(_item, chosen)),
            questions=tuple(disputes),
            context=context,
            tokens=self.count_tokens(context),
            intent=intent,
            problems=tuple(problems),
        )

    def save_usage(self) -> None:
        """Uses are kept in RAM until now, so that no recall waits for a write."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, defaultdict(dict)
        for scope, usage in unsaved.items():
            self._store.user(scope).record_usage(list(usage.values()))

    def forget(self, scope: Scope) -> None:
        """Drops all that is held in RAM of a user."""
        self._shelves.forget(scope)
        with self._lock:
            self._unsaved.pop(scope, None)

    def _ranked(
        self, scope: Scope, query: Query, now: datetime
    ) -> tuple[Intent, list[Match], list[str]]:
        def search_for(text: str) -> tuple[Intent, list[Match]]:
            with self._shelves.open(scope) as shelf:
                return search(shelf, text, query, now, self._encoders, self.rankers)

        if query.gate and not needs_memory(query.text):
            return "none", [], []
        recent = [scrub_text(turn) for turn in query.recent[-_RECENT_TURNS:]]
        text = standing_alone(scrub_text(query.text), recent)
        intent, matches = search_for(text)
        if not (query.deep and matches):
            return intent, matches, []
        return intent, *self._deep.deepen(text, recent, matches, lambda text: search_for(text)[1])

    def _disputes(self, scope: Scope, matches: Sequence[Match]) -> list[Question]:
        shown = [m.memory for m in matches if isinstance(m.memory, Fact) and m.memory.disputed_with]
        if not shown:
            return []
        with self._shelves.open(scope) as shelf:
            rivals = [shelf.get(rival) for fact in shown for rival in fact.disputed_with]
        return questions([*shown, *(rival for rival in rivals if isinstance(rival, Fact))])

    def _note_use(self, scope: Scope, matches: Sequence[Match], now: datetime) -> None:
        with self._lock:
            for memory in (match.memory for match in matches if not match.weak):
                earlier = self._unsaved[scope].get(memory.id)
                self._unsaved[scope][memory.id] = Usage(
                    memory_id=memory.id, uses=earlier.uses + 1 if earlier else 1, last_used=now
                )


def _item(match: Match) -> RecalledItem:
    return RecalledItem(
        id=match.memory.id,
        kind=match.memory.kind,
        text=match.memory.text,
        score=round(match.score, 4),
        weak=match.weak,
        status=match.status,
        sources=match.memory.sources,
        said_on=match.memory.last_confirmed.date(),
        explanation=match.explanation,
    )
