"""Which shard holds a user, and which owner holds that shard."""

from typing import Self

from lorewell.schemas.api.access import ApiKey, Grant, Rights
from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.ranker import Lineage

BUCKETS = 256


def bucket_of(scope_key: str) -> int:
    return int(scope_key, 16) % BUCKETS


class Placement(Frozen):
    owner: str
    """Its address."""
    moves: int = 0
    """Of two reports on one shard, the one with more moves is the later."""


class ShardMap(Frozen):
    shard_of_bucket: tuple[int, ...]
    placements: dict[int, Placement] = {}  # noqa: RUF012
    """By shard. Empty until the first move, while one owner holds them all."""

    @property
    def shards(self) -> list[int]:
        return sorted(set(self.shard_of_bucket))

    def shard_of(self, scope: Scope) -> int:
        return self.shard_of_bucket[bucket_of(scope.key)]

    def updated(self, placements: dict[int, Placement]) -> Self:
        later = {
            shard: placement
            for shard, placement in placements.items()
            if shard not in self.placements or placement.moves > self.placements[shard].moves
        }
        return self.model_copy(update={"placements": self.placements | later})


class Holdings(Frozen):
    """One owner's view. About others it may be out of date; about itself it never is."""

    deployment: str
    """The same at all owners that share one set of shards."""
    shard_map: ShardMap
    held: frozenset[int]
    leaving: frozenset[int] = frozenset()
    """Given up, but kept on disk until their next owner has them."""


class Directory(Frozen):
    """What a client needs to route its calls."""

    rights: Rights
    holdings: Holdings


class ClusterMetadata(Frozen):
    """What every owner keeps a copy of."""

    deployment: str
    shard_map: ShardMap
    keys: tuple[ApiKey, ...]
    grants: tuple[Grant, ...]
    rankers: dict[str, Lineage]
    procedures: dict[str, tuple[Procedure, ...]]
    tombstones: tuple[Tombstone, ...]


class ShardFile(Frozen):
    size: int
    sha256: str
