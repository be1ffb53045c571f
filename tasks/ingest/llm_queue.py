"""Drains the queue of events awaiting LLM extraction. Repeated failures become dead letters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from lorewell.core.extraction.llm.batches import batches
from lorewell.core.extraction.llm.precedence import merged
from lorewell.core.extraction.llm.reading import Reading
from lorewell.core.extraction.llm.transcript import Line
from lorewell.core.ingest.conversation import REACH
from lorewell.core.memory.edits import Rulings
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.base import digest
from lorewell.schemas.errors import EncoderError, LLMReplyError, TokenCapError, TransientError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.storage import DeadLetter, Job
from lorewell.schemas.reports import LLMReport
from lorewell.tasks.concurrency import side_by_side
from lorewell.tasks.ingest.llm_context import Surroundings, hidden_events
from lorewell.tasks.ingest.llm_facts import read_facts
from lorewell.tasks.ingest.withhold import withhold_stored
from lorewell.tasks.nightly.user_run import Budget
from lorewell.tasks.services import Services

MAX_TRIES = 3


def drain(services: Services, budget: Budget, now: datetime) -> LLMReport:
    """An outage or the cap stops the work and loses none: the rest waits for the next run.

    Users are read side by side. One user's batches go in order, as each builds on the last.
    """
    if services.llm is None:
        return LLMReport()
    with services.draining:  # Or two threads would both pay for the same events.
        scopes = [user_state.scope for user_state in services.store.states_with_jobs()]
        work = partial(_work_off, services, services.llm, budget, now)
        report = sum(side_by_side(work, scopes, services.llm.concurrency), LLMReport())
    waiting, problems = services.store.status(now).llm_queue, tuple(dict.fromkeys(report.problems))
    return report.model_copy(update={"waiting": waiting, "problems": problems})


def spending(meter: Meter, since: LLMReport | None = None) -> LLMReport:
    since = since or LLMReport()
    return LLMReport(
        calls=meter.calls - since.calls,
        prompt_tokens=meter.prompt_tokens - since.prompt_tokens,
        completion_tokens=meter.completion_tokens - since.completion_tokens,
    )


def _work_off(
    services: Services, llm: ChatModel, budget: Budget, now: datetime, scope: Scope
) -> LLMReport:
    report = LLMReport()
    if budget.problem:
        return report
    try:
        queue = _Queue(services, llm, scope, budget.meter, now)
        for done in queue.work():
            report += done
            if budget.problem:
                break
    except (TransientError, TokenCapError, EncoderError) as error:
        # An encoder that is down would waste every further answer.
        budget.problem = str(error)
        report += LLMReport(problems=(str(error),))
    return report


class _Queue:
    def __init__(
        self, services: Services, llm: ChatModel, scope: Scope, meter: Meter, now: datetime
    ) -> None:
        self._services, self._llm, self._meter, self._now = services, llm, meter, now
        self._user = services.store.user(scope)
        self._tries = {job.id: job.tries for job in self._user.jobs()}

    def work(self) -> Iterator[LLMReport]:
        """Reads the queued events, oldest first, and commits each batch before the next."""
        events = self._user.events(self._tries)
        with self._services.indexes.open(self._user.scope) as index:
            lines = Surroundings(self._user, index).lines(events)
        grouped = [[line.turn.event_id for line in batch] for batch in batches(lines)]
        for event_ids in grouped:
            yield from self._read(event_ids)
        with self._services.store.user_lock(self._user.scope):
            skipped = self._user.events(self._tries.keys() - set[str]().union(*grouped))
            report = self._keep(skipped, Reading()) if skipped else LLMReport()
        yield report

    def _read(self, event_ids: Sequence[str]) -> Iterator[LLMReport]:
        """A batch that fails is halved, until the turn at fault is alone."""
        with self._services.store.user_lock(self._user.scope):
            events = self._user.events(event_ids)
            with self._services.indexes.open(self._user.scope) as index:
                surroundings = Surroundings(self._user, index)
                lines = surroundings.lines(events)
                known = surroundings.known(lines) if lines else []
            sources = self._sources(lines, known)
        if not lines:
            return
        schema = self._services.store.schemas.current(self._user.scope.tenant)
        try:
            outcome: Reading | str = read_facts(
                self._llm, lines, known, meter=self._meter, schema=schema
            )
        except LLMReplyError as error:
            outcome = str(error)
        read = [line.turn.event_id for line in lines]
        if isinstance(outcome, str) and (middle := len(read) // 2):
            yield from self._read(read[:middle])
            yield from self._read(read[middle:])
            return
        events = [event for event in events if event.event_id in read]
        with self._services.store.user_lock(self._user.scope):
            # What was erased or hidden meanwhile may be in any of the facts. The rest stay queued.
            if self._sources(lines, known) != sources:
                return
            if isinstance(outcome, str):
                report = self._count_failure(read[0], outcome)
            else:
                report = self._keep_storable(events, outcome)
        yield report

    def _sources(self, lines: Sequence[Line], known: Sequence[Claim]) -> dict[str, str]:
        """The fingerprints of the events behind a prompt, except those erased or hidden."""
        ids = {claim.event_id for claim in known}.union(
            *(claim.context for claim in known),
            *((line.turn.event_id, *(each.event_id for each in line.before)) for line in lines),
        )
        events = self._user.events(ids - hidden_events(self._user))
        return {event.event_id: event.fingerprint for event in events}

    def _keep_storable(self, events: Sequence[LoggedEvent], reading: Reading) -> LLMReport:
        """What the LLM finds of a never-stored type, and ingest missed, is taken out now."""
        scope, said = self._user.scope, [each.statement for each in reading.findings]
        withholder = self._services.declared.withholder(scope.tenant)
        if not (quotes := [s.quote for s in said if withholder and withholder.bars(s.predicate)]):
            return self._keep(events, reading)
        times = [event.occurred_at for event in events]
        replies = self._user.replies_between(min(times), max(times) + REACH)
        among = {event.event_id for event in (*events, *replies)}
        withhold_stored(self._services, scope, self._now, quotes=quotes, among=among)
        left = {e.event_id: e for e in self._user.events([event.event_id for event in events])}
        findings = [
            each
            for each in reading.findings
            if each.event_id in left and each.statement.quote in left[each.event_id].content
        ]
        return self._keep([*left.values()], replace(reading, findings=findings))

    def _keep(self, events: Sequence[LoggedEvent], reading: Reading) -> LLMReport:
        event_ids = [event.event_id for event in events]
        stored = self._user.claims_of_events(event_ids)
        rulings = Rulings(self._user.ledger({claim.slot for claim in stored}).edits)
        claims, edits = merged(reading, events, stored, rulings, self._now)
        slots = set[str]().union(*(c.slots for c in claims), *(e.slots for e in edits))
        with self._services.drafting(self._user.scope, slots) as draft:
            draft.add(claims=claims, edits=edits)
            draft.finished_jobs += event_ids
            self._services.commit(draft.change_set(self._now))
        return LLMReport(turns=len(events), facts=len(claims), rejected=reading.rejected)

    def _count_failure(self, event_id: str, cause: str) -> LLMReport:
        tries = self._tries[event_id] + 1
        with self._services.drafting(self._user.scope, ()) as draft:
            draft.finished_jobs.append(event_id)
            if tries < MAX_TRIES:
                draft.jobs.append(Job(id=event_id, tries=tries))
            else:
                draft.dead_letters.append(self._dead_letter(event_id, cause))
            self._services.commit(draft.change_set(self._now))
        return LLMReport(parked=len(draft.dead_letters), problems=(cause,))

    def _dead_letter(self, event_id: str, cause: str) -> DeadLetter:
        return DeadLetter(
            id=digest(self._user.scope.key, event_id),
            stage="llm",
            source="LLM queue",
            place=f"event {event_id}",
            cause=cause,
            raw=event_id,
            scope=self._user.scope,
            at=self._now,
        )
