"""What `Lorewell` needs from a backend, and the backend for a store that this process holds."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import chain, islice
from typing import Concatenate, ParamSpec, TypeVar

from pydantic import JsonValue

from lorewell.core.ingest.validation import Validator
from lorewell.infra.process_life import keep_from_children, this_process
from lorewell.schemas.errors import InvalidInputError, StoreInUseError, check_encodable
from lorewell.schemas.events.event import DEFAULT_TENANT, Event
from lorewell.schemas.events.keyed import Scalar
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.statement import Category
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.reports import IngestReport
from lorewell.service.access import Access
from lorewell.service.base import clock
from lorewell.service.edits import Edits
from lorewell.service.flywheel import Flywheel
from lorewell.service.lifecycle import Lifecycle
from lorewell.service.pipeline import Pipeline
from lorewell.service.queries import Queries
from lorewell.service.saved_values import SavedValues
from lorewell.service.schemas import TenantSchemas
from lorewell.service.warehouse import Warehouse
from lorewell.tasks.ingest.run import BATCH_ROWS, Note, ingest
from lorewell.tasks.services import Runner, Services

Params = ParamSpec("Params")
Result = TypeVar("Result")

Method = Callable[Concatenate["LocalBackend", Params], Result]
"""A method of `LocalBackend`. Its signature is also that of the clients and of the HTTP route."""


class Backend(ABC):
    """Carries out a client's calls, as a transport does for an httpx client."""

    @abstractmethod
    def call(
        self, method: Method[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result:
        """Runs the method wherever the store is."""

    @abstractmethod
    def take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        """Stores the rows in batches. `note` is given the event or dead letter made of each."""

    @abstractmethod
    def close(self) -> None: ...

    def ingest(self, events: Iterable[Mapping[str, object] | Event]) -> IngestReport:
        """Returns once the events are durable, and their episodes and local facts recallable."""
        if isinstance(events, str | os.PathLike):
            raise InvalidInputError("ingest takes events. For a file, call ingest_file.")
        given = iter([events] if isinstance(events, Mapping | Event) else events)
        # Copies, because a generator may fill one dict again and again.
        first = [it.copy() if isinstance(it, dict) else it for it in islice(given, BATCH_ROWS + 1)]
        # A longer call is a history, which is known again as a file is. Ids need neither rule.
        live = len(first) <= BATCH_ROWS and not all(map(_has_id, first))
        rows = (
            Row("python", f"item {at}", event, live=live)
            for at, event in enumerate(chain(first, given), start=1)
        )
        ids: list[str | None] = []
        report = self.take_in(rows, lambda read: ids.append(getattr(read, "event_id", None)))
        stored = (report.live_ids.get(f"item {at}", read) for at, read in enumerate(ids, start=1))
        return report.model_copy(update={"event_ids": tuple(stored), "live_ids": {}})

    def ingest_rows(self, rows: Iterable[Row]) -> IngestReport:
        """As `ingest`, for a reader that knows each row's place and why it could not be read."""
        return self.take_in(map(_checked_labels, rows))


class LocalBackend(
    Backend,
    Pipeline,
    Queries,
    Edits,
    SavedValues,
    Flywheel,
    Lifecycle,
    Warehouse,
    Access,
    TenantSchemas,
):
    """Works on a store that this process holds. Each base class adds the methods of one topic."""

    def __init__(self, services: Services, runner: Runner) -> None:
        self._services = services
        self._run = runner
        self._process = this_process()
        keep_from_children(self)
        if services.change_sender:
            services.change_sender.start()

    def call(
        self, method: Method[Params, Result], /, *args: Params.args, **kwargs: Params.kwargs
    ) -> Result:
        self._check_process()
        return method(self, *args, **kwargs)

    def take_in(self, rows: Iterable[Row], note: Note | None = None) -> IngestReport:
        self._check_process()
        return ingest(self._services, rows, clock(), run=self._run, note=note)

    def set_fact(
        self,
        key: str,
        value: Scalar,
        *,
        user_id: str,
        occurred_at: datetime | str | None = None,
        category: Category | None = None,
        metadata: Mapping[str, JsonValue] | None = None,
        project: str | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> str:
        """Sets what the product knows of a user, such as their plan. None ends it.

        The value with the latest `occurred_at` holds, which is now by default. Returns the id of
        the event that it logs. A bad argument raises an error, and leaves no dead letter.
        """
        now = clock()
        event = {"kind": "fact", "key": key, "value": value, "category": category}
        whose = {"tenant": tenant, "user_id": user_id, "project": project}
        rest = {"occurred_at": occurred_at or now, "metadata": metadata}
        row = Row("python", "set_fact", {**event, **whose, **rest})
        if isinstance(admitted := Validator(now).admit(row), DeadLetter):
            raise InvalidInputError(admitted.cause)
        if rejections := self.take_in([row]).rejections:
            raise InvalidInputError(rejections[0].cause)
        return admitted.event_id

    def close(self) -> None:
        if self._process == this_process():
            self._services.close()

    def _check_process(self) -> None:
        if self._process != this_process():
            raise StoreInUseError(
                "This store was opened before a fork, and only one process may hold it. Open it "
                "after the fork, or run `lorewell serve` and give each process its address."
            )


def _has_id(event: object) -> bool:
    if isinstance(event, Mapping):
        return event.get("event_id") is not None
    return isinstance(event, Event) and event.event_id is not None


def _checked_labels(row: Row) -> Row:
    check_encodable(source=row.source, place=row.place, problem=row.problem)
    return row
