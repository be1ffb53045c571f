"""The shard map: which shard holds a user, and which server holds that shard."""

from typing import Self

from lorewell.schemas.api.access import ApiKey, Grant, Rights
from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Scope
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.ranker import Lineage

BUCKETS = 256


def bucket_of(scope_key: str) -> int:
    return int(scope_key, 16) % BUCKETS


class Placement(Frozen):
    owner: str
    """The address of the server that holds the shard."""
    moves: int = 0
    """How often the shard has moved. Of two placements, the one with more moves is newer."""


class ShardMap(Frozen):
    shard_of_bucket: tuple[int, ...]
    placements: dict[int, Placement] = {}  # noqa: RUF012
    """By shard. Empty until the first move, while one server holds them all."""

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
    """One server's view of the shards: exact for its own, possibly out of date for others'."""

    deployment: str
    """An id that is the same on all servers that share one set of shards."""
    shard_map: ShardMap
    held: frozenset[int]
    leaving: frozenset[int] = frozenset()
    """Shards that were released, but stay on disk until their next server has them."""


class Directory(Frozen):
    """What a client needs to route its calls."""

    rights: Rights
    holdings: Holdings


class ClusterMetadata(Frozen):
    """The shared settings and records that every server keeps a copy of."""

    deployment: str
    shard_map: ShardMap
    keys: tuple[ApiKey, ...]
    grants: tuple[Grant, ...]
    rankers: dict[str, Lineage]
    procedures: dict[str, tuple[Procedure, ...]]
    tombstones: tuple[Tombstone, ...]
    schemas: tuple[Schema, ...] = ()


class ShardFile(Frozen):
    size: int
    sha256: str
