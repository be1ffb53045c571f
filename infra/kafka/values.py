"""Decodes a Kafka message's value: JSON, bare or framed, or else Avro or Protobuf."""

import re

from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.kafka.connect import unwrapped
from lorewell.infra.kafka.framing import Frame, frame_of
from lorewell.infra.kafka.schema_registry import SchemaRegistry
from lorewell.schemas.events.event import MAX_EVENT_CHARS

_TOMBSTONE = "is a tombstone, with no value; it erases nothing"
_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_AVRO_OPENINGS = (b"Obj\x01", b"\xc3\x01")


def decoded(held: bytes | None, registry: SchemaRegistry | None) -> tuple[object, str | None]:
    """The value; or what its dead letter keeps, and the problem."""
    if held is None:
        return "", _TOMBSTONE
    try:
        frame = frame_of(held)
        if frame and (record := _binary(frame, registry)) is not None:
            return record, None
        if not frame:
            _refuse_binary(held)
    except BrokenRowError as error:
        # Ids and secrets run into their neighbours here, so erasure and masking would miss them.
        return f"{len(held):,} bytes", str(error)
    return _from_json(frame.body if frame else held)


def _binary(frame: Frame, registry: SchemaRegistry | None) -> object:
    """None for JSON, which needs no registry."""
    if _OBJECT.match(frame.body):
        return None
    if frame.schema is None:
        raise BrokenRowError(f"is Avro or Protobuf for {frame.registry}; only its JSON is read")
    if registry is None:
        raise BrokenRowError(
            f"is Avro or Protobuf, with schema {frame.schema} of a Schema Registry; set"
            " LOREWELL_KAFKA_SCHEMA_REGISTRY_URL"
        )
    if not isinstance(record := registry.decode(frame.schema, frame.body), dict):
        raise BrokenRowError(f"has schema {frame.schema}, which is not that of a record")
    return record


def _refuse_binary(held: bytes) -> None:
    if held.startswith(_AVRO_OPENINGS):
        raise BrokenRowError("is Avro with no Schema Registry framing")
    if _CONTROL.search(held) and not _OBJECT.match(held):
        raise BrokenRowError("is binary, such as Avro or Protobuf with no Schema Registry framing")


def _from_json(body: bytes) -> tuple[object, str | None]:
    try:
        text = body.decode("utf-8-sig")
        value = unwrapped(parsed := decode_json(text))
    except UnicodeDecodeError:
        return body[:MAX_EVENT_CHARS].decode(errors="backslashreplace"), "is not UTF-8 text"
    except BrokenRowError as error:
        return text[:MAX_EVENT_CHARS], str(error)
    if value is None and parsed is not None:
        return "", _TOMBSTONE
    if not isinstance(value, dict):
        return text[:MAX_EVENT_CHARS], "is not a JSON object"
    return value, None
