"""Sends the feed to a topic, at least once, from a thread of whichever process holds the store."""

import logging
import math
import threading
import time
from contextlib import closing
from weakref import WeakKeyDictionary

from lorewell.infra.process_life import at_exit, not_at_exit
from lorewell.infra.store import Store
from lorewell.infra.store.feed import Feed
from lorewell.infra.store.shard import Shard
from lorewell.schemas.errors import LorewellError
from lorewell.schemas.ports import ChangeSink
from lorewell.schemas.warehouse.feed import PAGE_ITEMS
from lorewell.tasks.warehouse.feed import read_feed

log = logging.getLogger("lorewell")

_PAUSE_SECONDS = 1
_MAX_PAUSE_SECONDS = 30
_LAST_SECONDS = 10


class ChangeSender:
    """No write waits for it: what it has not sent stays in the shards, through any outage."""

    def __init__(self, store: Store, sink: ChangeSink) -> None:
        self.problem: str | None = None
        """Why the last try failed, until one succeeds."""
        self._shards, self._sink = store.shards, sink
        self._caught_up_at: WeakKeyDictionary[Shard, int] = WeakKeyDictionary()
        self._stopping = threading.Event()
        self._deadline = math.inf
        self._thread = threading.Thread(target=self._run, name="lorewell-changes", daemon=True)

    def start(self) -> None:
        self._thread.start()
        at_exit(self.stop)

    def stop(self) -> None:
        """Waits for a last try. What that leaves is sent when the store is next open."""
        not_at_exit(self.stop)
        self._deadline = time.monotonic() + _LAST_SECONDS
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def unsent(self) -> int:
        feeds = map(Feed, self._shards.held())
        return sum(feed.count_after(feed.sent_to(self._sink.name)) for feed in feeds)

    def _run(self) -> None:
        pause = _PAUSE_SECONDS
        with closing(self._sink):
            while True:
                is_last = self._stopping.wait(pause)
                self._try_to_catch_up()
                if is_last or (self.problem and self._stopping.is_set()):
                    return
                pause = min(2 * pause, _MAX_PAUSE_SECONDS) if self.problem else _PAUSE_SECONDS

    def _try_to_catch_up(self) -> None:
        try:
            while self._send_a_page_of_each() and time.monotonic() < self._deadline:
                pass
        except Exception as error:  # noqa: BLE001 - It is shown in health, and tried again.
            cause = error if isinstance(error, LorewellError) else type(error).__name__
            if (problem := f"Sending changes to Kafka is held up: {cause}") != self.problem:
                log.warning("%s", problem)
            self.problem = problem
        else:
            self.problem = None

    def _send_a_page_of_each(self) -> bool:
        """Returns whether more is waiting. A shard that has had no commit costs no query."""
        changed = [it for it in self._shards.held() if self._caught_up_at.get(it) != it.commits]
        return PAGE_ITEMS in [self._send_page(shard) for shard in changed]

    def _send_page(self, shard: Shard) -> int:
        feed, commits = Feed(shard), shard.commits
        # If the shard moved meanwhile, this page could land after the next server's later ones.
        with self._shards.staying():
            if shard not in self._shards.held():
                return 0
            items, mark = read_feed(shard, feed.sent_to(self._sink.name), None, PAGE_ITEMS)
            if items:
                self._sink.send(items)
                feed.note_sent(self._sink.name, mark)
        if len(items) < PAGE_ITEMS:
            self._caught_up_at[shard] = commits
        return len(items)
