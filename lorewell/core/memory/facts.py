"""Deriving facts from claims and edits. The same records give the same facts, in any order."""

import math
from collections.abc import Iterable, Sequence

from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.timeline import Interval, stretches
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Scope
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Fact
from lorewell.schemas.memory.statement import Category

IMPORTANCE: dict[Category, float] = {
    "health": 0.9,
    "instruction": 0.85,
    "identity": 0.8,
    "relation": 0.75,
    "preference": 0.6,
    "possession": 0.55,
    "habit": 0.5,
    "plan": 0.5,
    "experience": 0.45,
    "other": 0.4,
}


def derive_facts(scope: Scope, claims: Sequence[Claim], rulings: Rulings) -> list[Fact]:
    claims = rulings.amended(claims)
    everything = stretches(claims, rulings.merged)
    standing = [claim for claim in claims if claim.id not in rulings.deleted]
    kept = everything if len(standing) == len(claims) else stretches(standing, rulings.merged)
    deleted = [each for each in everything if all(c.id in rulings.deleted for c in each.claims)]
    ids = _name(scope, everything, [*kept, *deleted])
    return [
        *(_with_standing(_fact(each, ids[each]), each, ids, rulings) for each in kept),
        *(_fact(each, ids[each]).model_copy(update={"status": "deleted"}) for each in deleted),
    ]


def _name(scope: Scope, everything: list[Interval], shown: list[Interval]) -> dict[Interval, str]:
    """Ids come from the timeline with deleted claims in it, so that a delete renames nothing."""
    names = {claim.id: each.name for each in everything for claim in each.claims}
    ids: dict[Interval, str] = {}
    taken = set()
    for interval in shown:
        name = names[interval.claims[0].id]
        ids[interval] = digest(scope.key, interval.claims[0].id if name in taken else name)
        taken.add(name)
    return ids


def _fact(interval: Interval, fact_id: str) -> Fact:
    claims = interval.claims
    given = [claim for claim in claims if claim.origin in ("hand", "keyed")]
    # A person's or the product's own wording wins; otherwise the fullest, with the most detail.
    best = given[-1] if given else max(reversed(claims), key=lambda claim: len(claim.text))
    # Two claims from one turn count as one piece of evidence.
    witnesses = {c.event_id: c.confidence for c in sorted(claims, key=lambda c: c.confidence)}
    typed = max(claims, key=lambda claim: claim.schema_version)
    emotion = max(claim.emotion_entropy for claim in claims)
    base = max(IMPORTANCE[claim.category] for claim in claims)
    return Fact(
        id=fact_id,
        text=best.text,
        subject=best.subject,
        predicate=_predicate(best),
        object=best.object,
        category=best.category,
        sources=_distinct(claim.event_id for claim in claims),
        first_seen=claims[0].said_at,
        last_confirmed=claims[-1].said_at,
        valid_from=interval.start,
        valid_to=interval.end or interval.expires,
        happens_on=best.happens_on,
        confidence=round(1 - math.prod(1 - each for each in witnesses.values()), 3),
        importance=round(base + (1 - base) * 0.6 * emotion, 3),
        emotion_entropy=emotion,
        agent_ids=_distinct(claim.agent_id for claim in claims),
        session_ids=_distinct(claim.session_id for claim in claims),
        project=best.project,
        episode_ids=_distinct(claim.episode_id for claim in claims),
        misdated=all(claim.misdated for claim in claims),
        keyed=best.is_keyed,
        schema_version=typed.schema_version,
        always_told=typed.always_told,
        key=best.key,
        claim_ids=tuple(claim.id for claim in claims),
        slots=_distinct(slot for claim in claims for slot in claim.slots),
    )


def _with_standing(
    fact: Fact, interval: Interval, ids: dict[Interval, str], rulings: Rulings
) -> Fact:
    pinned = not rulings.pinned.isdisjoint(fact.claim_ids)
    standing: dict[str, object] = {"pinned": pinned}
    archival = rulings.archival(fact.claim_ids)
    if archival and archival.id in rulings.deleted:
        archival = None
        standing["valid_to"] = interval.end  # Bringing back what expired lifts its expiry.
    if interval.end is not None:
        successor = ids[interval.successor] if interval.successor else None
        standing |= {"status": "superseded", "superseded_by": successor}
    elif archival and (archival.reason == "expired" or not pinned):
        standing |= {"status": "archived", "archived_at": archival.at}
    elif rivals := [ids[rival] for rival in interval.rivals if rival.end is None]:
        standing |= {"status": "disputed", "disputed_with": tuple(rivals)}
    return fact.model_copy(update=standing)


def _predicate(claim: Claim) -> str:
    """Negation goes into the predicate, so that the bare triple never says the opposite."""
    if not claim.negated:
        return claim.predicate
    return "dislikes" if claim.predicate == "likes" else f"not_{claim.predicate}"


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))
