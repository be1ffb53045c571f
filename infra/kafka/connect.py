"""Takes a record out of the envelope of Kafka Connect's JSON converter."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

from lorewell.infra.importers.formats.json_values import decode_json

# Connect's other times are counted in milliseconds or finer, which `read_time` tells by itself.
_COUNTED_IN_DAYS = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
_FIRST_DAY = date(1970, 1, 1)


def unwrapped(value: object) -> object:
    """The envelope's payload: None for a tombstone. Any other value comes back as it is."""
    match value:
        case {"schema": dict() | None as schema, "payload": payload, **beside} if not beside:
            # A connector that reads lines or strings passes JSON on as text.
            record = decode_json(payload) if isinstance(payload, str) else payload
            if isinstance(record, dict) and (days := _days(schema, record)):
                return record | days
            return record
    return value


def _days(schema: object, record: Mapping[str, object]) -> dict[str, str]:
    fields = schema.get("fields") if isinstance(schema, dict) else None
    days = {}
    for field in fields if isinstance(fields, list) else ():
        match field:
            case {"field": str(name), "name": kind} if kind in _COUNTED_IN_DAYS:
                if isinstance(count := record.get(name), int):
                    with suppress(OverflowError):
                        days[name] = (_FIRST_DAY + timedelta(days=count)).isoformat()
    return days
