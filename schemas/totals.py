"""Adding up the reports of several owners, or of several parts of one run."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeVar

from pydantic import BaseModel

from lorewell.schemas.reports import GateResult

Report = TypeVar("Report")

_NOT_COUNTS = frozenset({"format_version"})


def total(reports: Iterable[Report]) -> Report:
    """Counts add up and lists are joined. Of anything else, the first that is given stays."""
    return reduce(_added, reports)


def _added(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return other if one is None else one
    match one:
        case bool():
            return one or other
        case int():
            return one + other
        case BaseModel():
            names = type(one).model_fields.keys() - _NOT_COUNTS
            sums = {name: _added(getattr(one, name), getattr(other, name)) for name in names}
            return one.model_copy(update=sums)
        case dict():
            return {name: _added(one.get(name), other.get(name)) for name in sorted(one | other)}
        case tuple() | list():
            return type(one)(_joined([*one, *other]))
    return one


def _joined(items: list[object]) -> Iterable[object]:
    """A check's results become one, and a remark is made once."""
    kept: dict[object, object] = {}
    for at, item in enumerate(items):
        name = item.check if isinstance(item, GateResult) else item if isinstance(item, str) else at
        kept[name] = _added(kept.get(name), item)
    return kept.values()
