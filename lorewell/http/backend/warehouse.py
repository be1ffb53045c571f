"""The feed and the tables of a store that several servers may hold."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from lorewell.http.backend.cluster import Cluster
from lorewell.http.backend.connection import lines_of
from lorewell.http.operations import OPERATIONS
from lorewell.schemas.warehouse.feed import FeedCursor, FeedItem, FeedPage
from lorewell.service.warehouse import check_limit, check_shard


def changes(cluster: Cluster, after: str | None, limit: int, tenant: str | None) -> FeedPage:
    """Hands the cursor from server to server. Each moves the marks of its own shards."""
    check_limit(limit)
    start = FeedCursor.start(tenant) if after is None else FeedCursor.decode(after)

    def attempt() -> FeedPage:
        items: list[FeedItem] = []
        cursor = after
        for server in dict.fromkeys(map(cluster.of_shard, start.in_turn(cluster.shard_map.shards))):
            arguments = {"after": cursor, "limit": limit - len(items), "tenant": tenant}
            page: FeedPage = cluster.ask(server, OPERATIONS["changes"], arguments)
            items += page.items
            cursor = page.cursor
            if len(items) == limit:
                break
        return page.model_copy(update={"items": tuple(items)})

    return cluster.rerouting(attempt)


def table_lines(cluster: Cluster, shard: int | None, tenant: str | None) -> Iterator[bytes]:
    """One call for each shard, so that a move meanwhile neither loses nor doubles one."""

    def begin(stack: ExitStack, number: int) -> Iterator[bytes]:
        arguments = {"shard": number, "tenant": tenant}
        opened = cluster.open(cluster.of_shard(number), OPERATIONS["table_lines"], arguments)
        return lines_of(stack.enter_context(opened))

    if shard is not None:
        check_shard(shard, cluster.shard_map.shards)
    for number in cluster.shard_map.shards if shard is None else [shard]:
        with ExitStack() as stack:
            yield from cluster.rerouting(partial(begin, stack, number))
