"""Runs steps as Prefect tasks, and keeps users' text out of Prefect's database."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import Task, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.runtime import deployment, flow_run
from pydantic import SecretStr

from lorewell import discovery
from lorewell.client import Lorewell
from lorewell.infra.tracing import span
from lorewell.schemas.errors import (
    InvalidInputError,
    LorewellError,
    TransientError,
    UnknownMemberError,
)
from lorewell.settings import read_settings, reveal
from lorewell.tasks.services import Result, Runner, directly


def _is_transient(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


TASK_OPTIONS: dict[str, Any] = {
    "cache_policy": NO_CACHE,
    "persist_result": False,
    "retries": 4,
    "retry_delay_seconds": [2, 10, 30, 120],
    "retry_condition_fn": _is_transient,
}


def flow_options(name: str) -> dict[str, Any]:
    def run_name() -> str:
        return f"{name}-{datetime.now(UTC):%Y-%m-%d-%H%M%S}"

    return {"name": f"lorewell-{name}", "flow_run_name": run_name, "persist_result": False}


@contextmanager
def opened(runner: Runner = directly) -> Iterator[Lorewell]:
    """Connects to the running server, or opens the store. `runner` runs the client's steps."""
    _check_store_is_named()
    name = (flow_run.flow_name or "unnamed").removeprefix("lorewell-")
    with span(f"flow.{name}"), redacted_errors(), discovery.connect(runner=runner) as well:
        yield well


def _check_store_is_named() -> None:
    """A worker runs a flow in a temporary folder. A store made there would be deleted with it."""
    settings = read_settings()
    home = settings.home.expanduser()
    if not (settings.url or home.is_absolute() or home.exists()) and deployment.id:
        raise InvalidInputError(
            "This worker has no store. Start it with LOREWELL_URL, or an absolute LOREWELL_HOME."
        )


def take_secret(name: str, value: SecretStr | None) -> str | None:
    """Reveals a parameter, and masks it in Prefect, which stores a deployment's as given."""
    if not value:
        return reveal(value)
    if reveal(value) == str(value):
        raise InvalidInputError(f"{name} was masked after the first run. Give it again.")
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(UUID(flow_run.id))
        client.update_flow_run(run.id, parameters=run.parameters | {name: str(value)})
    return reveal(value)


def as_task(name: str, step: Callable[[], Result], description: str | None = None) -> Result:
    """Runs a step as a task. Its data stays in a closure, which Prefect does not store."""

    def run() -> Result:
        with redacted_errors():
            return directly(name, step)

    result: Result = task(name=name, description=description, **TASK_OPTIONS)(run)()
    return result


def as_tasks(steps: Mapping[str, str]) -> Runner:
    """A runner that gives each task the description that `steps` has for its name."""
    return lambda name, step: as_task(name, step, steps.get(name))


@contextmanager
def redacted_errors() -> Iterator[None]:
    """Prefect stores error messages. Any but Lorewell's own may quote a user, and is replaced."""
    try:
        yield
    except UnknownMemberError:
        message = "An export does not show who the user is. `lorewell ingest` lists its members."
        raise InvalidInputError(message) from None
    except LorewellError:
        raise
    except Exception as error:  # noqa: BLE001
        message = f"A step raised {type(error).__name__}. Run that stage alone to see it whole."
        raise LorewellError(message).with_traceback(error.__traceback__) from None
