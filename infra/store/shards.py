"""The shards that this server holds, and moving one to another server.

A shard is released durably before its file is read, so no crash leaves it on two servers.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lorewell.infra.store import disk
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.folder import CONTROL, RECOVERY, note_deployment, shard_files
from lorewell.infra.store.shard import Shard
from lorewell.schemas.api.sharding import (
    BUCKETS,
    Holdings,
    Placement,
    ShardFile,
    ShardMap,
    bucket_of,
)
from lorewell.schemas.errors import (
    InvalidInputError,
    LorewellError,
    TransientError,
    WrongOwnerError,
)

_QUIET_SECONDS = 30
_SIGNS_OF_USE = ("accounts", "tombstones", "dead_letters")


class Shards:
    def __init__(self, home: Path, control: Database, count: int, memory_mb: int) -> None:
        """`count` is for a new store. After that the stored map decides."""
        self._home, self._control, self._memory_mb = home, control, memory_mb
        self._changing = threading.Condition()
        self._staying = 0
        self._open: dict[int, Shard] = {}
        stored = control.run("SELECT body FROM holdings")
        self.holdings = Holdings.model_validate_json(stored[0][0]) if stored else all_of(count)
        if stored:
            check_map(home, self.holdings)
        else:
            _clear_unfinished(home)
        try:
            for number in sorted(self.holdings.held):
                if stored and not (path := self._path(number)).exists():
                    raise LorewellError(f"{path} is missing. Restore it from a backup.")
                self._open[number] = self._connect(number)
            if not stored:
                self._save()
            note_deployment(home, self.holdings.deployment)
            self._sweep()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for database in self._open.values():
            database.close()

    def held(self) -> list[Shard]:
        return list(self._open.values())

    def everywhere(
        self, query: str, *parameters: object, shard: int | None = None
    ) -> list[tuple[Any, ...]]:
        """Runs a query on every shard held here, or only on `shard`, and returns all rows."""
        databases = self.held() if shard is None else [self.get(shard)]
        return [row for database in databases for row in database.run(query, *parameters)]

    def number_of(self, key: str) -> int:
        return self.holdings.shard_map.shard_of_bucket[bucket_of(key)]

    def of(self, key: str) -> Shard:
        """The shard that holds the scope with this key."""
        return self.get(self.number_of(key))

    def get(self, number: int) -> Shard:
        if database := self._open.get(number):
            return database
        raise _elsewhere(number)

    @contextmanager
    def staying(self) -> Iterator[Holdings]:
        """Keeps shards from being moved in or out until the block ends."""
        with self._changing:
            self._staying += 1
        try:
            yield self.holdings
        finally:
            with self._changing:
                self._staying -= 1
                self._changing.notify_all()

    def start_over(self, deployment: str, shard_map: ShardMap) -> None:
        """Makes an empty store a member of another deployment, with no shards yet."""
        with self._quiet():
            self._save(deployment=deployment, shard_map=shard_map, held=frozenset())
            note_deployment(self._home, deployment)
            self.close()
            self._open = {}
            self._sweep()

    def learn(self, placements: dict[int, Placement]) -> None:
        with self._changing:
            others = {n: each for n, each in placements.items() if n not in self.holdings.held}
            self._save(shard_map=self.holdings.shard_map.updated(others))

    def release(self, number: int, here: str, to: str) -> ShardFile:
        """Stops serving a shard. It is safe to repeat until the shard is dropped."""
        with self._quiet():
            was = self.holdings
            if number not in was.held | was.leaving:
                raise _elsewhere(number)
            shard_map = was.shard_map.updated(dict.fromkeys(was.held, Placement(owner=here)))
            moved = Placement(owner=to, moves=shard_map.placements[number].moves + 1)
            self._save(
                shard_map=shard_map.updated({number: moved}),
                held=was.held - {number},
                leaving=was.leaving | {number},
            )
            # After a crash it is opened once more, to merge its write-ahead log into the file.
            database = self._open.get(number) or self._connect(number)
            self._open = {n: each for n, each in self._open.items() if n != number}
            database.close(because=_elsewhere(number))
        if disk.wal_of(self._path(number)).exists():
            raise TransientError(f"{database.name} could not be completed. Is the disk full?")
        return _describe(self._path(number))

    def read(self, number: int, offset: int, size: int) -> bytes:
        self._require_leaving(number)
        with self._path(number).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def drop(self, number: int) -> None:
        with self._changing:
            self._require_leaving(number)
            self._save(leaving=self.holdings.leaving - {number})
            disk.remove_database(self._path(number))

    def write(self, number: int, offset: int, chunk: bytes) -> None:
        path = self._arriving(number)
        with disk.reporting(path.name), path.open("ab" if offset else "wb") as file:
            file.write(chunk)

    def adopt(self, number: int, sent: ShardFile, shard_map: ShardMap) -> None:
        arrived = self._arriving(number)
        if not arrived.exists() or _describe(arrived) != sent:
            raise TransientError(f"Shard {number} did not arrive whole. Run the move again.")
        disk.flush(arrived)
        with self._quiet():
            was = self.holdings
            if number in was.held:
                raise InvalidInputError(f"This server holds shard {number} already.")
            disk.remove_database(self._path(number))
            arrived.replace(self._path(number))
            disk.flush(self._home)
            database = self._connect(number)
            try:
                self._save(
                    shard_map=was.shard_map.updated(shard_map.placements),
                    held=was.held | {number},
                    leaving=was.leaving - {number},
                )
            except BaseException:
                database.close()
                raise
            self._open = self._open | {number: database}

    @contextmanager
    def _quiet(self) -> Iterator[None]:
        with self._changing:
            if not self._changing.wait_for(lambda: not self._staying, _QUIET_SECONDS):
                raise TransientError("A run over the whole store is under way. Move it after that.")
            yield

    def _require_leaving(self, number: int) -> None:
        if number not in self.holdings.leaving:
            raise InvalidInputError(f"Shard {number} is not on its way from this server.")

    def _save(self, **changes: object) -> None:
        holdings = self.holdings.model_copy(update=changes)
        with self._control.transaction() as session:
            session.run("DELETE FROM holdings")
            session.run("INSERT INTO holdings VALUES (?)", holdings.model_dump_json())
        self.holdings = holdings

    def _sweep(self) -> None:
        """Removes the files left by a move that crashed, which no erasure would reach."""
        kept = self.holdings.held | self.holdings.leaving
        for number in range(BUCKETS) if self.holdings.shard_map.placements else ():
            self._arriving(number).unlink(missing_ok=True)
            if number not in kept:
                disk.remove_database(self._path(number))

    def _connect(self, number: int) -> Shard:
        share = self._memory_mb // len(self.holdings.held | {number})
        return Shard(self._path(number), number, share)

    def _path(self, number: int) -> Path:
        return self._home / f"shard-{number:03}.duckdb"

    def _arriving(self, number: int) -> Path:
        return self._home / f"shard-{number:03}.arriving"


def all_of(count: int, deployment: str | None = None) -> Holdings:
    shard_map = ShardMap(shard_of_bucket=tuple(bucket % count for bucket in range(BUCKETS)))
    deployment = deployment or uuid.uuid4().hex
    return Holdings(deployment=deployment, shard_map=shard_map, held=frozenset(range(count)))


def check_map(home: Path, holdings: Holdings) -> None:
    """Refuses a map that would hide a shard's users. A cluster's move may leave a file behind."""
    if not holdings.shard_map.placements and shard_files(home).keys() - holdings.held:
        raise _unmapped(home)


def _clear_unfinished(home: Path) -> None:
    """A new store saves its map last. Shards that hold anything have lost their map instead."""
    files = shard_files(home).values()
    for path in files:
        with closing(Database(path, migrations("shard"))) as shard:
            if any(shard.run(f"FROM {table} LIMIT 1") for table in _SIGNS_OF_USE):
                raise _unmapped(home)
    for path in files:
        disk.remove_database(path)


def _unmapped(home: Path) -> LorewellError:
    return LorewellError(f"{home / CONTROL} does not list the shards beside it. {RECOVERY}")


def _describe(path: Path) -> ShardFile:
    return ShardFile(sha256=disk.sha256_of(path), size=path.stat().st_size)


def _elsewhere(number: int) -> WrongOwnerError:
    return WrongOwnerError(
        f"Shard {number} is with another server, or on its way there. See `lorewell shards list`."
    )
