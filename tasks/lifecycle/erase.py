"""Erases a user, a session or an event, with everything derived from it."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from lorewell.core.flywheel.conversation import names_of
from lorewell.core.ingest.dead_letters import concerns
from lorewell.core.ingest.shared_spaces import id_prefix, ids_meant
from lorewell.core.lifecycle.revision import without_events
from lorewell.core.lifecycle.tombstones import TombstoneSet, letter_tombstone, opted_out, tombstone
from lorewell.schemas.api.access import ApiKey
from lorewell.schemas.events.event import LoggedEvent, Scope, is_same_id
from lorewell.schemas.lifecycle.records import (
    OUT_OF_REACH,
    Extent,
    Receipt,
    Selection,
    Stub,
    Tombstone,
)
from lorewell.schemas.memory.storage import DeadLetter, Records
from lorewell.schemas.totals import total
from lorewell.tasks.flywheel.datasets import withdraw
from lorewell.tasks.lifecycle.erasure_copies import try_copy_to_kafka
from lorewell.tasks.lifecycle.revise import revise
from lorewell.tasks.lifecycle.revocations import anonymise_revoked_keys
from lorewell.tasks.services import Services


def erase(services: Services, scope: Scope, part: Selection, now: datetime) -> Receipt:
    """Writes a tombstone even for an unknown id, since its events may still arrive."""
    store = services.store
    services.recaller.recall_log.save()
    grants = store.api_keys.grants(scope.tenant, user_id=scope.user_id)
    erase_own = _from_user if store.holds(scope) else _from_remote_user
    receipts = [erase_own(services, scope, part, now)]
    # Spaces that the user has a grant to are included: a write may be arriving just now.
    spaces = {*store.spaces_with(id_prefix(scope)), *(scope.or_space(g.space) for g in grants)}
    for space in filter(store.holds, spaces):
        receipts.append(_from_space(services, space, scope, part, now))
    if grants and part.extent == "user":
        store.api_keys.drop_grants(scope.tenant, scope.user_id)
        store.record_erasure((), ())
    out_of_reach: tuple[str, ...] = OUT_OF_REACH
    if part.extent == "user":
        anonymise_revoked_keys(store)
        out_of_reach += _keys_left(store.api_keys.keys(), scope)
    if store.holds(scope):
        store.counters.count_erasure()
    models = tuple(services.datasets.models_of(scope.tenant, scope.key))
    trained = {"training_rows": withdraw(services, scope), "models": models}
    return total(receipts).model_copy(
        update=trained
        | {"out_of_reach": out_of_reach, "awaits_kafka": not try_copy_to_kafka(services)}
    )


def _keys_left(keys: Sequence[ApiKey], scope: Scope) -> tuple[str, ...]:
    return tuple(
        f"The API key {key.id} holds the user's id, and works, until you revoke it."
        for key in keys
        if (key.tenant, key.user_id) == (scope.tenant, scope.user_id) and not key.revoked_at
    )


def erase_events(
    services: Services, scope: Scope, event_ids: Collection[str], now: datetime
) -> None:
    """Erases any number of a user's stored events, and derives the rest again only once."""
    store, wanted = services.store, set(event_ids)
    if not wanted:
        return
    services.recaller.recall_log.save()
    with store.user_lock(scope):
        before = store.user(scope).records()
        _erase_listed(
            services, scope, before, [e for e in _log(before) if e.event_id in wanted], now
        )
    store.counters.count_erasure()
    withdraw(services, scope)
    try_copy_to_kafka(services)


def _erase_listed(
    services: Services,
    scope: Scope,
    before: Records,
    events: Sequence[LoggedEvent | Stub],
    now: datetime,
) -> tuple[Records, list[Tombstone]]:
    """Returns what is left, and the tombstones. The caller holds the user's lock."""
    if not events:
        return before, []
    marks = [tombstone(scope, "event", e.event_id, max(now, e.occurred_at)) for e in events]
    services.store.record_erasure(marks, ())
    left = _without(before, {event.event_id for event in events}, ())
    return _remove(services, scope, before, left, marks, now), marks


