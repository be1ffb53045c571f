"""mem0's filters. Unlike `where`, they nest, look inside text, and tell 1 from "1"."""

import operator
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, time
from typing import Any

from pydantic import JsonValue

from lorewell.core.memory.filtering import values_at
from lorewell.schemas.api.notes import Payload
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import MAX_NESTING
from lorewell.schemas.recall.where import time_in

ANY = "*"

Test = Callable[[Payload], bool]
_ValueTest = Callable[[JsonValue], bool]

_JOINS: dict[str, Callable[[Any], bool]] = {"AND": all, "OR": any, "NOT": lambda it: not any(it)}
_ORDER = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ", ".join(["eq", "ne", "in", "nin", *_ORDER, "contains", "icontains"])


def matcher(filters: Mapping[str, JsonValue], depth: int = 0) -> Test:
    """Checks the whole filter at once. An error quotes no value."""
    if depth > MAX_NESTING:
        raise InvalidInputError(f"filters are nested deeper than {MAX_NESTING} levels")
    tests = [
        _joined(name, wanted, depth) if name in _JOINS else _on_field(name, wanted)
        for name, wanted in filters.items()
        if wanted != ANY or name in _JOINS
    ]
    return lambda payload: all(test(payload) for test in tests)


def _joined(name: str, parts: JsonValue, depth: int) -> Test:
    given = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    if given != parts or not (given or name == "AND"):
        raise InvalidInputError(f"{name} operator requires a non-empty list of conditions")
    tests = [matcher(part, depth + 1) for part in given]
    return lambda payload: _JOINS[name](test(payload) for test in tests)


def _on_field(path: str, wanted: JsonValue) -> Test:
    """One of the field's values must meet all the conditions, so a missing field meets none."""
    if not isinstance(wanted, dict):
        wanted = {"in" if isinstance(wanted, list) else "eq": wanted}
    if not wanted:
        raise InvalidInputError(f"A filter's field needs a value, or one of {_OPERATORS}")
    tests = [_condition(name, operand) for name, operand in wanted.items()]
    return lambda payload: any(
        value is not None and all(test(value) for test in tests)
        for value in values_at(path, payload)
    )


def _condition(name: str, operand: JsonValue) -> _ValueTest:
    match name, operand:
        case ("eq" | "ne", str() | int() | float()):
            return lambda value: _is_same(value, operand) == (name == "eq")
        case ("in" | "nin", list() as options):
            return lambda value: any(_is_same(value, it) for it in options) == (name == "in")
        case ("contains", str() as part):
            return lambda value: isinstance(value, str) and part in value
        case ("icontains", str() as part):
            return lambda value: isinstance(value, str) and part.casefold() in value.casefold()
    if name in _ORDER and (bound := _ordered(operand)) is not None:
        kind = datetime if isinstance(bound, datetime) else int | float
        return lambda value: isinstance(own := _ordered(value), kind) and _ORDER[name](own, bound)
    raise InvalidInputError(
        f"Unsupported metadata filter operator or operand. The operators are {_OPERATORS}."
    )


def moment_in(text: str) -> datetime | None:
    """An ISO time, or the start of an ISO day."""
    if (moment := time_in(text)) is None or isinstance(moment, datetime):
        return moment
    return datetime.combine(moment, time(), UTC)


def _is_same(one: JsonValue, other: JsonValue) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _ordered(value: JsonValue) -> float | datetime | None:
    """A number, or an ISO day or time as a time."""
    if isinstance(value, str):
        return moment_in(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None
