"""The nightly run: the order of its steps, over the users that changed or have something due."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from lorewell.core.memory.draft import Draft
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import PurgeReport
from lorewell.schemas.reports import GateResult, HeldUser, LLMReport, NightlyReport
from lorewell.schemas.totals import total
from lorewell.tasks import isolation
from lorewell.tasks.ingest.llm_queue import drain, spending
from lorewell.tasks.lifecycle.expire import expire, expire_recalls
from lorewell.tasks.nightly.check import check
from lorewell.tasks.nightly.consolidate import consolidate
from lorewell.tasks.nightly.decay import decay
from lorewell.tasks.nightly.deduplicate import deduplicate
from lorewell.tasks.nightly.reindex import on_old_encoder, reencode, reindex
from lorewell.tasks.nightly.summarise import summarise
from lorewell.tasks.nightly.user_run import Budget, UserRun
from lorewell.tasks.services import Runner, Services, directly

log = logging.getLogger("lorewell")

Step = Callable[[Services, UserRun], None]

# Summaries come last, so that the profile holds nothing that decay has just archived.
STEPS: tuple[Step, ...] = (deduplicate, consolidate, decay, summarise)
_BATCH_USERS = 200
_BATCH_MEMORIES = 50_000


def nightly(
    services: Services, now: datetime, *, force: bool = False, run: Runner = directly
) -> NightlyReport:
    """With `force`, the gates still report but hold nobody back."""
    budget = Budget(Meter(services.llm_token_cap))

    def work() -> NightlyReport:
        prepared = prepare(services, now, budget, run)
        due = [user_state.scope for user_state in services.store.states_due(now)]
        return total([prepared, work_on(services, due, now, budget, force=force, run=run)])

    whole = partial(ending_in_purge, work, services.store.purge, run)
    return recorded(whole, now, services.store.runs.record)


def recorded(
    work: Callable[[], NightlyReport], now: datetime, record: Callable[[RunRecord], None]
) -> NightlyReport:
    """However the run ends, it goes into the log of runs."""
    started_at, began = datetime.now(UTC), time.perf_counter()

    def note(report: NightlyReport, failure: str | None = None) -> None:
        seconds = time.perf_counter() - began
        try:
            record(
                RunRecord(
                    started_at=started_at, seconds=seconds, now=now, report=report, failure=failure
                )
            )
        except LorewellError as error:
            log.warning("The run could not be recorded: %s", error)

    try:
        report = work()
    except BaseException as error:
        is_ours = isinstance(error, LorewellError)
        note(NightlyReport(), str(error) if is_ours else f"It ended in {type(error).__name__}.")
        raise
    note(report)
    return report


def ending_in_purge(
    work: Callable[[], NightlyReport], purge: Callable[[], PurgeReport], run: Runner
) -> NightlyReport:
    """Whatever else fails tonight, erased bytes leave the disk."""
    try:
        report = work()
    finally:
        purged = run("purge", purge)
    return report.model_copy(update={"purged_files": purged.files})


def prepare(
    services: Services, now: datetime, budget: Budget, run: Runner = directly
) -> NightlyReport:
    """The steps that only an owner can do. They decide who else is due."""
    services.recaller.save_usage()
    # A day late, which leaves the flywheel the time to join feedback that has just come.
    expire_recalls(services, now - timedelta(days=1))
    tally = _Tally()
    outdated = on_old_encoder(services)
    if outdated:
        run("reencode", partial(_reencode_all, services, outdated, tally))
    llm = run("extract", partial(drain, services, budget, now)) if services.llm else LLMReport()
    if services.retention:
        run("expire", partial(_expire_all, services, now - services.retention, now, tally))
    return NightlyReport(
        reencoded_users=tally.reencoded,
        expired_events=tally.expired,
        held=tally.held_users(),
        llm=llm + spending(budget.meter),
    )


def work_on(
    services: Services,
    due: Sequence[Scope],
    now: datetime,
    budget: Budget,
    *,
    force: bool,
    run: Runner = directly,
) -> NightlyReport:
    """It asks the store for nothing but these users' records, so it can run on any machine."""
    tally, earlier = _Tally(), spending(budget.meter)
    data_docs = None
    if due:
        from lorewell.infra.gates import Gates

        gates = Gates(services.data_docs)
        for nights in _batches(services, due, now, budget, tally):
            for step in STEPS:
                run(step.__name__, partial(_for_each, services, nights, step))
            tally.count_gates(run("check", partial(check, services, gates, nights, force=force)))
            run("apply", partial(_for_each, services, nights, _apply))
            run("reindex", partial(_reindex_all, services, nights, tally))
            tally.count_nights(nights)
        data_docs = str(run("data docs", gates.write_docs))
    problems = LLMReport(problems=(budget.problem,) if budget.problem else ())
    return NightlyReport(
        users=len(due),
        changes=dict(sorted(tally.changes.items())),
        held=tally.held_users(),
        gates=tuple(tally.gates.values()),
        data_docs=data_docs,
        llm=spending(budget.meter, since=earlier) + problems,
    )


