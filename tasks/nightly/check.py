"""The check step: makes the tables for the expectations, and holds back the users who fail."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from lorewell.core.ingest.secrets import mask
from lorewell.core.memory.draft import Draft
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.statement import SURE
from lorewell.schemas.reports import GateResult
from lorewell.tasks import isolation
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services

if TYPE_CHECKING:
    from lorewell.infra.gates import Gates

# The median of fewer messages than this says nothing about drift.
_MIN_DRIFT_SAMPLE = 20
_TIMES = ("first_seen", "last_confirmed", "valid_from", "valid_to")

Row = dict[str, object]


def check(
    services: Services, gates: "Gates", batch: Sequence[UserRun], *, force: bool
) -> list[GateResult]:
    by_key = {user_run.scope.key: user_run for user_run in batch if not user_run.held}
    tables: defaultdict[str, list[Row]] = defaultdict(list)

    def add(user_run: UserRun) -> None:
        own = {name: list(rows) for name, rows in _tables(services, user_run).items()}
        for name, rows in own.items():
            tables[name] += ({"user": user_run.scope.key, **row} for row in rows)

    for user_run in by_key.values():
        user_run.held = isolation.failure(user_run.scope, partial(add, user_run))
    results = []
    for name, rows in tables.items():
        for result, failing in gates.validate(name, _frame(name, rows)):
            results.append(result)
            for key in failing if result.blocking and not force else ():
                by_key[key].held = f"failed the gate “{result.check}”"
    return results


def _frame(name: str, rows: Sequence[Row]) -> pl.DataFrame:
    # Great Expectations would skip a NaN as missing, so it is put out of range.
    frame = pl.DataFrame(rows, infer_schema_length=None).fill_nan(-1)
    if name == "memories.drift" and rows:
        return _length_ratios(frame)
    # Ranks keep equal ids equal, and reveal nothing in Data Docs.
    return frame.with_columns(pl.col("^(event|slot)$").rank("dense"))


def _length_ratios(messages: pl.DataFrame) -> pl.DataFrame:
    """Each new message's length, over the median of the same user's earlier ones."""
    earlier = pl.col("length").filter(~pl.col("new"))
    ratios = (
        messages.with_columns(length_ratio=pl.col("length") / earlier.median().over("user"))
        .filter("new", earlier.len().over("user") >= _MIN_DRIFT_SAMPLE)
        .select("user", "length_ratio")
    )
    return ratios if len(ratios) >= _MIN_DRIFT_SAMPLE else ratios.clear()


def _tables(services: Services, user_run: UserRun) -> dict[str, Iterable[Row]]:
    """One user's rows of each table."""
    draft, user = user_run.draft, services.store.user(user_run.scope)
    counts = user.event_counts()
    events = user.events(since=draft.user_state.nightly_version)
    recent = user.memory_ids(since=draft.user_state.nightly_version)
    logged = {*counts, *(stub.event_id for stub in user.stubs())}
    with services.indexes.open(user_run.scope) as index:
        indexed = set(index.row_of)
    # After a write during the run, the log and the index rightly differ from the draft.
    unchanged = index.user_state == draft.user_state
    return {
        "events": _events(events, counts, user_run.now),
        "memories": _memories(draft, recent, user_run.now),
        "memories.drift": (
            {"length": len(episode.text), "new": episode.id in recent}
            for episode in draft.episodes
            if episode.role == "user"
        ),
        "store.sources": (
            {"cited": len(memory.sources), "logged": sum(map(logged.__contains__, memory.sources))}
            for memory in draft.memories.values()
            if unchanged
        ),
        "store.slots": _current_slots(draft),
        "store.index": _index(draft, indexed) if unchanged else (),
        "store.retired": [_retired(draft, user_run.now)],
    }


def _events(new: Sequence[LoggedEvent], counts: dict[str, int], now: datetime) -> Iterator[Row]:
    """The new events, with one more row for each earlier event that has the same id."""
    earlier = Counter(counts) - Counter(event.event_id for event in new)
    # A replay of an earlier night must not make every later event look wrong.
    present = max(now, datetime.now(UTC))
    for event in new:
        row: Row = {
            "event": event.event_id,
            "masked": mask(event.content) == event.content,
            "days_ahead": _days(event.occurred_at, present),
        }
        yield from [row] * (1 + earlier.pop(event.event_id, 0))


def _memories(draft: Draft, recent: set[str], now: datetime) -> Iterator[Row]:
    """Those written since the last night, and those that tonight would write."""
    stored = {memory.id: memory for memory in draft.stored.memories}
    for memory in draft.memories.values():
        if memory.id in recent or stored.get(memory.id) != memory:
            yield {
                "text_length": len(memory.text.strip()),
                "masked": memory.status == "deleted" or mask(memory.text) == memory.text,
                "importance": memory.importance,
                "emotion_entropy": memory.emotion_entropy,
                "confidence": memory.confidence if memory.kind == "fact" else None,
                **{name: _days(getattr(memory, name, None), now) for name in _TIMES},
            }


def _current_slots(draft: Draft) -> Iterator[Row]:
    """A row for each current fact in each slot that takes only one value."""
    for fact in draft.facts:
        if fact.status == "active" and fact.valid_to is None:
            claims = [draft.claims[each] for each in fact.claim_ids]
            for slot in {claim.slot for claim in claims if claim.exclusive and not claim.negated}:
                yield {"slot": slot}


def _index(draft: Draft, indexed: set[str]) -> Iterator[Row]:
    stored = {memory.id for memory in draft.stored.memories if memory.status != "deleted"}
    return ({"in_table": each in stored, "in_index": each in indexed} for each in stored | indexed)


def _retired(draft: Draft, now: datetime) -> Row:
    """Of the facts that were live, how many tonight would merge away or archive."""
    live = [m for m in draft.stored.memories if m.kind == "fact" and m.is_live(now)]
    live = [fact for fact in live if fact.confidence >= SURE]  # The rest are meant to fade soon.
    harmless = {"active", "disputed"}
    if not draft.user_state.nightly_version:
        harmless.add("archived")  # An imported history that is old rightly fades at once.
    after = (draft.memories.get(fact.id) for fact in live)
    retired = sum(not (isinstance(fact, Fact) and fact.status in harmless) for fact in after)
    return {"retired": retired, "retired_share": retired / max(len(live), 1)}


def _days(moment: datetime | None, origin: datetime) -> float | None:
    return (moment - origin) / timedelta(days=1) if moment else None
