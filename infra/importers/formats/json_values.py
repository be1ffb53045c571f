"""Decodes the JSON in a line or a cell, keeping repeated keys."""

import json
from contextlib import suppress

from lorewell.infra.importers.records import BrokenRowError

_PART_TYPES = ("text", "image_url", "input_audio", "file")


class _RepeatedKeys(dict[str, object]):
    """An object that keeps the pairs that a dict would overwrite."""

    pairs: list[tuple[str, object]]


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    repeated = _RepeatedKeys(plain)
    repeated.pairs = pairs
    return repeated


# Data frames write NaN for a missing value, and line breaks are often left raw inside strings.
DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_constant=lambda name: None if name == "NaN" else name,
    strict=False,
)


def decode_json(text: str) -> object:
    try:
        return DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise BrokenRowError(f"is not valid JSON: {cause} at character {error.pos + 1}") from None
    except RecursionError:
        raise BrokenRowError("is nested too deeply") from None
    except ValueError:
        raise BrokenRowError("has a number that is too long") from None


def content_of_cell(text: str) -> object:
    """A cell's content parts, if it holds those. Any other text, even JSON, is kept as typed."""
    if text.startswith("[") and '"type"' in text:
        with suppress(BrokenRowError):
            parts = decode_json(text)
            if isinstance(parts, list) and all(map(_is_part, parts)):
                return parts
    return text


def _is_part(value: object) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(value, dict) and kind in _PART_TYPES and kind in value
