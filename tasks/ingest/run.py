"""Ingests rows in batches: validates and masks them, extracts facts, and commits them."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial

from lorewell.core.editing.effects import withdraw_outdated_summaries
from lorewell.core.flywheel.measures import of_write
from lorewell.core.ingest.secret_answers import OpenQuestions
from lorewell.core.ingest.shared_spaces import contribution
from lorewell.core.ingest.validation import Validator, dead_letter, is_dated, needs_live_id
from lorewell.core.lifecycle.tombstones import TombstoneSet, marks
from lorewell.infra.tracing import span
from lorewell.infra.write_priority import on_all_cores
from lorewell.schemas.errors import EncoderError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.storage import DeadLetter, Job
from lorewell.schemas.reports import IngestReport, Rejection
from lorewell.tasks.batching import batched
from lorewell.tasks.ingest.extract import Conversation, Extracted, extract
from lorewell.tasks.ingest.follow_up import follow_up
from lorewell.tasks.ingest.live_turns import with_live_ids
from lorewell.tasks.ingest.owners import by_owner
from lorewell.tasks.ingest.rejections import park, places_of_busy_users
from lorewell.tasks.ingest.secret_answers import with_answers_masked
from lorewell.tasks.ingest.withhold import storable_letters, withheld_from
from lorewell.tasks.services import Runner, Services, directly

BATCH_ROWS = 500
BATCH_CHARS = 500_000

Admitted = tuple[Row, LoggedEvent | DeadLetter]
Note = Callable[[LoggedEvent | DeadLetter], object]
"""Called with the event or the dead letter that each row becomes."""


def ingest(
    services: Services,
    rows: Iterable[Row],
    now: datetime,
    *,
    run: Runner = directly,
    note: Note | None = None,
) -> IngestReport:
    """Each batch is durable before the next is read, so a rerun takes up where this stopped."""
    total = IngestReport()
    for batch in batched(_admitted(rows, Validator(now), note), _chars, BATCH_ROWS, BATCH_CHARS):
        total += run("ingest batch", partial(_ingest_batch, services, batch, now))
        total = total.abridged()
    return total


def _admitted(rows: Iterable[Row], validator: Validator, note: Note | None) -> Iterator[Admitted]:
    for row in map(validator.placed, OpenQuestions().screened(rows)):
        outcome = validator.admit(row)
        if note:
            note(outcome)
        yield row, outcome


def _chars(admitted: Admitted) -> int:
    row, outcome = admitted
    if row.live:
        return 0  # A live call stays in one batch, where it is compared with the latest as a whole.
    return len(outcome.raw if isinstance(outcome, DeadLetter) else outcome.content)


def _ingest_batch(services: Services, batch: Sequence[Admitted], now: datetime) -> IngestReport:
    dead_letters = [outcome for _, outcome in batch if isinstance(outcome, DeadLetter)]
    valid = ((row, outcome) for row, outcome in batch if isinstance(outcome, LoggedEvent))
    by_user = by_owner(services.store.spellings, valid)
    for scope in by_user:
        services.store.user(scope)  # Before anything is written: it may be on another server.
    report, may_wait = IngestReport(), any(row.may_wait for row, _ in batch)
    for scope, arrivals in by_user.items():
        if not may_wait and services.store.is_busy(scope):
            report += IngestReport(put_off=tuple(row.place for row, _ in arrivals))
            continue
        began = time.perf_counter()
        with services.store.user_lock(scope):
            named = with_live_ids(services.store.user(scope), arrivals)
            masked = with_answers_masked(services.store.user(scope), named)
            let_in, barred = (
                _check_grants(services, masked, now) if scope.is_space else (masked, [])
            )
            spared = _not_erased(services, scope, let_in)
            new, refused = _new_only(services, scope, spared, now)
            new, never_stored = withheld_from(services, scope, new, now)
            conversation = Conversation.around(services.store.user(scope), [e for _, e in new])
            fresh, failed = _extract_all(services, scope, new, conversation, now)
            refused += never_stored + failed
            report += _log(services, scope, fresh, conversation, now)
        if events := [each.event for each in fresh]:
            services.recaller.recall_log.count(of_write(events, time.perf_counter() - began, now))
        allowed = len(arrivals) - len(barred)
        report += IngestReport(
            duplicates=allowed - len(fresh) - len(refused),
            erased=allowed - len(spared),
            live_ids={row.place: event.event_id for row, event in named if needs_live_id(row)},
        )
        dead_letters += barred + refused
    if not may_wait:
        put_off = places_of_busy_users(services.store, dead_letters)
        dead_letters = [each for each in dead_letters if each.place not in put_off]
        report += IngestReport(put_off=put_off)
    parked = park(services.store, storable_letters(services, dead_letters))
    rejections = tuple(map(Rejection.of, parked))
    erased = len(dead_letters) - len(rejections)
    return report + IngestReport(
        duplicates=erased, erased=erased, rejected=len(rejections), rejections=rejections
    )


def _check_grants(
    services: Services, arrivals: Sequence[tuple[Row, LoggedEvent]], now: datetime
) -> tuple[list[tuple[Row, LoggedEvent]], list[DeadLetter]]:
    """Splits a space's events into those allowed, and dead letters for those with no grant."""
    let_in, barred = [], []
    for author in dict.fromkeys(event.author for _, event in arrivals):
        own = _not_erased(services, author, [(r, e) for r, e in arrivals if e.author == author])
        grants = services.store.api_keys.grants(author.tenant, arrivals[0][1].space, author.user_id)
        if any(grant.write for grant in grants):
            let_in += [(row, contribution(event)) for row, event in own]
        else:
            barred += [(row, event) for row, event in own]
    space, cause = arrivals[0][1].scope, "space: this user has no grant to write to it"
    # An erasure also takes the grant, and a replay must not come back as dead letters.
    barred = _not_erased(services, space, [(row, contribution(event)) for row, event in barred])
    return let_in, [dead_letter(row, cause, now) for row, _ in barred]


