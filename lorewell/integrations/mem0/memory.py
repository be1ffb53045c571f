"""`Memory` and `AsyncMemory`: mem0's two classes, for a folder or a server."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import update_wrapper
from typing import Any, Concatenate, Self

from lorewell.client import Lorewell
from lorewell.discovery import connect
from lorewell.http.operations import Operation
from lorewell.http.signatures import Arguments
from lorewell.integrations.mem0 import exceptions
from lorewell.integrations.mem0.api import Api, Params, Result
from lorewell.integrations.mem0.config import Config, read_config
from lorewell.schemas import errors
from lorewell.service.notes import NoteService
from lorewell.settings import read_settings

# The first match wins.
_ERRORS = {
    errors.AccessError: (exceptions.AuthenticationError, "AUTH_001"),
    errors.RateLimitError: (exceptions.RateLimitError, "RATE_001"),
    errors.EncoderError: (exceptions.EmbeddingError, "EMBED_001"),
    errors.LorewellError: (exceptions.VectorStoreError, "VECTOR_001"),
}


class Memory(Api):
    """Uses `well`, which it leaves open, or else the store that `lorewell.connect` finds.

    `config` is mem0's, as a dictionary. A warning names each key of it that has no effect.
    """

    def __init__(
        self, config: Mapping[str, Any] | None = None, *, well: Lorewell | None = None
    ) -> None:
        if config is not None and not isinstance(config, Mapping):
            raise TypeError("config must be a dictionary, as for from_config.")
        chosen = read_config(config or {}, is_placed=bool(well or read_settings().url))
        self._closing = ExitStack()
        if well is None:
            well, release = _stores.open(chosen)
            self._closing.callback(release)
        self.well = well
        super().__init__(self._send_to_store, self._user_of_key, chosen.tenant)

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        return cls(config_dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def _send_to_store(self, operation: Operation, arguments: Arguments) -> Any:
        with _as_mem0s_errors():
            if self.well.is_remote:
                return self.well.cluster.send(operation, arguments)
            method = getattr(NoteService(self.well._services, waits_for_llm=True), operation.name)
            return self.well._backend.call(lambda _: method(**arguments))

    def _user_of_key(self) -> str | None:
        with _as_mem0s_errors():
            return self.well.cluster.rights.user_id if self.well.is_remote else None


@contextmanager
def _as_mem0s_errors() -> Iterator[None]:
    try:
        yield
    except (errors.InvalidInputError, errors.NotFoundError):
        raise
    except errors.LorewellError as error:
        kind, code = next(theirs for ours, theirs in _ERRORS.items() if isinstance(error, ours))
        raise kind(str(error), code) from error


class _Stores:
    """Programs for mem0 make a `Memory` wherever they need one, but a folder opens only once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[object, Lorewell] = {}
        self._users = Counter[object]()

    def open(self, config: Config) -> tuple[Lorewell, Callable[[], None]]:
        """The store, and what to call when done with it."""
        settings = read_settings(home=config.home, **config.options)
        key = settings, settings.home.expanduser().resolve()
        with self._lock:
            if key not in self._open:
                self._open[key] = connect(config.home, **config.options)
            self._users[key] += 1
            return self._open[key], lambda: self._release(key)

    def _release(self, key: object) -> None:
        with self._lock:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                self._open.pop(key).close()


_stores = _Stores()


def _awaitable(
    method: Callable[Concatenate[Api, Params], Result],
) -> Callable[Concatenate["AsyncMemory", Params], Coroutine[Any, Any, Result]]:
    async def call(self: "AsyncMemory", /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        return await asyncio.to_thread(method, self._memory, *args, **kwargs)

    update_wrapper(call, method)
    return call


class AsyncMemory:
    """The methods of `Memory`, to be awaited. As in mem0, `from_config` and `close` are not."""

    def __init__(
        self, config: Mapping[str, Any] | None = None, *, well: Lorewell | None = None
    ) -> None:
        self._memory = Memory(config, well=well)
        self.well = self._memory.well

    @classmethod
    def from_config(cls, config_dict: Mapping[str, Any]) -> Self:
        return cls(config_dict)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def close(self) -> None:
        self._memory.close()

    add = _awaitable(Api.add)
    search = _awaitable(Api.search)
    get = _awaitable(Api.get)
    get_all = _awaitable(Api.get_all)
    update = _awaitable(Api.update)
    delete = _awaitable(Api.delete)
    delete_all = _awaitable(Api.delete_all)
    history = _awaitable(Api.history)
    reset = _awaitable(Api.reset)
