"""Messages as schema registries' serialisers and Kafka Connect write them."""

import base64
import io
import json
import zlib
from contextlib import closing
from datetime import UTC, datetime
from uuid import UUID

import pytest
from fastavro import parse_schema, schemaless_writer
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from kafka import KafkaProducer

from lorewell.infra.kafka.messages import Message, row_of
from lorewell.infra.kafka.schema_registry import SchemaRegistry
from lorewell.infra.kafka.settings import KafkaSettings, read_kafka_settings
from lorewell.schemas.errors import InvalidInputError, LorewellError, TransientError
from lorewell.tasks.ingest.consume import drain, lag

from support.broker import produce, running, wait_until
from support.registry import Registry

pytest_plugins = ["support.broker"]

AT = datetime(2026, 3, 2, 9, tzinfo=UTC)
GUID = UUID(int=77)
SAID = {"user_id": "ana", "content": "I live in Porto."}
EVENT = SAID | {"occurred_at": AT.isoformat()}
JSON = json.dumps(EVENT).encode()

ROLE = {"type": "enum", "name": "shop.Role", "symbols": ["USER", "ASSISTANT"]}
TURN = {
    "type": "record",
    "name": "shop.Turn",
    "fields": [
        {"name": "event_id", "type": ["null", "string"], "default": None},
        {"name": "userId", "type": "string"},
        {"name": "role", "type": "shop.Role"},
        {"name": "content", "type": ["null", "string"]},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "score", "type": "double"},
        {"name": "mark", "type": "bytes"},
    ],
}
ROLE_PROTO = """
    package: "shop" syntax: "proto3"
    enum_type {
      name: "Role" value { name: "ROLE_ASSISTANT" number: 0 } value { name: "ROLE_USER" number: 1 }
    }
"""
TURN_PROTO = """
    package: "shop" syntax: "proto3"
    dependency: ["role.proto", "google/protobuf/timestamp.proto", "confluent/meta.proto"]
    message_type {
      name: "Note"
      field { name: "user_id" number: 1 type: TYPE_STRING }
      field { name: "content" number: 2 type: TYPE_STRING }
    }
    message_type {
      name: "Chat"
      nested_type {
        name: "Turn"
        field { name: "user_id" number: 1 type: TYPE_STRING }
        field { name: "content" number: 2 type: TYPE_STRING }
        field { name: "role" number: 3 type_name: ".shop.Role" type: TYPE_ENUM }
        field {
          name: "occurred_at" number: 4 type_name: ".google.protobuf.Timestamp" type: TYPE_MESSAGE
        }
      }
    }
"""
NOTE = b"\x0a\x03ana\x12\x10I live in Porto."
NESTED, AS_USER, TIMED = b"\x04\x02\x00", b"\x18\x01", b"\x22\x06\x08\x90\xa3\x95\xcd\x06"


def descriptor(text):
    held = text_format.Parse(text, FileDescriptorProto()).SerializeToString()
    return {"schemaType": "PROTOBUF", "schema": base64.b64encode(held).decode()}


def referring(name, subject):
    return {"references": [{"name": name, "subject": subject, "version": 1}]}


