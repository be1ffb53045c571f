"""Copies a product's `openai` client so that its chat completions pass through a hook."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import wraps
from typing import Any, Protocol, Self, TypeVar

from lorewell.schemas.errors import InvalidInputError

Client = TypeVar("Client")
Request = dict[str, Any]


class CallHook(Protocol):
    """The hook for one chat completion. Its methods must not raise."""

    @property
    def request(self) -> Request:
        """What is sent in place of the product's own arguments."""

    def accepted(self) -> None:
        """Called when the server begins to stream. It must not block."""

    def answered(self, text: str, response_id: str | None) -> None:
        """Called once, unless the request fails or its stream is left open. It may block."""


Hook = Callable[[Request], CallHook]


def hooked(client: Client, hook: Hook) -> Client:
    """A hooked copy of the same class, so that it works wherever the original does."""
    import openai

    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise InvalidInputError(f"Give an OpenAI or AsyncOpenAI, not {type(client).__name__}.")
    around = _around_async if isinstance(client, openai.AsyncOpenAI) else _around

    def copy(source: Any, **options: Any) -> Any:
        # The class's own `copy`, so that wrapping a wrapped client replaces its hook and does not
        # add a second.
        made = type(source).copy(source, **options)
        completions = made.chat.completions
        # The SDK's `stream` and `with_raw_response` call `create`.
        completions.create = around(completions.create, hook)
        completions.parse = around(completions.parse, hook)
        made.copy = made.with_options = lambda **more: copy(made, **more)
        return made

    wrapped: Client = copy(client)
    return wrapped


def _around(call: Callable[..., Any], hook: Hook) -> Callable[..., Any]:
    @wraps(call)
    def hooked_call(**request: Any) -> Any:
        exchange = hook(request)
        result = call(**exchange.request)
        if isinstance(result, Iterator):
            return _Stream(result, exchange)
        exchange.answered(*_answer_in(result, request))
        return result

    return hooked_call


def _around_async(call: Callable[..., Awaitable[Any]], hook: Hook) -> Callable[..., Any]:
    @wraps(call)
    async def hooked_call(**request: Any) -> Any:
        exchange = await asyncio.to_thread(hook, request)
        result = await call(**exchange.request)
        if isinstance(result, AsyncIterator):
            return _AsyncStream(result, exchange)
        await asyncio.to_thread(exchange.answered, *_answer_in(result, request))
        return result

    return hooked_call


class _Tap:
    """Passes a stream's chunks on as they come, and gives the hook the full text at the end."""

    def __init__(self, stream: Any, exchange: CallHook) -> None:
        self._stream, self._exchange = stream, exchange
        self._parts: list[str] = []
        self._id: str | None = None
        self._is_over = False
        exchange.accepted()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _heard(self, chunk: Any) -> Any:
        self._parts.append(_first_choice(chunk, "delta"))
        self._id = self._id or _id_of(chunk)
        return chunk

    def _finish(self) -> None:
        if not self._is_over:
            self._is_over = True
            self._exchange.answered("".join(self._parts), self._id)


class _Stream(_Tap):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self._heard(next(self._stream))
        except StopIteration:
            self._finish()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()
        self._finish()


class _AsyncStream(_Tap):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return self._heard(await anext(self._stream))
        except StopAsyncIteration:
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


def _answer_in(result: Any, request: Request) -> tuple[str, str | None]:
    """The reply's text and id. Empty for a raw response whose body the caller has yet to read."""
    import openai
    from openai._legacy_response import LegacyAPIResponse

    if isinstance(result, LegacyAPIResponse) and not request.get("stream"):
        try:
            result = result.parse()
        except (openai.OpenAIError, ValueError):
            return "", None  # The caller's own `parse` will raise it.
    return _first_choice(result, "message"), _id_of(result)


def _id_of(body: Any) -> str | None:
    return name if isinstance(name := getattr(body, "id", None), str) else None


def _first_choice(body: Any, part: str) -> str:
    """The first choice's text. The SDK validates nothing, so any field may be missing or odd."""
    choices = getattr(body, "choices", None)
    for choice in choices if isinstance(choices, list) else ():
        text = getattr(getattr(choice, part, None), "content", None)
        if isinstance(text, str) and not getattr(choice, "index", 0):
            return text
    return ""
