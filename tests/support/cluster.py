"""A cluster of two servers, and the users and events that its tests share."""

from contextlib import ExitStack

import pytest

from lorewell import Lorewell
from lorewell.http.backend.shard_moves import move_shard
from lorewell.schemas.events.event import Scope

from support.disk import uncompressed  # noqa: F401
from support.servers import served, share_key
from support.talk import BagEncoder, at, said

USERS = [f"u{number}" for number in range(8)]
EVENTS = [
    said(when, text, user_id=user)
    for when, text in [("2025-01-10", "I live in Porto."), ("2025-09-01", "I've moved to Ghent.")]
    for user in USERS
]
NIGHT = at("2026-01-01")


def open_well(home):
    return Lorewell(home, shards=2, encoder=BagEncoder())


class Pair:
    """Two servers. The second has joined, and holds nothing yet."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.running, self.urls = folder, {}, {}
        with open_well(folder / "a") as first:
            self.key = share_key(first, monkeypatch)
        self.start("a")
        self.start("b")
        self.well = Lorewell(self.urls["a"])

    def start(self, name):
        stack = self.running[name] = ExitStack()
        port = int(self.urls.get(name, ":0").rpartition(":")[2])
        store = stack.enter_context(open_well(self.folder / name))
        join = self.urls["a"] if name == "b" else None
        self.urls[name] = stack.enter_context(served(store, join, port=port))

    def restart(self):
        for name in "ab":
            self.running[name].close()
            self.start(name)

    def move(self, shard, to):
        with Lorewell(",".join(self.urls.values())) as operator:
            move_shard(operator.cluster, shard, self.urls[to])

    def files(self):
        return [sorted(p.name for p in (self.folder / n).glob("shard-*[bg]")) for n in "ab"]

    def user_in(self, shard):
        return next(
            u for u in USERS if self.well.cluster.shard_map.shard_of(Scope(user_id=u)) == shard
        )


@pytest.fixture
def pair(tmp_path, monkeypatch, uncompressed):  # noqa: F811
    both = Pair(tmp_path, monkeypatch)
    both.well.ingest(EVENTS[:8])
    yield both
    both.well.close()
    for stack in both.running.values():
        stack.close()