AVRO_SCHEMA = {"schema": json.dumps(TURN), **referring("shop.Role", "shop/role")}
SCHEMAS = {
    "/schemas/ids/1": AVRO_SCHEMA,
    f"/schemas/guids/{GUID}": AVRO_SCHEMA,
    "/subjects/shop/role/versions/1": {"schema": json.dumps(ROLE)},
    "/schemas/ids/2": descriptor(TURN_PROTO) | referring("role.proto", "role.proto"),
    "/subjects/role.proto/versions/1": descriptor(ROLE_PROTO),
    "/schemas/ids/3": {"schemaType": "JSON", "schema": "{}"},
    "/schemas/ids/4": {"schema": '"string"'},
    "/schemas/ids/5": {"schema": '"shop.Missing"'},
    "/schemas/ids/6": {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'},
}


def avro():
    parse_schema(ROLE, named := {})
    record = {"userId": "ana", "role": "USER", "content": SAID["content"], "created_at": AT}
    stream = io.BytesIO()
    odd = {"score": float("nan"), "mark": b"\xff"}
    schemaless_writer(stream, parse_schema(TURN, named), record | odd)
    return stream.getvalue()


def framed(schema, body):
    return b"\x00" + schema.to_bytes(4) + body


def enveloped(payload, *fields):
    return json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": payload}).encode()


@pytest.fixture
def server():
    with Registry(SCHEMAS, login=b"key:secret") as started:
        yield started


def login(server, **changes):
    given = {"url": server.url, "username": "key", "password": "secret"} | changes
    return {f"schema_registry_{name}": value for name, value in given.items()}


def client(server, **changes):
    settings = KafkaSettings(**login(server, **changes))
    return closing(SchemaRegistry(settings.schema_registry_url, settings))


@pytest.fixture
def registry(server):
    with client(server) as opened:
        yield opened


def row(value, registry=None, order=None):
    return row_of(Message("topic", 0, 0, 0, value), order, registry)


def event(value, registry=None, order=None):
    made = row(value, registry, order)
    assert made.problem is None
    return {name: it for name, it in made.data.items() if name != "event_id"}


@pytest.mark.parametrize(
    "value",
    [
        framed(7, JSON),
        b"\x01" + GUID.bytes + JSON,
        b"\x00" + (7).to_bytes(8) + JSON,
        b"\x03\x00" + GUID.bytes + JSON,
        b"\x03\x05" + GUID.bytes + zlib.compress(JSON),
        enveloped(EVENT),
        enveloped(json.dumps(EVENT)),
        enveloped(SAID | {"occurred_at": 1_772_442_000_000}),
        json.dumps({"schema": None, "payload": EVENT}).encode(),
        framed(7, enveloped(EVENT)),
    ],
    ids=range(10),
)
def test_framed_or_enveloped_json_is_read_with_no_registry(value):
    assert event(value) == EVENT


def test_connects_date_is_counted_in_days():
    field = {"field": "occurred_at", "name": "org.apache.kafka.connect.data.Date"}
    read = event(enveloped(SAID | {"occurred_at": 20_514}, field))
    assert read["occurred_at"] == "2026-03-02T00:00:00+00:00"


@pytest.mark.parametrize(
    ("held", "scale", "number"), [("BBI=", "0", "1042"), ("++4=", "2", "-10.42"), (7, "0", "7")]
)
def test_connects_decimal_is_a_number_and_not_its_bytes(held, scale, number):
    kind = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}
    read = event(enveloped(EVENT | {"user_id": held}, {"field": "user_id", **kind}))
    assert str(read["user_id"]) == number


def test_event_with_a_schema_and_a_payload_of_its_own_stays_whole():
    own = {"schema": {}, "payload": {"content": "No"}}
    assert event(json.dumps(EVENT | own).encode()) == EVENT | {"metadata": own}


def test_row_of_a_table_is_dated_by_its_own_column_and_never_by_a_guess():
    assert (
        event(enveloped(SAID | {"created_at": 1_772_442_000_000}))["occurred_at"] == AT.isoformat()
    )
    unclear = json.dumps(SAID | {"occurred_at": "03/02/2026 09:00"}).encode()
    assert "LOREWELL_DATE_ORDER" in row(unclear).problem
    assert event(unclear, order="mdy") == EVENT


