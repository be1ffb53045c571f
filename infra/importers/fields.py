"""Maps a record's keys to event fields, and converts the values to the fields' types."""

import re
import unicodedata
from collections.abc import Iterable

from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.names import field_for, is_blank, plain_name
from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.importers.times import DateOrder, read_time
from lorewell.schemas.events.event import Event, occasional_fields
from lorewell.schemas.events.keyed import ENDED
from lorewell.schemas.events.roles import implied_role

_KEYWORDS = {"role", "kind", "signal", "category"}
_STRUCTURED = {"metadata", "attachments", "signals", "memory_ids"}
_IDS = {name for name in Event.model_fields if name.endswith("_id")}
_IDS |= {"reply_to", "target", "project"}


def event_fields(pairs: Iterable[tuple[str, object]], order: DateOrder | None) -> dict[str, object]:
    """Leaves out missing values, and puts unknown keys under metadata."""
    event: dict[str, object] = {}
    others: list[tuple[str, object]] = []
    for name, value in pairs:
        if (field := field_for(name)) is None:
            others.append((name.strip(), value))
        elif value is not None and (field == "content" or not is_blank(value)):
            _set(event, field, value, order)
    if "role" not in event and (role := implied_role(dict(others))):
        event["role"] = role
    # Copies, so that what is added here reaches neither the raw record nor another event.
    event |= {field: dict(inner) for field, inner in event.items() if isinstance(inner, dict)}
    own = occasional_fields(event.get("kind"), event.get("role"))
    for name, value in others:
        field = plain_name(name) if plain_name(name) in own else None
        if field == "value":
            _set(event, field, ENDED if value is None else value, order)
        elif field and not is_blank(value):
            _set(event, field, value, order)
        elif not is_blank(value):
            _tuck_in(event, name, value)
    return {field: value for field, value in event.items() if value is not None}


def _set(event: dict[str, object], field: str, value: object, order: DateOrder | None) -> None:
    if field in event:
        raise BrokenRowError(f"gives {field} twice")
    event[field] = _tidied(field, value, order)


def _tidied(field: str, value: object, order: DateOrder | None) -> object:
    if field == "occurred_at":
        return read_time(value, order).isoformat()
    if field in _IDS and isinstance(value, int | float) and not isinstance(value, bool):
        return _id_text(field, value)
    if not isinstance(value, str):
        return value
    if field in _KEYWORDS:
        return unicodedata.normalize("NFKC", value).strip().rstrip(".").lower()
    if field == "schema_version" and re.fullmatch(r"\s*[0-9]{1,4}(\.0)?\s*", value):
        return int(float(value))
    if field == "memory_ids" and not value.lstrip().startswith("["):
        return re.findall(r"[^\s,;|]+", value)
    if field in _STRUCTURED:
        try:
            return decode_json(value)
        except BrokenRowError as error:
            raise BrokenRowError(f"{field} {error}") from None
    return value


def _id_text(field: str, number: float) -> str:
    """A numeric id as text. Data frames turn integers into floats if any value is missing."""
    if isinstance(number, int):
        return str(number)
    if abs(number) >= 2**53:
        raise BrokenRowError(f"{field} was saved as a number too long to be exact; save it as text")
    return str(int(number) if number.is_integer() else number)


def _tuck_in(event: dict[str, object], name: str, value: object) -> None:
    """Put an unknown value under metadata, or a flattened "signals.tone" back in its place."""
    head, _, key = name.partition(".")
    parent = field_for(head)
    if not key or parent not in ("metadata", "signals"):
        parent, key = "metadata", name
    inner = event.get(parent) or {}
    if not isinstance(inner, dict):
        raise BrokenRowError(f"{parent} is not a JSON object")
    while key in inner:
        key = f"{key}_{len(inner) + 1}"
    inner[key] = value
    event[parent] = inner
