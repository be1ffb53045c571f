"""Drains the queue of events awaiting LLM extraction. Repeated failures become dead letters."""

from collections.abc import Sequence
from datetime import datetime

from lorewell.core.extraction.llm.additions import additions
from lorewell.core.extraction.llm.batches import batches
from lorewell.core.extraction.llm.prompt import MAX_KNOWN
from lorewell.core.extraction.llm.replacing import Known
from lorewell.core.ingest.claims import claims_of, turn_of
from lorewell.core.ingest.episodes import episodes_of
from lorewell.core.memory.edits import Rulings
from lorewell.infra.llm.json_model import ChatModel
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.base import digest
from lorewell.schemas.errors import EncoderError, LLMUnavailableError, TokenCapError, TransientError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.memory.ledger import Claim
from lorewell.schemas.memory.statement import Turn
from lorewell.schemas.memory.storage import DeadLetter, Job
from lorewell.schemas.reports import LLMReport
from lorewell.tasks.ingest.llm_facts import LLMExtraction, read_facts
from lorewell.tasks.nightly.user_run import Budget
from lorewell.tasks.services import Services

MAX_TRIES = 3


def drain(services: Services, budget: Budget, now: datetime) -> LLMReport:
    """An outage or the cap stops the work and loses none: the rest waits for the next run."""
    report = LLMReport()
    if services.llm is None:
        return report
    try:
        with services.llm.floor:  # Or two threads would both pay for the same events.
            for user_state in services.store.states_with_jobs():
                queue = _Queue(services, services.llm, user_state.scope, budget.meter, now)
                for events in queue.groups():
                    report += queue.process(events)
    except (TransientError, TokenCapError, EncoderError) as error:
        if isinstance(error, LLMUnavailableError | TokenCapError):
            budget.problem = str(error)
        report += LLMReport(problems=(str(error),))
    waiting, problems = services.store.status(now).llm_queue, tuple(dict.fromkeys(report.problems))
    return report.model_copy(update={"waiting": waiting, "problems": problems})


def spending(meter: Meter, since: LLMReport | None = None) -> LLMReport:
    since = since or LLMReport()
    return LLMReport(
        calls=meter.calls - since.calls,
        prompt_tokens=meter.prompt_tokens - since.prompt_tokens,
        completion_tokens=meter.completion_tokens - since.completion_tokens,
    )


class _Queue:
    def __init__(
        self, services: Services, llm: ChatModel, scope: Scope, meter: Meter, now: datetime
    ) -> None:
        self._services, self._llm, self._meter, self._now = services, llm, meter, now
        self._user = services.store.user(scope)
        self._tries = {job.id: job.tries for job in self._user.jobs()}

    def groups(self) -> list[list[LoggedEvent]]:
        """The queued events, oldest first, in groups of about one prompt. No event is split."""
        events = sorted(self._user.events(self._tries), key=lambda e: (e.occurred_at, e.event_id))
        unplaced = {event.event_id: event for event in events}
        groups = [
            [unplaced.pop(turn.event_id) for turn in batch if turn.event_id in unplaced]
            for batch in batches(_turns(events))
        ]
        return [group for group in (*groups, list(unplaced.values())) if group]

    def process(self, events: Sequence[LoggedEvent]) -> LLMReport:
        """What is erased before the call is not sent. What is erased during it is not kept."""
        if not (events := self._still_logged(events)):
            return LLMReport()
        turns = _turns(events)
        extraction = read_facts(self._llm, turns, self._related_facts(turns), meter=self._meter)
        with self._services.store.user_lock(self._user.scope):
            # One erased turn voids the result, as it can affect others' facts. The rest stay
            # queued.
            intact = self._still_logged(events) == events
            return self._keep(events, extraction) if intact else LLMReport()

    def _still_logged(self, events: Sequence[LoggedEvent]) -> list[LoggedEvent]:
        logged = self._user.events([event.event_id for event in events])
        return [event for event in events if event in logged]

    def _keep(self, events: Sequence[LoggedEvent], extraction: LLMExtraction) -> LLMReport:
        claims = self._new_claims(events, extraction)
        retries = [Job(id=each, tries=self._tries[each] + 1) for each in extraction.failed]
        dead_letters = tuple(
            self._dead_letter(job.id, extraction.failed[job.id])
            for job in retries
            if job.tries >= MAX_TRIES
        )
        slots = {slot for claim in claims for slot in claim.slots}
        with self._services.drafting(self._user.scope, slots) as draft:
            draft.add(claims=claims)
            draft.jobs += [job for job in retries if job.tries < MAX_TRIES]
            draft.finished_jobs += [event.event_id for event in events]
            draft.dead_letters += dead_letters
            self._services.commit(draft.change_set(self._now))
        return LLMReport(
            turns=len(events) - len(retries),
            facts=len(claims),
            rejected=extraction.rejected,
            parked=len(dead_letters),
            problems=tuple(extraction.failed.values()),
        )

    def _related_facts(self, turns: Sequence[Turn]) -> list[Known]:
        """The known facts most related to these turns, capped so that the prompt stays small."""
        said = " ".join(turn.text for turn in turns)
        with self._services.indexes.open(self._user.scope) as index:
            related = index.facts_about(said, self._now, MAX_KNOWN)
        return [Known(f.key, f.text, f.subject, f.predicate, f.category) for f in related]

    def _new_claims(self, events: Sequence[LoggedEvent], extraction: LLMExtraction) -> list[Claim]:
        found = self._user.claims_of_events([event.event_id for event in events])
        deleted = Rulings(self._user.ledger({claim.slot for claim in found}).edits).deleted
        claims = []
        for event in events:
            own = [claim for claim in found if claim.event_id == event.event_id]
            if novel := list(
                additions(extraction.statements.get(event.event_id, []), own, deleted)
            ):
                claims += claims_of(event, novel, "llm", episodes_of(event))
        return claims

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


def _turns(events: Sequence[LoggedEvent]) -> list[Turn]:
    return [turn for event in events if (turn := turn_of(event))]
