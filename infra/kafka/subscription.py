"""The Kafka consumer: one member of the group, which commits only when told to."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from kafka import KafkaConsumer, TopicPartition, errors  # type: ignore[import-untyped]

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import translating
from lorewell.infra.kafka.messages import Message
from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES, KafkaSettings

_POLL_MS = 250


class Subscription:
    """Joins the group only at the first poll, so reading the backlog causes no rebalance."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._timeout_ms = milliseconds(settings.timeout)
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
            return [
                Message(each.topic, each.partition, each.offset, each.timestamp, each.value)
                for records in self._client.poll(timeout_ms=_POLL_MS).values()
                for each in records
            ]

    def put_back(self, batch: Sequence[Message]) -> None:
        """Undoes the last poll, so that no commit passes its messages and they come again."""
        first = {message.partition: message.offset for message in reversed(batch)}
        for partition, offset in first.items():
            self._client.seek(TopicPartition(self._settings.topic, partition), offset)

    def pause(self, seconds: float, stop: threading.Event) -> None:
        """Consumes nothing for a while. It keeps polling, or the group would drop this member."""
        until = time.monotonic() + seconds
        while time.monotonic() < until and not stop.is_set():
            self._client.pause(*self._client.assignment())
            # A partition that a rebalance has just brought is not paused yet.
            self.put_back(self.poll())
        self._client.resume(*self._client.assignment())

    def commit(self) -> None:
        """Marks all that was polled, and not put back, as done."""
        # A rebalance refuses the commit. Then a later one covers it, or the messages come again.
        overtaken = errors.CommitFailedError, errors.RebalanceInProgressError
        with translating(self._settings), suppress(*overtaken):
            self._client.commit(timeout_ms=self._timeout_ms)

    def backlog(self) -> dict[int, range]:
        """For each partition of the topic, the offsets that the whole group has yet to commit."""
        topic, client, timeout_ms = self._settings.topic, self._client, self._timeout_ms
        with translating(self._settings):
            partitions = [TopicPartition(topic, n) for n in client.partitions_for_topic(topic)]
            done = {each: client.committed(each, timeout_ms=timeout_ms) for each in partitions}
            starts = client.beginning_offsets(partitions, timeout_ms)
            ends = client.end_offsets(partitions, timeout_ms)
        return {
            each.partition: _unread(starts[each], done[each], ends[each]) for each in partitions
        }


def _unread(start: int, committed: int | None, end: int) -> range:
    # From an offset that the partition does not hold, a consumer goes back to the start.
    if committed is None or not start <= committed <= end:
        return range(start, end)
    return range(committed, end)