def test_avro_is_read_with_its_schema_which_is_fetched_once(server, registry):
    first, again = (event(framed(1, avro()), registry) for _ in range(2))
    kept = {"created_at": "2026-03-02T09:00:00Z", "mark": "_w=="}
    assert first == again == EVENT | {"role": "user", "metadata": kept}
    assert server.asked == ["/schemas/ids/1", "/subjects/shop/role/versions/1"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"\x00" + NOTE, SAID),
        (NESTED + NOTE + AS_USER + TIMED, EVENT | {"role": "user"}),
        (NESTED + NOTE, SAID | {"role": "assistant"}),
    ],
    ids=["the first type", "a nested type", "an enum's first value"],
)
def test_protobuf_is_read_with_no_generated_class(registry, body, expected):
    assert event(framed(2, body), registry) == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (framed(1, avro()[:-4]), "Avro that does not fit"),
        (framed(1, avro() + b"x"), "Avro that does not fit"),
        (framed(2, b"\x00" + NOTE[:-2]), "Protobuf that does not fit"),
        (framed(2, b"\x02\x10" + NOTE), "Protobuf that does not fit"),
        (framed(3, b"Porto"), "not valid JSON"),
        (framed(4, b"\x0aPorto"), "not that of a record"),
        (framed(5, avro()), "Avro, with a schema that cannot be read"),
        (framed(6, NOTE), "Protobuf, with a schema that cannot be read"),
        (framed(9, avro()), "schema 9, which the registry lacks"),
        (b"\x03\x00" + GUID.bytes + avro(), "Avro or Protobuf for AWS Glue"),
        (b"\x03\x05" + GUID.bytes + b"Porto", "AWS Glue, and damaged"),
        (b"Obj\x01" + avro(), "Avro with no Schema Registry framing"),
        (NOTE, "Protobuf with no Schema Registry framing"),
        (enveloped(None), "tombstone"),
    ],
    ids=range(14),
)
def test_unreadable_message_names_its_format_and_keeps_no_text(registry, value, cause):
    made = row(value, registry)
    assert (cause in made.problem, "Porto" in made.data) == (True, False)


def test_avro_with_no_registry_says_what_to_set():
    problem = row(framed(1, avro())).problem
    assert ("Avro" in problem, "LOREWELL_KAFKA_SCHEMA_REGISTRY_URL" in problem) == (True, True)


@pytest.mark.parametrize("fault", ["password", "url"])
def test_wrong_login_or_address_stops_the_consumer_and_spoils_no_message(server, fault):
    wrong = {"password": "ZEBRA", "url": f"{server.url}/elsewhere"}[fault]
    with client(server, **{fault: wrong}) as registry, pytest.raises(LorewellError) as refusal:
        row(framed(1, avro()), registry)
    assert (refusal.type, "ZEBRA" in str(refusal.value)) == (LorewellError, False)


def test_registry_that_is_gone_is_an_outage():
    with Registry(SCHEMAS) as server:
        pass
    with client(server) as registry, pytest.raises(TransientError, match="does not answer"):
        row(framed(1, avro()), registry)


@pytest.mark.parametrize(
    "given", [{"url": "registry:8081"}, {"url": "https://a:ZEBRA@host"}, {"password": "ZEBRA"}]
)
def test_half_a_registry_setting_is_refused(given):
    with pytest.raises(InvalidInputError, match="SCHEMA_REGISTRY") as refusal:
        read_kafka_settings(**{f"schema_registry_{name}": it for name, it in given.items()})
    assert "ZEBRA" not in str(refusal.value)


def test_topic_of_mixed_formats_arrives_whole_after_the_registrys_outage(well, kafka, server):
    kafka = KafkaSettings(**dict(kafka) | login(server))
    produce(kafka, [enveloped(EVENT), framed(1, avro()), framed(2, b"\x00" + NOTE)])
    with KafkaProducer(bootstrap_servers=kafka.bootstrap_servers) as producer:
        headers = [("__value_schema_id", b"\x01" + GUID.bytes)]
        producer.send(kafka.topic, avro(), headers=headers, partition=0).get(30)
    server.status = 503
    with running(kafka, well.ingest_rows) as shown:
        wait_until(lambda: len(server.asked) > 1)
    assert ("schema registry" in shown[-1].waiting, lag(kafka)) == (True, 4)
    server.status = 401
    with pytest.raises(LorewellError, match="HTTP 401"):
        drain(kafka, well.ingest_rows)
    server.status = None
    report = drain(kafka, well.ingest_rows)
    assert (report.accepted, report.rejected) == (4, 0)
    assert [fact.object for fact in well.facts(user_id="ana")] == ["Porto"]
