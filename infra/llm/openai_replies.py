"""Reads the reply out of the `openai` SDK's completions and streams, for a hook."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any, Protocol, Self

from lorewell.infra.process_life import at_exit, not_at_exit, this_process

Request = dict[str, Any]


class CallHook(Protocol):
    """The hook for one chat completion. Its methods must not raise."""

    @property
    def request(self) -> Request:
        """What is sent in place of the product's own arguments."""

    def accepted(self) -> None:
        """Called when the server begins to stream. It must not block."""

    def answered(self, text: str, response_id: str | None) -> None:
        """Called with the reply, or with as much as was read of a stream. It may block."""

    def abandoned(self, text: str, response_id: str | None) -> None:
        """Called instead by the finaliser of a stream that was left open. It must take no lock."""


class Reply:
    """What has been read of a stream. It holds no reference to that, so that it can outlive it."""

    def __init__(self, exchange: CallHook) -> None:
        self._exchange = exchange
        self._parts: list[str] = []
        self._id: str | None = None
        self._process = this_process()

    def hear(self, chunk: Any) -> Any:
        self._parts.append(first_choice(chunk, "delta"))
        self._id = self._id or id_of(chunk)
        return chunk

    def heard(self) -> tuple[str, str | None]:
        """The text, and the response's id."""
        return "".join(self._parts), self._id

    def finish(self) -> None:
        self._exchange.answered(*self.heard())

    def abandon(self) -> None:
        if self._process == this_process():
            self._exchange.abandoned(*self.heard())


def on_abandon(tap: object, reply: Reply) -> "weakref.finalize[[], object]":
    """Unless detached, gives the hook the reply when the tap is dropped or the program ends."""
    abandon = weakref.finalize(tap, reply.abandon)
    at_exit(abandon)
    weakref.finalize(tap, not_at_exit, abandon).atexit = False
    return abandon


class _Tap:
    """Passes a stream's chunks on as they come, and gives the hook their text however it ends."""

    def __init__(self, stream: Any, exchange: CallHook) -> None:
        self._stream, self._reply = stream, Reply(exchange)
        exchange.accepted()
        self._abandon = on_abandon(self, self._reply)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def response(self) -> "_Response":
        return _Response(self._stream.response, self._finish)

    def _finish(self) -> None:
        if self._abandon.detach():
            self._reply.finish()


class _Response:
    """A stream's HTTP response, which the SDK's `stream` helper closes in place of the stream."""

    def __init__(self, response: Any, on_close: Callable[[], None]) -> None:
        self._response, self._on_close = response, on_close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._response, name)

    def close(self) -> None:
        self._response.close()
        self._on_close()

    async def aclose(self) -> None:
        await self._response.aclose()
        await asyncio.to_thread(self._on_close)


class Stream(_Tap):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self._reply.hear(next(self._stream))
        except Exception:  # StopIteration is one.
            self._finish()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()
        self._finish()


class AsyncStream(_Tap):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return self._reply.hear(await anext(self._stream))
        except Exception:  # StopAsyncIteration is one.
            await asyncio.to_thread(self._finish)
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._stream.close()
        await asyncio.to_thread(self._finish)

    aclose = close


def id_of(body: Any) -> str | None:
    return name if isinstance(name := getattr(body, "id", None), str) else None


def first_choice(body: Any, part: str) -> str:
    """The first choice's text. The SDK validates nothing, so any field may be missing or odd."""
    choices = getattr(body, "choices", None)
    for choice in choices if isinstance(choices, list) else ():
        text = getattr(getattr(choice, part, None), "content", None)
        if isinstance(text, str) and not getattr(choice, "index", 0):
            return text
    return ""
