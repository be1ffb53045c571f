"""Middleware that checks each request's origin, API key, rate and size, and reports errors."""

import hmac
import logging
import time
import traceback
from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lorewell.http.faults import Fault, status_of
from lorewell.schemas.api.access import OPERATOR, Rights, hash_of
from lorewell.schemas.errors import (
    AccessError,
    LorewellError,
    TooLargeError,
    TransientError,
    UnknownKeyError,
)
from lorewell.server.console.routes import PAGE_PATHS
from lorewell.server.limits import RateLimit
from lorewell.server.state import ServerState

log = logging.getLogger("lorewell")

OPEN_PATHS = PAGE_PATHS | {"/v1/health", "/v1/openapi.json"}
# Not rate-limited: every client asks for it before its first call, and it is answered from RAM.
_DIRECTORY = "/v1/directory"
_HEADERS: dict[int, Mapping[str, str]] = {
    401: {"WWW-Authenticate": "Bearer"},
    **{status: {"Retry-After": "1"} for status in (429, 503)},
}


def refusal(error: LorewellError, status: int | None = None) -> Response:
    status = status or status_of(error)
    body = Fault.of(error).model_dump_json()
    return Response(body, status, _HEADERS.get(status), "application/json")


def bearer_of(headers: Headers) -> str:
    """The key that a request carries, or "" if it has none. mem0's clients send X-API-Key."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "").strip()


class Guard:
    """Sets `request.state.rights` to the caller's, or to None on an open path with no key.

    `request.state.secret` is the key that the caller sent.
    """

    def __init__(self, app: ASGIApp, server: ServerState) -> None:
        self._app = app
        self._server = server
        self._rate = RateLimit(server.settings.rate_limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, await self._admit(scope, receive), send_and_note_status)
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001 - Uvicorn's log would quote the message.
            answer = _answer_to(error)
            if not status:
                await answer(scope, receive, send_and_note_status)
        route = getattr(scope.get("route"), "path", "other")
        self._server.metrics.count_request(route, status, time.perf_counter() - began)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        headers = Headers(scope=scope)
        _check_origin(headers, scope["method"])
        rights = self._identify(headers, scope["path"])
        scope.setdefault("state", {})["rights"] = rights
        scope["state"]["secret"] = bearer_of(headers)
        # No size limit here: a nightly commit or an import can hold all of a user's data.
        if rights and rights.is_operator and scope["path"].startswith("/internal/"):
            return receive
        limit = int(self._server.settings.max_request_mb * 2**20) if rights else 0
        return await _read_whole(Request(scope, receive), limit)

    def _identify(self, headers: Headers, path: str) -> Rights | None:
        hashed = hash_of(secret := bearer_of(headers))
        if secret and hmac.compare_digest(hashed, self._server.local_key_hash):
            return OPERATOR
        if (key := self._server.api_keys.by_hash(hashed)) and not key.revoked_at:
            # Operators have no rate limit, as bulk loads and flows must not fail half way.
            if not key.is_operator and path != _DIRECTORY:
                self._rate.spend(key.id)
            return key
        if path in OPEN_PATHS and not secret:
            return None
        raise UnknownKeyError(
            "The API key is missing, unknown or revoked. Send it as `Authorization: Bearer KEY`, "
            "pass api_key, or set LOREWELL_API_KEY. On the server's machine, it is enough to set "
            "LOREWELL_HOME to its folder, and use the address that it printed."
        )


def _answer_to(error: Exception) -> Response:
    if isinstance(error, LorewellError):
        return refusal(error)
    name, frames = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    log.error("A request raised %s:\n%s", name, frames)
    return refusal(TransientError(f"The server raised {name}. Its log shows where."), 500)


def _check_origin(headers: Headers, method: str) -> None:
    origin = headers.get("origin")
    foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
    fetched = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    # A link from another site is safe: it changes nothing, and that site cannot read the answer.
    followed = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    if foreign or (fetched and not followed):
        raise AccessError("Requests from a page on another origin are refused.")


async def _read_whole(request: Request, limit: int) -> Receive:
    """Buffers the body. Refuses it once Content-Length or the bytes read exceed `limit`."""
    too_large = TooLargeError(f"A request may have {limit:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    return replay
