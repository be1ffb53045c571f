"""Copies a product's `openai` client so that its completions and responses pass through hooks."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from lorewell.infra.llm.openai_raw import BodyTap
from lorewell.infra.llm.openai_replies import (
    AsyncStream,
    CallHook,
    Request,
    Stream,
    id_of,
    text_of,
)
from lorewell.schemas.errors import InvalidInputError

Client = TypeVar("Client")
Hook = Callable[[Request], CallHook]


def hooked(client: Client, *, chat: Hook, responses: Hook) -> Client:
    """A hooked copy of the same class, so that it works wherever the original does."""
    import openai

    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise InvalidInputError(f"Give an OpenAI or AsyncOpenAI, not {type(client).__name__}.")
    around = _around_async if isinstance(client, openai.AsyncOpenAI) else _around

    def copy(source: Any, **options: Any) -> Any:
        # The class's own `copy`, so that wrapping a wrapped client replaces its hook and does not
        # add a second.
        made = type(source).copy(source, **options)
        for resource, hook in ((made.chat.completions, chat), (made.responses, responses)):
            # The SDK's `stream` and `with_raw_response` call `create`.
            resource.create = around(resource.create, hook)
            resource.parse = around(resource.parse, hook)
        made.copy = made.with_options = lambda **more: copy(made, **more)
        return made

    wrapped: Client = copy(client)
    return wrapped


def _around(call: Callable[..., Any], hook: Hook) -> Callable[..., Any]:
    @wraps(call)
    def hooked_call(**request: Any) -> Any:
        exchange = hook(request)
        return _tapped(call(**exchange.request), exchange)

    return hooked_call


def _around_async(call: Callable[..., Awaitable[Any]], hook: Hook) -> Callable[..., Any]:
    @wraps(call)
    async def hooked_call(**request: Any) -> Any:
        exchange = await asyncio.to_thread(hook, request)
        return await asyncio.to_thread(_tapped, await call(**exchange.request), exchange)

    return hooked_call


def _tapped(result: Any, exchange: CallHook) -> Any:
    """The result for the caller. The hook gets the reply in it now, or as the caller reads it."""
    import openai
    from openai._legacy_response import LegacyAPIResponse

    if isinstance(result, Iterator):
        return Stream(result, exchange)
    if isinstance(result, AsyncIterator):
        return AsyncStream(result, exchange)
    body = result
    if isinstance(result, LegacyAPIResponse) and not exchange.request.get("stream"):
        with suppress(openai.OpenAIError, ValueError):  # The caller's own `parse` will raise it.
            body = result.parse()
    elif isinstance(result, LegacyAPIResponse | openai.APIResponse | openai.AsyncAPIResponse):
        exchange.accepted()
        _tap_raw(result, exchange)
        return result
    exchange.answered(text_of(body), id_of(body))
    return result


def _tap_raw(response: Any, exchange: CallHook) -> None:
    """For a raw response whose body the caller has yet to read, as bytes or by `parse`."""
    parse, body = response.parse, BodyTap(response.http_response, exchange)
    tapped: list[Any] = []

    def once(parsed: Any) -> Any:
        if not tapped:
            tapped.append(_tapped(parsed, exchange) if body.withdraw() else parsed)
        return tapped[0]

    def parse_now(**options: Any) -> Any:
        return parse(**options) if options else once(parse())

    async def parse_later(**options: Any) -> Any:
        return await (parse(**options) if options else asyncio.to_thread(once, await parse()))

    response.parse = parse_later if inspect.iscoroutinefunction(parse) else parse_now