class _Tally:
    def __init__(self) -> None:
        self.changes: Counter[str] = Counter()
        self.gates: dict[str, GateResult] = {}
        self.held: dict[str, str] = {}
        self.reencoded = 0
        self.expired = 0

    def attempt(self, scope: Scope, work: Callable[[], object]) -> bool:
        if cause := isolation.failure(scope, work):
            self.held.setdefault(scope.key, cause)
        return cause is None

    def held_users(self) -> tuple[HeldUser, ...]:
        return tuple(HeldUser(key=key, cause=cause) for key, cause in self.held.items())

    def count_gates(self, results: Sequence[GateResult]) -> None:
        for result in results:
            if earlier := self.gates.get(result.check):
                rows, failures = result.rows + earlier.rows, result.failures + earlier.failures
                result = result.model_copy(update={"rows": rows, "failures": failures})
            self.gates[result.check] = result

    def count_nights(self, nights: Sequence[UserRun]) -> None:
        for night in nights:
            if night.held:
                self.held[night.draft.user_state.scope.key] = night.held
            kinds = {
                m.id: m.kind for m in (*night.draft.stored.memories, *night.draft.memories.values())
            }
            self.changes.update(f"{kinds[c.memory_id]} {c.action}" for c in night.applied)


def _batches(
    services: Services, due: Sequence[Scope], now: datetime, budget: Budget, tally: _Tally
) -> Iterator[list[UserRun]]:
    """Few enough users to fit in RAM, and enough to spread a task's and a gate's fixed cost."""
    nights: list[UserRun] = []

    def load(scope: Scope) -> None:
        user = services.store.user(scope)
        # A user who was erased since the run began must not get an account again.
        if (user_state := user.user_state()).version:
            nights.append(UserRun(Draft(user_state, user.ledger()), now, budget))

    for scope in due:
        tally.attempt(scope, partial(load, scope))
        size = sum(len(night.draft.memories) for night in nights)
        if len(nights) >= _BATCH_USERS or size >= _BATCH_MEMORIES:
            yield nights
            nights = []
    if nights:
        yield nights


def _for_each(services: Services, nights: Sequence[UserRun], step: Step) -> None:
    for night in nights:
        night.held = night.held or isolation.failure(
            night.draft.user_state.scope, partial(step, services, night)
        )


def _apply(services: Services, night: UserRun) -> None:
    draft = night.draft
    draft.user_state = draft.user_state.model_copy(
        update={
            "nightly_version": draft.user_state.version + 1,
            "due_at": min(night.due, default=None),
        }
    )
    change_set = draft.change_set(night.now)
    services.commit(change_set)
    night.applied = change_set.records.changes


def _reencode_all(services: Services, scopes: Sequence[Scope], tally: _Tally) -> None:
    for scope in scopes:
        tally.reencoded += tally.attempt(scope, partial(reencode, services, scope))


def _expire_all(services: Services, horizon: datetime, now: datetime, tally: _Tally) -> None:
    def work(scope: Scope) -> None:
        tally.expired += expire(services, scope, horizon, now)

    for user_state in services.store.states_between(None, horizon):
        tally.attempt(user_state.scope, partial(work, user_state.scope))


def _reindex_all(services: Services, nights: Sequence[UserRun], tally: _Tally) -> None:
    for scope in (night.draft.user_state.scope for night in nights):
        tally.attempt(scope, partial(reindex, services, scope))
