"""Decodes a Protobuf message with the descriptor that a registry holds, and no generated class."""

import base64
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from fastavro import schemaless_reader
from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from pydantic.alias_generators import to_snake

from lorewell.infra.importers.records import BrokenRowError

_OWN_FILE = "lorewell/message.proto"
_WELL_KNOWN = re.compile(r"google/(?:protobuf|type)/\w+\.proto")
_UNSET = ("UNSPECIFIED", "UNKNOWN")


def protobuf_decoder(schema: str, referenced: Mapping[str, str]) -> Callable[[bytes], object]:
    pool = DescriptorPool()
    try:
        for name, text in {**referenced, _OWN_FILE: schema}.items():
            file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
            file.name = name
            _add(pool, file)
    except (DecodeError, ValueError, TypeError):
        raise BrokenRowError("is Protobuf, with a schema that cannot be read") from None

    def decode(body: bytes) -> object:
        stream = io.BytesIO(body)
        try:
            kind = pool.FindMessageTypeByName(_type_name(file, stream))
            return _as_json(GetMessageClass(kind).FromString(stream.read()), pool)
        except (DecodeError, json_format.Error, EOFError, LookupError, ValueError, TypeError):
            raise BrokenRowError("is Protobuf that does not fit its schema") from None

    return decode


def _add(pool: Any, file: Any) -> None:
    for name in file.dependency:
        try:
            pool.FindFileByName(name)
        except KeyError:
            _add(pool, _built_in(name))
    pool.Add(file)


def _built_in(name: str) -> Any:
    """A file that registries do not list. Confluent's own hold options, so an empty one will do."""
    if _WELL_KNOWN.fullmatch(name):
        with suppress(ImportError):
            module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    return FileDescriptorProto(name=name)


def _type_name(file: Any, stream: io.BytesIO) -> str:
    """The body opens with the way to its type among the file's nested ones, in Avro's numbers."""

    def number() -> Any:
        return schemaless_reader(stream, "int")

    names, types = [file.package], file.message_type
    for index in [number() for _ in range(number())] or [0]:
        names.append(types[index].name)
        types = types[index].nested_type
    return ".".join(filter(None, names))


def _as_json(message: Any, pool: Any) -> object:
    record = json_format.MessageToDict(
        message, preserving_proto_field_name=True, descriptor_pool=pool
    )
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        is_set = not field.has_presence or message.HasField(field.name)
        # An enum's first value is never sent, and it may well be the assistant's role.
        if field.enum_type and is_set and isinstance(value, int):
            known = field.enum_type.values_by_number.get(value)
            prefix = f"{to_snake(field.enum_type.name).upper()}_"
            word = known.name.removeprefix(prefix) if known else value
            record[field.name] = None if word in _UNSET else word
    return record
