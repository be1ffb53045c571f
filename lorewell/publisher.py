"""`Publisher`, which sends a product's events to Kafka. It loads no store and no model."""

import logging
import os
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal, Self

from pydantic import Field
from pydantic_core import to_json

from lorewell.core.ingest.secret_answers import OpenQuestions
from lorewell.core.ingest.validation import Validator, is_dated
from lorewell.infra.kafka.producer import Producer
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.infra.process_life import PerProcess
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.events.event import Event, LoggedEvent, plain_id
from lorewell.schemas.events.rows import SENT_AT, Row
from lorewell.schemas.totals import Tally

log = logging.getLogger("lorewell")

_PROBLEMS_SHOWN = 100
_NO_DELETIONS = "Kafka carries no deletions. To erase what mem0 has deleted, use `lorewell ingest`."


class Problem(Frozen):
    """An event that did not reach Kafka, or was not confirmed. It holds none of its text."""

    kind: Literal["refused", "failed"]
    """Refused by Lorewell's checks and never sent, or failed on the way."""
    place: str
    event_id: str | None = None
    cause: str


class PublishReport(Tally):
    delivered: int = 0
    refused: int = 0
    failed: int = 0
    skipped: Counter[str] = Field(default_factory=Counter)
    """What an export held besides people's turns, by the reason for leaving it out."""
    warnings: tuple[str, ...] = ()
    """From `publish_file` alone: what to check. These may name the members of a group export."""
    problems: tuple[Problem, ...] = ()
    """The refused and failed events, up to the first 100."""


class Publisher:
    """Validates events, masks their secrets and sends them in the background, keyed by user.

    Threads may share it, and after a fork each process sends and reports on its own events.
    `settings` are the `LOREWELL_KAFKA_*` variables in lower case, without the prefix.
    `on_problem` is called for each refused or failed event, possibly from the sending thread, so
    it must be quick and must not call the publisher.
    """

    def __init__(
        self,
        bootstrap_servers: str | None = None,
        *,
        on_problem: Callable[[Problem], None] | None = None,
        **settings: object,
    ) -> None:
        chosen = read_kafka_settings(bootstrap_servers=bootstrap_servers, **settings)
        self._producer = PerProcess(partial(Producer, chosen))
        self._producer.get()  # A wrong address or login shows at once.
        self._on_problem = on_problem
        self._outcomes = PerProcess(partial(_Outcomes, on_problem))
        self._questions = OpenQuestions()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        """Raises if an event failed, because a `with` block cannot return the last report."""
        report = self.close()
        if report.failed and not raised:
            cause = report.problems[0].cause
            raise LorewellError(f"Kafka did not confirm {report.failed:,} of the events. {cause}")

    def publish(self, event: Mapping[str, object] | Event) -> str:
        """Returns the event's id without waiting for Kafka. Raises InvalidInputError for a bad one.

        Each call is a new turn: an event with no id gets a fresh one.
        """
        row = self._questions.screen(Row("python", "publish", event))
        admitted = Validator(datetime.now(UTC)).admit(row)
        if not isinstance(admitted, LoggedEvent):
            raise InvalidInputError(admitted.cause)
        if (event.event_id if isinstance(event, Event) else event.get("event_id")) is None:
            admitted = admitted.model_copy(update={"event_id": uuid.uuid4().hex})
        self._send(admitted, row, self._outcomes.get())
        return admitted.event_id

    def publish_all(self, events: Iterable[Mapping[str, object] | Event]) -> PublishReport:
        """Sends a history, and waits. Missing ids are derived as those of a file are."""
        if isinstance(events, str | os.PathLike | Mapping | Event):
            raise InvalidInputError("publish_all takes a list. Call publish or publish_file.")
        return self._publish_rows(
            Row("python", f"item {at}", event) for at, event in enumerate(events, start=1)
        )

    def publish_file(
        self,
        path: str | os.PathLike[str],
        *,
        date_order: Literal["dmy", "mdy"] | None = None,
        user_id: str | None = None,
        columns: Mapping[str, str] | None = None,
        member: str | None = None,
    ) -> PublishReport:
        """Sends any file that `Lorewell.ingest_file` reads, and waits. A repeat adds nothing."""
        # Imported here because it loads polars, which a product that sends live events never needs.
        from lorewell.infra.importers import Remarks, read_rows

        remarks = Remarks()
        rows = read_rows(
            Path(path),
            date_order=date_order,
            user_id=user_id,
            columns=columns,
            member=member,
            remarks=remarks,
        )
        report = self._publish_rows(rows)
        warnings = remarks.warnings + (_NO_DELETIONS,) * bool(remarks.deleted)
        return report + PublishReport(skipped=remarks.skipped, warnings=warnings)

    def flush(self) -> PublishReport:
        """Waits for what `publish` has sent, and reports on all of it since the last report."""
        if producer := self._producer.if_made():
            producer.flush()
        return self._outcomes.get().take()

    def close(self) -> PublishReport:
        if not self._closed:
            self._closed = True
            if producer := self._producer.if_made():
                producer.close()
        return self._outcomes.get().take()

    def _publish_rows(self, rows: Iterable[Row]) -> PublishReport:
        validator, outcomes = Validator(datetime.now(UTC)), _Outcomes(self._on_problem)
        for row in self._questions.screened(rows):
            admitted = validator.admit(row)
            try:
                if not isinstance(admitted, LoggedEvent):
                    raise InvalidInputError(admitted.cause)
                self._send(admitted, row, outcomes)
            except InvalidInputError as error:
                outcomes.add(Problem(kind="refused", place=row.place, cause=str(error)))
        self._producer.get().flush()
        return outcomes.take()

    def _send(self, event: LoggedEvent, row: Row, outcomes: "_Outcomes") -> None:
        if self._closed:
            raise LorewellError("This publisher is closed.")
        left_out = {"fingerprint", "misdated"}
        fields = event.model_dump(mode="json", exclude_defaults=True, exclude=left_out)
        if not is_dated(row):
            fields[SENT_AT] = fields.pop("occurred_at")
        settle = partial(outcomes.settle, row.place, event.event_id)
        self._producer.get().send(plain_id(event.user_id).encode(), to_json(fields), settle)


class _Outcomes:
    """Collects delivery results into a report. Both callers and the sending thread use it."""

    def __init__(self, on_problem: Callable[[Problem], None] | None) -> None:
        self._on_problem = on_problem
        self._report = PublishReport()
        self._lock = threading.Lock()

    def settle(self, place: str, event_id: str, error: LorewellError | None) -> None:
        if error:
            self.add(Problem(kind="failed", place=place, event_id=event_id, cause=str(error)))
        else:
            with self._lock:
                self._report += PublishReport(delivered=1)

    def add(self, problem: Problem) -> None:
        with self._lock:
            shown = (problem,) if len(self._report.problems) < _PROBLEMS_SHOWN else ()
            self._report += PublishReport.model_validate({problem.kind: 1, "problems": shown})
        if problem.kind == "failed":
            log.warning("An event was not delivered. %s", problem.cause)
        if self._on_problem:
            try:
                self._on_problem(problem)
            except Exception as error:  # noqa: BLE001 - It must not stop the events that follow.
                log.error("on_problem raised %s.", type(error).__name__)

    def take(self) -> PublishReport:
        with self._lock:
            report, self._report = self._report, PublishReport()
        return report
