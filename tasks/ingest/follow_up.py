"""Works out what new turns do to the stored ones: rereadings, updates and requests to forget."""

from collections.abc import Sequence
from dataclasses import dataclass

from lorewell.core.lifecycle.rereading import corrected_keys, reread
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.requests import obeyed, overtaken
from lorewell.core.memory.updates import linked, may_outdate
from lorewell.infra.store.user import UserStore
from lorewell.schemas.memory.ledger import Claim, Edit
from lorewell.schemas.memory.memories import Episode
from lorewell.tasks.ingest.extract import Conversation, Extracted, extract
from lorewell.tasks.services import Services


@dataclass(frozen=True)
class FollowUp:
    claims: Sequence[Claim]
    """The new ones, and new versions of stored ones."""
    edits: Sequence[Edit] = ()
    withdrawn: Sequence[Claim | Edit] = ()
    """Stored records that are gone, or have a new version."""

    @property
    def slots(self) -> set[str]:
        records: list[Claim | Edit] = [*self.claims, *self.withdrawn, *self.edits]
        return {slot for record in records for slot in record.slots}


def follow_up(
    services: Services, user: UserStore, fresh: Sequence[Extracted], conversation: Conversation
) -> FollowUp:
    """Most turns come in order and change nothing earlier. Those read none of the history."""
    new = [claim for each in fresh for claim in each.claims]
    events = [each.event for each in fresh]
    touched = conversation.continued(fresh) - {event.event_id for event in events}
    asking = [*new, *(user.claims_of_events(touched) if touched else ())]
    is_asked = any(claim.is_request for claim in asking)
    if not (conversation.is_late or is_asked or any(map(_reaches_others, new))):
        return FollowUp(new)
    stored = {claim.id: claim for claim in user.claims()}
    kept = _reread(services, user, list(stored.values()), conversation)
    since = None if any(e.misdated for e in events) else min(e.occurred_at for e in events)
    claims = linked([*kept, *new], since)
    final = {claim.id: claim for claim in claims}
    added = [claim for claim in claims if stored.get(claim.id) != claim]
    withdrawn = [claim for claim in stored.values() if final.get(claim.id) != claim]
    requests = [claim for claim in (*claims, *withdrawn) if claim.is_request]
    if not (requests and (is_asked or conversation.is_late)):
        return FollowUp(added, withdrawn=withdrawn)
    ledger = user.ledger()
    episodes = [each for each in ledger.memories if isinstance(each, Episode)]
    edits = obeyed(claims, [*episodes, *(e for each in fresh for e in each.episodes)])
    return FollowUp(added, edits, [*withdrawn, *overtaken(ledger.edits, requests, edits)])


def _reaches_others(claim: Claim) -> bool:
    return may_outdate(claim) or claim.misdated


def _reread(
    services: Services, user: UserStore, claims: list[Claim], conversation: Conversation
) -> list[Claim]:
    by_hand = {claim.event_id for claim in claims if claim.origin == "hand"}
    turns = {e.event_id: e for e in conversation.disturbed if e.event_id not in by_hand}
    found = {name: extract(services, e, conversation) for name, e in turns.items()}
    if not found:
        return claims
    old = [claim for claim in claims if claim.event_id in found]
    passages = (episode.id for each in found.values() for episode in each.episodes)
    rulings = Rulings(user.ledger([*(claim.slot for claim in old), *passages]).edits)
    kept = [claim for claim in claims if claim.event_id not in found]
    corrected = corrected_keys(claims)
    for name, each in found.items():
        own = [claim for claim in old if claim.event_id == name]
        kept += reread(own, each.claims, rulings, corrected)
    return kept
