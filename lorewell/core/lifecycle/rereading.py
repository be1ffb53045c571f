"""For backfills: merges an event's re-extracted claims with its old ones, respecting edits."""

from collections.abc import Sequence

from lorewell.core.ingest.claims import restates
from lorewell.core.memory.edits import Rulings
from lorewell.schemas.memory.ledger import Claim


def reread(old: Sequence[Claim], found: Sequence[Claim], rulings: Rulings) -> list[Claim]:
    """`found` replaces the local extractor's claims, except those that were deleted or pinned."""
    decided = [c for c in old if c.id in rulings.deleted or c.id in rulings.pinned]
    earlier = {claim.key for claim in old if claim.origin == "local" and claim not in decided}

    def is_overruled(claim: Claim) -> bool:
        """A deleted fact must not come back in other words, nor a pinned one be duplicated."""
        return claim.episode_id in rulings.deleted or any(
            _same(claim, other) or (other.id in rulings.deleted and claim.quote == other.quote)
            for other in decided
        )

    fresh = [claim for claim in found if claim.key in earlier or not is_overruled(claim)]
    caught_up = [claim for claim in fresh if claim.key not in earlier]

    def stays(claim: Claim) -> bool:
        if claim.origin == "llm" and not (claim.replaces or claim.id in rulings.outdates):
            return not any(_same(new, claim) for new in caught_up)
        return claim.origin != "local"

    return [*fresh, *(claim for claim in old if claim in decided or stays(claim))]


def _same(one: Claim, other: Claim) -> bool:
    return one.key == other.key or bool(one.object and restates(one, other))
