"""Matches column, key and role names to an event's, however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from lorewell.schemas.events.event import OCCASIONAL_FIELDS, Event
from lorewell.schemas.events.roles import SYNONYMS

SENDING_TIMES = ("occurredat", "createdat", "createtime", "created", "sentat", "timestamp")
TIMES = (*SENDING_TIMES, "datetime", "date", "time")
"""What other products call a turn's time, the likeliest first."""

_FIELDS = {
    name.replace("_", ""): name for name in Event.model_fields if name not in OCCASIONAL_FIELDS
}


@lru_cache(maxsize=1024)
def _plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def plain_name(name: str) -> str:
    """In lower case, without spaces and marks: "User ID" and "user_id" are both "userid"."""
    return _plain_name(name) if len(name) < 100 else name


def field_for(name: str) -> str | None:
    """The event's field that a column or key means, of those that every event may have."""
    return _FIELDS.get(plain_name(name))


def any_field_for(name: str) -> str | None:
    """As `field_for`, but also of those that only some events have, such as a fact's `key`."""
    return plain if (plain := plain_name(name)) in OCCASIONAL_FIELDS else _FIELDS.get(plain)


def first_of(given: Mapping[str, object], plain_names: Iterable[str]) -> object:
    """The value under the first of these keys that has one."""
    values = {plain_name(key): value for key, value in given.items() if not is_blank(value)}
    return next((values[name] for name in plain_names if name in values), None)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def role_for(role: object) -> object:
    """The event role for another product's name, such as "Human" or "bot"."""
    return SYNONYMS.get(plain := plain_name(role), plain) if isinstance(role, str) else role
