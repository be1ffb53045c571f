"""A pool of HTTP connections that raises only Lorewell's errors."""

import ipaddress
import socket
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from pydantic import ValidationError

from lorewell.http.faults import Fault
from lorewell.infra.process_life import PerProcess
from lorewell.infra.store import server_address
from lorewell.infra.tracing import trace_headers
from lorewell.schemas.errors import (
    InvalidInputError,
    LorewellError,
    RateLimitError,
    TooLargeError,
    TransientError,
)

_CONNECT_SECONDS = 5
# A nightly run may take hours, so only the kernel can tell a slow server from a vanished machine.
_KEEPALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}.items()
        if hasattr(socket, name)
    ),
]


def address(url: str) -> str:
    """Normalises a server's address, so that addresses can be compared."""
    try:
        parts = urlsplit(url.strip())
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or parts.username or parts.query or parts.fragment:
        raise InvalidInputError("A server's address is http://host:port or https://host[/path].")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class _FolderKey(httpx2.Auth):
    """Sends the key in a store's folder to the server that holds that folder."""

    def __init__(self, home: Path) -> None:
        self._home = home

    def auth_flow(
        self, request: httpx2.Request
    ) -> Generator[httpx2.Request, httpx2.Response, None]:
        if not self._sign(request):
            response = yield request
            # A server that was just starting has written its address by the time it answers.
            if response.status_code != 401 or not self._sign(request):
                return
        yield request

    def _sign(self, request: httpx2.Request) -> bool:
        server = f"{request.url.scheme}://{request.url.netloc.decode()}"
        if key := server_address.key_for(self._home.expanduser(), server):
            request.headers["Authorization"] = f"Bearer {key}"
        return bool(key)


class Connection:
    def __init__(self, api_key: str | None, timeout: float, home: Path | None = None) -> None:
        """With no `api_key`, the server of the folder `home` is sent that folder's key."""
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidInputError("The API key holds characters that no key has.")
        self._timeout = timeout
        headers = {"Content-Type": "application/json"}
        if api_key:
            headers["Authorization"] = f"Bearer {api_key.strip()}"

        def pool() -> httpx2.Client:
            transport = httpx2.HTTPTransport(socket_options=_KEEPALIVE)
            auth = _FolderKey(home) if home and not api_key else None
            return httpx2.Client(headers=headers, auth=auth, transport=transport)

        # On a connection that a fork had shared, one process could read the answer to another.
        self._pools = PerProcess(pool)

    @property
    def _http(self) -> httpx2.Client:
        return self._pools.get()

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def open(
        self,
        server: str,
        path: str,
        body: bytes | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        no_timeout: bool = False,
    ) -> Iterator[httpx2.Response]:
        """Yields a successful response, not yet read. A request with no body is a GET."""
        if self._http.is_closed:
            raise LorewellError("This client is closed.")
        connect = min(_CONNECT_SECONDS, self._timeout)
        timeout = httpx2.Timeout(None if no_timeout else self._timeout, connect=connect)
        method = "GET" if body is None else "POST"
        headers = {**(headers or {}), **trace_headers()}
        try:
            with self._http.stream(
                method, server + path, content=body, headers=headers, timeout=timeout
            ) as response:
                if response.status_code != 200:
                    raise _error_of(server, response)
                yield response
        except httpx2.RequestError as error:
            raise TransientError(
                f"The server at {server} does not answer ({type(error).__name__}). Check that "
                "`lorewell serve` is running there."
            ) from None


def lines_of(response: httpx2.Response) -> Iterator[bytes]:
    """Splits at line feeds only, because JSON text may hold Unicode's other line breaks."""
    pending: list[bytes] = []
    for chunk in response.iter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*pending, end, b"\n"])
            pending = []
        pending.append(rest)


def _error_of(server: str, response: httpx2.Response) -> LorewellError:
    try:
        return Fault.model_validate_json(response.read()).exception()
    except ValidationError:
        # It comes from a proxy, or from something else altogether.
        status = response.status_code
        kinds = {413: TooLargeError, 429: RateLimitError}
        kind = TransientError if status >= 500 or status == 408 else kinds.get(status)
        return (kind or LorewellError)(f"{server} answered {status}, and not as Lorewell does.")