def _not_erased(
    services: Services, scope: Scope, arrivals: Sequence[tuple[Row, LoggedEvent]]
) -> list[tuple[Row, LoggedEvent]]:
    ids = {mark for _, e in arrivals for mark in marks(scope, e.session_id, e.event_id).values()}
    tombstone_set = TombstoneSet(services.store.tombstones(scope, ids))
    return [
        (row, e) for row, e in arrivals if not tombstone_set.cover(scope, e, dated=is_dated(row))
    ]


def _new_only(
    services: Services, scope: Scope, arrivals: Sequence[tuple[Row, LoggedEvent]], now: datetime
) -> tuple[list[tuple[Row, LoggedEvent]], list[DeadLetter]]:
    user, ids = services.store.user(scope), [event.event_id for _, event in arrivals]
    fingerprints = {event.event_id: event.fingerprint for event in user.events(ids)}
    expired = {stub.event_id for stub in user.stubs(ids)}
    fresh, refused = [], []
    for row, event in arrivals:
        if event.event_id in expired:
            continue
        if event.event_id not in fingerprints:
            fresh.append((row, event))
            fingerprints[event.event_id] = event.fingerprint
        elif fingerprints[event.event_id] != event.fingerprint:
            cause = "event_id: this user has a different event under the same id"
            refused.append(dead_letter(row, cause, now))
    return fresh, refused


@span("ingest.extract")
def _extract_all(
    services: Services,
    scope: Scope,
    arrivals: Sequence[tuple[Row, LoggedEvent]],
    conversation: Conversation,
    now: datetime,
) -> tuple[list[Extracted], list[DeadLetter]]:
    if not arrivals:
        return [], []
    encoder = services.encoders.serving(services.store.user(scope).user_state())
    shared = encoder if encoder.serves_extractor else None

    def attempt(arrival: tuple[Row, LoggedEvent]) -> Extracted | DeadLetter:
        row, event = arrival
        try:
            return extract(services, event, conversation, shared)
        except EncoderError:  # No fault of this turn.
            raise
        except Exception as error:  # noqa: BLE001 - One turn's fault must not stop the rest.
            return dead_letter(row, f"extraction failed: {type(error).__name__}", now)

    done = list(on_all_cores(attempt, arrivals))
    fresh = [each for each in done if isinstance(each, Extracted)]
    return fresh, [each for each in done if isinstance(each, DeadLetter)]


def _log(
    services: Services,
    scope: Scope,
    fresh: Sequence[Extracted],
    conversation: Conversation,
    now: datetime,
) -> IngestReport:
    if not fresh:
        return IngestReport()
    user = services.store.user(scope)
    episodes = [episode for each in fresh for episode in each.episodes]
    effects = follow_up(services, user, fresh, conversation)
    summaries = [each.id for each in user.memories(kind="summary")] if effects.edits else []
    with services.drafting(scope, {*effects.slots, *summaries}) as draft:
        facts_before = len(draft.facts)
        draft.events += [each.event for each in fresh]
        if services.llm:
            draft.jobs += [Job(id=each.event.event_id) for each in fresh if each.has_turn]
        draft.retract(effects.withdrawn)
        draft.add(claims=effects.claims, edits=effects.edits, texts=episodes)
        if summaries:
            withdraw_outdated_summaries(draft)
        entries = {name: entry for each in fresh for name, entry in each.entries.items()}
        services.commit(draft.change_set(now), entries)
    return IngestReport(
        accepted=len(fresh), episodes=len(episodes), facts=max(len(draft.facts) - facts_before, 0)
    )
