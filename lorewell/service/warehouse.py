"""The feed of changes, and the rows of the exported tables."""

from collections.abc import Iterator

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.warehouse.feed import MAX_PAGE_ITEMS, PAGE_ITEMS, FeedPage
from lorewell.service.base import Base, clock
from lorewell.tasks.warehouse.feed import changes
from lorewell.tasks.warehouse.tables import table_lines


class Warehouse(Base):
    def changes(
        self, after: str | None = None, *, limit: int = PAGE_ITEMS, tenant: str | None = None
    ) -> FeedPage:
        """What has happened to memories since a page's `cursor`, or with none since the start.

        With no `tenant`, it covers every tenant that the caller may read.
        """
        check_limit(limit)
        return changes(self._services.store, after, self._tenant_or_all(tenant), limit)

    def table_lines(
        self, *, shard: int | None = None, tenant: str | None = None
    ) -> Iterator[bytes]:
        """The rows that `export_tables` writes, of one shard or of all, as JSON Lines."""
        shards = self._services.store.shards
        if shard is not None:
            check_shard(shard, shards.holdings.shard_map.shards)
        wanted = shards.held() if shard is None else [shards.get(shard)]
        return table_lines(self._services, wanted, self._tenant_or_all(tenant), clock())

    def _tenant_or_all(self, tenant: str | None) -> str | None:
        return None if tenant is None else self._tenant(tenant)


def check_limit(limit: int) -> None:
    if not (isinstance(limit, int) and 1 <= limit <= MAX_PAGE_ITEMS):
        raise InvalidInputError(f"limit is 1 to {MAX_PAGE_ITEMS:,} items.")


def check_shard(shard: int, shards: list[int]) -> None:
    if shard not in shards:
        raise InvalidInputError(f"The shards are 0 to {shards[-1]}.")
