"""Owners for tests: on a thread, or as `lorewell serve`."""

import os
import socket
import threading
from contextlib import contextmanager

from lorewell import Lorewell
from lorewell.cli.stack import LOREWELL
from lorewell.infra.processes import Child
from lorewell.infra.store import server_address
from lorewell.server.serving import serving
from lorewell.settings import read_settings


@contextmanager
def served(well, join=None, **settings):
    """The address of a real server for a store that is open in this process."""
    chosen = well._settings.model_copy(update={"port": 0, **settings})
    if join:
        chosen = chosen.model_copy(update={"api_key": read_settings().api_key})
    with serving(well, chosen, join=join) as server:
        thread = threading.Thread(target=server.run_until_stopped)
        thread.start()
        try:
            yield server.url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def over_http(well, **settings):
    key = server_address.local_key(well._settings.home)
    with served(well, **settings) as url, Lorewell(url, api_key=key) as remote:
        yield remote


def as_owner(home):
    """Headers with the key of the server on that folder."""
    return {"Authorization": f"Bearer {server_address.local_key(home)}"}


def share_key(well, monkeypatch):
    """Makes an operator's key, which holds at every server of a cluster, for all clients to use."""
    key = well.create_key("admin", tenant=None)
    monkeypatch.setenv("LOREWELL_API_KEY", key.secret)
    return key


def bearer(key):
    return {"Authorization": f"Bearer {key.secret}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class OwnerProcess(Child):
    """It keeps its port, so `start` after `kill` is a restart."""

    def __init__(self, home, *options, command=LOREWELL, **variables):
        self.home, port = home, free_port()
        self.url = f"http://127.0.0.1:{port}"
        variables = os.environ | {"LOREWELL_HOME": str(home), **variables}
        whole = [*command, "serve", "--port", str(port), *options]
        super().__init__(home.name, whole, variables, home.parent / "logs")

    def start(self):
        server_address.remove(self.home)
        super().start()
        self.wait_until(lambda: server_address.read(self.home))
