"""The Kafka consumer: one member of the group, which commits only when told to."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Self

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors  # type: ignore[import-untyped]

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import translating
from lorewell.infra.kafka.framing import SCHEMA_HEADER
from lorewell.infra.kafka.gaps import Gaps
from lorewell.infra.kafka.messages import Message
from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES, KafkaSettings
from lorewell.schemas.events.offsets import PartitionView

_POLL_MS = 250


class Subscription:
    """Joins the group only at the first poll, so reading the backlog causes no rebalance."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._timeout_ms = milliseconds(settings.timeout)
        self._topic_id: object = None
        self._gaps = defaultdict[int, Gaps](Gaps)
        self._client = connect(
            KafkaConsumer,
            settings,
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            # Skips the messages of aborted transactions.
            isolation_level="read_committed",
            max_poll_records=settings.batch_size,
            fetch_max_bytes=MAX_MESSAGE_BYTES,
            fetch_max_wait_ms=_POLL_MS,
            session_timeout_ms=milliseconds(settings.session_timeout),
            # A member learns of a rebalance from its heartbeat, and the others wait until it has.
            heartbeat_interval_ms=min(1000, milliseconds(settings.session_timeout / 3)),
            # The default would overlook a new topic or partition for five minutes.
            metadata_max_age_ms=5000,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._client.close(autocommit=False, timeout_ms=self._timeout_ms)

    def poll(self) -> list[Message]:
        """The next batch, in each partition's order. An empty one does not mean the end."""
        with translating(self._settings):
            if not self._client.subscription():
                self._client.subscribe([self._settings.topic])
            self._start_over_if_recreated()
            batch = [
                Message(
                    each.topic,
                    each.partition,
                    each.offset,
                    each.timestamp,
                    each.value,
                    dict(each.headers).get(SCHEMA_HEADER) or b"",
                )
                for records in self._client.poll(timeout_ms=_POLL_MS).values()
                for each in records
            ]
        for each in batch:
            self._gaps[each.partition].note(each.offset, each.offset + 1)
        return batch

    def _start_over_if_recreated(self) -> None:
        """The client would keep its positions, and so skip as many messages of the new topic."""
        if found := self._client._cluster.topic_id(self._settings.topic):
            if self._topic_id not in (None, found) and self._client.assignment():
                self._client.seek_to_beginning()
                self._gaps.clear()
            self._topic_id = found

    def put_back(self, messages: Sequence[Message]) -> None:
        """Goes back to before them, in the partitions that it still holds. They come again."""
        held = self._client._subscription.assignment
        for partition, offset in _first_offsets(messages).items():
            state = held.get(TopicPartition(self._settings.topic, partition))
            if state and state.position and offset < state.position.offset:
                self.seek({partition: offset})

    def pause(self, seconds: float, stop: threading.Event) -> None:
        """Consumes nothing for a while. It keeps polling, or the group would drop this member."""
        until = time.monotonic() + seconds
        while time.monotonic() < until and not stop.is_set():
            self._client.pause(*self._client.assignment())
            # A partition that a rebalance has just brought is not paused yet.
            self.put_back(self.poll())
        self._client.resume(*self._client.assignment())

    def views(
        self, stored: Sequence[Message] = (), unstored: Sequence[Message] = ()
    ) -> list[PartitionView]:
        """Every partition of the topic. Both lists were polled since the last commit."""
        client, timeout_ms = self._client, self._timeout_ms
        first, held_back = _first_offsets([*stored, *unstored]), _first_offsets(unstored)
        with translating(self._settings):
            partitions, views = self._partitions(), []
            for each, start in client.beginning_offsets(partitions, timeout_ms).items():
                committed = client.committed(each, timeout_ms=timeout_ms)
                reached = client.position(each, timeout_ms) if each in client.assignment() else None
                gaps = self._gaps[each.partition]
                if reached is not None:
                    gaps.note(reached, reached)
                    reached = min(reached, held_back.get(each.partition, reached))
                # What retention took after this consumer had fetched it is not lost.
                fetched = first.get(each.partition, start if reached is None else reached)
                views.append(
                    PartitionView(
                        partition=each.partition,
                        start=min(start, fetched),
                        committed=committed,
                        reached=reached,
                        gaps=gaps.deleted(start, committed),
                    )
                )
        return views

    def seek(self, offsets: Mapping[int, int]) -> None:
        """Moves this member's place in partitions that it holds."""
        for partition, offset in offsets.items():
            self._client.seek(TopicPartition(self._settings.topic, partition), offset)
            self._gaps[partition].rewind(offset)

    def commit(self, unstored: Sequence[Message] = ()) -> None:
        """Marks what was polled, and not put back, as done: up to the first that is `unstored`."""
        offsets = self._client._subscription.all_consumed_offsets()
        for number, offset in _first_offsets(unstored).items():
            partition = TopicPartition(self._settings.topic, number)
            if partition in offsets and offset < offsets[partition].offset:
                offsets[partition] = OffsetAndMetadata(offset)
        # A rebalance refuses the commit. Then a later one covers it, or the messages come again.
        overtaken = errors.CommitFailedError, errors.RebalanceInProgressError
        with translating(self._settings), suppress(*overtaken):
            self._client.commit(offsets, timeout_ms=self._timeout_ms)

    def ends(self) -> dict[int, int]:
        """For each partition, the offset after its last message."""
        with translating(self._settings):
            ends = self._client.end_offsets(self._partitions(), self._timeout_ms)
        return {each.partition: end for each, end in ends.items()}

    def _partitions(self) -> list[TopicPartition]:
        topic = self._settings.topic
        return [TopicPartition(topic, n) for n in self._client.partitions_for_topic(topic)]


def _first_offsets(messages: Iterable[Message]) -> dict[int, int]:
    return dict(sorted(((each.partition, each.offset) for each in messages), reverse=True))
