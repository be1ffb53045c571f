"""One fixture for the three ways to reach a store: a folder, a server, and two servers."""

import pytest

from lorewell import Lorewell
from lorewell.http.backend.shard_moves import move_shard

from support.servers import over_http, served, share_key


@pytest.fixture(params=["folder", "cluster"])
def any_well(request, home, tmp_path, monkeypatch):
    """In the cluster, "ana" and "ben" are on different servers. "server" must be asked for."""
    with Lorewell(home, shards=2 if request.param == "cluster" else 1) as first:
        if request.param == "folder":
            yield first
        elif request.param == "server":
            with over_http(first) as remote:
                yield remote
        else:
            share_key(first, monkeypatch)
            with (
                served(first) as url,
                Lorewell(tmp_path / "second", shards=2) as second,
                served(second, url) as other,
                Lorewell(url) as remote,
            ):
                move_shard(remote.cluster, 1, other)
                yield remote
