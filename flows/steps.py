"""Running a step as a Prefect task, with none of users' text reaching Prefect's database."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from prefect import Task, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from lorewell.schemas.errors import LorewellError, TransientError
from lorewell.settings import read_settings
from lorewell.tasks.services import Result, Services
from lorewell.wiring import open_services

RETRY_SECONDS: list[float] = [2, 10, 30]


def connect() -> None:
    """Reaches the configured Prefect server, or starts a temporary one if there is none."""
    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise TransientError(
                f"No Prefect server answers at {client.api_url}. Start it, or unset "
                "PREFECT_API_URL to use a temporary one."
            )


@contextmanager
def owned_store() -> Iterator[Services]:
    with _without_quotes(), closing(open_services(read_settings())) as services:
        yield services


def as_task(name: str, step: Callable[[], Result]) -> Result:
    """The step's data stays in its closure, where Prefect neither walks nor stores it."""

    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_may_pass,
    )
    def run() -> Result:
        with _without_quotes():
            return step()

    return run()


def _may_pass(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


@contextmanager
def _without_quotes() -> Iterator[None]:
    """Prefect keeps an error's message, and only Lorewell's own are sure to quote nobody."""
    try:
        yield
    except LorewellError:
        raise
    except Exception as error:  # noqa: BLE001
        message = f"A step raised {type(error).__name__}. Run that stage alone to see it whole."
        raise LorewellError(message).with_traceback(error.__traceback__) from None
