"""Running an owner: its socket, its signpost and a clean stop."""

import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from lorewell.client import Lorewell
from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.connection import address, is_loopback
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.infra.store import server_address
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.server.app import build_app
from lorewell.server.state import ServerState
from lorewell.settings import Settings, reveal

_STOP_SECONDS = 20
# A recall gives up the interpreter lock many times, and would wait 5 ms for it each time.
_SWITCH_SECONDS = 0.0001


class Server(uvicorn.Server):
    def __init__(self, owner: ServerState, listener: socket.socket, url: str) -> None:
        config = uvicorn.Config(
            build_app(owner),
            # Metrics count the requests. A log of them would only hold what callers put in URLs.
            access_log=False,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            ws="none",
            # Longer than a client's, or it would now and then send on a connection as that closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_STOP_SECONDS,
            ssl_certfile=owner.settings.tls_certfile,
            ssl_keyfile=owner.settings.tls_keyfile,
        )
        try:
            config.load()
        except OSError:
            raise InvalidInputError(
                "LOREWELL_TLS_CERTFILE and LOREWELL_TLS_KEYFILE must be a PEM certificate and key."
            ) from None
        super().__init__(config)
        self.owner, self.url = owner, url
        self._listener = listener

    def run_until_stopped(self) -> None:
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.owner.services.stopping.set()
        try:
            await super().shutdown(sockets)
        finally:
            self.owner.services.stopping.clear()


def serve(settings: Settings, *, join: str | None, announce: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `announce` hears the address once it takes requests."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    # The folder is named, so LOREWELL_URL does not turn this into a client.
    with Lorewell(settings.home) as well, serving(well, settings, join=join) as server:
        well._services.encoders.configured()
        announce(server.url)
        server.run_until_stopped()


@contextmanager
def serving(
    well: Lorewell, settings: Settings, *, join: str | None = None, needs_key: bool = False
) -> Iterator[Server]:
    """A server that is ready to run, on a store that is open at `settings.home`.

    With `needs_key`, even a store that has never had a key serves only the one in its folder.
    """
    home = settings.home.expanduser()
    on_loopback = is_loopback(settings.host)
    local_key = server_address.local_key(home)
    owner = ServerState(
        well, settings, local_key=local_key, may_be_keyless=on_loopback and not needs_key
    )
    if join:
        _join(owner, address(join))
    if not (on_loopback or owner.api_keys.has_had_keys()):
        raise InvalidInputError(
            f"With no API keys the owner listens on loopback only, not on {settings.host}. "
            "Make one first: lorewell keys create --role admin --all-tenants"
        )
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings.host, settings.port))
        server = Server(owner, listener, _url(listener, tls=bool(settings.tls_certfile)))
        server_address.put_up(home, server.url)
        stack.callback(server_address.take_down, home)
        owner.jobs.start()
        stack.callback(owner.jobs.stop)
        yield server


def _join(owner: ServerState, other: str) -> None:
    """Only a new store joins, so that the option can stay in a service's command line."""
    if owner.store.shards.holdings.shard_map.placements:
        return
    if owner.store.has_users():
        raise InvalidInputError("Only an empty store can join. Set LOREWELL_HOME to a new folder.")
    settings = owner.settings
    with closing(Cluster(other, reveal(settings.api_key), settings.timeout)) as owners:
        owner.store.join(owners.ask(other, PEER_OPERATIONS["cluster_metadata"], {}), other)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise LorewellError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    # Connections inherit it. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket, *, tls: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
