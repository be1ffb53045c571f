"""A topic with a copy of every tombstone, so that erasures outlast the loss of the store's disk."""

import time
from collections.abc import Sequence
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition, errors  # type: ignore[import-untyped]
from pydantic import ValidationError

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import BrokerRefusedError, translating
from lorewell.infra.kafka.producer import Producer
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.infra.kafka.topics import create_topic, for_own_topic
from lorewell.schemas.base import digest
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.lifecycle.records import Tombstone

# Compaction drops nothing by age, and every tombstone has a key of its own.
_TOPIC = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}


class ErasureTopic:
    """Connects for each call, as erasures are rare. Deployments may share the topic."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = for_own_topic(settings, f"{settings.topic}.erasures")
        self._timeout_ms = milliseconds(settings.timeout)
        self.name = digest(settings.bootstrap_servers, self._settings.topic)
        self.is_created = False

    def create(self) -> bool:
        is_new = create_topic(self._settings, _TOPIC)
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
