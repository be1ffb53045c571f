"""Moving a shard to another server. If a move is interrupted, running it again finishes it."""

from typing import Any
from urllib.parse import urlsplit

from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.connection import address, is_loopback
from lorewell.http.internal import CHUNK_BYTES
from lorewell.http.operations import PEER_OPERATIONS
from lorewell.schemas.api.sharding import Holdings
from lorewell.schemas.errors import InvalidInputError, LorewellError


def survey(cluster: Cluster, *others: str) -> dict[str, Holdings]:
    """The shards that each server says it holds, by its address."""
    cluster.refresh()
    unasked, found = [*cluster.all(), *others], {}
    while unasked:
        if (server := unasked.pop(0)) not in found:
            found[server] = cluster.directory(server).holdings
            unasked += [each.owner for each in found[server].shard_map.placements.values()]
    return found


def move_shard(cluster: Cluster, shard: int, to: str) -> int:
    """Returns how many bytes were copied. Meanwhile calls for the shard's users wait, then fail."""

    def ask(server: str, name: str, **arguments: object) -> Any:
        return cluster.ask(server, PEER_OPERATIONS[name], arguments)

    to = address(to)
    # A server that has given up its last shard is in no map, but may still have that file.
    holdings = survey(cluster, to, *cluster.seeds_that_answer())
    source = _source(holdings, shard, to)
    size = 0
    if shard not in holdings[to].held:
        sent = ask(source, "release", shard=shard, here=source, to=to)
        for offset in range(0, size := sent.size, CHUNK_BYTES):
            chunk = ask(source, "read_shard", shard=shard, offset=offset)
            ask(to, "write_shard", shard=shard, offset=offset, chunk=chunk)
        ask(to, "adopt", shard=shard, sent=sent, cluster_metadata=ask(source, "cluster_metadata"))
    placements = cluster.directory(to).holdings.shard_map.placements
    for server in holdings:
        ask(server, "learn", placements=placements)
        now = cluster.directory(server).holdings
        if shard in now.leaving:
            ask(to, "adopt_models", models=ask(server, "trained_models"))
            if not now.held:  # A server with no shards receives no more erasures.
                ask(to, "park", letters=(letters := ask(server, "unattributed_letters")))
                ask(server, "forget_letters", ids=[letter.id for letter in letters])
            ask(server, "drop", shard=shard)
    cluster.refresh()
    return size


def _source(holdings: dict[str, Holdings], shard: int, to: str) -> str:
    if len({each.deployment for each in holdings.values()}) > 1:
        raise InvalidInputError(
            f"{to} serves another store. Start it on a new folder, with `lorewell serve --join`."
        )
    if shard not in holdings[to].shard_map.shards:
        raise InvalidInputError(f"The shards are 0 to {holdings[to].shard_map.shards[-1]}.")
    holders = [server for server, each in holdings.items() if shard in each.held]
    leavers = [server for server, each in holdings.items() if shard in each.leaving]
    # Of two files that were left behind, the one that left last has the later writes.
    leavers.sort(key=lambda server: -holdings[server].shard_map.placements[shard].moves)
    if not (holders or leavers):
        raise LorewellError(f"No server has shard {shard}. Add its last server to LOREWELL_URL.")
    source = [*holders, *leavers][0]
    if holders and leavers and to not in holders:
        raise InvalidInputError(f"Finish its last move first: move shard {shard} to {source}.")
    if is_loopback(urlsplit(source).hostname) != is_loopback(urlsplit(to).hostname):
        raise InvalidInputError(
            "The shard map hands these addresses to every client, and only one of them is "
            "loopback. Set LOREWELL_URL and --to to addresses that all machines can reach."
        )
    return source
