"""The deduplicate step: merges facts that say the same in other words. Ingest merges equal ones."""

from lorewell.core.memory.edits import edit
from lorewell.core.nightly.duplicates import SIMILAR_TEXTS, differing_words, restatements, synonyms
from lorewell.infra.embeddings.vector_index import similar_pairs
from lorewell.recall.index.search_entries import vectors_in
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.memories import text_id
from lorewell.tasks.nightly.user_run import UserRun
from lorewell.tasks.services import Services


def deduplicate(services: Services, user_run: UserRun) -> None:
    """Each pair is judged by itself, so the order in which claims arrived cannot matter."""
    draft = user_run.draft
    restated = restatements(list(draft.claims.values()), similar_pairs)
    if pairs := [*_synonymous(services, user_run), *restated]:
        draft.add(edits=[_merge(*pair) for pair in pairs])


def _merge(one: Claim, other: Claim) -> Edit:
    keys, slots, at = [one.key, other.key], [one.slot, other.slot], max(one.said_at, other.said_at)
    return edit("merge", keys, slots, at=at, reason="same meaning")


def _synonymous(services: Services, user_run: UserRun) -> list[tuple[Claim, Claim]]:
    suspects = [
        (one, other, words)
        for one, other in _similar_claims(services, user_run)
        if (words := differing_words(one, other))
    ]
    if not suspects:
        return []
    encoder = services.encoders.serving(user_run.draft.user_state)
    same = synonyms([words for *_, words in suspects], encoder.encode)
    return [(one, other) for one, other, words in suspects if words in same]


def _similar_claims(services: Services, user_run: UserRun) -> list[tuple[Claim, Claim]]:
    distinct = {
        (claim.key, claim.text, claim.ended): claim
        for claim in user_run.draft.claims.values()
        if claim.is_asserted and not claim.is_keyed
    }
    user = services.store.user(user_run.scope)
    keys = user.keys({text_id(claim.text) for claim in distinct.values()})
    claims = [claim for claim in distinct.values() if text_id(claim.text) in keys]
    if not claims:
        return []
    matrix = vectors_in([keys[text_id(claim.text)] for claim in claims])
    return [(claims[row], claims[other]) for row, other in similar_pairs(matrix, SIMILAR_TEXTS)]
