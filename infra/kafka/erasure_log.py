"""A topic with a copy of every tombstone, so that erasures outlast the loss of the store's disk."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress

from kafka import (  # type: ignore[import-untyped]
    KafkaAdminClient,
    KafkaConsumer,
    TopicPartition,
    errors,
)
from pydantic import ValidationError

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import BrokerRefusedError, translating
from lorewell.infra.kafka.producer import Producer
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.schemas.base import digest
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.lifecycle.records import Tombstone

# Compaction drops nothing by age, and every tombstone has a key of its own.
_TOPIC = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}


class ErasureTopic:
    """Connects for each call, as erasures are rare. Deployments may share the topic."""

    def __init__(self, settings: KafkaSettings) -> None:
        # An erasure waits for the copy, so an outage must not take the publisher's full minute.
        own = {"topic": f"{settings.topic}.erasures", "delivery_timeout": max(settings.timeout, 2)}
        self._settings = settings.model_copy(update=own)
        self._timeout_ms = milliseconds(settings.timeout)
        self.name = digest(settings.bootstrap_servers, self._settings.topic)
        self.is_created = False

    def create(self) -> bool:
        admin = connect(KafkaAdminClient, self._settings, request_timeout_ms=self._timeout_ms)
        with translating(self._settings), closing(admin):
            if is_new := self._settings.topic not in admin.list_topics():
                with suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics({self._settings.topic: _TOPIC}, wait_for_metadata=True)
        self.is_created = True
        return is_new

    def append(self, deployment: str, tombstones: Sequence[Tombstone]) -> None:
        outcomes: list[LorewellError | None] = []
        with closing(Producer(self._settings)) as producer:
            for each in tombstones:
                value = each.model_dump_json()
                key = f"{deployment}/{digest(value, length=32)}"
                producer.send(key.encode(), value.encode(), outcomes.append)
        if failure := next(filter(None, outcomes), None):
            raise failure

    def read(self, deployment: str) -> list[Tombstone] | None:
        topic, prefix, found = self._settings.topic, f"{deployment}/".encode(), []
        client = connect(
            KafkaConsumer,
            self._settings,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            request_timeout_ms=self._timeout_ms,
        )
        with translating(self._settings), closing(client):
            if topic not in client.topics():
                return None
            client.assign([TopicPartition(topic, n) for n in client.partitions_for_topic(topic)])
            ends = client.end_offsets(list(client.assignment()), self._timeout_ms)
            moved_at = time.monotonic()
            while any((client.position(p, self._timeout_ms) or 0) < end for p, end in ends.items()):
                for records in client.poll(timeout_ms=250).values():
                    found += [
                        each.value for each in records if (each.key or b"").startswith(prefix)
                    ]
                    moved_at = time.monotonic()
                if time.monotonic() - moved_at > self._settings.timeout:
                    raise errors.KafkaTimeoutError
        try:
            return [Tombstone.model_validate_json(value) for value in found]
        except ValidationError:
            raise BrokerRefusedError(f"{topic} holds a message that is not an erasure.") from None
