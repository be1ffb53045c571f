"""Serves an MCP server over streamable HTTP, to callers whose key covers its user."""

import socket
from collections.abc import Callable
from typing import Any

import anyio
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from lorewell.client import Lorewell
from lorewell.discovery import running_server
from lorewell.http.key_rights import tenant_under, user_under
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import AccessError, LorewellError, TransientError, UnknownKeyError
from lorewell.server.guard import bearer_of, refusal

_LOOPBACK = "127.0.0.1"
_STOP_SECONDS = 5

KeyCheck = Callable[[str], None]
"""Raises AccessError unless the key may use the tools."""


def key_check(well: Lorewell, user_id: str, tenant: str, *, read_only: bool) -> KeyCheck:
    """Admits a key that could do the tools' work itself. The store's server is asked each time."""
    needed = {"read"} if read_only else {"read", "publish"}

    def check(key: str) -> None:
        if not (key and key.isascii() and key.isprintable()):
            raise UnknownKeyError("Send an API key, as `Authorization: Bearer KEY`.")
        well.count_tokens("")  # If the store's server has gone, this finds or starts the next.
        rights = _rights_of(key)
        if "admin" not in rights.roles and not needed <= rights.roles:
            raise AccessError(f"The tools need a key with the role {' and '.join(sorted(needed))}.")
        # The tools work under this process's own key, for which `tenant` may stand for another.
        if rights.tenant and rights.tenant != tenant_under(_rights_of(None), tenant):
            raise AccessError("This key belongs to another tenant.")
        user_under(rights, user_id)

    return check


def serve_http(
    server: Server[Any], port: int, check: KeyCheck, announce: Callable[[str], None]
) -> None:
    """Serves until SIGINT or SIGTERM. It has no TLS, so it listens on loopback only."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise LorewellError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another --port."
        ) from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        own = f"{_LOOPBACK}:{listener.getsockname()[1]}"
        names = [own, own.replace(_LOOPBACK, "localhost")]
        # The SDK's default would let in a page that is served on any other local port.
        security = TransportSecuritySettings(
            allowed_hosts=names, allowed_origins=[f"http://{name}" for name in names]
        )
        app = server.streamable_http_app(
            json_response=True, stateless_http=True, transport_security=security
        )
        config = uvicorn.Config(
            _guarded(app, check),
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        announce(f"http://{own}/mcp")
        uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, check: KeyCheck) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            try:
                await anyio.to_thread.run_sync(check, bearer_of(Headers(scope=scope)))
            except LorewellError as error:
                await refusal(error)(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded


def _rights_of(key: str | None) -> Rights:
    """None stands for this process's own key."""
    if (client := running_server(api_key=key)) is None:
        raise TransientError("The store's server is changing hands. Try again.")
    with client:
        return client.cluster.rights
