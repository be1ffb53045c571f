"""Saved values: JSON values that a product keeps exactly, beside a user's memories."""

import json
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field, JsonValue

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.events.event import MAX_EVENT_CHARS, MAX_NESTING


def _exact(value: object, depth: int = 1) -> JsonValue:
    """Refuses whatever would not come back from JSON as it went in, except that tuples may."""
    if depth > MAX_NESTING:
        raise ValueError(f"is nested deeper than {MAX_NESTING} levels")
    match value:
        case Mapping() if all(isinstance(name, str) for name in value):
            return {_unicode(name): _exact(inner, depth + 1) for name, inner in value.items()}
        case Mapping():
            raise ValueError("has a key that is not text")
        case list() | tuple():
            return [_exact(inner, depth + 1) for inner in value]
        case str():
            return _unicode(value)
        case float() if not math.isfinite(value):
            raise ValueError("has a number that is not finite")
        case None | int() | float():
            return value
    raise ValueError(f"has a {type(value).__name__}, which is not JSON")


def _unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("must be valid Unicode, with no lone surrogate") from None
    return text


def _within_limits(value: object) -> JsonValue:
    exact = _exact(value)
    if len(json.dumps(exact, ensure_ascii=False)) > MAX_EVENT_CHARS:
        raise ValueError(f"is longer than {MAX_EVENT_CHARS:,} characters as JSON")
    return exact


JsonObject = Annotated[dict[str, JsonValue], BeforeValidator(_within_limits)]
Label = Annotated[str, BeforeValidator(_exact)]
Namespace = tuple[Label, ...]


class ValuePath(Frozen):
    namespace: Namespace
    key: Label

    @property
    def id(self) -> str:
        return digest(self.namespace, self.key, length=32)


class ValueWrite(ValuePath):
    value: JsonObject | None
    """None deletes the saved value."""
    texts: Annotated[tuple[str, ...], BeforeValidator(_exact)] = ()
    """What a search by meaning compares with the query."""


class SavedValue(ValuePath):
    value: dict[str, JsonValue]
    """As it was given: nothing in it is masked."""
    passages: tuple[str, ...] = Field(default=(), repr=False)
    """Its texts, masked and cut to the encoder's length."""
    created_at: AwareDatetime
    updated_at: AwareDatetime


class ValueQuery(Frozen):
    prefix: Namespace = ()
    query: Label | None = None
    filter: JsonObject | None = None
    limit: int = Field(default=10, ge=0)
    offset: int = Field(default=0, ge=0)


class FoundValue(Frozen):
    saved: SavedValue
    score: float | None = None
    """The cosine of its best passage. None with no query, or if it has no text."""
    namespace_since: AwareDatetime
    """When the oldest saved value of its namespace was created."""

    @property
    def rank(self) -> tuple[float, datetime, datetime]:
        """The best first. Equals stand namespace by namespace, in the order of their creation."""
        distance = math.inf if self.score is None else -self.score
        return distance, self.namespace_since, self.saved.created_at
