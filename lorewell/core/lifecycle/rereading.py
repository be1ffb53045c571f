"""Merges the claims from a new reading of an event with its old ones, respecting edits."""

from collections.abc import Collection, Iterable, Sequence

from lorewell.core.ingest.claims import restates
from lorewell.core.memory.edits import Rulings
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import SURE


def corrected_keys(claims: Iterable[Claim]) -> set[str]:
    return {key for c in claims if c.origin in ("hand", "correction") for key in c.replaces}


def reread(
    old: Sequence[Claim], found: Sequence[Claim], rulings: Rulings, corrected: Collection[str]
) -> list[Claim]:
    """`found` replaces the local extractor's claims, except in sentences that a person ruled on.

    Read anew, those could bring back in other words what was deleted, corrected or pinned.
    """

    def is_decided(claim: Claim) -> bool:
        is_gone = claim.id in rulings.deleted or claim.episode_id in rulings.deleted
        is_ruled = (
            is_gone or claim.id in rulings.pinned or (claim.key in corrected and claim in old)
        )
        return is_ruled and not claim.is_request

    decided = [claim for claim in old if is_decided(claim)]

    def is_settled(claim: Claim) -> bool:
        is_near = any(_same(claim, other) or _overlap(claim, other) for other in decided)
        return is_decided(claim) or (is_near and not claim.is_request)

    fresh = [claim for claim in found if not is_settled(claim)]
    earlier = {claim.key for claim in old if claim.origin == "local"}
    caught_up = [c for c in fresh if c.key not in earlier and c.confidence >= SURE]

    def stays(claim: Claim) -> bool:
        if claim.origin == "llm" and not (claim.replaces or claim.id in rulings.outdates):
            return not any(_same(new, claim) for new in caught_up)
        return claim.origin != "local"

    return [*fresh, *(claim for claim in old if is_settled(claim) or stays(claim))]


def _same(one: Claim, other: Claim) -> bool:
    return one.key == other.key or bool(one.object and restates(one, other))


def _overlap(one: Claim, other: Claim) -> bool:
    return one.quote in other.quote or other.quote in one.quote
