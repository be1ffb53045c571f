"""Converts a Kafka message from any producer into an input row."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from lorewell.infra.importers.fields import event_fields
from lorewell.infra.importers.names import field_for
from lorewell.infra.importers.records import BrokenRowError, Record
from lorewell.infra.importers.synonyms import in_our_words
from lorewell.infra.importers.times import DateOrder, is_ambiguous, read_time
from lorewell.infra.kafka.schema_registry import SchemaRegistry
from lorewell.infra.kafka.values import decoded
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import MAX_NESTING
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
    schema_header: bytes = b""
    """A registry's framing, where the producer sent it beside the value."""


def row_of(
    message: Message, date_order: DateOrder | None = None, registry: SchemaRegistry | None = None
) -> Row:
    """The row depends on the message alone, so a redelivery in any batch gives the same row."""
    place = f"partition {message.partition}, offset {message.offset}"
    row = partial(Row, message.topic, place, received_at=_timestamp(message))
    held = None if message.value is None else message.schema_header + message.value
    value, problem = decoded(held, registry)
    if problem or not isinstance(value, dict):
        return row(value, problem)
    # A broken object stays an object, so that its dead letter has a user and can be erased.
    if (shallow := _pruned(value)) != value:
        return row(shallow, f"is nested deeper than {MAX_NESTING} levels")
    pairs = [pair for pair in getattr(value, "pairs", None) or value.items() if pair[0] != SENT_AT]
    try:
        if SENT_AT in value:
            row = partial(row, received_at=read_time(value[SENT_AT], None))
        fields = _fields(Record(place, value, pairs), date_order)
    except BrokenRowError as error:
        return row(dict(value), str(error))
    return row({"event_id": _event_id(message)} | fields)


def _fields(record: Record, date_order: DateOrder | None) -> dict[str, object]:
    pairs = in_our_words(record, is_foreign=False).fields
    # Unlike a row of a file, a message has no other dates to show the order of day and month.
    if not date_order and any(
        is_ambiguous(it) for name, it in pairs if field_for(name) == "occurred_at"
    ):
        raise BrokenRowError(
            "occurred_at can be read in more than one way; set LOREWELL_DATE_ORDER"
        )
    return event_fields(pairs, date_order)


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
