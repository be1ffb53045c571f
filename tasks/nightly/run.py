"""Runs the nightly steps for the users who changed or have something due.

`flows/nightly.py` lists the same steps for Prefect: add a new one there too.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from lorewell.core.memory.draft import Draft
from lorewell.infra.llm.meter import Meter
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import PurgeReport
from lorewell.schemas.reports import GateResult, HeldUser, LLMReport, NightlyReport
from lorewell.schemas.totals import total
from lorewell.tasks import isolation
from lorewell.tasks.concurrency import side_by_side
from lorewell.tasks.ingest.llm_queue import drain, spending
from lorewell.tasks.lifecycle.erasure_copies import try_copy_to_kafka
from lorewell.tasks.lifecycle.expire import expire, expire_recalls
from lorewell.tasks.nightly.apply import apply
from lorewell.tasks.nightly.catch_up import caught_up
from lorewell.tasks.nightly.check import check
from lorewell.tasks.nightly.consolidate import consolidate
from lorewell.tasks.nightly.decay import decay
from lorewell.tasks.nightly.deduplicate import deduplicate
from lorewell.tasks.nightly.reindex import on_old_encoder, reencode, reindex
from lorewell.tasks.nightly.review import review
from lorewell.tasks.nightly.summarise import summarise
from lorewell.tasks.nightly.user_run import Budget, UserRun
from lorewell.tasks.services import Runner, Services, directly

if TYPE_CHECKING:
    from lorewell.infra.gates import Gates

log = logging.getLogger("lorewell")

Step = Callable[[Services, UserRun], None]

# The steps that edit a draft. Summaries come last, so that the profile omits what decay archived.
STEPS: tuple[Step, ...] = (deduplicate, consolidate, review, decay, summarise)
_WAIT_FOR_LLM: tuple[Step, ...] = (review, summarise)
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
        report = total([prepared, work_on(services, due, now, budget, force=force, run=run)])
        again = partial(work_undisturbed, services, now=now, force=force)
        return run("catch up", partial(caught_up, report, again))

    whole = partial(ending_in_purge, work, services.store.purge, run)
    return recorded(whole, now, services.store.runs.record)


def recorded(
    work: Callable[[], NightlyReport], now: datetime, record: Callable[[RunRecord], None]
) -> NightlyReport:
    """Calls `work` and adds it to the log of runs, also if it fails."""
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
    """Calls `work`, then clears erased text and dead rows off the disk, also if `work` fails."""
    try:
        report = work()
    finally:
        purged = run("purge", purge)
    return report.model_copy(update={"purged_files": purged.files})


def prepare(
    services: Services, now: datetime, budget: Budget, run: Runner = directly
) -> NightlyReport:
    """The steps that only the server can run. They come first, as they can make users due."""
    services.recaller.save_usage()
    try_copy_to_kafka(services)
    # A day late, which leaves the flywheel the time to join feedback that has just come.
    expire_recalls(services, now - timedelta(days=1))
    progress = _Progress()
    outdated = on_old_encoder(services)
    if outdated:
        run("reencode", partial(_reencode_all, services, outdated, progress))
    llm = run("extract", partial(drain, services, budget, now)) if services.llm else LLMReport()
    if services.retention:
        run("expire", partial(_expire_all, services, now - services.retention, now, progress))
    return NightlyReport(
        reencoded_users=progress.reencoded,
        expired_events=progress.expired,
        held=progress.held_users(),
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
    """The steps for each user. They need only these users' records, so any worker can run them."""
    progress, earlier = _Progress(), spending(budget.meter)
    data_docs = None
    if due:
        from lorewell.infra.gates import Gates

        gates = Gates(services.data_docs)
        for batch in _batches(services, due, now, budget, progress):
            _work_on_batch(services, gates, batch, progress, force, run)
        # Those who wrote meanwhile are far fewer, so their second try is soon over.
        for batch in _batches(services, progress.take_overtaken(due), now, budget, progress):
            _work_on_batch(services, gates, batch, progress, force, run)
        data_docs = str(run("data docs", gates.write_docs))
    problems = LLMReport(problems=(budget.problem,) if budget.problem else ())
    return NightlyReport(
        users=len(due),
        changes=dict(sorted(progress.changes.items())),
        held=progress.held_users(),
        gates=progress.checked,
        data_docs=data_docs,
        llm=spending(budget.meter, since=earlier) + problems,
    )


