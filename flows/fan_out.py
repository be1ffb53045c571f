"""The nightly run against running servers: in this process, or by shard on Dask workers."""

import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from prefect import get_run_logger, task

from lorewell.discovery import running_server
from lorewell.flows.nightly import run_step
from lorewell.flows.runner import TASK_OPTIONS, redacted_errors
from lorewell.http.backend import nightly as night
from lorewell.http.backend.cluster import Cluster
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.reports import NightlyReport
from lorewell.settings import Settings, read_settings

_LOCAL_CLUSTER = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    # A certificate of its own. Otherwise any local account could run code with the worker's key.
    "security": True,
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}
# Great Expectations keeps its context in a global, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


def nightly(cluster: Cluster, now: datetime, *, force: bool) -> NightlyReport:
    settings = read_settings()

    def here(shards: Sequence[int], cap: int | None) -> list[NightlyReport]:
        return [
            night.work_on_shards(
                cluster, settings, shards, now, force=force, token_cap=cap, run=run_step
            )
        ]

    def on_dask(shards: Sequence[int], cap: int | None) -> list[NightlyReport]:
        from prefect_dask.task_runners import DaskTaskRunner

        shared = {"now": now, "force": force, "token_cap": cap and cap // len(shards)}
        with DaskTaskRunner(**_dask_options(settings)) as runner:
            futures = [runner.submit(shard_task, {"shard": shard, **shared}) for shard in shards]
            # One shard's failure must not cut the others short.
            for future in futures:
                future.wait()
            return [future.result() for future in futures]

    spread = on_dask if _dask_options(settings) else here
    return night.nightly(cluster, now, settings.llm_token_cap, spread, run_step, force=force)


def warn_if_configured() -> None:
    if _dask_options(read_settings()):
        get_run_logger().warning("Dask is not used: its workers need a running `lorewell serve`.")


def work_on_shard(shard: int, now: datetime, force: bool, token_cap: int | None) -> NightlyReport:
    """A worker finds the servers by its own settings, so no key passes through Prefect or Dask."""
    if (well := running_server()) is None:
        raise InvalidInputError("A Dask worker needs LOREWELL_URL in its environment.")
    with _one_at_a_time, redacted_errors(), well:
        return night.work_on_shards(
            well.cluster, read_settings(), [shard], now, force=force, token_cap=token_cap
        )


shard_task = task(name="shard", task_run_name="shard-{shard}", **TASK_OPTIONS)(work_on_shard)


def _dask_options(settings: Settings) -> dict[str, Any]:
    if settings.dask_address:
        return {"address": settings.dask_address}
    if settings.dask_workers:
        return {"cluster_kwargs": {"n_workers": settings.dask_workers, **_LOCAL_CLUSTER}}
    return {}
