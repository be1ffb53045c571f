"""Checks that the topic exists, without joining the group or creating the topic."""

from contextlib import closing

from kafka import KafkaConsumer  # type: ignore[import-untyped]

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import translating
from lorewell.infra.kafka.settings import KafkaSettings


def has_topic(settings: KafkaSettings) -> bool:
    client = connect(KafkaConsumer, settings, request_timeout_ms=milliseconds(settings.timeout))
    with translating(settings), closing(client):
        return settings.topic in client.topics()
