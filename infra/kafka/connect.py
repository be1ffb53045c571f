"""Takes a record out of the envelope of Kafka Connect's JSON converter."""

from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

from lorewell.infra.importers.formats.json_values import decode_json

# Connect's other times are counted in milliseconds or finer, which `read_time` tells by itself.
_COUNTED_IN_DAYS = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
_FIRST_DAY = date(1970, 1, 1)
# A database's NUMBER or NUMERIC, which may well be the user's id.
_DECIMAL = "org.apache.kafka.connect.data.Decimal"


def unwrapped(value: object) -> object:
    """The envelope's payload: None for a tombstone. Any other value comes back as it is."""
    match value:
        case {"schema": dict() | None as schema, "payload": payload, **beside} if not beside:
            # A connector that reads lines or strings passes JSON on as text.
            record = decode_json(payload) if isinstance(payload, str) else payload
            if isinstance(record, dict) and (values := _logical_values(schema, record)):
                return record | values
            return record
    return value


def _logical_values(schema: object, record: Mapping[str, object]) -> dict[str, str]:
    """Those that Connect writes in a form that only the schema explains."""
    fields = schema.get("fields") if isinstance(schema, dict) else None
    values = {}
    for field in fields if isinstance(fields, list) else ():
        match field:
            case {"field": str(name)}:
                with suppress(ArithmeticError, ValueError):
                    if text := _as_text(field, record.get(name)):
                        values[name] = text
    return values


def _as_text(field: Mapping[str, object], value: object) -> str | None:
    match field, value:
        case {"name": kind}, int(days) if kind in _COUNTED_IN_DAYS:
            return (_FIRST_DAY + timedelta(days=days)).isoformat()
        case {"name": kind, "parameters": {"scale": scale}}, str(held) if kind == _DECIMAL:
            digits = int.from_bytes(b64decode(held, validate=True), signed=True)
            return str(Decimal(f"{digits}e{-int(str(scale))}"))
    return None
