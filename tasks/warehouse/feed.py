"""Pages through the feeds of the shards that this server holds."""

from lorewell.infra.store import Store
from lorewell.infra.store.feed import Feed
from lorewell.infra.store.shard import Shard
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.warehouse.feed import FeedCursor, FeedItem, FeedPage, Mark
from lorewell.tasks.warehouse.metadata import metadata_adder


def changes(store: Store, after: str | None, tenant: str | None, limit: int) -> FeedPage:
    """The marks of other servers' shards are passed on as they are."""
    start = FeedCursor.start(tenant)
    cursor = start if after is None else FeedCursor.decode(after)
    if cursor.tenant != start.tenant:
        was = "all tenants" if cursor.tenant is None else "one tenant"
        raise InvalidInputError(
            f"after: this cursor has read {was}, and this call asks for other changes. Pass the "
            "tenant or the key that the cursor began with."
        )
    items: list[FeedItem] = []
    with store.shards.staying() as holdings:
        for number in cursor.in_turn(holdings.held):
            shard = store.shards.get(number)
            found, mark = read_feed(shard, cursor.marks.get(number), tenant, limit - len(items))
            cursor = cursor.at(number, mark)
            items += found
            if len(items) == limit:
                break
    return FeedPage(items=tuple(items), cursor=cursor.encode())


def read_feed(
    shard: Shard, mark: Mark | None, tenant: str | None, most: int
) -> tuple[list[FeedItem], Mark]:
    """As `Feed.read`, with each memory's metadata."""
    items, after = Feed(shard).read(mark, tenant, most)
    held = {
        at: (it.user_key, it.memory) for at, it in enumerate(items) if it.user_key and it.memory
    }
    with_metadata = metadata_adder(shard, held.values())
    for at, (key, memory) in held.items():
        items[at] = items[at].model_copy(update={"memory": with_metadata(key, memory)})
    return items, after