def _from_remote_user(services: Services, scope: Scope, part: Selection, now: datetime) -> Receipt:
    """This server's part in erasing a user who is stored on another server."""
    extent, name = part.extent, part.session_id or part.event_id or scope.user_id
    dead_letters = [
        dead_letter
        for dead_letter in services.store.unattributed_letters()
        if concerns(dead_letter, scope, None if extent == "user" else name)
    ]
    tombstones = [
        tombstone(scope, extent, name, now),
        *(letter_tombstone(e, now) for e in dead_letters),
    ]
    services.store.record_erasure(tombstones, [dead_letter.id for dead_letter in dead_letters])
    return _receipt(scope, part, now, Records(), Records(), 0, len(dead_letters), tombstones)


def _from_space(
    services: Services, space: Scope, author: Scope, part: Selection, now: datetime
) -> Receipt:
    names = ids_meant(author, part.event_id) if part.event_id else [part.session_id or ""]
    user, prefix = services.store.user(space), id_prefix(author)
    with services.store.user_lock(space):
        before, vectors = user.records(), user.key_ids()
        theirs = (event for event in _log(before) if event.event_id.startswith(prefix))
        events = [e for e in theirs if any(_is_in(e, part.extent, name) for name in names)]
        after, marks = _erase_listed(services, space, before, events, now)
        vectors -= user.key_ids()
    return _receipt(author, part, now, before, after, len(vectors), 0, marks)


def _from_user(services: Services, scope: Scope, part: Selection, now: datetime) -> Receipt:
    extent, name = part.extent, part.session_id or part.event_id or scope.user_id
    store, user = services.store, services.store.user(scope)
    with store.user_lock(scope):
        before, vectors = user.records(bare_events=extent == "user"), user.key_ids()
        events = [event for event in _log(before) if _is_in(event, extent, name)]
        events += _feedback_on(before, name) if extent == "session" else []
        dead_letters = [
            dead_letter
            for dead_letter in (*before.dead_letters, *store.unattributed_letters())
            if concerns(dead_letter, scope, None if extent == "user" else name)
        ]
        tombstones = [
            tombstone(scope, extent, name, now),
            # A producer's clock may run ahead, and a replay may come with no times.
            *(tombstone(scope, "event", e.event_id, max(now, e.occurred_at)) for e in events),
            *(
                letter_tombstone(dead_letter, now)
                for dead_letter in dead_letters
                if dead_letter.stage == "ingest"
            ),
        ]
        unattributed = [dead_letter for dead_letter in dead_letters if dead_letter.scope is None]
        store.record_erasure(tombstones, [dead_letter.id for dead_letter in unattributed])
        own = [each for each in tombstones if each.owner == scope.key]
        left = _without(before, {event.event_id for event in events}, dead_letters)
        left = _without_recalls(scope, left, TombstoneSet(own))
        if extent == "user":
            left = left.model_copy(update={"saved_values": ()})
        after = _remove(services, scope, before, left, own, now)
        vectors -= user.key_ids()
    return _receipt(scope, part, now, before, after, len(vectors), len(unattributed), tombstones)


def _receipt(
    scope: Scope,
    part: Selection,
    now: datetime,
    before: Records,
    after: Records,
    vectors: int,
    unattributed: int,
    tombstones: Sequence[Tombstone],
) -> Receipt:
    memories = {memory.id: memory for memory in after.memories}
    gone = Counter(memory.kind for memory in before.memories if memory.id not in memories)
    return Receipt(
        erased=part.extent,
        key=scope.key,
        cut_off=now,
        events=len(before.events) - len(after.events),
        episodes=gone["episode"],
        facts=gone["fact"],
        summaries=gone["summary"],
        rewritten=sum(memories.get(memory.id, memory) != memory for memory in before.memories),
        claims=len(before.claims) - len(after.claims),
        edits=len(before.edits) - len(after.edits),
        changes=len({each.id for each in before.changes} - {each.id for each in after.changes}),
        vectors=vectors,
        queued=len(before.jobs) - len(after.jobs),
        dead_letters=len(before.dead_letters) - len(after.dead_letters) + unattributed,
        recalls=len(before.recalls) - len(after.recalls),
        procedures=len(before.procedures) - len(after.procedures),
        saved_values=len(before.saved_values) - len(after.saved_values),
        tombstones=tuple(tombstones),
    )


