"""The `where` filter: what a caller writes, and the checked conditions that it stands for."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple, get_args

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.statement import Category

Where = Mapping[str, object]
"""For each field: a value, a list of values, or operators such as `{"gte": 2, "lt": 5}`."""
Comparison = Literal["gt", "gte", "lt", "lte"]
Bound = float | date | datetime

CATEGORY, OCCURRED_AT, PROJECT = "category", "occurred_at", "project"
METADATA = "metadata."
"""Opens the name of a metadata key that would otherwise be taken for one of the three above."""

_MEMBERSHIP = {"eq": False, "in": False, "ne": True, "nin": True}
"""Whether each operator excludes its values."""
_OPERATORS = ", ".join([*_MEMBERSHIP, *get_args(Comparison)])
_MAX_FIELDS, _MAX_VALUES = 32, 10_000
_SHOWN_CHARS = 60
_DAY_CHARS = len("2026-03-02")


class OneOf(NamedTuple):
    field: str
    values: frozenset[str | None]
    """As `text_of` writes them. None stands for a field that is missing."""
    negated: bool = False
    if_present: bool = False


class Limit(NamedTuple):
    field: str
    comparison: Comparison
    bound: Bound
    if_present: bool = False


Condition = OneOf | Limit


def conditions_of(where: Where | None) -> tuple[Condition, ...]:
    """Checks a caller's filter. An error names the field and the cause, and quotes no value."""
    if where is None:
        return ()
    if not isinstance(where, Mapping):
        raise InvalidInputError('where: must be a dictionary, such as {"ticket": "T-1"}')
    if len(where) > _MAX_FIELDS:
        raise InvalidInputError(f"where: may have at most {_MAX_FIELDS} fields")
    conditions: list[Condition] = []
    for field, wanted in where.items():
        try:
            conditions += _conditions(field, wanted)
        except ValueError as error:
            raise InvalidInputError(f"where[{_shown(field)}]: {error}") from None
    return tuple(conditions)


def where_present(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same, but met by events that lack the key: a policy names no ticket and holds for all."""
    return tuple(each._replace(if_present=True) for each in conditions)


def text_of(value: object) -> str | None:
    """Values are equal if their text is, because a CSV file or a shell has no other type."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else str(value)


def time_in(text: str) -> date | datetime | None:
    """An ISO day or time. A time with no offset is read as UTC, as in events."""
    try:
        if len(text) <= _DAY_CHARS:
            return date.fromisoformat(text) if "-" in text else None
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _conditions(field: object, wanted: object) -> Iterator[Condition]:
    if not (isinstance(field, str) and field.removeprefix(METADATA)):
        raise ValueError("a field's name must be text, and not empty")
    if not isinstance(wanted, Mapping):
        yield _one_of(field, wanted, negated=False)
        return
    if not wanted:
        raise ValueError(f"needs a value, or one of the operators {_OPERATORS}")
    for name, operand in wanted.items():
        if name in _MEMBERSHIP:
            yield _one_of(field, operand, negated=_MEMBERSHIP[name])
        elif name in get_args(Comparison):
            yield Limit(field, name, _bound(field, name, operand))
        else:
            raise ValueError(
                f"{_shown(name)} is none of the operators {_OPERATORS}. "
                'A nested key is written "outer.inner".'
            )


def _one_of(field: str, given: object, *, negated: bool) -> OneOf:
    values = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if len(values) > _MAX_VALUES:
        raise ValueError(f"a list may have at most {_MAX_VALUES:,} values")
    if not all(isinstance(each, str | int | float | date | None) for each in values):
        raise ValueError("a value must be text, a number, a boolean, a date or None")
    texts = frozenset(map(text_of, values))
    if field == CATEGORY and not texts <= {None, *get_args(Category)}:
        raise ValueError(
            f"a fact's category is one of {', '.join(get_args(Category))}. "
            f'For a metadata key of that name, write "{METADATA}{CATEGORY}".'
        )
    if field == OCCURRED_AT and not all(text and time_in(text) for text in texts):
        raise ValueError("takes a day or a time, such as 2026-03-02 or 2026-03-02T09:00+01:00")
    return OneOf(field, texts, negated)


def _bound(field: str, comparison: str, given: object) -> Bound:
    if field == CATEGORY:
        raise ValueError(f"has no order, so it takes no {comparison}")
    if isinstance(given, str | date) and (time := time_in(text_of(given) or "")):
        return time
    if field == OCCURRED_AT:
        raise ValueError(f"{comparison} takes a day or a time, such as 2026-03-02")
    if isinstance(given, str | int | float) and (number := number_in(str(given))) is not None:
        return number
    raise ValueError(f"{comparison} takes a number, or a day or time such as 2026-03-02")


def number_in(text: str) -> float | None:
    """A whole number stays an int, since a long id would lose digits as a float."""
    try:
        number = float(text)
        return (int(text) if text.isdecimal() else number) if math.isfinite(number) else None
    except ValueError:
        return None


def _shown(name: object) -> str:
    return ascii(str(name)[:_SHOWN_CHARS])
