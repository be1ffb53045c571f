"""A nightly run on workers. The servers only read and apply changes, so they keep serving."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import cast

from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.store import RemoteStore
from lorewell.http.operations import OPERATIONS, PEER_OPERATIONS
from lorewell.infra.llm.meter import Meter
from lorewell.infra.store import Store
from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.errors import TransientError
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import PurgeReport
from lorewell.schemas.reports import NightlyReport
from lorewell.schemas.totals import total
from lorewell.settings import Settings
from lorewell.tasks.nightly.catch_up import caught_up
from lorewell.tasks.nightly.run import ending_in_purge, recorded, work_on
from lorewell.tasks.nightly.user_run import Budget
from lorewell.tasks.services import Runner, directly
from lorewell.wiring import services_on

Spread = Callable[[Sequence[int], int | None], list[NightlyReport]]
"""Runs `work_on_shards` for these shards, here or on workers, within a cap on LLM tokens."""


def nightly(
    cluster: Cluster,
    now: datetime,
    token_cap: int | None,
    spread: Spread,
    run: Runner = directly,
    *,
    force: bool = False,
) -> NightlyReport:
    def begin() -> NightlyReport:
        arguments = {"now": now, "token_cap": token_cap and token_cap // len(cluster.all())}
        report: NightlyReport = total(cluster.ask_each(PEER_OPERATIONS["begin_night"], arguments))
        return report

    def work() -> NightlyReport:
        begun = run("prepare", begin)
        spent = begun.llm.prompt_tokens + begun.llm.completion_tokens
        shards = run("find", lambda: [s for s in cluster.shard_map.shards if _due(cluster, s, now)])
        parts = spread(shards, token_cap and max(token_cap - spent, 0)) if shards else []
        return run("catch up", partial(caught_up, total([begun, *parts]), again))

    def again(keys: list[str]) -> NightlyReport:
        arguments = {"keys": keys, "now": now, "force": force}
        report: NightlyReport = total(cluster.ask_each(PEER_OPERATIONS["catch_up"], arguments))
        return report

    def purge() -> PurgeReport:
        purged: PurgeReport = total(cluster.ask_each(OPERATIONS["purge"], {}))
        return purged

    return recorded(partial(ending_in_purge, work, purge, run), now, partial(_record, cluster))


def work_on_shards(
    cluster: Cluster,
    settings: Settings,
    shards: Sequence[int],
    now: datetime,
    *,
    force: bool,
    token_cap: int | None,
    run: Runner = directly,
) -> NightlyReport:
    due = run("list", lambda: [scope for shard in shards for scope in _due(cluster, shard, now)])
    # Each user is visited once, so there is nothing to gain from keeping their indexes.
    settings = settings.model_copy(update={"cache_mb": 0})
    with closing(services_on(cast(Store, RemoteStore(cluster)), settings)) as services:
        return work_on(services, due, now, Budget(Meter(token_cap)), force=force, run=run)


def _record(cluster: Cluster, run: RunRecord) -> None:
    """If a run failed because one server was down, the others still record it."""
    for server in cluster.all():
        with suppress(TransientError):
            cluster.ask(server, PEER_OPERATIONS["record_run"], {"run": run})


def _due(cluster: Cluster, shard: int, now: datetime) -> list[Scope]:
    ask = partial(cluster.ask, operation=PEER_OPERATIONS["due"])
    due: list[Scope] = cluster.rerouting(
        lambda: ask(cluster.of_shard(shard), arguments={"shard": shard, "now": now})
    )
    return due
