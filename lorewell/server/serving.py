"""Starts and stops the server: opens its socket, records its address, and joins a cluster."""

import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from lorewell.client import Lorewell
from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.connection import address
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.infra.store import server_address
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.server.app import build_app
from lorewell.server.state import ServerState
from lorewell.settings import Settings, reveal

_STOP_SECONDS = 20
# A recall releases the GIL many times, and by default would wait 5 ms to get it back each time.
_SWITCH_SECONDS = 0.0001


class Server(uvicorn.Server):
    def __init__(self, state: ServerState, listener: socket.socket, url: str) -> None:
        config = uvicorn.Config(
            build_app(state),
            # Metrics count requests. An access log would add only the URLs, which callers control.
            access_log=False,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            ws="none",
            # Longer than a client's, so that no client sends on a connection as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_STOP_SECONDS,
            ssl_certfile=state.settings.tls_certfile,
            ssl_keyfile=state.settings.tls_keyfile,
        )
        try:
            config.load()
        except OSError:
            raise InvalidInputError(
                "LOREWELL_TLS_CERTFILE and LOREWELL_TLS_KEYFILE must be a PEM certificate and key."
            ) from None
        super().__init__(config)
        self.state, self.url = state, url
        self._listener = listener

    def run_until_stopped(self) -> None:
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.state.services.stopping.set()
        try:
            await super().shutdown(sockets)
        finally:
            self.state.services.stopping.clear()


def serve(settings: Settings, *, join: str | None, announce: Callable[[str], None]) -> None:
    """Serves until SIGINT or SIGTERM. Calls `announce` with the URL once it is listening."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    # The folder is passed explicitly, so that LOREWELL_URL does not turn this into a client.
    with Lorewell(settings.home) as well, serving(well, settings, join=join) as server:
        well._services.encoders.configured()
        announce(server.url)
        server.run_until_stopped()


@contextmanager
def serving(well: Lorewell, settings: Settings, *, join: str | None = None) -> Iterator[Server]:
    """A server that is ready to run, on a store that is open at `settings.home`."""
    home = settings.home.expanduser()
    state = ServerState(well, settings, local_key=server_address.local_key(home))
    if join:
        _join(state, address(join))
    with ExitStack() as stack:
        stack.callback(state.others.close)
        listener = stack.enter_context(_listen(settings.host, settings.port))
        server = Server(state, listener, _url(listener, tls=bool(settings.tls_certfile)))
        server_address.write(home, server.url)
        stack.callback(server_address.remove, home)
        state.jobs.start()
        stack.callback(state.jobs.stop)
        yield server


def _join(state: ServerState, other: str) -> None:
    """Joins the cluster at `other`, unless already in one: so `--join` can stay across restarts."""
    if state.store.shards.holdings.shard_map.placements:
        return
    if state.store.has_users():
        raise InvalidInputError("Only an empty store can join. Set LOREWELL_HOME to a new folder.")
    settings = state.settings
    with closing(Cluster(other, reveal(settings.api_key), settings.timeout)) as cluster:
        state.store.join(cluster.ask(other, PEER_OPERATIONS["cluster_metadata"], {}), other)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise LorewellError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    # Connections inherit this option. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket, *, tls: bool) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
