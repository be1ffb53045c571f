"""Records from JSON Lines and from JSON documents."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lorewell.infra.importers.formats.json_arrays import array_items
from lorewell.infra.importers.formats.json_values import DECODER, decode_json
from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import field_for
from lorewell.infra.importers.products.detection import entries, is_export
from lorewell.infra.importers.products.message_lists import is_bare_message
from lorewell.infra.importers.records import (
    BrokenRowError,
    Entry,
    JsonItem,
    Line,
    Record,
    read_lines,
)
from lorewell.schemas.errors import InvalidInputError

MAX_DOCUMENT_BYTES = 100_000_000
STREAMED_FROM_BYTES = 5_000_000

_NEXT_VALUE = re.compile(r"\S")
# An array, or mem0's "results" array after the hosted service's paging fields.
_ARRAY_OPENING = re.compile(
    rb"""(?x) (?:\xef\xbb\xbf)? \s*
    (?: \{ (?: \s* "(?:count|next|previous)" [^,]* , )* \s* "(results)" \s*:\s* )? \["""
)
_COUNT = re.compile(rb'"count"\s*:\s*([0-9]+)')


def read_json(path: Path, hints: Hints) -> Iterator[Entry]:
    if _is_large_export(path):
        return entries(path.name, _numbered(_streamed(path)), hints, _count_of_page(path))
    if is_document(path):
        return entries(path.name, _numbered(_items(path, hints)), hints)
    return entries(path.name, map(_line_item, _filled_lines(path)), hints)


def is_document(path: Path) -> bool:
    """Whether the file is one JSON document and not JSON Lines.

    The opening lines decide, because tools write lines to ".json" and arrays to ".jsonl".
    """
    opening = list(islice(_filled_lines(path), 2))
    if not opening:
        return False
    first = opening[0].text.strip()
    if path.suffix.lower() == ".json":
        if len(opening) == 1 or isinstance(item := _line_item(opening[0]), Record):
            return True
        return not (isinstance(item.value, dict) or is_export(item.value))
    if len(opening) == 1:
        return bool(re.match(r'\[\s*\{|\{\s*"events"', first))
    return first in ("[", "{") and opening[1].text[0].isspace()


def _filled_lines(path: Path) -> Iterator[Line]:
    return (line for line in read_lines(path) if line.oversized or line.text.strip())


def _line_item(line: Line) -> JsonItem | Record:
    place = f"line {line.number}"
    if problem := line.problem:
        return Record(place, line.text, problem=problem)
    try:
        # Files that were joined end to end have a byte-order mark at each seam.
        return JsonItem(place, line.text, decode_json(line.text.lstrip("\ufeff")))
    except BrokenRowError as error:
        return Record(place, line.text, problem=str(error))


def _numbered(values: Iterator[object]) -> Iterator[JsonItem]:
    return (JsonItem(f"item {number}", value, value) for number, value in enumerate(values, 1))


def _is_large_export(path: Path) -> bool:
    """Whether to stream the file. Others are read whole, by a more lenient decoder."""
    if path.suffix.lower() != ".json" or path.stat().st_size < STREAMED_FROM_BYTES:
        return False
    with suppress(InvalidInputError):
        return is_export(next(_streamed(path), None))
    return False


def _opening(path: Path) -> re.Match[bytes] | None:
    with path.open("rb") as file:
        return _ARRAY_OPENING.match(file.read(1000))


def _count_of_page(path: Path) -> int | None:
    found = (opening := _opening(path)) and _COUNT.search(opening[0])
    return int(found[1]) if found else None


def _streamed(path: Path) -> Iterator[object]:
    if opening := _opening(path):
        with path.open("rb") as file:
            yield from array_items(file, path.name, opening[1].decode() if opening[1] else None)


def _items(path: Path, hints: Hints) -> Iterator[object]:
    for value in _values(path):
        if isinstance(value, dict):
            yield from _unwrapped(value)
        elif isinstance(value, list) and not (hints.takes_messages and _is_message_list(value)):
            yield from value
        else:
            yield value


def _is_message_list(values: list[object]) -> bool:
    return bool(values) and all(map(is_bare_message, values))


def _unwrapped(value: dict[str, object]) -> Iterator[object]:
    """The events in {"events": [...]}, which inherit such fields as "tenant" from beside it."""
    events = next((inner for key, inner in value.items() if key.strip().lower() == "events"), None)
    shared = {field: inner for key, inner in value.items() if (field := field_for(key))}
    if not isinstance(events, list) or "content" in shared:
        yield value
        return
    for event in events:
        if shared and isinstance(event, dict):
            own = set(map(field_for, event))
            yield {field: inner for field, inner in shared.items() if field not in own} | event
        else:
            yield event


def _values(path: Path) -> list[object]:
    """The document's one value; or several in a row, as jq prints them."""
    advice = "Or save it as JSON Lines, one event a line, where a broken line holds up no other."
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InvalidInputError(
            f"{path.name} is a JSON document of more than {MAX_DOCUMENT_BYTES // 10**6} MB. Save it"
            " as JSON Lines (.jsonl), one event a line, which is read at any size."
        )
    values, end = [], 0
    try:
        text = path.read_text(encoding="utf-8-sig")
        while start := _NEXT_VALUE.search(text, end):
            value, end = DECODER.raw_decode(text, start.start())
            values.append(value)
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InvalidInputError(
            f"{path.name} is not valid JSON. {error}. Mend it. {advice}"
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInputError(
            f"{path.name} is nested too deeply, or has a number that is too long. Mend it. {advice}"
        ) from None
    return values
