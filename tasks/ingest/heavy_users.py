"""Stores the messages of a consumer's heavy users on other threads, so that nobody else waits."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from lorewell.core.ingest.weight import HEAVY_CHARS, Writer, weights, writer_of
from lorewell.infra.kafka.messages import Message
from lorewell.schemas.events.rows import Row
from lorewell.schemas.reports import IngestReport

Sink = Callable[[list[Row]], IngestReport]
"""Returns once the rows are durable, and raises TransientError while the store is out of reach.
Several threads may call it at once."""

MAX_HELD_BYTES = 64 * 2**20
_THREADS = 4


@dataclass
class _Line:
    """One user's messages that are not known to be stored, in order."""

    unstored: dict[Message, Row] = field(default_factory=dict)
    sent: Sequence[Message] = ()
    call: Future[IngestReport] | None = None


class HeavyUsers:
    """Heavy are those with much in one batch, and those whom another write keeps busy.

    They stay so until all of theirs is stored.
    """

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._lines: dict[Writer | None, _Line] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "lorewell-heavy")

    @property
    def unstored(self) -> list[Message]:
        return [message for line in self._lines.values() for message in line.unstored]

    @property
    def is_full(self) -> bool:
        return sum(len(message.value or b"") for message in self.unstored) > MAX_HELD_BYTES

    def take_from(self, batch: dict[Message, Row]) -> dict[Message, Row]:
        """Keeps the heavy users' messages, and returns the others. A repeat is kept once."""
        for writer, weight in weights(row.data for row in batch.values()).items():
            if weight > HEAVY_CHARS:
                self._lines.setdefault(writer, _Line())
        others = {}
        for message, row in batch.items():
            if line := self._lines.get(writer_of(row.data)):
                line.unstored[message] = row
            else:
                others[message] = row
        return others

    def store_now(self, others: dict[Message, Row]) -> IngestReport:
        """Stores them on this thread, and keeps those whose users turn out to be busy."""
        report = self._sink([replace(row, may_wait=False) for row in others.values()])
        for message, row in others.items():
            if row.place in report.put_off:
                self._lines.setdefault(writer_of(row.data), _Line()).unstored[message] = row
        self.start()
        return report.model_copy(update={"put_off": ()})

    def start(self) -> None:
        """Sends what waits in each line that has no call under way."""
        for line in self._lines.values():
            if line.call is None:
                line.sent = list(line.unstored)
                line.call = self._threads.submit(self._sink, list(line.unstored.values()))

    def collect(self, on_stored: Callable[[IngestReport], None]) -> list[Message]:
        """Returns the messages of the calls that have ended, or raises the error of one.

        A failed call's messages stay in line for the next `start`.
        """
        stored: list[Message] = []
        for writer, line in list(self._lines.items()):
            if (call := line.call) and call.done() and not call.cancelled():
                line.call = None
                on_stored(call.result())
                stored += line.sent
                for message in line.sent:
                    del line.unstored[message]
                if not line.unstored:
                    del self._lines[writer]
        return stored

    def close(self) -> None:
        """Waits for the calls that have begun."""
        self._threads.shutdown(cancel_futures=True)