def erase_again(services: Services, scope: Scope, now: datetime) -> None:
    """Applies the user's tombstones to records from before the erasure, as after a restore."""
    user = services.store.user(scope)
    with services.store.user_lock(scope):
        before = user.records()
        tombstones = user.tombstones()
        left = uncovered(scope, before, TombstoneSet(tombstones))
        if opted_out(tombstones):
            left = left.model_copy(update={"examples": ()})
        if left != before:
            _remove(services, scope, before, left, (), now)


def uncovered(scope: Scope, records: Records, tombstone_set: TombstoneSet) -> Records:
    events = {event.event_id for event in _log(records) if tombstone_set.cover(scope, event)}
    left = _without(records, events, [*filter(tombstone_set.cover_letter, records.dead_letters)])
    saved_values = tuple(
        each
        for each in left.saved_values
        if not tombstone_set.cover(scope, Stub(event_id=each.id, occurred_at=each.updated_at))
    )
    return _without_recalls(
        scope, left.model_copy(update={"saved_values": saved_values}), tombstone_set
    )


def is_empty(records: Records) -> bool:
    """Whether nothing is left that a product sent."""
    return not (records.events or records.stubs or records.saved_values)


def _remove(
    services: Services,
    scope: Scope,
    before: Records,
    left: Records,
    tombstones: Sequence[Tombstone],
    now: datetime,
) -> Records:
    user = services.store.user(scope)
    if not _log(left):  # With no event, nothing that was derived can stay.
        left = Records(dead_letters=left.dead_letters, saved_values=left.saved_values)
        services.recaller.forget(scope)
    if not is_empty(left):
        user_state = user.user_state()
        return revise(
            services, user_state, before, left, now, purge=True, erases=True, tombstones=tombstones
        )
    user.wipe(tombstones, spared=left.dead_letters)
    services.recaller.forget(scope)
    return left


def _without(
    records: Records, events: Collection[str], dead_letters: Sequence[DeadLetter]
) -> Records:
    left, ids = without_events(records, events), {dead_letter.id for dead_letter in dead_letters}
    spared = tuple(dead_letter for dead_letter in left.dead_letters if dead_letter.id not in ids)
    return left.model_copy(update={"dead_letters": spared})


def _without_recalls(scope: Scope, records: Records, tombstone_set: TombstoneSet) -> Records:
    """Drops the recalls of an erased session, which may have had no events."""
    left = (
        each
        for each in records.recalls
        if not tombstone_set.cover(
            scope, Stub(event_id=each.id, session_id=each.session_id, occurred_at=each.at)
        )
    )
    return records.model_copy(update={"recalls": tuple(left)})


def _feedback_on(records: Records, session_id: str) -> list[LoggedEvent]:
    """Feedback and outcomes about this session that carry another session id, or none."""
    targets = {
        n for e in records.events if is_same_id(e.session_id, session_id) for n in names_of(e)
    }
    targets |= {
        recall.id for recall in records.recalls if is_same_id(recall.session_id, session_id)
    }
    others = (
        e
        for e in records.events
        if e.kind != "message" and not is_same_id(e.session_id, session_id)
    )
    return [e for e in others if not targets.isdisjoint((e.target, e.reply_to, e.recall_id))]


def _log(records: Records) -> list[LoggedEvent | Stub]:
    return [*records.events, *records.stubs]


def _is_in(event: LoggedEvent | Stub, extent: Extent, name: str) -> bool:
    own = event.session_id if extent == "session" else event.event_id
    return extent == "user" or is_same_id(own, name)
