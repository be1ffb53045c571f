"""The topic that carries the feed of changes."""

from collections.abc import Sequence

from lorewell.infra.kafka.producer import Producer
from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES, KafkaSettings
from lorewell.infra.kafka.topics import create_topic, for_own_topic
from lorewell.schemas.base import digest
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.warehouse.feed import FeedItem

# Never compacted: erased words must age out, and a key is a shard.
_TOPIC = {"configs": {"cleanup.policy": "delete", "max.message.bytes": str(MAX_MESSAGE_BYTES)}}


class ChangeTopic:
    """Connects when there is first something to send. For one thread."""

    def __init__(self, settings: KafkaSettings) -> None:
        topic = f"{settings.topic.removesuffix('.events')}.changes"
        self._settings = for_own_topic(settings, topic)
        self._producer: Producer | None = None
        self.name = digest(settings.bootstrap_servers, topic)

    def send(self, items: Sequence[FeedItem]) -> None:
        if self._producer is None:
            create_topic(self._settings, _TOPIC)
            self._producer = Producer(self._settings)
        outcomes: list[LorewellError | None] = []
        try:
            for item in items:
                # One partition for a shard keeps its `reset` in order with all its users' items.
                key, value = str(item.shard).encode(), item.model_dump_json().encode()
                self._producer.send(key, value, outcomes.append)
            self._producer.flush()
            if failure := next(filter(None, outcomes), None):
                raise failure
        except LorewellError:
            self.close()  # Nothing of this try may arrive after the next.
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()
