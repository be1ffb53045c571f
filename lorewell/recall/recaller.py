"""A recall from start to finish."""

import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice

from lorewell.core.disputes import questions
from lorewell.infra.serving import Encoders
from lorewell.infra.store import Store
from lorewell.recall.block import block, fitting, line
from lorewell.recall.ranking import WEAK_BELOW, Match, rank, without_repeats
from lorewell.recall.shelf import Shelf, Shelves
from lorewell.schemas.event import Scope
from lorewell.schemas.memory import Fact, Question, Usage
from lorewell.schemas.recall import Query, Recall, RecalledItem


class Recaller:
    def __init__(
        self, store: Store, shelves: Shelves, encoders: Encoders, count_tokens: Callable[[str], int]
    ) -> None:
        self.count_tokens = count_tokens
        self._store = store
        self._shelves = shelves
        self._encoders = encoders
        self._unsaved: defaultdict[Scope, dict[str, Usage]] = defaultdict(dict)
        self._lock = threading.Lock()

    def recall(self, scope: Scope, query: Query, now: datetime) -> Recall:
        today = (query.as_of or now).date()
        with self._shelves.open(scope) as shelf:
            matches: Iterable[Match] = without_repeats(self._ranked(shelf, query, now))
            if query.budget is not None:
                matches = fitting(matches, today, query.budget, self.count_tokens)
            chosen = list(islice(matches, query.k))
            disputes = _disputes(chosen, shelf)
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
        )

    def save_usage(self) -> None:
        """Uses are kept in RAM until now, so that no recall waits for a write."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, defaultdict(dict)
        for scope, usage in unsaved.items():
            self._store.user(scope).record_usage(list(usage.values()))

    def _ranked(self, shelf: Shelf, query: Query, now: datetime) -> list[Match]:
        if not (shelf.memories and query.text.strip()):
            return []
        [vector] = self._encoders.serving(shelf.account).encode([query.text])
        return [m for m in rank(shelf, query, vector, now) if m.score >= query.min_score]

    def _note_use(self, scope: Scope, matches: Sequence[Match], now: datetime) -> None:
        with self._lock:
            for memory, score, _ in matches:
                if score >= WEAK_BELOW:
                    earlier = self._unsaved[scope].get(memory.id)
                    self._unsaved[scope][memory.id] = Usage(
                        memory_id=memory.id, uses=earlier.uses + 1 if earlier else 1, last_used=now
                    )


def _disputes(matches: Sequence[Match], shelf: Shelf) -> list[Question]:
    shown = [match.memory for match in matches if isinstance(match.memory, Fact)]
    rivals = [shelf.memories.get(rival) for fact in shown for rival in fact.disputed_with]
    return questions([*shown, *(rival for rival in rivals if isinstance(rival, Fact))])


def _item(match: Match) -> RecalledItem:
    return RecalledItem(
        id=match.memory.id,
        kind=match.memory.kind,
        text=match.memory.text,
        score=round(match.score, 4),
        weak=match.score < WEAK_BELOW,
        status=match.status,
        sources=match.memory.sources,
        said_on=match.memory.last_confirmed.date(),
    )
