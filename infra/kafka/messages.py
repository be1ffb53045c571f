"""Converts a Kafka message from any producer into an input row."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from lorewell.infra.importers.fields import event_fields
from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.importers.times import DateOrder, read_time
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import MAX_EVENT_CHARS, MAX_NESTING
from lorewell.schemas.events.rows import SENT_AT, Row

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    partition: int
    offset: int
    timestamp: int
    """In milliseconds. Negative if the producer gave none."""
    value: bytes | None


def row_of(message: Message, date_order: DateOrder | None = None) -> Row:
    """The row depends on the message alone, so a redelivery in any batch gives the same row."""
    place = f"partition {message.partition}, offset {message.offset}"
    row = partial(Row, message.topic, place, received_at=_timestamp(message))
    value, problem = _decoded(message.value)
    if problem or not isinstance(value, dict):
        return row(value, problem)
    pairs = getattr(value, "pairs", None) or value.items()
    try:
        fields = event_fields(((name, it) for name, it in pairs if name != SENT_AT), date_order)
        if SENT_AT in value:
            row = partial(row, received_at=read_time(value[SENT_AT], None))
    except BrokenRowError as error:
        return row(dict(value), str(error))
    return row({"event_id": _event_id(message)} | fields)


def _decoded(held: bytes | None) -> tuple[object, str | None]:
    if held is None:
        return "", "is a tombstone, with no value; it erases nothing"
    try:
        text = held.decode("utf-8-sig")
        value = decode_json(text)
    except UnicodeDecodeError:
        start = held[:MAX_EVENT_CHARS]
        return start.decode(errors="backslashreplace"), "is not UTF-8 text"
    except BrokenRowError as error:
        return text[:MAX_EVENT_CHARS], str(error)
    if not isinstance(value, dict):
        return text[:MAX_EVENT_CHARS], "is not a JSON object"
    # A broken object stays an object, so that its dead letter has a user and can be erased.
    if (shallow := _pruned(value)) != value:
        return shallow, f"is nested deeper than {MAX_NESTING} levels"
    return value, None


def _pruned(value: object, depth: int = 0) -> object:
    if depth > MAX_NESTING:
        return "..."
    if isinstance(value, dict):
        return {name: _pruned(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list):
        return [_pruned(inner, depth + 1) for inner in value]
    return value


def _event_id(message: Message) -> str:
    # A re-created topic uses its offsets again, so the id also covers what the message holds.
    held = hashlib.sha256(message.value or b"").hexdigest()
    mark = digest(message.topic, message.timestamp, held)
    # Ids settle the order of events within one millisecond, so these sort as offsets do.
    return f"{message.partition}-{message.offset:012}-{mark}"


def _timestamp(message: Message) -> datetime | None:
    with suppress(OverflowError):
        if message.timestamp >= 0:
            return _EPOCH + timedelta(milliseconds=message.timestamp)
    return None
