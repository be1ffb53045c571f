"""Ingest over HTTP: masks rows, gives them ids, and sends them to their servers in batches."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from lorewell.core.ingest.dead_letters import headed, labels_in, labels_of
from lorewell.core.ingest.secret_answers import OpenQuestions
from lorewell.core.ingest.validation import Validator, is_dated, needs_live_id
from lorewell.core.language.text import clean
from lorewell.http.backend.cluster import Cluster, first_answer
from lorewell.http.key_rights import row_under
from lorewell.http.operations import OPERATIONS
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import AccessError, TooLargeError, WrongOwnerError
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.events.rows import Row
from lorewell.schemas.memory.storage import DeadLetter
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.batching import batched
from lorewell.tasks.ingest.run import BATCH_CHARS, BATCH_ROWS, Note
from lorewell.tasks.services import Runner, directly

_KEPT_OF_TOO_LARGE = 2_000


class _Outgoing(NamedTuple):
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
    outgoing = _prepared(cluster, rows, note)
    for batch in batched(outgoing, lambda each: each.chars, BATCH_ROWS, BATCH_CHARS):
        total = (total + run("ingest batch", partial(_deliver, cluster, batch))).abridged()
    return total


def _prepared(cluster: Cluster, rows: Iterable[Row], note: Note | None) -> Iterator[_Outgoing]:
    # A derived id depends on the row's place in the whole source, which no server gets to see.
    validator = Validator(datetime.now(UTC))
    for position, row in enumerate(OpenQuestions().screened(rows), start=1):
        outcome = validator.admit(_permitted(cluster.rights, row))
        if note:
            note(outcome)
        data, problem = (
            (_fields(outcome, row), None)
            if isinstance(outcome, LoggedEvent)
            else _rejected_row(outcome)
        )
        # A file's name need not be valid Unicode.
        sent = {"source": clean(row.source), "place": row.place, "data": data, "problem": problem}
        sent |= {"position": row.position or position, "received_at": row.received_at}
        sent |= {"live": row.live, "may_wait": row.may_wait}
        # A live call stays in one request, where it is compared with the latest as a whole.
        yield _Outgoing(outcome.scope, sent, 0 if row.live else len(str(data)))


def _permitted(rights: Rights, row: Row) -> Row:
    """A row that the key may not write becomes a dead letter, so it blocks no consumer."""
    try:
        return row_under(rights, row)
    except AccessError as error:
        return Row(row.source, row.place, "", f"was not sent. {error}")


def _fields(event: LoggedEvent, row: Row) -> dict[str, object]:
    # The server fills in a missing time, because its clock also dates erasures.
    left_out = {"fingerprint", "misdated", *([] if is_dated(row) else ["occurred_at"])}
    if needs_live_id(row):
        left_out.add("event_id")
    return event.model_dump(mode="json", exclude_defaults=True, exclude=left_out)


def _rejected_row(letter: DeadLetter) -> tuple[object, str | None]:
    """The data and problem from which the server makes the same dead letter, for the same user."""
    if letter.replayable:
        return json.loads(letter.raw), None
    if letter.scope is None:
        return letter.raw, letter.cause
    return json.loads(letter.raw), letter.cause


def _truncated(data: object) -> object:
    if isinstance(data, dict):
        return {**labels_of(data), "content": str(data.get("content", ""))[:_KEPT_OF_TOO_LARGE]}
    return headed(str(data)[:_KEPT_OF_TOO_LARGE], labels_in(str(data)))


def _deliver(cluster: Cluster, batch: list[_Outgoing]) -> IngestReport:
    reports = []
    unsent = dict(enumerate(batch))

    def attempt() -> None:
        requests: defaultdict[tuple[tuple[str, ...], Scope | None], list[int]] = defaultdict(list)
        for at, outgoing in unsent.items():
            servers = cluster.candidates(outgoing.scope)
            # A user whose server is in doubt goes alone, as a request is refused whole.
            requests[servers, outgoing.scope if len(servers) > 1 else None].append(at)
        for (servers, _), places in requests.items():
            post = partial(_post, cluster, rows=[unsent[at].row for at in places])
            reports.append(first_answer(servers, post, WrongOwnerError))
            for at in places:
                del unsent[at]

    cluster.rerouting(attempt)
    return sum(reports, IngestReport())


def _post(cluster: Cluster, server: str, rows: list[dict[str, object]]) -> IngestReport:
    """Halves a request that is too large. A single row that is too large becomes a dead letter."""
    ask = partial(cluster.ask, server, OPERATIONS["ingest_rows"])
    try:
        report: IngestReport = ask({"rows": rows})
    except TooLargeError:
        if half := len(rows) // 2:
            return _post(cluster, server, rows[:half]) + _post(cluster, server, rows[half:])
        cut = _truncated(rows[0]["data"])
        problem = "is larger than the server's limit on a request"
        report = ask({"rows": [rows[0] | {"data": cut, "problem": problem}]})
    return report
