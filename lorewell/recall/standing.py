"""Whether a memory may be shown for a query, and whether it still holds."""

from datetime import datetime

from lorewell.recall.shelf import Shelf
from lorewell.schemas.memory import Fact, Memory, Status
from lorewell.schemas.recall import Query


def is_visible(memory: Memory, query: Query, now: datetime) -> bool:
    if (
        (query.kinds is not None and memory.kind not in query.kinds)
        or (query.agent_id is not None and query.agent_id not in memory.agent_ids)
        or (query.session_id is not None and query.session_id not in memory.session_ids)
    ):
        return False
    if memory.kind != "fact":
        return query.as_of is None or memory.last_confirmed <= query.as_of
    return memory.is_shown(now, query.as_of, query.history)


def status_at(memory: Memory, shelf: Shelf, moment: datetime) -> Status:
    if memory.kind == "fact":
        if memory.held_at(moment) or memory.is_live(moment):
            return "disputed" if memory.status == "disputed" else "active"
        return "superseded" if memory.status == "superseded" else "archived"
    parts = [memory.id] if memory.kind == "episode" else memory.made_from
    stated = [fact for part in parts for fact in _facts_of(part, shelf)]
    return "superseded" if any(_overtaken(fact, moment) for fact in stated) else "active"


def _facts_of(memory_id: str, shelf: Shelf) -> list[Fact]:
    memory = shelf.memories.get(memory_id)
    return [memory] if isinstance(memory, Fact) else shelf.facts_in(memory_id)


def _overtaken(fact: Fact, moment: datetime) -> bool:
    # "I used to smoke" is history from the start, yet the passage that says so stays true.
    said_to_be_over = fact.status == "superseded" and fact.superseded_by is None
    return fact.valid_to is not None and fact.valid_to <= moment and not said_to_be_over
