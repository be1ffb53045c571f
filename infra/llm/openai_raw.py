"""Reads the reply out of a raw response of the `openai` SDK, however its caller reads that."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from lorewell.infra.llm.openai_replies import CallHook, Reply, id_of, on_abandon, text_of


class _RawReply(Reply):
    """Keeps the body's bytes as they were sent, and decodes them at the end."""

    def __init__(self, response: Any, exchange: CallHook) -> None:
        super().__init__(exchange)
        self._kind, self._headers = type(response), response.headers
        self._is_stream = bool(exchange.request.get("stream"))
        self.body = bytearray()

    def heard(self) -> tuple[str, str | None]:
        try:
            text = self._kind(200, headers=self._headers, content=bytes(self.body)).text
        except Exception:  # noqa: BLE001 - Each HTTP library has its own error for a damaged body.
            return "", None
        if not self._is_stream:
            body = _decoded(text)
            return text_of(body), id_of(body)
        for line in text.replace("\r", "\n").split("\n"):
            if line.startswith("data:"):
                self.hear(_decoded(line.removeprefix("data:")))
        return super().heard()


class BodyTap:
    """Stands in for an HTTP response's byte stream, through which every way of reading goes."""

    def __init__(self, response: Any, exchange: CallHook) -> None:
        self._stream, self._reply = response.stream, _RawReply(response, exchange)
        self._abandon = on_abandon(self, self._reply)
        response.stream = self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The response checks its stream's class, which differs between the SDK's libraries."""
        return type(self._stream)

    def withdraw(self) -> bool:
        """Leaves the reply to another tap. False if the hook has had it already."""
        return bool(self._abandon.detach())

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            yield self._kept(chunk)
        self._finish()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield self._kept(chunk)
        await asyncio.to_thread(self._finish)

    # A close before the end may come from a finaliser, so it must not wait for the store.

    def close(self) -> None:
        self._stream.close()
        self._abandon()

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._abandon()

    def _kept(self, chunk: bytes) -> bytes:
        if self._abandon.alive:
            self._reply.body += chunk
        return chunk

    def _finish(self) -> None:
        if self._abandon.detach():
            self._reply.finish()


def _decoded(text: str) -> object:
    """None for what is not JSON, such as a stream's last line, or one that was cut short."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))
    return None
