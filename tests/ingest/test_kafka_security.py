"""Kafka's settings, and SASL and TLS against real listeners."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from lorewell import InvalidInputError, TransientError
from lorewell.infra.kafka.errors import BrokerRefusedError
from lorewell.infra.kafka.settings import read_kafka_settings
from lorewell.publisher import Publisher
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.consume import drain, lag

from support.broker import require_kafka, settings_for
from support.certificates import write_identity
from support.kafka_launcher import Broker

PASSWORD = "FAKE-pw-0000"
LOGIN = {"sasl_username": "app", "sasl_password": PASSWORD}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    write_identity(folder, "broker")
    write_identity(folder, "client", PASSWORD)
    return folder


@pytest.fixture(scope="module")
def secured_broker(tmp_path_factory, keys):
    require_kafka()
    sasl, module = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "client.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        f"{sasl}.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_app="{PASSWORD}";'
        ),
        f"{sasl}.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "auto.create.topics.enable": "false",
    }
    folder = tmp_path_factory.mktemp("secured_broker")
    with Broker(folder, listeners=["SSL", "SASL_SSL"], properties=properties) as started:
        with closing(KafkaAdminClient(bootstrap_servers=started.address)) as admin:
            user = UserScramCredentialUpsertion("app", "SCRAM-SHA-512", PASSWORD)
            admin.alter_user_scram_credentials([user])
        yield started


@pytest.fixture
def through(secured_broker, keys):
    def settings(protocol, **chosen):
        chosen = {"security_protocol": protocol, "ssl_cafile": keys / "broker.crt"} | chosen
        return settings_for(secured_broker.address_of(protocol), **chosen)

    return settings


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-512", "client certificate"])
def test_event_travels_over_tls(secured_broker, through, keys, way):
    if way == "client certificate":
        kafka = through("SSL", ssl_certfile=keys / "client.pem", ssl_password=PASSWORD)
    else:
        kafka = through("SASL_SSL", sasl_mechanism=way, **LOGIN)
    with closing(KafkaAdminClient(bootstrap_servers=secured_broker.address)) as admin:
        admin.create_topics({kafka.topic: {"num_partitions": 1, "replication_factor": 1}})
    with Publisher(**kafka.model_dump()) as publisher:
        publisher.publish({"user_id": "u1", "content": "hi"})
    assert drain(kafka, lambda rows: IngestReport(accepted=len(rows))).accepted == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"sasl_password": "FAKE-wrong"}, "refused the login"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "refused the login by SCRAM-SHA-256"),
        ({"ssl_cafile": None}, "certificate that is not trusted"),
    ],
)
def test_refusal_is_named_and_not_taken_for_an_outage(through, mistake, message):
    kafka = through("SASL_SSL", **LOGIN | mistake)
    for attempt in (lambda: lag(kafka), lambda: Publisher(**kafka.model_dump())):
        with pytest.raises(BrokerRefusedError, match=message) as refusal:
            attempt()
        assert "FAKE" not in str(refusal.value)


def test_locked_key_is_explained(through, keys):
    with pytest.raises(InvalidInputError, match="SSL_PASSWORD must open the key"):
        lag(through("SSL", ssl_certfile=keys / "client.pem"))


def test_topic_that_the_broker_will_not_create_is_named(secured_broker):
    with (
        Publisher(secured_broker.address, timeout=2) as publisher,
        pytest.raises(TransientError, match=r"has no topic lorewell\.events"),
    ):
        publisher.publish({"user_id": "u1", "content": "hi"})


def test_settings_come_from_variables_and_hide_passwords(monkeypatch):
    for name, value in {
        "BOOTSTRAP_SERVERS": "a.invalid:9092, [::1]:9093",
        "SECURITY_PROTOCOL": "SASL_SSL",
        "SASL_USERNAME": "app",
        "SASL_PASSWORD": PASSWORD,
    }.items():
        monkeypatch.setenv(f"LOREWELL_KAFKA_{name}", value)
    settings = read_kafka_settings()
    assert settings.bootstrap_servers == "a.invalid:9092,[::1]:9093"
    assert (settings.topic, settings.group) == ("lorewell.events", "lorewell")
    assert PASSWORD not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bootstrap_servers": f"kafka://app:{PASSWORD}@a.invalid"}, "must be host:port"),
        ({"topic": "two words"}, "topic"),
        (LOGIN, "needs LOREWELL_KAFKA_SECURITY_PROTOCOL"),
        ({"security_protocol": "SASL_SSL"}, "SASL needs"),
        ({"ssl_cafile": __file__}, "certificates need"),
        ({}, "Set LOREWELL_KAFKA_BOOTSTRAP_SERVERS"),
    ],
)
def test_half_a_set_up_is_refused_before_anything_is_sent(settings, message):
    with pytest.raises(InvalidInputError, match=message) as refusal:
        Publisher(**settings)
    assert PASSWORD not in str(refusal.value)
