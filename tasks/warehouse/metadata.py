"""Gives the memories that leave the store their events' metadata, as `facts` and `get` do."""

from collections.abc import Callable, Iterable

from lorewell.core.memory.filtering import Filter
from lorewell.infra.store.labels import labels_by_user
from lorewell.infra.store.shard import Shard
from lorewell.schemas.memory.memories import Memory


def metadata_adder(
    shard: Shard, memories: Iterable[tuple[str, Memory]]
) -> Callable[[str, Memory], Memory]:
    """Reads the metadata of all these memories at once. Each comes with its user's key."""
    events = ((key, name) for key, memory in memories for name in memory.sources)
    labels = labels_by_user(shard, events)
    return lambda key, memory: Filter((), labels.get(key, {})).with_metadata(memory)
