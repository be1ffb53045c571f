"""Runs the flywheel's steps in order, on one server or several."""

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
    """One server's share of the work. No user's text goes in or comes out."""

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
        # After the feedback is read, because a recall with feedback is kept for longer.
        expire_recalls(self._services, now)
        self._services.recaller.recall_log.save()
        self._store.counters.close(now.date())
        return total(reports)

    def evidence(self, tenant: str) -> Evidence:
        return ranker.evidence(self._services, tenant)

    def conclude(self, trial: Trial, winner: Weights | None, ranker_epoch: int) -> None:
        """Records the trial, unless the ranker was set or rolled back while it ran."""

        def after(lineage: Lineage) -> Lineage:
            return lineage.after(trial, winner) if lineage.ranker_epoch == ranker_epoch else lineage

        self._store.lineages.change(trial.tenant, after)

    def write_datasets(self, now: datetime) -> list[Dataset]:
        return datasets.write_datasets(self._services, now)

    def counters(self) -> dict[date, Counts]:
        return self._store.counters.by_day()


def flywheel(
    nodes: Sequence[FlywheelNode], now: datetime, run: Runner = directly, *, refit: bool = True
) -> FlywheelReport:
    gathered = total(run("feedback", partial(node.process_feedback, now)) for node in nodes)
    tenants = gathered.tenants if refit else ()
    trials = [run("refit", partial(_refit, nodes, tenant, now)) for tenant in tenants]
    written = [run("data sets", partial(node.write_datasets, now)) for node in nodes]
    return FlywheelReport(
        feedback=gathered,
        trials=tuple(filter(None, trials)),
        datasets=tuple(dataset for own in written for dataset in own),
        measures=tuple(
            run("report", lambda: trend((node.counters() for node in nodes), TREND_DAYS))
        ),
    )


def _refit(nodes: Sequence[FlywheelNode], tenant: str, now: datetime) -> Trial | None:
    parts = [node.evidence(tenant) for node in nodes]
    if (outcome := ranker.try_refit(tenant, parts, now)) is None:
        return None
    for node, part in zip(nodes, parts, strict=True):
        node.conclude(*outcome, part.ranker_epoch)
    return outcome[0]
