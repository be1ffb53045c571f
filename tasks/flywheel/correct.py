"""Applies a user's correction, by superseding the fact that was wrong."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from lorewell.core.flywheel.superseding import Suspects, corrected, is_asserted
from lorewell.core.ingest.claims import slot_and_key
from lorewell.core.language.text import terms
from lorewell.core.memory.projects import holds_in, project_of
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.flywheel.feedback import Verdict
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Memory
from lorewell.tasks.flywheel.feedback import Feedback
from lorewell.tasks.services import Services


def correct(services: Services, feedback: Feedback, verdict: Verdict, now: datetime) -> bool:
    """Returns whether it changed a fact. Like any claim, that can be undone."""
    user = feedback.user
    if user.claims_of_events([verdict.event_id]):
        return False
    concerned = feedback.find(feedback.concerned(verdict))
    event = _after(concerned, feedback.corrections[verdict.event_id])
    claims = corrected(
        event, feedback.parsed_corrections[event.event_id], _suspects(feedback, verdict)
    )
    if claims:
        with services.drafting(user.scope, {s for claim in claims for s in claim.slots}) as draft:
            draft.add(claims=claims)
            services.commit(draft.change_set(now))
    return bool(claims)


def _after(memories: Iterable[Memory], correction: LoggedEvent) -> LoggedEvent:
    """The correction, dated after what it corrects even if a coarse clock says otherwise."""
    dated = (memory for memory in memories if not memory.misdated)
    later = [m.last_confirmed for m in dated if m.first_seen >= correction.occurred_at]
    at = max(later) + timedelta(microseconds=1) if later else correction.occurred_at
    return correction.model_copy(update={"occurred_at": at})


def _suspects(feedback: Feedback, verdict: Verdict) -> Suspects:
    parsed, exchange = feedback.parsed_corrections[verdict.event_id], feedback.exchange_of(verdict)
    recall = feedback.recalls.get(verdict.recall_id or "")
    asked = (exchange and exchange.asked) or (recall.query if recall else "")
    reply = exchange.reply.content if exchange else None
    named = _claims(feedback, feedback.find(verdict.memory_ids))
    event, stated = feedback.corrections[verdict.event_id], (*parsed.facts, *parsed.retold)
    if slots := {slot_and_key(each, project_of(each, event))[0] for each in stated}:
        rivals = feedback.user.ledger(slots).claims
        words = set(terms(f"{asked} {reply}"))
        used = [c for c in rivals if reply is None or not words.isdisjoint(_terms_of(c))]
        shown = _claims(feedback, feedback.find(feedback.concerned(verdict)))
        used += [c for c in shown if reply is None or not words.isdisjoint(terms(c.object))]
        return Suspects(named, used, rivals)
    if swap := parsed.swap:
        live = (f for f in feedback.facts if f.status in ("active", "disputed"))
        facts = (fact for fact in live if holds_in(fact.project, event.project))
        asserted = (fact for fact in facts if is_asserted(fact, asked, reply, swap))
        return Suspects(named, _claims(feedback, asserted), ())
    return Suspects(named, (), ())


def _terms_of(claim: Claim) -> list[str]:
    return terms(f"{claim.predicate} {claim.object}".replace("_", " "))


def _claims(feedback: Feedback, found: Iterable[Memory]) -> list[Claim]:
    """A claim for each unpinned fact among these memories, or stated by their passages."""
    memories = [each for each in found if not each.pinned]
    facts = [memory for memory in memories if memory.kind == "fact"]
    passages = {memory.id for memory in memories if memory.kind == "episode"}
    meant = (
        claim
        for claim in feedback.user.claims_of_events({e for each in memories for e in each.sources})
        if claim.episode_id in passages
        or any(claim.id in fact.claim_ids and claim.key == fact.key for fact in facts)
    )
    return list(
        {claim.key: claim for claim in meant if not (claim.ended or claim.is_keyed)}.values()
    )
