"""Makes a new control database for a store that has lost its own and kept all its shards."""

from contextlib import closing
from pathlib import Path

from lorewell.infra.store import disk, tombstone_table
from lorewell.infra.store.control.readings import REPAIRED, Readings
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.folder import CONTROL, lock_folder, noted_deployment, shard_files
from lorewell.infra.store.shards import all_of
from lorewell.schemas.api.sharding import ShardMap, bucket_of
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.lifecycle.records import Tombstone


def rebuild_control(home: Path, count: int) -> None:
    """The caller states the shards' `count`: part of a cluster can look like a smaller store."""
    lock = lock_folder(home)
    try:
        if (home / CONTROL).exists():
            raise InvalidInputError(
                f"{home / CONTROL} is still there. If it is damaged, move it out of the folder."
            )
        files = shard_files(home)
        if sorted(files) != list(range(count)):
            raise InvalidInputError(
                f"{home} has {len(files)} shard files, which are not all those of a store of "
                f"{count}. Check --shards, or use `lorewell restore`."
            )
        holdings = all_of(count, noted_deployment(home))
        tombstones = [
            tombstone
            for number, path in files.items()
            for tombstone in _tombstones_of(path, number, holdings.shard_map)
        ]
        disk.remove_database(unfinished := home / f"{CONTROL}.new")
        with closing(Database(unfinished, migrations("control"))) as control:
            with control.transaction() as session:
                session.run("INSERT INTO holdings VALUES (?)", holdings.model_dump_json())
                tombstone_table.write(session, tombstones)
            Readings(control).put(REPAIRED, 1)
            control.run("CHECKPOINT")
        disk.remove_database(home / CONTROL)  # The lost file's log must not be replayed.
        unfinished.replace(home / CONTROL)
        disk.flush(home)
    finally:
        lock.release()


def _tombstones_of(path: Path, number: int, shard_map: ShardMap) -> list[Tombstone]:
    """Also checks that the map leads to this shard for each of its users."""
    with closing(Database(path, migrations("shard"))) as shard:
        keys = shard.run("SELECT scope FROM accounts")
        if any(shard_map.shard_of_bucket[bucket_of(key)] != number for (key,) in keys):
            raise InvalidInputError(
                f"{path} has users who belong elsewhere in a store of {len(shard_map.shards)} "
                "shards. Check --shards, or use `lorewell restore`."
            )
        return tombstone_table.read(shard)
