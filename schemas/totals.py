"""Adding up the reports of several servers, or of several parts of one run."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from lorewell.schemas.base import Frozen

Report = TypeVar("Report")


class Tally(Frozen):
    """A report that can be added to another with `+`, by the rules of `total`."""

    def __add__(self, other: Self) -> Self:
        return total([self, other])


def total(reports: Iterable[Report]) -> Report:
    """Counts add up and lists are joined. Of anything else, the first that is given stays."""
    return reduce(_added, reports)


def _added(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return other if one is None else one
    match one:
        case bool():
            return one or other
        case int() | Counter():
            return one + other
        case BaseModel():
            sums = {name: _field(name, mine, getattr(other, name)) for name, mine in one}
            return one.model_copy(update=sums)
        case dict():
            return {name: _added(one.get(name), other.get(name)) for name in sorted(one | other)}
        case tuple() | list():
            return type(one)(_joined([*one, *other]))
    return one


def _field(name: str, one: Any, other: Any) -> Any:
    if name == "format_version":
        return one
    # An id stands for a row, so one that is repeated stays.
    return one + other if name == "event_ids" else _added(one, other)


def _joined(items: list[object]) -> Iterable[object]:
    """A check's results become one, and a remark is made once."""
    kept: dict[object, object] = {}
    for at, item in enumerate(items):
        name = item if isinstance(item, str) else getattr(item, "check", at)
        kept[name] = _added(kept.get(name), item)
    return kept.values()
