"""Running a step as a Prefect task, with none of users' text reaching Prefect's database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from prefect import Task, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from lorewell import discovery
from lorewell.client import Lorewell
from lorewell.schemas.errors import LorewellError, TransientError
from lorewell.tasks.services import Result, Runner, directly


def _may_pass(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


TASK_OPTIONS: dict[str, Any] = {
    "cache_policy": NO_CACHE,
    "persist_result": False,
    "retries": 4,
    "retry_delay_seconds": [2, 10, 30, 120],
    "retry_condition_fn": _may_pass,
}


def named(name: str) -> dict[str, Any]:
    """A flow's options."""

    def run_name() -> str:
        return f"{name}-{datetime.now(UTC):%Y-%m-%d-%H%M%S}"

    return {"name": f"lorewell-{name}", "flow_run_name": run_name, "persist_result": False}


def connect() -> None:
    """Reaches the configured Prefect server, or starts a temporary one if there is none."""
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise TransientError(
                f"No Prefect server answers at {client.api_url}. Start it, or unset "
                "PREFECT_API_URL to use a temporary one."
            )


@contextmanager
def opened(runner: Runner = directly) -> Iterator[Lorewell]:
    """The store, through its owner if one is running. `runner` runs the client's own steps."""
    with without_quotes(), discovery.connect(runner=runner) as well:
        yield well


def as_task(name: str, step: Callable[[], Result]) -> Result:
    """The step's data stays in its closure, where Prefect neither walks nor stores it."""

    def run() -> Result:
        with without_quotes():
            return step()

    result: Result = task(name=name, **TASK_OPTIONS)(run)()
    return result


@contextmanager
def without_quotes() -> Iterator[None]:
    """Prefect keeps an error's message, and only Lorewell's own are sure to quote nobody."""
    try:
        yield
    except LorewellError:
        raise
    except Exception as error:  # noqa: BLE001
        message = f"A step raised {type(error).__name__}. Run that stage alone to see it whole."
        raise LorewellError(message).with_traceback(error.__traceback__) from None
