"""`lorewell deploy`: registers the deployments that `prefect.yaml` defines, with no clone."""

from contextlib import suppress
from importlib.resources import files
from typing import Any

import yaml
from prefect import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyOptions
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.utilities.importtools import import_object
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from lorewell.flows.abandoned_runs import end_abandoned, watch_for_silence
from lorewell.flows.prefect_server import connect
from lorewell.schemas.errors import InvalidInputError


def deployments() -> list[dict[str, Any]]:
    text = files("lorewell.flows").joinpath("prefect.yaml").read_text("utf-8")
    return list(yaml.safe_load(text)["deployments"])


def deploy(
    pool: str,
    cron: str,
    timezone: str,
    drain_seconds: int,
    flywheel_cron: str,
    restarting: str | None = None,
) -> list[str]:
    """The arguments replace the file's pool and schedules. Returns the deployments' names."""
    try:
        schedules = {
            "nightly": [_schedule(cron=cron, timezone=timezone)],
            "flywheel": [_schedule(cron=flywheel_cron, timezone=timezone)],
            "drain": [_schedule(interval=drain_seconds)] if drain_seconds else [],
        }
    except ValidationError:
        raise InvalidInputError(
            "The schedule needs a cron line such as '0 3 * * *' and a zone such as Europe/Brussels."
        ) from None
    if not get_current_settings().api.url:
        raise InvalidInputError("Set PREFECT_API_URL to the Prefect server, or use `lorewell up`.")
    connect()
    deployed = {}
    with get_client(sync_client=True) as client:
        template = ProcessWorker.get_default_base_job_template()
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )
        for each in deployments():
            flow, concurrency = import_object(each["entrypoint"]), each["concurrency_limit"]
            in_file = [_schedule(**fields) for fields in each.get("schedules", ())]
            deployed[f"{flow.name}/{each['name']}"] = client.create_deployment(
                client.create_flow(flow),
                each["name"],
                description=flow.description,
                entrypoint=each["entrypoint"],
                parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
                work_pool_name=pool,
                pull_steps=[],
                schedules=schedules.get(each["name"], in_file),
                concurrency_limit=concurrency["limit"],
                concurrency_options=ConcurrencyOptions(
                    collision_strategy=concurrency["collision_strategy"]
                ),
            )
        watch_for_silence(client)
        end_abandoned(client, pool, list(deployed.values()), restarting)
    return list(deployed)


def _schedule(**fields: object) -> DeploymentScheduleCreate:
    return DeploymentScheduleCreate.model_validate({"schedule": fields})
