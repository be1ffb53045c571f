"""Rows on their way to the owners: masked, given their ids, routed, and cut into requests."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from lorewell.core.ingest.dead_letters import headed, labels_in, labels_of
from lorewell.core.ingest.validation import Validator, is_dated
from lorewell.core.language.text import clean
from lorewell.http.backend.cluster import Cluster
from lorewell.http.confinement import row_under
from lorewell.http.operations import OPERATIONS
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import AccessError, TooLargeError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.run import BATCH_CHARS, BATCH_ROWS, Note
from lorewell.tasks.services import Runner, directly

_KEPT_OF_TOO_LARGE = 2_000


class _Parcel(NamedTuple):
    scope: Scope | None
    row: dict[str, object]
    chars: int


def send(
    cluster: Cluster,
    rows: Iterable[Row],
    *,
    run: Runner = directly,
    note: Note | None = None,
) -> IngestReport:
    total = IngestReport()
    for batch in _batches(_parcels(cluster, rows, note)):
        total = (total + run("ingest batch", partial(_deliver, cluster, batch))).abridged()
    return total


def _parcels(cluster: Cluster, rows: Iterable[Row], note: Note | None) -> Iterator[_Parcel]:
    # A derived id depends on the row's place in the whole source, which no owner gets to see.
    intake = Validator(datetime.now(UTC))
    for row in rows:
        outcome = intake.admit(_within(cluster.rights, row))
        if note:
            note(outcome)
        data, problem = (
            (_fields(outcome, row), None) if isinstance(outcome, LoggedEvent) else _remains(outcome)
        )
        # A file's name need not be valid Unicode.
        sent = {"source": clean(row.source), "place": row.place, "data": data, "problem": problem}
        yield _Parcel(outcome.scope, sent, len(str(data)))


def _within(rights: Rights, row: Row) -> Row:
    """A row that the key may not write is parked, or a consumer could never get past it."""
    try:
        return row_under(rights, row)
    except AccessError as error:
        return Row(row.source, row.place, "", f"was not sent. {error}")


def _fields(event: LoggedEvent, row: Row) -> dict[str, object]:
    # A missing time is the owner's to give: its clock also dates erasures.
    left_out = {"fingerprint"} if is_dated(row) else {"fingerprint", "occurred_at"}
    return event.model_dump(mode="json", exclude_defaults=True, exclude=left_out)


def _remains(letter: DeadLetter) -> tuple[object, str | None]:
    """What makes the owner park the same letter, under the same user."""
    if letter.replayable:
        return json.loads(letter.raw), None
    if letter.scope is None:
        return letter.raw, letter.cause
    return json.loads(letter.raw), letter.cause


def _cut(data: object) -> object:
    if isinstance(data, dict):
        return {**labels_of(data), "content": str(data.get("content", ""))[:_KEPT_OF_TOO_LARGE]}
    return headed(str(data)[:_KEPT_OF_TOO_LARGE], labels_in(str(data)))


def _batches(parcels: Iterable[_Parcel]) -> Iterator[list[_Parcel]]:
    batch: list[_Parcel] = []
    chars = 0
    for parcel in parcels:
        batch.append(parcel)
        chars += parcel.chars
        if len(batch) == BATCH_ROWS or chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def _deliver(cluster: Cluster, batch: list[_Parcel]) -> IngestReport:
    reports = []
    unsent = dict(enumerate(batch))

    def attempt() -> None:
        by_owner: defaultdict[str, list[int]] = defaultdict(list)
        for at, parcel in unsent.items():
            by_owner[cluster.of(parcel.scope)].append(at)
        for owner, places in by_owner.items():
            reports.append(_post(cluster, owner, [unsent[at].row for at in places]))
            for at in places:
                del unsent[at]

    cluster.rerouting(attempt)
    return sum(reports, IngestReport())


def _post(cluster: Cluster, owner: str, rows: list[dict[str, object]]) -> IngestReport:
    """Halves what is too large. A row that is too large alone is parked, or it would block all."""
    ask = partial(cluster.ask, owner, OPERATIONS["ingest_rows"])
    try:
        report: IngestReport = ask({"rows": rows})
    except TooLargeError:
        if half := len(rows) // 2:
            return _post(cluster, owner, rows[:half]) + _post(cluster, owner, rows[half:])
        cut = _cut(rows[0]["data"])
        problem = "is larger than the owner's limit on a request"
        report = ask({"rows": [rows[0] | {"data": cut, "problem": problem}]})
    return report
