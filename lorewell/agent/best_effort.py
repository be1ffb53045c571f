"""Runs the wrapper's calls to memory with a timeout, so that a failure never stops the chat."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from lorewell.infra.process_life import PerProcess
from lorewell.schemas.errors import LorewellError, TransientError

log = logging.getLogger("lorewell")

Result = TypeVar("Result")

_THREADS = 32


class _Pool:
    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(_THREADS, "lorewell")
        self.overdue: Future[Any] | None = None


class BestEffortCalls:
    """Runs each call on a thread, so that a hung store delays a chat by `timeout` at most."""

    def __init__(self, timeout: float, on_error: Callable[[Exception], None] | None) -> None:
        self.timeout, self._on_error = timeout, on_error
        self._pool = PerProcess(_Pool)

    def start(self, what: str, work: Callable[[], Result]) -> Future[Result | None] | None:
        """Returns None while an earlier call is overdue, or each new one would time out too."""
        pool = self._pool.get()
        if pool.overdue and not pool.overdue.done():
            self.report(what, TransientError("Memory has still not answered an earlier call."))
            return None
        try:
            return pool.threads.submit(self._guarded, what, work)
        except RuntimeError as error:  # The interpreter is shutting down.
            self.report(what, error)
            return None

    def finish(self, what: str, call: Future[Result | None] | None) -> Result | None:
        """Waits for the result. None if the call failed, or is late and still running."""
        if call is None:
            return None
        if wait([call], self.timeout).done:
            return call.result()
        self._pool.get().overdue = call
        self.report(what, TransientError(f"Memory did not answer within {self.timeout:g} s."))
        return None

    def report(self, what: str, error: Exception) -> None:
        # Only Lorewell's own messages are known to hold no user's text.
        cause = error if isinstance(error, LorewellError) else type(error).__name__
        log.warning("%s failed, and the chat goes on. %s", what, cause)
        if self._on_error:
            try:
                self._on_error(error)
            except Exception as own:  # noqa: BLE001 - It must not stop the chat either.
                log.error("on_error raised %s.", type(own).__name__)

    def _guarded(self, what: str, work: Callable[[], Result]) -> Result | None:
        try:
            return work()
        except Exception as error:  # noqa: BLE001 - It is reported, and the chat goes on.
            self.report(what, error)
            return None
