"""From Kafka to the store, in micro-batches. Offsets are committed only after the sink returns."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from lorewell.core.ingest.offsets import advanced
from lorewell.infra.importers import DateOrder
from lorewell.infra.kafka.errors import BrokerUnavailableError
from lorewell.infra.kafka.messages import Message, row_of
from lorewell.infra.kafka.schema_registry import SchemaRegistry
from lorewell.infra.kafka.settings import KafkaSettings
from lorewell.infra.kafka.subscription import Subscription
from lorewell.schemas.errors import TransientError
from lorewell.schemas.events.offsets import Advance, PartitionView
from lorewell.schemas.events.rows import Row
from lorewell.schemas.reports import IngestReport
from lorewell.tasks.ingest.heavy_users import HeavyUsers, Sink

log = logging.getLogger("lorewell")

_LAG_EVERY_SECONDS = 5.0
_FIRST_PAUSE_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 5.0


@dataclass(frozen=True)
class Progress:
    report: IngestReport
    """All that this run has stored."""
    lag: int | None = None
    """Messages that had yet to be stored, when last measured."""
    waiting: str | None = None
    """Why nothing moves, while the sink or the broker is down."""


Watcher = Callable[[Progress], None]
Offsets = Callable[[str, str, Sequence[PartitionView]], Advance]
"""The sink's own record of a group's place in a topic: `Lorewell.advance_offsets`."""


def as_committed(group: str, topic: str, views: Sequence[PartitionView]) -> Advance:
    """For a sink that keeps no offsets."""
    return advanced({}, views)


def consume(
    settings: KafkaSettings,
    sink: Sink,
    stop: threading.Event,
    *,
    offsets: Offsets = as_committed,
    watch: Watcher | None = None,
    date_order: DateOrder | None = None,
) -> IngestReport:
    """Runs until `stop` is set, and waits out any outage of the sink, broker or registry."""
    measure_at = 0.0
    with closing(_Consumer(settings, sink, offsets, stop, watch, date_order)) as consumer:
        while not stop.is_set():
            try:
                if time.monotonic() >= measure_at:
                    consumer.backlog()
                    measure_at = time.monotonic() + _LAG_EVERY_SECONDS
                consumer.move_batch()
            except TransientError as error:
                consumer.wait_out(error)
        return consumer.finish()


def drain(
    settings: KafkaSettings,
    sink: Sink,
    stop: threading.Event | None = None,
    *,
    offsets: Offsets = as_committed,
    patience: float = 60,
    watch: Watcher | None = None,
    date_order: DateOrder | None = None,
) -> IngestReport:
    """Runs until the store has all that the topic held at the start.

    Raises TransientError if the broker is out of reach at the start, or if nothing is committed
    for `patience` seconds.
    """
    stop = stop or threading.Event()
    with closing(_Consumer(settings, sink, offsets, stop, watch, date_order)) as consumer:
        goal = consumer.ends()
        left, moved_at = sum(goal.values()), time.monotonic()
        while left and not stop.is_set():
            before = left
            try:
                # Measured first, so that a drain with nothing to do causes no rebalance.
                if consumer.progress.lag is not None:
                    consumer.move_batch()
                left = _left_of(goal, consumer.backlog())
            except TransientError as error:
                consumer.wait_out(error)
            if left < before or consumer.is_storing:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > patience:
                cause = consumer.progress.waiting or "Another member of the group may be stuck."
                raise TransientError(
                    f"The drain has been stuck for {patience:g} s at a lag of {left:,}. {cause}"
                )
        return consumer.finish()


def lag(settings: KafkaSettings, offsets: Offsets = as_committed) -> int:
    """How many messages have yet to be stored. It does not join the group."""
    with Subscription(settings) as subscription:
        views = subscription.views()
        advance = offsets(settings.group, settings.topic, views)
        return _size(_backlog(views, advance, subscription.ends()))


def _backlog(
    views: Sequence[PartitionView], advance: Advance, ends: dict[int, int]
) -> dict[int, range]:
    """For each partition, the offsets still to deal with. Those that retention took count too."""
    backlog = {}
    for view in views:
        offset, end = advance.offsets[view.partition], ends.get(view.partition, 0)
        # From beyond the end, as in a topic that was made anew, a consumer goes back to the start.
        backlog[view.partition] = range(offset if offset <= end else view.start, end)
    return backlog


def _size(backlog: dict[int, range]) -> int:
    return sum(map(len, backlog.values()))


def _left_of(goal: dict[int, int], backlog: dict[int, range]) -> int:
    """What came after the goal was set does not count, or a busy topic would never be drained."""
    return sum(
        len(range(unread.start, min(unread.stop, goal[partition])))
        for partition, unread in backlog.items()
        if partition in goal
    )


class _Consumer:
    """Between calls, every polled message is stored, put back, or with the heavy users."""

    def __init__(
        self,
        settings: KafkaSettings,
        sink: Sink,
        offsets: Offsets,
        stop: threading.Event,
        watch: Watcher | None,
        date_order: DateOrder | None,
    ) -> None:
        self._settings = settings
        self._offsets = offsets
        self._stop = stop
        self._watch = watch
        self._date_order = date_order
        url = settings.schema_registry_url
        self._registry = SchemaRegistry(url, settings) if url else None
        self._heavy = HeavyUsers(sink)
        self._open: Subscription | None = None
        self._pause = _FIRST_PAUSE_SECONDS
        self.progress = Progress(IngestReport())

    @property
    def is_storing(self) -> bool:
        return bool(self._heavy.unstored) and not self.progress.waiting

    def move_batch(self) -> None:
        subscription = self._subscription()
        if is_full := self._heavy.is_full:
            subscription.pause(_FIRST_PAUSE_SECONDS, self._stop)
        batch = [] if is_full else subscription.poll()
        rows = self._heavy.take_from(self._rows(batch))
        held = list(self._heavy.unstored)
        try:
            earlier = self._heavy.collect(self._count)
            self._heavy.start()
            if rows:
                self._count(self._heavy.store_now(rows))
            elif not earlier:
                return
            self._commit([*earlier, *batch])
        except TransientError:
            # The store may come back from a backup, without what the heavy users just stored.
            subscription.put_back([*held, *batch])
            raise
        self._note_recovery()
        self._show(self.progress)

    def backlog(self) -> dict[int, range]:
        # Commits what no batch will: offsets that a rebalance refused, and transaction markers.
        backlog = _backlog(*self._commit(), self.ends())
        if not _size(backlog):
            self._note_recovery()
        self._show(replace(self.progress, lag=_size(backlog)))
        return backlog

    def ends(self) -> dict[int, int]:
        return self._subscription().ends()

    def wait_out(self, error: TransientError) -> None:
        seconds = self._note_outage(error)
        if not isinstance(error, BrokerUnavailableError):
            with suppress(BrokerUnavailableError):
                # The store may come back from a backup, without what was stored beyond these.
                self._subscription().put_back(self._heavy.unstored)
                self._subscription().pause(seconds, self._stop)
                return
        # A new client finds the cluster again even if every broker's address has changed.
        self._disconnect()
        self._stop.wait(seconds)

    def finish(self) -> IngestReport:
        """Waits for the calls under way. What cannot be committed now comes again."""
        self._heavy.close()
        with suppress(TransientError):
            if (stored := self._heavy.collect(self._count)) and self._open:
                self._commit(stored)
        return self.progress.report

    def close(self) -> None:
        self._heavy.close()
        self._disconnect()
        if self._registry:
            self._registry.close()

    def _rows(self, batch: Sequence[Message]) -> dict[Message, Row]:
        try:
            return {each: row_of(each, self._date_order, self._registry) for each in batch}
        except TransientError:  # The schema registry is down.
            self._subscription().put_back(batch)
            raise

    def _disconnect(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _commit(self, batch: Sequence[Message] = ()) -> tuple[list[PartitionView], Advance]:
        """Moves the store's offsets, then the group's. A restored store sends the group back."""
        subscription, unstored = self._subscription(), self._heavy.unstored
        views = subscription.views(batch, unstored)
        advance = self._offsets(self._settings.group, self._settings.topic, views)
        own = {view.partition: view.reached for view in views if view.reached is not None}
        if behind := {n: advance.offsets[n] for n in own if advance.offsets[n] != own[n]}:
            log.info("The store is behind the group in %d partitions. Going back.", len(behind))
            subscription.seek(behind)
        if advance.lost:
            log.error("Kafka deleted %d messages before they were stored.", advance.lost)
            self._count(IngestReport(lost=advance.lost))
        subscription.commit(unstored)
        return views, advance

    def _count(self, report: IngestReport) -> None:
        self.progress = replace(self.progress, report=(self.progress.report + report).abridged())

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
