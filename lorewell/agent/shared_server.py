"""Connects to the store's running server, or starts one, so that editors can share a store.

The first process opens the store and serves it. The others connect to it, and one takes over
when it exits. So there is no service to install, and nothing runs after the last editor closes.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import cast

from lorewell.client import Lorewell
from lorewell.discovery import running_server
from lorewell.schemas.errors import StoreInUseError, TransientError
from lorewell.settings import read_settings

# Longer than a server takes to start, or to finish its requests and stop.
PATIENCE_SECONDS = 25.0
_PAUSE_SECONDS = 0.1
_ON_LOOPBACK = {"host": "127.0.0.1", "port": 0, "tls_certfile": None, "tls_keyfile": None}


@contextmanager
def shared_client() -> Iterator[Lorewell]:
    """A client that reconnects, or becomes the server, when its server exits. Thread-safe."""
    with ExitStack() as stack:
        yield cast(Lorewell, _FailoverClient(stack))


class _FailoverClient:
    def __init__(self, stack: ExitStack) -> None:
        self._settings = read_settings()
        self._stack = stack
        self._lock = threading.Lock()
        self._well = self._take()

    def __getattr__(self, name: str) -> Callable[..., object]:
        return partial(self._call, name)

    def _call(self, name: str, /, *args: object, **kwargs: object) -> object:
        """Only this call is made again, and not the tool's whole work, which may be half done."""
        well = self._well
        # A first try would use an iterator up, and the second would then succeed with nothing.
        args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
        try:
            return getattr(well, name)(*args, **kwargs)
        except TransientError:
            if self._settings.url or _answers(well):
                raise
        with self._lock:
            if self._well is well:
                self._well = self._take()
        return getattr(self._well, name)(*args, **kwargs)

    def _take(self) -> Lorewell:
        if self._settings.url:
            return self._stack.enter_context(Lorewell())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self._start_server()
            except StoreInUseError:
                if joined := self._join():
                    return joined
                if time.monotonic() > deadline:
                    raise
            time.sleep(_PAUSE_SECONDS)

    def _join(self) -> Lorewell | None:
        with ExitStack() as stack:
            if (joined := running_server()) and _answers(stack.enter_context(joined)):
                self._stack.push(stack.pop_all())
                return joined
        return None

    def _start_server(self) -> Lorewell:
        with ExitStack() as stack:
            well = stack.enter_context(Lorewell(self._settings.home))
            # Imported here because it loads FastAPI, which a process that only joins never needs.
            from lorewell.server.serving import serving

            settings = self._settings.model_copy(update=_ON_LOOPBACK)
            server = stack.enter_context(serving(well, settings))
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
