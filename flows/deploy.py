"""Registering the deployments from an installed package. `prefect.yaml` lists the same ones."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from lorewell.flows import pipeline
from lorewell.flows.flywheel import flywheel_flow
from lorewell.flows.runner import connect
from lorewell.schemas.errors import InvalidInputError

FLOWS: dict[str, Flow[..., Any]] = {
    "ingest": pipeline.ingest_flow,
    "drain": pipeline.drain_flow,
    "nightly": pipeline.nightly_flow,
    "flywheel": flywheel_flow,
    "reindex": pipeline.reindex_flow,
    "backfill": pipeline.backfill_flow,
}
# Runs that came due while no worker was there would otherwise queue up, with nothing to do.
_SKIPPED_IF_RUNNING = ("drain", "nightly", "flywheel")


def deploy(
    pool: str, cron: str, timezone: str, drain_seconds: int, flywheel_cron: str = "0 4 * * *"
) -> list[str]:
    """Creates the work pool if need be. Returns the deployments' names."""
    schedules = _schedules({"nightly": cron, "flywheel": flywheel_cron}, timezone, drain_seconds)
    if not get_current_settings().api.url:
        raise InvalidInputError("Set PREFECT_API_URL to the Prefect server, or use `lorewell up`.")
    connect()
    with get_client(sync_client=True) as client:
        template = ProcessWorker.get_default_base_job_template()
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )
        for name, flow in FLOWS.items():
            crowded = "CANCEL_NEW" if name in _SKIPPED_IF_RUNNING else "ENQUEUE"
            client.create_deployment(
                client.create_flow(flow),
                name,
                description=flow.description,
                entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
                parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
                work_pool_name=pool,
                pull_steps=[],
                schedules=schedules.get(name, []),
                concurrency_limit=1,
                concurrency_options=ConcurrencyOptions(
                    collision_strategy=ConcurrencyLimitStrategy(crowded)
                ),
            )
    return [f"{flow.name}/{name}" for name, flow in FLOWS.items()]


def _schedules(
    crons: dict[str, str], timezone: str, drain_seconds: int
) -> dict[str, list[DeploymentScheduleCreate]]:
    try:
        daily = {name: CronSchedule(cron=cron, timezone=timezone) for name, cron in crons.items()}
    except ValidationError:
        raise InvalidInputError(
            "The schedule needs a cron line such as '0 3 * * *' and a zone such as Europe/Brussels."
        ) from None
    schedules = {name: [DeploymentScheduleCreate(schedule=each)] for name, each in daily.items()}
    if drain_seconds:
        every = IntervalSchedule(interval=timedelta(seconds=drain_seconds))
        schedules["drain"] = [DeploymentScheduleCreate(schedule=every)]
    return schedules
