"""Converts a Kafka message from any producer into an input row."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lorewell.infra.importers.fields import event_fields
from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.importers.times import DateOrder
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import MAX_EVENT_CHARS, MAX_NESTING
from lorewell.schemas.events.rows import Row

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
    return Row(message.topic, place, *_read(message, date_order))


def _read(message: Message, date_order: DateOrder | None) -> tuple[object, str | None]:
    if message.value is None:
        return "", "is a tombstone, with no value; it erases nothing"
    try:
        text = message.value.decode("utf-8-sig")
        value = decode_json(text)
    except UnicodeDecodeError:
        start = message.value[:MAX_EVENT_CHARS]
        return start.decode(errors="backslashreplace"), "is not UTF-8 text"
    except BrokenRowError as error:
        return text[:MAX_EVENT_CHARS], str(error)
    if not isinstance(value, dict):
        return text[:MAX_EVENT_CHARS], "is not a JSON object"
    # A broken object stays an object, so that its dead letter has a user and can be erased.
    if (shallow := _pruned(value)) != value:
        return shallow, f"is nested deeper than {MAX_NESTING} levels"
    try:
        fields = event_fields(getattr(value, "pairs", None) or value.items(), date_order)
    except BrokenRowError as error:
        return shallow, str(error)
    return _defaults(message) | fields, None


def _pruned(value: object, depth: int = 0) -> object:
    if depth > MAX_NESTING:
        return "..."
    if isinstance(value, dict):
        return {name: _pruned(inner, depth + 1) for name, inner in value.items()}
    if isinstance(value, list):
        return [_pruned(inner, depth + 1) for inner in value]
    return value


def _defaults(message: Message) -> dict[str, object]:
    # A re-created topic uses its offsets again, so the id also covers what the message holds.
    held = hashlib.sha256(message.value or b"").hexdigest()
    mark = digest(message.topic, message.timestamp, held)
    # Ids settle the order of events within one millisecond, so these sort as offsets do.
    defaults: dict[str, object] = {"event_id": f"{message.partition}-{message.offset:012}-{mark}"}
    if message.timestamp >= 0:
        with suppress(OverflowError):
            sent = _EPOCH + timedelta(milliseconds=message.timestamp)
            defaults["occurred_at"] = sent.isoformat()
    return defaults
