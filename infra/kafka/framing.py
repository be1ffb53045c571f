"""Takes off the bytes that a schema registry's serialiser puts before a message's body."""

import zlib
from typing import NamedTuple
from uuid import UUID

from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES

SCHEMA_HEADER = "__value_schema_id"
"""Confluent's serialisers can put those bytes in this header instead."""

_GLUE_PLAIN, _GLUE_ZLIB = b"\x03\x00", b"\x03\x05"


class Frame(NamedTuple):
    registry: str
    body: bytes
    schema: int | UUID | None = None
    """Its id, in a registry that has Confluent's API."""


def frame_of(held: bytes) -> Frame | None:
    """JSON text never opens with one of these bytes."""
    if held.startswith(bytes(5)) and len(held) > 9:  # No id of four bytes is zero.
        return Frame("Apicurio Registry", held[9:])
    if held.startswith(b"\x00") and len(held) > 5:
        return Frame("Schema Registry", held[5:], int.from_bytes(held[1:5], signed=True))
    if held.startswith(b"\x01") and len(held) > 17:
        return Frame("Schema Registry", held[17:], UUID(bytes=held[1:17]))
    if held.startswith((_GLUE_PLAIN, _GLUE_ZLIB)) and len(held) > 18:
        body = held[18:]
        return Frame("AWS Glue", _inflated(body) if held.startswith(_GLUE_ZLIB) else body)
    return None


def _inflated(packed: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        body = inflater.decompress(packed, MAX_MESSAGE_BYTES)
    except zlib.error:
        raise BrokenRowError("is framed for AWS Glue, and damaged") from None
    if not inflater.eof:
        raise BrokenRowError("is framed for AWS Glue, and cut short or too large")
    return body
