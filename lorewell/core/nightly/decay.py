"""Decay: half-lives, a memory's strength at a given time, and when a fact is archived."""

import math
from datetime import datetime, time, timedelta

from lorewell.core.memory.edits import edit
from lorewell.schemas.memory.ledger import Edit
from lorewell.schemas.memory.memories import Fact, Memory, Usage
from lorewell.schemas.memory.statement import SURE, Category

ARCHIVE_BELOW = 0.05
_HELP_AS_USES = 3
_TEXT_HALF_LIFE_DAYS = 180
# What was let slip once may well change unnoticed, and its passage keeps the same words.
_UNSURE_HALF_LIFE_DAYS = 30
# What is not listed never fades: an allergy matters however long ago it was mentioned.
_HALF_LIFE_DAYS: dict[Category, float] = {
    "preference": 730,
    "possession": 730,
    "habit": 545,
    "experience": 545,
    "other": 365,
    "plan": 180,
}


def strength(memory: Memory, usage: Usage | None, now: datetime) -> float:
    """From 0 to 1: importance, halved for every half-life since it was last said or used."""
    if memory.pinned or (memory.kind == "fact" and memory.leads):
        return 1
    idle_days = max((now - _refreshed(memory, usage)) / timedelta(days=1), 0)
    return memory.importance * math.pow(0.5, idle_days / _half_life_days(memory, usage))


def archival(fact: Fact, usage: Usage | None) -> Edit | None:
    """The edit that archives a fact, dated when it falls due. None if it never will."""
    if fact.status not in ("active", "disputed"):
        return None
    if fact.valid_to is not None:
        return edit("archive", fact.claim_ids, fact.slots, at=fact.valid_to, reason="expired")
    half_life = _half_life_days(fact, usage)
    if fact.pinned or fact.leads or math.isinf(half_life):
        return None
    lifetime = timedelta(days=half_life * math.log2(fact.importance / ARCHIVE_BELOW))
    faded = _refreshed(fact, usage) + lifetime
    return edit("archive", fact.claim_ids, fact.slots, at=faded, reason="faded")


def _half_life_days(memory: Memory, usage: Usage | None) -> float:
    base = (
        _HALF_LIFE_DAYS.get(memory.category, math.inf)
        if memory.kind == "fact"
        else _TEXT_HALF_LIFE_DAYS
    )
    if memory.kind == "fact" and memory.confidence < SURE and not math.isinf(base):
        base = _UNSURE_HALF_LIFE_DAYS
    rehearsals = len(memory.sources) - 1 if memory.kind == "fact" else 0
    rehearsals += usage.uses + round(_HELP_AS_USES * usage.helped) if usage else 0
    return base * (1 + memory.emotion_entropy) * (1 + math.log1p(rehearsals) / 2)


def _refreshed(memory: Memory, usage: Usage | None) -> datetime:
    moments = [memory.last_confirmed]
    if usage:
        moments.append(usage.last_used)
    if memory.kind == "fact" and memory.happens_on and memory.happens_on.year < 3000:
        # A plan does not begin to fade before its day.
        moments.append(datetime.combine(memory.happens_on, time(), memory.last_confirmed.tzinfo))
    return max(moments)
