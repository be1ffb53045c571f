"""From Kafka to the store, in micro-batches. Offsets are committed only after the sink returns."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from lorewell.infra.importers import DateOrder
from lorewell.infra.kafka.errors import BrokerUnavailableError
from lorewell.infra.kafka.messages import row_of
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.infra.kafka.subscription import Subscription
from lorewell.schemas.errors import TransientError
from lorewell.schemas.events.rows import Row
from lorewell.schemas.reports import IngestReport

log = logging.getLogger("lorewell")

_LAG_EVERY_SECONDS = 5.0
_FIRST_PAUSE_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 5.0


@dataclass(frozen=True)
class Progress:
    report: IngestReport
    """All that this run has stored."""
    lag: int | None = None
    """Messages that the group had yet to commit, when last measured."""
    waiting: str | None = None
    """Why nothing moves, while the sink or the broker is down."""


Sink = Callable[[list[Row]], IngestReport]
"""Returns once the rows are durable, and raises TransientError while the store is out of reach."""
Watcher = Callable[[Progress], None]


def consume(
    settings: KafkaSettings,
    sink: Sink,
    stop: threading.Event,
    *,
    watch: Watcher | None = None,
    date_order: DateOrder | None = None,
) -> IngestReport:
    """Runs until `stop` is set, and waits out any outage of the sink or the broker."""
    measure_at = 0.0
    with closing(_Consumer(settings, sink, stop, watch, date_order)) as consumer:
        while not stop.is_set():
            try:
                if time.monotonic() >= measure_at:
                    consumer.backlog()
                    measure_at = time.monotonic() + _LAG_EVERY_SECONDS
                consumer.move_batch()
            except BrokerUnavailableError as error:
                consumer.await_broker(error)
        return consumer.progress.report


def drain(
    settings: KafkaSettings,
    sink: Sink,
    stop: threading.Event | None = None,
    *,
    patience: float = 60,
    watch: Watcher | None = None,
    date_order: DateOrder | None = None,
) -> IngestReport:
    """Runs until the group has committed all that the topic held at the start.

    Raises TransientError if the broker is out of reach at the start, or if nothing is committed
    for `patience` seconds.
    """
    stop = stop or threading.Event()
    with closing(_Consumer(settings, sink, stop, watch, date_order)) as consumer:
        goal = consumer.backlog()
        left, moved_at = _size(goal), time.monotonic()
        while left and not stop.is_set():
            before = left
            try:
                consumer.move_batch()
                left = _left_of(goal, consumer.backlog())
            except BrokerUnavailableError as error:
                consumer.await_broker(error)
            if left < before:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > patience:
                cause = consumer.progress.waiting or "Another member of the group may be stuck."
                raise TransientError(
                    f"The drain has been stuck for {patience:g} s at a lag of {left:,}. {cause}"
                )
        return consumer.progress.report


def lag(settings: KafkaSettings) -> int:
    """How many messages the group has yet to commit. It does not join the group."""
    with Subscription(settings) as subscription:
        return _size(subscription.backlog())


def _size(backlog: dict[int, range]) -> int:
    return sum(map(len, backlog.values()))


def _left_of(goal: dict[int, range], backlog: dict[int, range]) -> int:
    """What came after the goal was set does not count, or a busy topic would never be drained."""
    return sum(
        len(range(unread.start, min(unread.stop, goal[partition].stop)))
        for partition, unread in backlog.items()
        if partition in goal
    )


class _Consumer:
    """Between calls, every polled message is stored or put back, so a commit is safe."""

    def __init__(
        self,
        settings: KafkaSettings,
        sink: Sink,
        stop: threading.Event,
        watch: Watcher | None,
        date_order: DateOrder | None,
    ) -> None:
        self._settings = settings
        self._sink = sink
        self._stop = stop
        self._watch = watch
        self._date_order = date_order
        self._open: Subscription | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self.progress = Progress(IngestReport())

    def move_batch(self) -> None:
        subscription = self._subscription()
        if not (batch := subscription.poll()):
            return
        try:
            stored = self._sink([row_of(message, self._date_order) for message in batch])
        except TransientError as error:
            subscription.put_back(batch)
            subscription.pause(self._note_outage(error), self._stop)
            return
        total = (self.progress.report + stored).abridged()
        self._note_recovery()
        self._show(replace(self.progress, report=total))
        subscription.commit()

    def backlog(self) -> dict[int, range]:
        subscription = self._subscription()
        # Commits what no batch will: offsets that a rebalance refused, and transaction markers.
        subscription.commit()
        backlog = subscription.backlog()
        if not _size(backlog):
            self._note_recovery()
        self._show(replace(self.progress, lag=_size(backlog)))
        return backlog

    def await_broker(self, error: BrokerUnavailableError) -> None:
        # A new client finds the cluster again even if every broker's address has changed.
        self.close()
        self._stop.wait(self._note_outage(error))

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _subscription(self) -> Subscription:
        self._open = self._open or Subscription(self._settings)
        return self._open

    def _note_outage(self, error: TransientError) -> float:
        """Returns how long to wait before the next try."""
        cause = str(error) or type(error).__name__
        if cause != self.progress.waiting:
            log.warning("The consumer is waiting. %s", cause)
            self._show(replace(self.progress, waiting=cause))
        pause, self._pause = self._pause, min(2 * self._pause, _MAX_PAUSE_SECONDS)
        return pause

    def _note_recovery(self) -> None:
        if self.progress.waiting:
            log.info("The consumer is running again.")
        self._pause = _FIRST_PAUSE_SECONDS
        self.progress = replace(self.progress, waiting=None)

    def _show(self, progress: Progress) -> None:
        self.progress = progress
        if self._watch:
            self._watch(progress)
