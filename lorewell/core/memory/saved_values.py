"""What a write makes of a saved value, and which saved values a filter lets through."""

import operator
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from pydantic import JsonValue

from lorewell.core.ingest.episodes import passages
from lorewell.core.ingest.scrub import scrub_text
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.saved_values import SavedValue, ValueWrite
from lorewell.schemas.recall.where import number_in

Test = Callable[[JsonValue], bool]

_EQUALITY = {"$eq": operator.eq, "$ne": operator.ne}
_ORDER = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def written(write: ValueWrite, stored: SavedValue | None, now: datetime) -> SavedValue:
    # The passages are masked, because they may go to an embedding provider.
    cut = (passage for text in write.texts for passage in passages(scrub_text(text)))
    return SavedValue(
        namespace=write.namespace,
        key=write.key,
        value=write.value or {},
        passages=tuple(dict.fromkeys(cut)),
        created_at=stored.created_at if stored else now,
        updated_at=now,
    )


def matcher(fields: Mapping[str, JsonValue]) -> Test:
    """A test for an object that has these fields, and any others. It checks the filter at once."""
    tests = {name: _test(wanted) for name, wanted in fields.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())
    )


def _test(wanted: JsonValue) -> Test:
    if isinstance(wanted, list):
        tests = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(map(operator.call, tests, value))
        )
    if not isinstance(wanted, dict):
        return lambda value: value == wanted
    if not any(name.startswith("$") for name in wanted):
        return matcher(wanted)
    conditions = [_condition(name, operand) for name, operand in wanted.items()]
    return lambda value: all(condition(value) for condition in conditions)


def _condition(name: str, operand: JsonValue) -> Test:
    if name in _EQUALITY:
        return lambda value: _EQUALITY[name](value, operand)
    if name in _ORDER:
        return lambda value: (pair := _ordered(value, operand)) is not None and _ORDER[name](*pair)
    raise InvalidInputError(f"filter: an operator is one of {', '.join([*_EQUALITY, *_ORDER])}")


def _ordered(value: JsonValue, bound: JsonValue) -> tuple[Any, Any] | None:
    """Both as numbers, or else both as text, which puts ISO times in order."""
    numbers = _number(value), _number(bound)
    if None not in numbers:
        return numbers
    return (value, bound) if isinstance(value, str) and isinstance(bound, str) else None


def _number(value: JsonValue) -> float | None:
    if isinstance(value, str):
        return number_in(value)
    return value if isinstance(value, int | float) else None
