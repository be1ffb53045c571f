"""Writes and restores backups: folders with a copy of each database, and a manifest."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import duckdb
from pydantic import TypeAdapter, ValidationError

from lorewell.infra.store import disk, tombstone_table
from lorewell.infra.store.control.api_keys import ApiKeyStore
from lorewell.infra.store.control.readings import REPAIRED, Readings
from lorewell.infra.store.control.schemas import Schemas
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.folder import (
    CONTROL,
    MANIFEST,
    STAGING,
    adopt_staged,
    lock_folder,
    settle,
    shard_files,
)
from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.api.sharding import Holdings
from lorewell.schemas.errors import (
    DiskFullError,
    InvalidInputError,
    LorewellError,
    NewerFormatError,
    TransientError,
)
from lorewell.schemas.lifecycle.records import Backup, Tombstone
from lorewell.schemas.memory.fact_types import Schema
from lorewell.schemas.training.datasets import TrainedModel

_MODELS = "models.json"
_MODEL_LIST = TypeAdapter(list[TrainedModel])
# DuckDB's message may quote damaged bytes, which Python then cannot decode.
_UNREADABLE = LorewellError, duckdb.Error, ValueError


@dataclass
class Staged:
    """A copy of a backup that will replace a store, and what to carry over from that store."""

    home: Path
    backup: Backup
    models: list[TrainedModel] = field(default_factory=list)
    tombstones: set[Tombstone] = field(default_factory=set)
    keys: list[ApiKey] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    schemas: Sequence[Schema] = ()
    holdings: Holdings | None = None
    """The replaced store's. None if its control database cannot be read."""
    was_repaired: bool = False
    unreadable: list[str] = field(default_factory=list)


def write(
    databases: Sequence[Database], models: Sequence[TrainedModel], folder: Path, now: datetime
) -> Backup:
    with disk.reporting(folder):
        if any(folder.glob("*")):
            raise InvalidInputError(f"{folder} is not empty. A backup needs a folder of its own.")
        disk.make_private(folder)
        try:
            for database in databases:
                database.copy_to(folder / database.name)
            if models:
                (folder / _MODELS).write_bytes(_MODEL_LIST.dump_json(list(models)))
                disk.flush(folder / _MODELS)
            written = sorted(folder.iterdir())
            backup = Backup(
                made_at=now,
                files={path.name: path.stat().st_size for path in written},
                sha256={path.name: disk.sha256_of(path) for path in written},
            )
            (folder / MANIFEST).write_text(backup.model_dump_json(indent=2), "utf-8")
            disk.flush(folder / MANIFEST)
            disk.flush(folder)
        except BaseException:
            for name in (MANIFEST, _MODELS, *(database.name for database in databases)):
                disk.remove_database(folder / name)
            raise
    return backup


@contextmanager
def restoring(folder: Path, home: Path) -> Iterator[Staged]:
    """Stages a backup. It replaces the store at `home` only if the block raises nothing."""
    if folder.resolve() == home.resolve():
        raise InvalidInputError("A backup cannot be restored onto itself. Set LOREWELL_HOME.")
    staged = Staged(home / STAGING, _manifest(folder))
    lock = lock_folder(home)
    try:
        _salvage(home, staged)
        staged.home.mkdir(mode=0o700)
        for name in (*staged.backup.files, MANIFEST):
            shutil.copyfile(folder / name, staged.home / name)
            disk.flush(staged.home / name)
        for name in staged.backup.files:
            _verify(staged.home / name, staged.backup)
        if _MODELS in staged.backup.files:
            staged.models = _MODEL_LIST.validate_json((staged.home / _MODELS).read_bytes())
        yield staged
        if any(staged.home.glob("*.wal")):
            raise LorewellError("The restored files could not be completed. Is the disk full?")
        adopt_staged(home)
    except OSError as error:
        raise disk.failure(home, error) from None
    finally:
        try:
            settle(home)
        finally:
            lock.release()


def _manifest(folder: Path) -> Backup:
    try:
        backup = Backup.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        raise InvalidInputError(
            f"{folder} is not a finished Lorewell backup: {MANIFEST} is missing or damaged."
        ) from None
    found = {path.name: path.stat().st_size for path in folder.glob("*") if path.is_file()}
    for name in (CONTROL, *backup.files):
        if name not in backup.files or found.get(name) != backup.files[name]:
            raise InvalidInputError(f"The backup's {name} is missing or has changed.")
    return backup


def _verify(path: Path, backup: Backup) -> None:
    # The backups of earlier releases have no sums, and DuckDB checks only the blocks that it reads.
    expected = backup.sha256.get(path.name)
    if not (disk.sha256_of(path) == expected if expected else _reads_whole(path)):
        raise InvalidInputError(f"The backup's {path.name} is damaged. Restore another backup.")


def _reads_whole(path: Path) -> bool:
    try:
        with closing(_open(path)) as database:
            database.rewrite()
    except (NewerFormatError, TransientError):
        raise
    except _UNREADABLE:
        return False
    return True


def _open(path: Path) -> Database:
    return Database(path, migrations("control" if path.name == CONTROL else "shard"))


def _salvage(home: Path, staged: Staged) -> None:
    """Reads the tombstones, keys and grants from whichever of the old store's files still open.

    Each tombstone is stored in two files, because a damaged file is the usual reason to restore.
    """
    if shard_files(home) and not (home / CONTROL).exists():
        staged.unreadable.append(CONTROL)
    for path in sorted(home.glob("*.duckdb")):
        try:
            with closing(_open(path)) as database:
                staged.tombstones.update(tombstone_table.read(database))
                if path.name == CONTROL:
                    _salvage_access(database, staged)
        except (NewerFormatError, DiskFullError):
            raise
        except _UNREADABLE:
            staged.unreadable.append(path.name)


def _salvage_access(control: Database, staged: Staged) -> None:
    api_keys = ApiKeyStore(control)
    staged.keys = api_keys.keys()
    staged.grants = api_keys.grants()
    staged.was_repaired = bool(Readings(control).get(REPAIRED))
    staged.schemas = Schemas(control).all
    for (body,) in control.run("SELECT body FROM holdings"):
        staged.holdings = Holdings.model_validate_json(body)
