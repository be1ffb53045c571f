"""Decodes Avro and Protobuf with the schemas of a registry that has Confluent's API."""

import ssl
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Literal
from urllib.parse import quote
from uuid import UUID

import httpx2
from pydantic import Field, ValidationError

from lorewell.infra.importers.formats.json_values import decode_json
from lorewell.infra.importers.records import BrokenRowError
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.schemas.base import Frozen
from lorewell.schemas.errors import LorewellError, TransientError

_SETTINGS = "LOREWELL_KAFKA_SCHEMA_REGISTRY_*"
# The registry's own codes for no such subject, version and schema. A bare 404 is a wrong address.
_UNKNOWN = (40401, 40402, 40403)
_BUSY = (408, 429)

Decoder = Callable[[bytes], object]


class _Reference(Frozen):
    name: str
    subject: str
    version: int


class _Schema(Frozen):
    text: str = Field(alias="schema")
    format: Literal["AVRO", "PROTOBUF", "JSON"] = Field(default="AVRO", alias="schemaType")
    references: tuple[_Reference, ...] | None = None


class SchemaRegistry:
    """Asks for each schema once. An outage raises TransientError, and never spoils a message."""

    def __init__(self, url: str, settings: KafkaSettings) -> None:
        if not find_spec("fastavro"):
            raise LorewellError(
                "A schema registry needs an extra: pip install 'lorewell[registry]'."
            )
        name, password = settings.schema_registry_username, settings.schema_registry_password
        trusted = settings.schema_registry_cafile
        self._url = url
        self._decoders: dict[int | UUID, Decoder] = {}
        self._http = httpx2.Client(
            base_url=url,
            auth=(name, password.get_secret_value()) if name and password else None,
            verify=ssl.create_default_context(cafile=trusted) if trusted else True,
            timeout=settings.timeout,
        )

    def close(self) -> None:
        self._http.close()

    def decode(self, schema_id: int | UUID, body: bytes) -> object:
        """The record, in JSON's types. Raises BrokenRowError if the message is at fault."""
        if schema_id not in self._decoders:
            self._decoders[schema_id] = self._decoder(schema_id)
        return self._decoders[schema_id](body)

    def _decoder(self, schema_id: int | UUID) -> Decoder:
        # Imported here because they need the extra.
        from lorewell.infra.kafka.avro import avro_decoder
        from lorewell.infra.kafka.protobuf import protobuf_decoder

        kind = "guids" if isinstance(schema_id, UUID) else "ids"
        schema = self._schema(f"schemas/{kind}/{schema_id}", schema_id)
        if schema.format == "JSON":
            return lambda body: decode_json(body.decode(errors="surrogateescape"))
        decoder = avro_decoder if schema.format == "AVRO" else protobuf_decoder
        return decoder(schema.text, dict(self._referenced(schema, schema_id, set())))

    def _referenced(
        self, schema: _Schema, schema_id: int | UUID, seen: set[str]
    ) -> Iterator[tuple[str, str]]:
        """Each one's name and text, after those that it needs itself."""
        for each in schema.references or ():
            if each.name not in seen:
                seen.add(each.name)
                path = f"subjects/{quote(each.subject, safe='')}/versions/{each.version}"
                inner = self._schema(path, schema_id)
                yield from self._referenced(inner, schema_id, seen)
                yield each.name, inner.text

    def _schema(self, path: str, schema_id: int | UUID) -> _Schema:
        """Protobuf is asked for again as a descriptor, which needs no compiler."""
        schema = self._get(path, schema_id)
        is_source = schema.format == "PROTOBUF"
        return self._get(path, schema_id, format="serialized") if is_source else schema

    def _get(self, path: str, schema_id: int | UUID, **options: str) -> _Schema:
        registry = f"The schema registry at {self._url}"
        try:
            reply = self._http.get(path, params={"deleted": "true", **options})
        except httpx2.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise LorewellError(f"{registry} is not trusted. Check {_SETTINGS}.") from None
            raise TransientError(f"{registry} does not answer ({type(error).__name__}).") from None
        if reply.is_server_error or reply.status_code in _BUSY:
            raise TransientError(f"{registry} is down or busy (HTTP {reply.status_code}).")
        if _error_code(reply) in _UNKNOWN:
            raise BrokenRowError(f"is framed with schema {schema_id}, which the registry lacks")
        try:
            return _Schema.model_validate_json(reply.content)
        except ValidationError:
            raise LorewellError(
                f"{registry} gave no schema (HTTP {reply.status_code}). Check {_SETTINGS}."
            ) from None


def _error_code(reply: httpx2.Response) -> object:
    try:
        return reply.json()["error_code"]
    except (ValueError, LookupError, TypeError):
        return None
