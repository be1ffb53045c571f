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


@contextmanager
def served(well, join=None, **settings):
    """The address of a real server for a store that is open in this process."""
    chosen = well._settings.model_copy(update={"port": 0, **settings})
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
    with served(well, **settings) as url, Lorewell(url) as remote:
        yield remote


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
