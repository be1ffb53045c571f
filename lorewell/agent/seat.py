"""A place at a store that several editors share, with no service to install.

The first process owns the store and serves it. The others join it, and one of them takes over
when it goes. So nothing is left running once the last editor has closed.
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from lorewell.client import Lorewell
from lorewell.discovery import running_owner
from lorewell.schemas.agent import ToolResult
from lorewell.schemas.errors import StoreInUseError, TransientError
from lorewell.settings import read_settings

# Longer than an owner takes to start, or to finish its requests and stop.
PATIENCE_SECONDS = 25.0
_PAUSE_SECONDS = 0.1
_ON_LOOPBACK = {"host": "127.0.0.1", "port": 0, "tls_certfile": None, "tls_keyfile": None}


class Seat:
    """Threads may share it."""

    def __init__(self) -> None:
        self._settings = read_settings()
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self.well = self._take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, work: Callable[[Lorewell], ToolResult]) -> ToolResult:
        """Runs it again if the owner had gone."""
        result = work(well := self.well)
        if result.status != "unavailable" or self._settings.url or _answers(well):
            return result
        with self._lock:
            if self.well is well:
                self.well = self._take()
        return work(self.well)

    def _take(self) -> Lorewell:
        if self._settings.url:
            return self._stack.enter_context(Lorewell())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self._own()
            except StoreInUseError:
                if joined := self._join():
                    return joined
                if time.monotonic() > deadline:
                    raise
            time.sleep(_PAUSE_SECONDS)

    def _join(self) -> Lorewell | None:
        with ExitStack() as stack:
            if (owner := running_owner()) and _answers(stack.enter_context(owner)):
                self._stack.push(stack.pop_all())
                return owner
        return None

    def _own(self) -> Lorewell:
        with ExitStack() as stack:
            well = stack.enter_context(Lorewell(self._settings.home))
            # Imported here because it loads FastAPI, which a process that only joins never needs.
            from lorewell.server.serving import serving

            settings = self._settings.model_copy(update=_ON_LOOPBACK)
            server = stack.enter_context(serving(well, settings))
            # Nobody asked for this port, so it is not for other accounts on the machine: only
            # the key in the store's folder opens it.
            server.owner._on_loopback = False
            thread = threading.Thread(target=server.run_until_stopped, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            self._stack.push(stack.pop_all())
        return well


def _answers(well: Lorewell) -> bool:
    with suppress(TransientError):
        well.count_tokens("")
        return True
    return False
