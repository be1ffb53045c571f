"""Decodes an Avro record with the schema that it was written with."""

import io
import json
from collections.abc import Callable, Mapping
from typing import Any

from fastavro import parse_schema, schemaless_reader
from fastavro.schema import SchemaParseException, UnknownType
from pydantic_core import to_json

from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.records import BrokenRowError

_MISFITS = (EOFError, ValueError, LookupError, ArithmeticError, RecursionError, MemoryError)


def avro_decoder(schema: str, referenced: Mapping[str, str]) -> Callable[[bytes], object]:
    named: dict[str, Any] = {}
    try:
        *_, parsed = (parse_schema(json.loads(it), named) for it in (*referenced.values(), schema))
    except (SchemaParseException, UnknownType, ValueError, LookupError, TypeError):
        raise BrokenRowError("is Avro, with a schema that cannot be read") from None

    def decode(body: bytes) -> object:
        stream = io.BytesIO(body)
        try:
            record = schemaless_reader(stream, parsed)
            if stream.read(1):
                raise ValueError("bytes are left over")
            text = to_json(record, bytes_mode="base64", inf_nan_mode="null").decode()
        except _MISFITS:
            raise BrokenRowError("is Avro that does not fit its schema") from None
        return decode_json(text)

    return decode
