"""The flywheel: the order of its steps, over one owner or several."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial

from lorewell.core.flywheel.measures import trend
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.reports import Counts, FeedbackReport, FlywheelReport
from lorewell.schemas.ranker import Evidence, Lineage, Trial, Weights
from lorewell.schemas.reports import HeldUser
from lorewell.schemas.totals import total
from lorewell.schemas.training.datasets import Dataset
from lorewell.tasks.flywheel import datasets, ranker
from lorewell.tasks.flywheel.process_feedback import process_feedback
from lorewell.tasks.isolation import failure
from lorewell.tasks.lifecycle.expire import expire_recalls
from lorewell.tasks.services import Runner, Services, directly

TREND_DAYS = 14


class FlywheelNode:
    """One owner's share of the work. No user's text goes in or comes out."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store

    def process_feedback(self, now: datetime) -> FeedbackReport:
        self._services.recaller.save_usage()
        reports = [FeedbackReport()]

        def read(scope: Scope) -> None:
            reports.append(process_feedback(self._services, scope, now))

        for scope in self._store.feedback_queries.unread():
            if cause := failure(scope, partial(read, scope)):
                reports.append(FeedbackReport(held=(HeldUser(key=scope.key, cause=cause),)))
        # Only now, for feedback that has just been joined keeps its recall for longer.
        expire_recalls(self._services, now)
        self._services.recaller.recall_log.save()
        self._store.counters.close(now.date())
        return total(reports)

    def evidence(self, tenant: str) -> Evidence:
        return ranker.evidence(self._services, tenant)

    def conclude(self, trial: Trial, winner: Weights | None, ranker_epoch: int) -> None:
        """A ranker that was set or rolled back during the trial is left to serve."""

        def after(lineage: Lineage) -> Lineage:
            return lineage.after(trial, winner) if lineage.ranker_epoch == ranker_epoch else lineage

        self._store.lineages.change(trial.tenant, after)

    def write_datasets(self, now: datetime) -> list[Dataset]:
        return datasets.write_datasets(self._services, now)

    def counters(self) -> dict[date, Counts]:
        return self._store.counters.by_day()


def flywheel(
    flywheel_nodes: Sequence[FlywheelNode],
    now: datetime,
    run: Runner = directly,
    *,
    refit: bool = True,
) -> FlywheelReport:
    gathered = total(
        run("feedback", partial(node.process_feedback, now)) for node in flywheel_nodes
    )
    tenants = gathered.tenants if refit else ()
    trials = [run("refit", partial(_refit, flywheel_nodes, tenant, now)) for tenant in tenants]
    written = [run("data sets", partial(node.write_datasets, now)) for node in flywheel_nodes]
    return FlywheelReport(
        feedback=gathered,
        trials=tuple(filter(None, trials)),
        datasets=tuple(dataset for own in written for dataset in own),
        measures=tuple(
            run("report", lambda: trend((s.counters() for s in flywheel_nodes), TREND_DAYS))
        ),
    )


def _refit(flywheel_nodes: Sequence[FlywheelNode], tenant: str, now: datetime) -> Trial | None:
    parts = [node.evidence(tenant) for node in flywheel_nodes]
    if (outcome := ranker.try_refit(tenant, parts, now)) is None:
        return None
    for node, part in zip(flywheel_nodes, parts, strict=True):
        node.conclude(*outcome, part.ranker_epoch)
    return outcome[0]
