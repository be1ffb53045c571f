"""Keeps a tenant's never-stored types out of new events, and takes them out of stored ones."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from lorewell.core.ingest.conversation import REACH, neighbours, places_of
from lorewell.core.ingest.dead_letters import clues
from lorewell.core.ingest.validation import dead_letter
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.tasks import isolation
from lorewell.tasks.flywheel.datasets import withdraw
from lorewell.tasks.ingest.owners import Arrival
from lorewell.tasks.lifecycle.revise import revise
from lorewell.tasks.services import Services


def withheld_from(
    services: Services, scope: Scope, arrivals: Sequence[Arrival], now: datetime
) -> tuple[list[Arrival], list[DeadLetter]]:
    """The events as they may be stored, and dead letters for the keyed facts that may not be."""
    withholder = services.declared.withholder(scope.tenant)
    if not (withholder and arrivals):
        return list(arrivals), []
    cause = "key: the tenant's schema says that it is never stored"
    refused = [dead_letter(row, cause, now) for row, e in arrivals if withholder.bars(e.key)]
    rows = [row for row, event in arrivals if not withholder.bars(event.key)]
    events = [event for _, event in arrivals if not withholder.bars(event.key)]
    user, new = services.store.user(scope), places_of(events)
    stored = user.places(since=min(it.at for it in new) - REACH.total_seconds()) if new else []
    near = neighbours([*stored, *new])
    earlier = user.events({name for place in new if (name := near[place.id].replies_to)})
    return list(zip(rows, withholder.events(events, earlier), strict=True)), refused


def withhold_stored(
    services: Services,
    scope: Scope,
    now: datetime,
    *,
    quotes: Collection[str] = (),
    among: Collection[str] | None = None,
    dry_run: bool = False,
) -> int:
    """Returns how many events it rewrote. As after an erasure, a purge then removes the bytes."""
    if not (withholder := services.declared.withholder(scope.tenant, *quotes)):
        return 0
    user = services.store.user(scope)
    # Reading is the slow part, so it is done before taking the user's lock, and remembered.
    if withholder.records(records := user.records(), among) == records:
        return 0
    with services.store.user_lock(scope):
        user_state, before = user.user_state(), user.records()
        left = withholder.records(before, among)
        if not dry_run:
            revise(services, user_state, before, left, now, purge=True, erases=True)
    if not dry_run:
        withdraw(services, scope)
    kept = {event.event_id: event for event in left.events}
    return sum(kept.get(event.event_id) != event for event in before.events)


def withhold_from_tenant(
    services: Services, tenant: str, now: datetime, *, dry_run: bool = False
) -> int:
    """As `withhold_stored`, for all its users and spaces, and the dead letters that have none."""
    store = services.store
    if not services.declared.withholder(tenant):
        return 0
    services.recaller.save_usage()
    letters = [each for each in store.dead_letters() if _tenant_of(each) == tenant]
    unowned = [each for each in letters if each.scope is None]
    if not dry_run and (storable := storable_letters(services, unowned)) != unowned:
        store.put_dead_letters(storable)
        store.record_erasure((), ())
    scopes = {state.scope for state in store.user_states() if state.scope.tenant == tenant}
    scopes |= {each.scope for each in letters if each.scope}
    work = partial(withhold_stored, services, now=now, dry_run=dry_run)
    return sum(isolation.for_each(scopes, work))


def _tenant_of(letter: DeadLetter) -> str:
    told = clues(letter)
    return told.scope.tenant if told.scope else told.tenant or DEFAULT_TENANT


def storable_letters(services: Services, letters: Sequence[DeadLetter]) -> list[DeadLetter]:
    tenants = (services.store.spellings.tenant(_tenant_of(each)) for each in letters)
    withholders = map(services.declared.withholder, tenants)
    return [it.letter(each) if it else each for each, it in zip(letters, withholders, strict=True)]
