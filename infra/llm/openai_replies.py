"""Reads the reply out of the `openai` SDK's completions, responses and streams, for a hook."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any, Protocol, Self

from lorewell.infra.process_life import at_exit, not_at_exit, this_process

Request = dict[str, Any]

_GAP = "\n\n"
"""Between the messages of one response."""


class CallHook(Protocol):
    """The hook for one call. Its methods must not raise."""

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
        self._item: object = None
        self._process = this_process()

    def hear(self, chunk: Any) -> Any:
        if getattr(chunk, "type", None) == "response.output_text.delta":
            item, self._item = self._item, getattr(chunk, "item_id", None)
            self._parts += ["" if item in (None, self._item) else _GAP, _text(chunk, "delta")]
        else:
            self._parts.append(_first_choice(chunk, "delta"))
        self._id = self._id or id_of(getattr(chunk, "response", chunk))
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
    return _text(body, "id") or None


def text_of(body: Any) -> str:
    """A completion's first choice, or a response's messages without its reasoning and calls."""
    messages = (
        "".join(_text(part, "text") for part in _list(item, "content"))
        for item in _list(body, "output")
        if _text(item, "type") == "message"
    )
    return _first_choice(body, "message") or _GAP.join(filter(None, messages))


def _first_choice(body: Any, part: str) -> str:
    firsts = (choice for choice in _list(body, "choices") if not getattr(choice, "index", 0))
    return next(filter(None, (_text(getattr(it, part, None), "content") for it in firsts)), "")


# The SDK validates nothing, so any field may be missing or odd.


def _text(body: Any, name: str) -> str:
    return found if isinstance(found := getattr(body, name, None), str) else ""


def _list(body: Any, name: str) -> list[Any]:
    return found if isinstance(found := getattr(body, name, None), list) else []
