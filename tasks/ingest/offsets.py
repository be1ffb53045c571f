"""Records in the store how far a consumer has come, and tells it where to go on."""

from collections.abc import Sequence
from datetime import datetime

from lorewell.core.ingest.offsets import advanced
from lorewell.infra.store import Store
from lorewell.schemas.base import digest
from lorewell.schemas.events.offsets import ALL_TENANTS, Advance, PartitionView


def advance(
    store: Store,
    group: str,
    topic: str,
    views: Sequence[PartitionView],
    now: datetime,
    tenant: str = ALL_TENANTS,
) -> Advance:
    # Each tenant has offsets of its own, so that its key cannot move another's.
    reader = digest(tenant, group, topic)
    stored = store.offsets.of(reader)
    result = advanced(stored, views, restored=store.was_restored())
    # A partition has one consumer at a time, so no other call writes these rows meanwhile.
    own = {v.partition: result.offsets[v.partition] for v in views if v.reached is not None}
    if not own.items() <= stored.items():
        store.offsets.put(reader, own, result.lost, now)
    return result
