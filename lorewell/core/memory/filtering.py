"""Applies a `where` filter to the events behind a memory, and gives the memory their metadata."""

import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import TypeVar

from pydantic import JsonValue

from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.memory.storage import Labels
from lorewell.schemas.recall.where import (
    CATEGORY,
    METADATA,
    OCCURRED_AT,
    PROJECT,
    Bound,
    Condition,
    Limit,
    OneOf,
    number_in,
    text_of,
    time_in,
)

Remembered = TypeVar("Remembered", bound=Memory)

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Filter:
    """Some conditions, over one user's events. `labels` has those events by id."""

    def __init__(self, conditions: Sequence[Condition], labels: Mapping[str, Labels]) -> None:
        self._labels = labels
        self._on_category = [each for each in conditions if each.field == CATEGORY]
        self._on_time = [each for each in conditions if each.field == OCCURRED_AT]
        self._on_metadata = [e for e in conditions if e.field not in (CATEGORY, OCCURRED_AT)]
        # The events of a ticket mostly have the same metadata, which is then parsed once.
        self._verdicts: dict[tuple[object, ...], bool] = {}

    def passes_events(self, event_ids: Iterable[str]) -> bool:
        """Whether one of these events meets all the conditions on metadata and time."""
        return not (self._on_time or self._on_metadata) or any(self._passing(event_ids))

    def passes_categories(self, categories: Sequence[str]) -> bool:
        return all(_is_met(each, categories) for each in self._on_category)

    def metadata_of(self, memory: Memory) -> dict[str, JsonValue]:
        """That of its events that pass, the latest winning. A summary has what all agree on."""
        found = [json.loads(each.metadata or "{}") for each in self._passing(memory.sources)]
        merged = {key: value for metadata in found for key, value in metadata.items()}
        if memory.kind != "summary":
            return merged
        return {k: v for k, v in merged.items() if all(each.get(k) == v for each in found)}

    def with_metadata(self, memory: Remembered) -> Remembered:
        return memory.model_copy(update={"metadata": self.metadata_of(memory)})  # type: ignore[return-value]

    def _passing(self, event_ids: Iterable[str]) -> Iterator[Labels]:
        """A correction by hand stands for the events that it corrects."""
        waiting, seen = [*event_ids][::-1], set[str]()
        while waiting:
            if (name := waiting.pop()) not in seen and (labels := self._labels.get(name)):
                seen.add(name)
                waiting += labels.amends[::-1]
                if not labels.amends and self._is_in_time(labels) and self._has_metadata(labels):
                    yield labels

    def _is_in_time(self, labels: Labels) -> bool:
        """No condition is met by a time that came from a wrong clock."""
        said = labels.occurred_at
        return all(said and _is_met(each, [said]) for each in self._on_time)

    def _has_metadata(self, labels: Labels) -> bool:
        """An expired value meets no condition, or `ne` would let through what it once kept out."""
        if not self._on_metadata:
            return True
        if (key := (labels.project, labels.metadata, labels.expired_keys)) not in self._verdicts:
            metadata = json.loads(labels.metadata or "{}")
            self._verdicts[key] = all(
                not _has_expired(each.field, labels)
                and _is_met(each, _values(each.field, labels.project, metadata))
                for each in self._on_metadata
            )
        return self._verdicts[key]


def _has_expired(field: str, labels: Labels) -> bool:
    if labels.metadata is not None or (field == PROJECT and labels.project):
        return False
    path, keys = field.removeprefix(METADATA), labels.expired_keys
    return keys is None or any(_begins_with(path, key) for key in keys)


def _begins_with(path: str, key: str) -> bool:
    """A key may have dots of its own."""
    return path == key or path.startswith(f"{key}.")


def _values(field: str, project: str | None, metadata: JsonValue) -> list[str]:
    if field == PROJECT and project:
        return [project]
    found = map(text_of, values_at(field.removeprefix(METADATA), metadata))
    return [text for text in found if text is not None]


def values_at(path: str, value: JsonValue) -> Iterator[JsonValue]:
    """The values at a dotted path. A list counts as each of its items."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(path, item)
    elif not path:
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if _begins_with(path, key):
                yield from values_at(path[len(key) + 1 :], inner)


def _is_met(condition: Condition, values: Sequence[str]) -> bool:
    if condition.if_present and not values and condition.field != CATEGORY:
        return True
    if isinstance(condition, Limit):
        compare = _COMPARISONS[condition.comparison]
        pairs = (_comparable(value, condition.bound) for value in values)
        return any(compare(*pair) for pair in pairs if pair)
    return _is_among(condition, values) != condition.negated


def _is_among(condition: OneOf, values: Sequence[str]) -> bool:
    if condition.field != OCCURRED_AT:
        return not condition.values.isdisjoint(values or [None])
    times = filter(None, (time_in(text or "") for text in condition.values))
    pairs = (_comparable(value, time) for time in times for value in values)
    return any(operator.eq(*pair) for pair in pairs if pair)


def _comparable(text: str, bound: Bound) -> tuple[Bound, Bound] | None:
    """The value and the bound as one type. If either is a day, both are, each in its own zone."""
    if not isinstance(bound, date):
        return None if (number := number_in(text)) is None else (number, bound)
    if (time := time_in(text)) is None:
        return None
    if isinstance(time, datetime) and isinstance(bound, datetime):
        return time, bound
    return time.toordinal(), bound.toordinal()
