"""Estimates whose work a write is, and how much, without validating it.

This only decides who waits for whom. A wrong guess can cost time, and nothing else.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from lorewell.schemas.events.event import DEFAULT_TENANT

HEAVY_CHARS = 20_000
"""So much for one user, at once, takes about a second to store."""

_CHARS_OF_A_ROW = 100
_TEXTS = ("content", "attachments", "text", "value", "writes")

Writer = tuple[str, str]
"""A tenant, and a user or a space, as they were given."""


def writer_of(fields: object) -> Writer | None:
    """Reads an event's fields, or the arguments of an edit."""
    if not isinstance(fields, Mapping) or fields.get("user_id") is None:
        return None
    name = f"space {space}" if (space := fields.get("space")) else f"user {fields['user_id']}"
    return str(fields.get("tenant") or DEFAULT_TENANT), name


def weight_of(fields: object) -> int:
    texts = [fields.get(name) for name in _TEXTS] if isinstance(fields, Mapping) else [fields]
    return _CHARS_OF_A_ROW + sum(len(str(text)) for text in texts if text)


def weights(rows: Iterable[object]) -> Counter[Writer | None]:
    found = Counter[Writer | None]()
    for fields in rows:
        found[writer_of(fields)] += weight_of(fields)
    return found
