"""Measuring tonight's drafts for the quality gates, and holding back the users who fail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from lorewell.core.ingest.secrets import mask
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.reports import GateResult
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services

if TYPE_CHECKING:
    from lorewell.infra.gates import Gates

# Retiring a handful is no mass change, even for a user who has little else.
_MASS = 20

Measures = dict[str, object]


def check(
    services: Services, gates: "Gates", nights: Sequence[UserRun], *, force: bool
) -> list[GateResult]:
    by_key = {night.draft.user_state.scope.key: night for night in nights if not night.held}
    results = []
    for suite, measure in (("events", _events), ("memories", _memories), ("store", _store)):
        rows = [
            {"user": key, **row}
            for key, night in by_key.items()
            for row in measure(services, night)
        ]
        for result, failing in gates.validate(suite, rows):
            results.append(result)
            for key in failing if result.blocking and not force else ():
                by_key[key].held = f"failed the gate “{result.check}”"
    return results


def _events(services: Services, night: UserRun) -> Iterator[Measures]:
    user_state = night.draft.user_state
    user = services.store.user(user_state.scope)
    logged = user.event_counts()
    # A replay of an earlier night must not make every later event look wrong.
    present = max(night.now, datetime.now(UTC))
    for event in user.events(since=user_state.nightly_version):
        yield {
            "unique": logged[event.event_id] <= 1,
            "masked": mask(event.content) == event.content,
            "days_ahead": (event.occurred_at - present) / timedelta(days=1),
        }


def _memories(services: Services, night: UserRun) -> Iterator[Measures]:
    """Those written since the last night, and those that tonight would write."""
    draft = night.draft
    recent = services.store.user(draft.user_state.scope).memory_ids(
        since=draft.user_state.nightly_version
    )
    stored = {memory.id: memory for memory in draft.stored.memories}
    for memory in draft.memories.values():
        if memory.id in recent or stored.get(memory.id) != memory:
            scores = [memory.importance, memory.emotion_entropy]
            spans = [(memory.first_seen, memory.last_confirmed)]
            if memory.kind == "fact":
                scores.append(memory.confidence)
                spans.append((memory.valid_from, memory.valid_to or memory.valid_from))
            yield {
                "text_length": len(memory.text.strip()),
                "masked": memory.status == "deleted" or mask(memory.text) == memory.text,
                "scores_in_range": all(0 <= score <= 1 for score in scores),
                "times_in_order": all(start <= end for start, end in spans),
            }


def _store(services: Services, night: UserRun) -> Iterator[Measures]:
    draft = night.draft
    user = services.store.user(draft.user_state.scope)
    logged = {*user.event_counts(), *(stub.event_id for stub in user.stubs())}
    with services.indexes.open(draft.user_state.scope) as index:
        indexed = set(index.row_of)
    stored = {memory.id for memory in draft.stored.memories if memory.status != "deleted"}
    overtaken = index.user_state != draft.user_state
    untraceable = sum(not (m.sources and logged >= {*m.sources}) for m in draft.memories.values())
    yield {
        "untraceable": 0 if overtaken else untraceable,
        "double_values": _double_values(night),
        "index_mismatches": 0 if overtaken else len(stored ^ indexed),
        "retired_share": _retired_share(night),
    }


def _double_values(night: UserRun) -> int:
    current: Counter[str] = Counter()
    for fact in night.draft.facts:
        if fact.status == "active" and fact.valid_to is None:
            claims = [night.draft.claims[each] for each in fact.claim_ids]
            current.update({c.slot for c in claims if c.exclusive and not c.negated})
    return sum(count > 1 for count in current.values())


def _retired_share(night: UserRun) -> float:
    """Of the facts that were live, how many tonight would merge away or archive."""
    draft = night.draft
    live = [m for m in draft.stored.memories if m.kind == "fact" and m.is_live(night.now)]
    harmless = {"active", "disputed"}
    if not draft.user_state.nightly_version:
        harmless.add("archived")  # An old history fades at once when it is imported, and rightly.
    after = (draft.memories.get(fact.id) for fact in live)
    retired = sum(not (isinstance(fact, Fact) and fact.status in harmless) for fact in after)
    return retired / len(live) if retired >= _MASS else 0
