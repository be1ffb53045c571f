"""Backfill: extracts facts again from a range of the event log, with the current extractors."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import chain

from lorewell.core.declared.statements import brought_up_to_date
from lorewell.core.ingest.claims import turn_of
from lorewell.core.lifecycle.rereading import corrected_keys, reread
from lorewell.core.memory.edits import Rulings
from lorewell.core.memory.requests import obeyed
from lorewell.core.memory.updates import linked
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.lifecycle.records import BackfillReport
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.memory.storage import Job, Records
from lorewell.tasks import isolation
from lorewell.tasks.ingest.extract import Conversation, Extracted, extract
from lorewell.tasks.ingest.llm_facts import estimate_cost
from lorewell.tasks.ingest.withhold import withhold_from_tenant, withhold_stored
from lorewell.tasks.lifecycle.revise import revise
from lorewell.tasks.services import Services


def backfill(
    services: Services,
    scope: Scope | None,
    since: datetime | None,
    until: datetime | None,
    now: datetime,
    *,
    dry_run: bool = False,
) -> BackfillReport:
    """From `since` up to but not including `until`. Each user is one transaction."""
    if since and until and since >= until:
        raise InvalidInputError("since must come before until.")
    scopes = (
        [scope] if scope else [state.scope for state in services.store.states_between(since, until)]
    )

    def of_user(each: Scope) -> BackfillReport:
        withheld = BackfillReport(withheld=withhold_stored(services, each, now, dry_run=dry_run))
        return withheld + _backfill(services, each, since, until, now, dry_run)

    reports = isolation.for_each(scopes, of_user)
    if not dry_run:
        services.store.compact()
    return sum(reports, BackfillReport())


def apply_schema(
    services: Services, tenant: str, now: datetime, *, dry_run: bool
) -> BackfillReport:
    """A backfill of all a tenant's users and spaces, after which nothing withheld is on disk."""
    withheld = withhold_from_tenant(services, tenant, now, dry_run=dry_run)
    scopes = [each.scope for each in services.store.user_states() if each.scope.tenant == tenant]
    reports = isolation.for_each(
        scopes, lambda each: _backfill(services, each, None, None, now, dry_run)
    )
    if not dry_run:
        services.store.purge()
    return sum(reports, BackfillReport(withheld=withheld))


def _backfill(
    services: Services,
    scope: Scope,
    since: datetime | None,
    until: datetime | None,
    now: datetime,
    dry_run: bool,
) -> BackfillReport:
    user = services.store.user(scope)
    # Extraction is the slow part, so it is done before taking the user's lock.
    gaps = {
        m.sources[0] for m in user.memories(kind="episode") if m.kind == "episode" and m.after_gap
    }
    conversation = Conversation.of(user.events(), gaps)
    read = {
        event.event_id: extract(services, event, conversation)
        for event in conversation.events.values()
        if _is_between(event, since, until) and turn_of(event)
    }
    with services.store.user_lock(scope):
        user_state, before = user.user_state(), user.records()
        by_hand = {claim.event_id for claim in before.claims if claim.origin == "hand"}
        events = [
            event
            for event in sorted(before.events, key=lambda e: (e.occurred_at, e.event_id))
            if event.event_id in read
            and event.event_id not in by_hand
            and event == read[event.event_id].event
        ]
        claims = _claims(before, {event.event_id: read[event.event_id].claims for event in events})
        schema = services.store.schemas.current(scope.tenant)
        overheard = {event.event_id for event in before.events if event.overheard}
        own = (claim for claim in claims.values() if claim.event_id not in overheard)
        claims |= {claim.id: brought_up_to_date(claim, schema) for claim in own}
        queued = {job.id for job in before.jobs}
        jobs = [Job(id=e.event_id) for e in events if services.llm and e.event_id not in queued]
        old = {claim.id: claim for claim in before.claims}
        episodes = [each for each in before.memories if each.kind == "episode"]
        asked = {edit.id: edit for edit in obeyed(list(claims.values()), episodes)}
        edits = tuple((asked | {edit.id: edit for edit in before.edits}).values())
        memories = _retagged(before.memories, [read[event.event_id] for event in events])
        if not dry_run and (jobs or claims != old or memories != before.memories):
            update = {
                "claims": tuple(claims.values()),
                "edits": edits,
                "jobs": (*before.jobs, *jobs),
                "memories": memories,
            }
            revise(services, user_state, before, before.model_copy(update=update), now, purge=False)
    cost = estimate_cost([turn for event in events if (turn := turn_of(event))], schema)
    return BackfillReport(
        users=int(bool(events)),
        events=len(events),
        claims_added=len(claims.keys() - old.keys()),
        claims_removed=len(old.keys() - claims.keys()),
        claims_reworded=sum(old.get(name, claim) != claim for name, claim in claims.items()),
        queued=len(jobs),
        llm_calls=cost.calls,
        prompt_tokens=cost.prompt_tokens,
        most_completion_tokens=cost.most_completion_tokens,
    )


def _claims(records: Records, found: dict[str, list[Claim]]) -> dict[str, Claim]:
    rulings, corrected = Rulings(records.edits), corrected_keys(records.claims)
    by_event: defaultdict[str, list[Claim]] = defaultdict(list)
    for claim in records.claims:
        by_event[claim.event_id].append(claim)
    for event_id, claims in found.items():
        by_event[event_id] = reread(by_event[event_id], claims, rulings, corrected)
    return {claim.id: claim for claim in linked([*chain(*by_event.values())])}


def _retagged(memories: Iterable[Memory], read: Iterable[Extracted]) -> tuple[Memory, ...]:
    spans = {(it.id, it.text): it.spans for each in read for it in each.episodes}
    return tuple(
        memory.model_copy(update={"spans": spans[memory.id, memory.text]})
        if (memory.id, memory.text) in spans
        else memory
        for memory in memories
    )


def _is_between(event: LoggedEvent, since: datetime | None, until: datetime | None) -> bool:
    return not ((since and event.occurred_at < since) or (until and event.occurred_at >= until))