def work_undisturbed(
    services: Services, keys: Collection[str], now: datetime, force: bool
) -> NightlyReport:
    """The steps for one user at a time, whose writes wait. Only the server can make them wait."""
    progress = _Progress()
    if due := [each.scope for each in services.store.states_due(now) if each.scope.key in keys]:
        from lorewell.infra.gates import Gates

        gates = Gates(services.data_docs)
        budget = Budget(Meter(0), problem="A write must not wait for the LLM.")
        for scope in due:
            with services.store.user_lock(scope):
                for batch in _batches(services, [scope], now, budget, progress):
                    _work_on_batch(services, gates, batch, progress, force, directly)
    return NightlyReport(
        changes=dict(progress.changes), held=progress.held_users(), gates=progress.checked
    )


class _Progress:
    """What the run has changed so far, and whom it has held back."""

    def __init__(self) -> None:
        self.changes: Counter[str] = Counter()
        self.held: dict[str, str] = {}
        self.checked: tuple[GateResult, ...] = ()
        self.reencoded = 0
        self.expired = 0

    def attempt(self, scope: Scope, work: Callable[[], object]) -> bool:
        if cause := isolation.failure(scope, work):
            self.held.setdefault(scope.key, cause)
        return cause is None

    def held_users(self) -> tuple[HeldUser, ...]:
        return tuple(HeldUser(key=key, cause=cause) for key, cause in self.held.items())

    def take_overtaken(self, scopes: Sequence[Scope]) -> list[Scope]:
        """Those who were held back only by their own writes, and now no longer count as held."""
        found = [scope for scope in scopes if self.held.get(scope.key) == isolation.OVERTAKEN]
        for scope in found:
            del self.held[scope.key]
        return found

    def count(self, batch: Sequence[UserRun]) -> None:
        for user_run in batch:
            if user_run.held:
                self.held[user_run.scope.key] = user_run.held
            kinds = {
                m.id: m.kind
                for m in (*user_run.draft.stored.memories, *user_run.draft.memories.values())
            }
            self.changes.update(f"{kinds[c.memory_id]} {c.action}" for c in user_run.applied)


def _batches(
    services: Services, due: Sequence[Scope], now: datetime, budget: Budget, progress: _Progress
) -> Iterator[list[UserRun]]:
    """Loads the users in batches that fit in RAM, yet share the fixed cost of tasks and gates."""
    batch: list[UserRun] = []

    def load(scope: Scope) -> None:
        user = services.store.user(scope)
        # A user who was erased since the run began must not be created again.
        if (user_state := user.user_state()).version:
            batch.append(UserRun(Draft(user_state, user.ledger()), now, budget))

    for scope in due:
        progress.attempt(scope, partial(load, scope))
        size = sum(len(user_run.draft.memories) for user_run in batch)
        if len(batch) >= _BATCH_USERS or size >= _BATCH_MEMORIES:
            yield batch
            batch = []
    if batch:
        yield batch


def _work_on_batch(
    services: Services,
    gates: "Gates",
    batch: Sequence[UserRun],
    progress: _Progress,
    force: bool,
    run: Runner,
) -> None:
    for step in (each for each in STEPS if services.llm or each is not review):
        run(step.__name__, partial(_for_each, services, batch, step))
    results = run("check", partial(check, services, gates, batch, force=force))
    progress.checked = total([progress.checked, tuple(results)])
    run("apply", partial(_for_each, services, batch, apply))
    run("reindex", partial(_reindex_all, services, batch, progress))
    progress.count(batch)


def _for_each(services: Services, batch: Sequence[UserRun], step: Step) -> None:
    def work(user_run: UserRun) -> None:
        user_run.held = user_run.held or isolation.failure(
            user_run.scope, partial(step, services, user_run)
        )

    threads = services.llm.concurrency if services.llm and step in _WAIT_FOR_LLM else 1
    side_by_side(work, batch, threads)


def _reencode_all(services: Services, scopes: Sequence[Scope], progress: _Progress) -> None:
    for scope in scopes:
        progress.reencoded += progress.attempt(scope, partial(reencode, services, scope))


def _expire_all(services: Services, horizon: datetime, now: datetime, progress: _Progress) -> None:
    def work(scope: Scope) -> None:
        progress.expired += expire(services, scope, horizon, now)

    for user_state in services.store.states_between(None, horizon):
        progress.attempt(user_state.scope, partial(work, user_state.scope))


def _reindex_all(services: Services, batch: Sequence[UserRun], progress: _Progress) -> None:
    for scope in (user_run.scope for user_run in batch):
        progress.attempt(scope, partial(reindex, services, scope))
