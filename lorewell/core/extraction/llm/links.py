"""The links that an LLM may make between claims, and the limits that keep a weak one harmless.

Each is an edit, so it is logged, destroys nothing, and can be undone by itself.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from lorewell.core.extraction.llm.grounding import numbers
from lorewell.core.language.text import fold
from lorewell.core.memory.edits import edit
from lorewell.schemas.base import digest
from lorewell.schemas.memory.ledger import Claim, Edit

MAX_REPLACED = 4
_FEW = 2


def is_sweeping(named: int, shown: int) -> bool:
    """Whether a model named all that it was shown, which is a reflex and not a judgement."""
    return named >= shown and named > _FEW


def overruling(draft: Claim, by: Sequence[Claim], now: datetime) -> Edit:
    reason = "reworded by the LLM" if by else "rejected by the LLM"
    return _ruling("overrule", draft.id, draft.slots, by, reason, now)


def outdating(old: Claim, by: Claim, now: datetime) -> Edit:
    return _ruling("outdate", old.key, [old.slot], [by], "outdated, as the LLM judged", now)


def may_merge(one: Claim, other: Claim) -> bool:
    """Whatever a model says, two doses, days or people are not one fact, nor is its denial."""
    ours, theirs = (
        (claim.project, fold(claim.subject), numbers(claim.object), claim.happens_on)
        for claim in (one, other)
    )
    is_denial = one.slot == other.slot and one.negated != other.negated
    return ours == theirs and one.key != other.key and not (is_denial or one.ended or other.ended)


def merging(one: Claim, other: Claim, now: datetime) -> Edit:
    keys, slots = [one.key, other.key], [one.slot, other.slot]
    return edit("merge", keys, slots, at=now, reason="same meaning, as the LLM judged")


def _ruling(
    kind: Literal["overrule", "outdate"],
    target: str,
    slots: Iterable[str],
    by: Sequence[Claim],
    reason: str,
    now: datetime,
) -> Edit:
    winners = tuple(sorted(claim.id for claim in by))
    return Edit(
        id=digest(kind, target, winners),
        kind=kind,
        targets=(target,),
        by=winners,
        slots=tuple(sorted({*slots, *(claim.slot for claim in by)})),
        at=now,
        reason=reason,
    )
