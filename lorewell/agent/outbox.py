"""Delivers the wrapper's events. What cannot go now is held and tried again; a loss is counted."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from lorewell.agent.best_effort import BestEffortCalls
from lorewell.agent.transcript import Fields
from lorewell.client import Lorewell
from lorewell.infra.process_life import PerProcess, at_exit, not_at_exit
from lorewell.schemas.errors import InvalidInputError, LorewellError

MOST_HELD = 10_000
"""Events, for all the wrappers of a process together."""
_RETRY_SECONDS = 5


class EventsLostError(LorewellError):
    """The wrapper has given up on `count` events."""

    def __init__(self, count: int, why: str) -> None:
        super().__init__(f"Events lost: {count:,}. {why}")
        self.count = count


class Outbox:
    """One wrapper's way to the store, or to its `publish`."""

    def __init__(
        self, well: Lorewell, calls: BestEffortCalls, publish: Callable[[Fields], object] | None
    ) -> None:
        self.well, self.calls, self._publish = well, calls, publish
        self.destination: object = publish or well
        self._retrying = PerProcess(threading.Lock)
        well._before_close.add(_last_try_through)

    def send(self, events: list[Fields]) -> Future[None] | None:
        """Starts sending the events, after any that are held."""
        backlog = _backlog.get()
        call = self.calls.start("Publishing", partial(self._send, events)) if events else None
        if call:
            backlog.watch(self, call)
        else:
            backlog.hold(self, events)
        return call

    def leave(self, events: list[Fields]) -> None:
        """Leaves them for the next try. It takes no lock, so a finaliser may call it."""
        _backlog.get().leave(self, events)

    def retry(self) -> bool:
        """Tries what is held. The outage has been reported, so a failure only returns False."""
        with self._retrying.get():
            try:
                self._deliver(_backlog.get().take(self))
            except Exception:  # noqa: BLE001
                return False
        return True

    def report_loss(self, count: int, why: str) -> None:
        self.calls.report("Publishing", EventsLostError(count, why))

    def _send(self, events: list[Fields]) -> None:
        with self._retrying.get():  # A new event must not overtake those that are being retried.
            held = _backlog.get().take(self)
        self._deliver(held + events)

    def _deliver(self, events: list[Fields]) -> None:
        parts = deque([[each] for each in events] if self._publish else filter(None, [events]))
        while parts:
            try:
                self._hand_over(parts[0])
            except InvalidInputError as error:  # Sent again, it would be refused again.
                self.calls.report("Publishing", error)
            except Exception:
                _backlog.get().hold(self, [each for part in parts for each in part], first=True)
                raise
            parts.popleft()

    def _hand_over(self, events: list[Fields]) -> None:
        if self._publish:
            self._publish(*events)
        elif rejections := self.well.ingest(events).rejections:
            raise InvalidInputError(f"An event became a dead letter: {rejections[0].cause}")


class _Backlog:
    """A process's undelivered events. It outlives their wrappers, which may last one request."""

    def __init__(self) -> None:
        self._held: deque[tuple[Outbox, Fields]] = deque()
        self._left: deque[tuple[Outbox, Fields]] = deque()
        self._under_way: dict[Future[None], Outbox] = {}
        self._lock = threading.Lock()
        self._trying = threading.RLock()
        with suppress(RuntimeError):  # The process is exiting, and the last try is still to come.
            threading.Thread(target=self._keep_trying, name="lorewell-outbox", daemon=True).start()

    def watch(self, outbox: Outbox, call: Future[None]) -> None:
        self._under_way[call] = outbox
        call.add_done_callback(self._under_way.pop)
        at_exit(self._at_exit)

    def leave(self, outbox: Outbox, events: Iterable[Fields]) -> None:
        self._left.extend([(outbox, event) for event in events])
        at_exit(self._at_exit)

    def hold(self, outbox: Outbox, events: list[Fields], *, first: bool = False) -> None:
        with self._lock:
            if first:
                self._held.extendleft((outbox, event) for event in reversed(events))
            else:
                self._held.extend((outbox, event) for event in events)
            dropped = Counter(self._held.popleft()[0] for _ in range(len(self._held) - MOST_HELD))
        at_exit(self._at_exit)
        for loser, count in dropped.items():
            loser.report_loss(count, f"They were the oldest of over {MOST_HELD:,} that waited.")

    def take(self, outbox: Outbox) -> list[Fields]:
        with self._lock:
            held = self._all()
            self._held = deque(pair for pair in held if pair[0] is not outbox)
        return [event for own, event in held if own is outbox]

    def last_try(self, well: Lorewell | None, why: str) -> None:
        """Delivers or gives up what the wrappers of this client hold; with None, of every one."""
        calls = {call: it for call, it in self._under_way.copy().items() if well in (None, it.well)}
        wait(calls, max((outbox.calls.timeout for outbox in calls.values()), default=0))
        with self._trying:
            self._try(well)
            for outbox in self._outboxes(well):
                # A `publish` of the product's own can still be used after the client has closed.
                if well in (None, outbox.destination) and (lost := self.take(outbox)):
                    outbox.report_loss(len(lost), why)

    def _keep_trying(self) -> None:
        while True:
            time.sleep(_RETRY_SECONDS)
            with self._trying:
                self._try(None)

    def _at_exit(self) -> None:
        self.last_try(None, "The program ended before they could be delivered.")
        not_at_exit(self._at_exit)

    def _try(self, well: Lorewell | None) -> None:
        down: list[object] = []
        for outbox in self._outboxes(well):
            if outbox.destination not in down and not outbox.retry():
                down.append(outbox.destination)

    def _outboxes(self, well: Lorewell | None) -> list[Outbox]:
        with self._lock:
            return [*dict.fromkeys(it for it, _ in self._all() if well in (None, it.well))]

    def _all(self) -> deque[tuple[Outbox, Fields]]:
        while self._left:
            self._held.append(self._left.popleft())
        return self._held


_backlog = PerProcess(_Backlog)


def _last_try_through(well: Lorewell) -> None:
    if backlog := _backlog.if_made():
        backlog.last_try(well, "The client was closed before they could be delivered.")
