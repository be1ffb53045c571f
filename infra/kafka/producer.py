"""The Kafka producer: sends messages in the background, and reports each one's outcome."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from kafka import KafkaProducer, errors  # type: ignore[import-untyped]

from lorewell.infra.kafka.connection import connect, milliseconds
from lorewell.infra.kafka.errors import BrokerUnavailableError, translate, translating
from lorewell.infra.kafka.settings import MAX_MESSAGE_BYTES, KafkaSettings
from lorewell.infra.process_life import at_exit, keep_from_children, not_at_exit
from lorewell.schemas.errors import InvalidInputError, LorewellError

# kafka-python's own buffer has no limit, so an outage would fill the product's memory.
MAX_PENDING_BYTES = 2 * MAX_MESSAGE_BYTES
_FRAMING_BYTES = 1024

OnOutcome = Callable[[LorewellError | None], None]


@dataclass(frozen=True, eq=False, slots=True)
class _Pending:
    size: int
    on_outcome: OnOutcome


class Producer:
    """Thread-safe, and for the process that made it. An exit waits briefly for what is pending."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._pending: set[_Pending] = set()
        self._pending_bytes = 0
        self._settled = threading.Condition()
        self._client = connect(
            KafkaProducer,
            settings,
            # One message that is too large would leave an idempotent client failing for good.
            # Every event has an id, so a retry that doubles a message does no harm.
            enable_idempotence=False,
            acks="all",
            max_in_flight_requests_per_connection=1,
            # The one codec that every broker and every other client can read.
            compression_type="gzip",
            linger_ms=5,
            max_request_size=MAX_MESSAGE_BYTES,
            max_block_ms=milliseconds(settings.timeout),
            delivery_timeout_ms=milliseconds(settings.delivery_timeout),
            request_timeout_ms=milliseconds(min(settings.delivery_timeout / 2, 30)),
        )
        # The client's own exit hook reports no loss, and a fork's child would run it too.
        self._client._unregister_cleanup()
        keep_from_children(self)

    def send(self, key: bytes, value: bytes, on_outcome: OnOutcome) -> None:
        """Unless this raises, `on_outcome` is called once, from any thread, with any error."""
        message = _Pending(len(key) + len(value) + _FRAMING_BYTES, on_outcome)
        if message.size > MAX_MESSAGE_BYTES:
            raise InvalidInputError(f"longer than {MAX_MESSAGE_BYTES:,} bytes as JSON")
        self._find_topic()
        self._reserve(message)
        try:
            future = self._client.send(self._settings.topic, value, key)
        except errors.KafkaError as error:
            self._settle(message, error)
        else:
            future.add_callback(lambda _: self._settle(message, None))
            future.add_errback(lambda error: self._settle(message, error))

    def flush(self) -> None:
        """Returns once every message sent so far has had its outcome."""
        # The client expires them itself. This deadline holds even if its thread is stuck.
        self._flush_within(self._settings.delivery_timeout + 1)

    def close(self) -> None:
        self.flush()
        with suppress(errors.KafkaTimeoutError):
            self._client.close(timeout=1)

    def _flush_at_exit(self) -> None:
        self._flush_within(self._settings.timeout)

    def _flush_within(self, seconds: float) -> None:
        with self._settled:
            awaited = set(self._pending)
            self._settled.wait_for(lambda: awaited.isdisjoint(self._pending), seconds)
            for message in awaited & self._pending:
                self._settle(message, errors.KafkaTimeoutError())

    def _find_topic(self) -> None:
        with translating(self._settings):
            with suppress(errors.KafkaTimeoutError):
                self._client.partitions_for(self._settings.topic)
                return
            raise BrokerUnavailableError(
                f"Kafka at {self._settings.bootstrap_servers} has no topic {self._settings.topic},"
                " or has stopped answering. Create the topic, or check LOREWELL_KAFKA_TOPIC."
            )

    def _reserve(self, message: _Pending) -> None:
        room = MAX_PENDING_BYTES - message.size
        with self._settled:
            if not self._settled.wait_for(
                lambda: self._pending_bytes <= room, self._settings.timeout
            ):
                raise translate(errors.KafkaTimeoutError(), self._settings)
            self._pending.add(message)
            self._pending_bytes += message.size
            at_exit(self._flush_at_exit)

    def _settle(self, message: _Pending, error: BaseException | None) -> None:
        with self._settled:
            if message in self._pending:
                self._pending.remove(message)
                self._pending_bytes -= message.size
                if not self._pending:
                    not_at_exit(self._flush_at_exit)
                self._settled.notify_all()
                # Under the lock, so that no flush returns before the outcome is known.
                message.on_outcome(None if error is None else translate(error, self._settings))
