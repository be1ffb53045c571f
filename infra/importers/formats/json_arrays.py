"""Streams the items of a JSON array of any length, one at a time."""

import codecs
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO

import ijson

from lorewell.schemas.errors import InvalidInputError

MAX_ITEM_BYTES = 100_000_000
MAX_DEPTH = 200

_CHUNK_BYTES = 65_536
_PAIR_BYTES = len(rb"\ud83d\ude00")
_WHOLE_OR_HALF = re.compile(
    rb"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"
)
_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def array_items(file: IO[bytes], name: str, key: str | None = None) -> Iterator[object]:
    """The items of the file's top-level array, or of the array under `key`.

    `ijson.items` keeps a path for every level, so 200 KB of brackets would take gigabytes.
    """
    item_depth = 2 if key else 1
    builder, depth, wanted, began_at = ijson.ObjectBuilder(), 0, key is None, 0
    for position, events in _parsed(file, name):
        for kind, value in events:
            before, depth = depth, depth + _STEPS.get(kind, 0)
            if depth > MAX_DEPTH:
                raise InvalidInputError(f"{name} is nested deeper than {MAX_DEPTH} levels.")
            if min(before, depth) < item_depth:
                wanted = value == key if kind == "map_key" else wanted
            elif wanted and kind == "map_key" and depth == item_depth:
                raise InvalidInputError(f"{name} holds an object where an export has an array.")
            elif wanted:
                builder.event(kind, float(value) if isinstance(value, Decimal) else value)
                if depth == item_depth:
                    yield builder.value
                    builder, began_at = ijson.ObjectBuilder(), position
        if position - began_at > MAX_ITEM_BYTES:
            raise InvalidInputError(
                f"{name} holds a single item of more than {MAX_ITEM_BYTES // 10**6} MB. Remove it."
            )


def _parsed(file: IO[bytes], name: str) -> Iterator[tuple[int, list[tuple[str, object]]]]:
    """The parser's events for each chunk of the file, with the offset at which it ends."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    size, position = _CHUNK_BYTES, 0
    try:
        while chunk := _chunk(file, size):
            # Text that was cut inside an emoji leaves half a pair, which the parser refuses.
            text = _WHOLE_OR_HALF.sub(rb"\1", chunk)
            parser.send(text if position else text.removeprefix(codecs.BOM_UTF8))
            position += len(chunk)
            yield position, events
            # The parser reads an unfinished string again with every chunk.
            size = _CHUNK_BYTES if events else min(2 * size, MAX_ITEM_BYTES // 10)
            events.clear()
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError):
        # The library's own message quotes the text. An overlong number raises SystemError.
        raise InvalidInputError(
            f"{name} is cut short, or is not valid JSON in UTF-8, after byte {position:,}. Export"
            " it again."
        ) from None


def _chunk(file: IO[bytes], size: int) -> bytes:
    """Reads at least `size` bytes, and on until the chunk does not end inside an escape."""
    chunk = bytearray(file.read(size))
    while b"\\" in chunk[-_PAIR_BYTES:] and len(chunk) <= MAX_ITEM_BYTES:
        if not (more := file.read(_CHUNK_BYTES // 16)):
            break
        chunk += more
    return bytes(chunk)
