"""Records from JSON Lines and from JSON documents."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from lorewell.infra.files.fields import field_for
from lorewell.infra.files.records import BrokenRowError, Line, Record, read_lines
from lorewell.infra.files.values import DECODER, decode_json
from lorewell.schemas.errors import InvalidInputError

MAX_DOCUMENT_BYTES = 100_000_000

_NEXT_VALUE = re.compile(r"\S")


def read_json(path: Path) -> Iterator[Record]:
    if is_document(path):
        for number, item in enumerate(_items(path), 1):
            yield _record(f"item {number}", item, item)
    else:
        yield from map(_line_record, _filled_lines(path))


def is_document(path: Path) -> bool:
    """Tools write lines to ".json" and arrays to ".jsonl", so the opening has the last word."""
    opening = list(islice(_filled_lines(path), 2))
    if not opening:
        return False
    first = opening[0].text.strip()
    if path.suffix.lower() == ".json":
        return len(opening) == 1 or _line_record(opening[0]).problem is not None
    if len(opening) == 1:
        return bool(re.match(r'\[\s*\{|\{\s*"events"', first))
    return first in ("[", "{") and opening[1].text[0].isspace()


def _filled_lines(path: Path) -> Iterator[Line]:
    return (line for line in read_lines(path) if line.oversized or line.text.strip())


def _line_record(line: Line) -> Record:
    place = f"line {line.number}"
    if problem := line.problem:
        return Record(place, line.text, problem=problem)
    try:
        # Files that were joined end to end have a byte-order mark at each seam.
        return _record(place, line.text, decode_json(line.text.lstrip("\ufeff")))
    except BrokenRowError as error:
        return Record(place, line.text, problem=str(error))


def _record(place: str, raw: object, value: object) -> Record:
    if not isinstance(value, dict):
        return Record(place, raw, problem="is not a JSON object")
    return Record(place, raw, getattr(value, "pairs", None) or list(value.items()))


def _items(path: Path) -> Iterator[object]:
    for value in _values(path):
        if isinstance(value, list):
            yield from value
        elif isinstance(value, dict):
            yield from _unwrapped(value)
        else:
            yield value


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
