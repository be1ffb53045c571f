"""Picks the LLM's statements that add to the local extractor's, which are always kept."""

from collections.abc import Collection, Iterator, Sequence

from lorewell.core.ingest.claims import restates, slot_and_key
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Statement


def additions(
    statements: Sequence[Statement], found: Sequence[Claim], deleted: Collection[str]
) -> Iterator[Statement]:
    """`found` are the claims that the turn already has, and `deleted` the ids of deleted ones."""
    own_keys = {claim.key for claim in found}
    for statement in statements:
        outdated = tuple(key for key in statement.replaces if key not in own_keys)
        twins = [claim for claim in found if restates(statement, claim)]
        slot, _ = slot_and_key(statement)
        if not twins and all(claim.slot != slot for claim in found):
            yield statement.model_copy(update={"replaces": outdated})
        elif outdated:
            # Only the replacement is new. Attach it to the local claim, to avoid a duplicate.
            agreeing = (
                c for c in twins if c.id not in deleted and _denies(c) == _denies(statement)
            )
            if twin := next(agreeing, None):
                yield twin.model_copy(update={"replaces": outdated})


def _denies(statement: Statement) -> bool:
    return statement.negated or statement.ended
