"""The client for asyncio programs."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from lorewell.client import FilePath, Lorewell

Given = ParamSpec("Given")
Result = TypeVar("Result")


def _awaitable(
    method: Callable[Concatenate[Lorewell, Given], Result],
) -> Callable[Concatenate["AsyncLorewell", Given], Coroutine[Any, Any, Result]]:
    async def call(self: "AsyncLorewell", /, *args: Given.args, **kwargs: Given.kwargs) -> Result:
        work = partial(getattr(self._well, method.__name__), *args, **kwargs)
        result: Result = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        return result

    wraps(method)(call)
    return call


class AsyncLorewell:
    """Every method of `Lorewell`, to be awaited, for a folder or an address alike.

    Up to `concurrency` calls run at once, on threads of its own. One that is cancelled after it
    has started still takes effect.
    """

    def __init__(
        self, home: FilePath | None = None, *, concurrency: int = 32, **options: Any
    ) -> None:
        self._threads = ThreadPoolExecutor(concurrency, "lorewell")
        self._well = Lorewell(home, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._well.close)

    # Named here only so that type checkers know the calls on a product's hot path.
    ingest = _awaitable(Lorewell.ingest)
    write_status = _awaitable(Lorewell.write_status)
    recall = _awaitable(Lorewell.recall)
    facts = _awaitable(Lorewell.facts)
    compress = _awaitable(Lorewell.compress)
    prompt = _awaitable(Lorewell.prompt)

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(_awaitable(getattr(Lorewell, name)), self)
