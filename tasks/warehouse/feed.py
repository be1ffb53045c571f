"""Pages through the feeds of the shards that this server holds."""

from lorewell.infra.store import Store
from lorewell.infra.store.feed import Feed
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.warehouse.feed import FeedCursor, FeedItem, FeedPage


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
            feed = Feed(store.shards.get(number))
            found, mark = feed.read(cursor.marks.get(number), tenant, limit - len(items))
            cursor = cursor.at(number, mark)
            items += found
            if len(items) == limit:
                break
    return FeedPage(items=tuple(items), cursor=cursor.encode())
