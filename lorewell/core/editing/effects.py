"""What an edit by hand adds to the ledger, and what it does to the memories already there."""

from collections.abc import Sequence
from datetime import datetime

from lorewell.core.ingest.claims import claims_of
from lorewell.core.memory.draft import Draft
from lorewell.core.memory.edits import Rulings
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.ledger import Claim, Edit, Ledger
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.memory.statement import Statement


def check_current(fact: Fact, ledger: Ledger, now: datetime) -> None:
    """Refuses an outdated fact, as its correction would replace a newer one unseen."""
    if fact.is_live(now):
        return
    near = {memory.id: memory for memory in ledger.memories if memory.kind == "fact"}
    newest = fact
    while newest.superseded_by in near:
        newest = near.pop(newest.superseded_by)
    rivals = (
        each for each in near.values() if each.slots[0] == fact.slots[0] and each.is_live(now)
    )
    if (newest := next(rivals, newest)) is not fact:
        raise InvalidInputError(
            f"This fact has been replaced by {newest.id}. Read that one, and correct it instead."
        )


def claims_by_hand(
    event: LoggedEvent,
    statements: Sequence[Statement],
    replaced: Sequence[Claim] = (),
    *,
    sets_dates: bool = False,
) -> list[Claim]:
    """The first is repeated for each agent and session of `replaced`, so their filters find it."""
    sure = (each.model_copy(update={"confidence": 1.0}) for each in statements)
    first, *others = claims_of(event, sure, "hand")
    by_time = sorted(replaced, key=lambda claim: claim.said_at) or [first]
    places = dict.fromkeys((claim.agent_id, claim.session_id) for claim in by_time)
    copies = (
        {"id": f"{first.id}-{n:05}", "agent_id": agent, "session_id": session}
        for n, (agent, session) in enumerate(places)
    )
    return [*(first.model_copy(update=it | {"sets_dates": sets_dates}) for it in copies), *others]


def has_effect(ruling: Edit, draft: Draft) -> bool:
    """Whether the edit changes anything. Logging a repeat would take two undos to reverse."""
    rulings = Rulings(list(draft.edits.values()))
    return not (rulings.deleted if ruling.kind == "delete" else rulings.pinned) >= {*ruling.targets}


def altered(draft: Draft) -> list[Memory]:
    """The stored memories whose text, status or end changes. A new source alone does not count."""

    def gist(memory: Memory) -> tuple[object, ...]:
        return memory.id, memory.text, memory.status, memory.kind == "fact" and memory.valid_to

    after = set(map(gist, draft.memories.values()))
    return [memory for memory in draft.stored.memories if gist(memory) not in after]


def withdraw_outdated_summaries(draft: Draft) -> None:
    """Removes the summaries that quote an altered memory. The next nightly run rewrites them."""
    outdated = {memory.id for memory in altered(draft)}
    draft.withdraw([each for each in draft.summaries if not outdated.isdisjoint(each.made_from)])
