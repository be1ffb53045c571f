"""The flywheel: the order of its steps, over one owner or several."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial

from lorewell.core.flywheel.measures import trend
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.reports import Counts, FlywheelReport, Harvest
from lorewell.schemas.ranker import Evidence, Lineage, Trial, Weights
from lorewell.schemas.reports import HeldUser
from lorewell.schemas.totals import total
from lorewell.schemas.training.datasets import Dataset
from lorewell.tasks.flywheel import datasets, ranker
from lorewell.tasks.flywheel.process_feedback import harvest
from lorewell.tasks.isolation import failure
from lorewell.tasks.lifecycle.expire import expire_recalls
from lorewell.tasks.services import Runner, Services, directly

TREND_DAYS = 14


class Site:
    """One owner's share of the work. No user's text goes in or comes out."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store

    def harvest(self, now: datetime) -> Harvest:
        self._services.recaller.save_usage()
        reports = [Harvest()]

        def read(scope: Scope) -> None:
            reports.append(harvest(self._services, scope, now))

        for scope in self._store.granary.unread():
            if cause := failure(scope, partial(read, scope)):
                reports.append(Harvest(held=(HeldUser(key=scope.key, cause=cause),)))
        # Only now, for feedback that has just been joined keeps its recall for longer.
        expire_recalls(self._services, now)
        self._services.recaller.journal.save()
        self._store.tallies.close(now.date())
        return total(reports)

    def evidence(self, tenant: str) -> Evidence:
        return ranker.evidence(self._services, tenant)

    def conclude(self, trial: Trial, winner: Weights | None, reign: int) -> None:
        """A ranker that was set or rolled back during the trial is left to serve."""

        def after(lineage: Lineage) -> Lineage:
            return lineage.after(trial, winner) if lineage.reign == reign else lineage

        self._store.lineages.change(trial.tenant, after)

    def write_datasets(self, now: datetime) -> list[Dataset]:
        return datasets.write_datasets(self._services, now)

    def tallies(self) -> dict[date, Counts]:
        return self._store.tallies.by_day()


def flywheel(
    sites: Sequence[Site], now: datetime, run: Runner = directly, *, refit: bool = True
) -> FlywheelReport:
    gathered = total(run("harvest", partial(site.harvest, now)) for site in sites)
    tenants = gathered.tenants if refit else ()
    trials = [run("refit", partial(_refit, sites, tenant, now)) for tenant in tenants]
    written = [run("data sets", partial(site.write_datasets, now)) for site in sites]
    return FlywheelReport(
        harvest=gathered,
        trials=tuple(filter(None, trials)),
        datasets=tuple(dataset for own in written for dataset in own),
        measures=tuple(run("report", lambda: trend((s.tallies() for s in sites), TREND_DAYS))),
    )


def _refit(sites: Sequence[Site], tenant: str, now: datetime) -> Trial | None:
    parts = [site.evidence(tenant) for site in sites]
    if (outcome := ranker.try_refit(tenant, parts, now)) is None:
        return None
    for site, part in zip(sites, parts, strict=True):
        site.conclude(*outcome, part.reign)
    return outcome[0]
