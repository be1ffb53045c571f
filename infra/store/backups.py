"""Writes and restores backups: folders with a copy of each database, and a manifest."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import duckdb
from pydantic import ValidationError

from lorewell.infra.store import disk, tombstone_table
from lorewell.infra.store.control.api_keys import ApiKeyStore
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.folder import (
    CONTROL,
    MANIFEST,
    STAGING,
    adopt_staged,
    lock_folder,
    settle,
)
from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.api.sharding import Holdings
from lorewell.schemas.errors import (
    DiskFullError,
    InvalidInputError,
    LorewellError,
    NewerFormatError,
)
from lorewell.schemas.lifecycle.records import Backup, Tombstone


@dataclass
class Staged:
    """A copy of a backup that will replace a store, and what to carry over from that store."""

    home: Path
    backup: Backup
    tombstones: set[Tombstone] = field(default_factory=set)
    keys: list[ApiKey] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    deployment: str | None = None
    """The replaced store's deployment id. None if its control database cannot be read."""
    unreadable: list[str] = field(default_factory=list)


def write(databases: Sequence[Database], folder: Path, now: datetime) -> Backup:
    with disk.reporting(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InvalidInputError(f"{folder} is not empty. A backup needs a folder of its own.")
        try:
            for database in databases:
                database.copy_to(folder / database.name)
            sizes = {each.name: (folder / each.name).stat().st_size for each in databases}
            backup = Backup(made_at=now, files=sizes)
            (folder / MANIFEST).write_text(backup.model_dump_json(indent=2), "utf-8")
            disk.flush(folder / MANIFEST)
            disk.flush(folder)
        except BaseException:
            for name in (MANIFEST, *(database.name for database in databases)):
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
        raise InvalidInputError(f"{folder} is not a finished Lorewell backup.") from None
    found = {path.name: path.stat().st_size for path in folder.glob("*.duckdb")}
    for name in (CONTROL, *backup.files):
        if name not in backup.files or found.get(name) != backup.files[name]:
            raise InvalidInputError(f"The backup's {name} is missing or has changed.")
    return backup


def _salvage(home: Path, staged: Staged) -> None:
    """Reads the tombstones, keys and grants from whichever of the old store's files still open.

    Each tombstone is stored in two files, because a damaged file is the usual reason to restore.
    """
    for path in sorted(home.glob("*.duckdb")):
        scripts = migrations("control" if path.name == CONTROL else "shard")
        try:
            with closing(Database(path, scripts)) as database:
                staged.tombstones.update(tombstone_table.read(database))
                if path.name == CONTROL:
                    _salvage_access(database, staged)
        except (NewerFormatError, DiskFullError):
            raise
        except (LorewellError, duckdb.Error):
            staged.unreadable.append(path.name)


def _salvage_access(control: Database, staged: Staged) -> None:
    api_keys = ApiKeyStore(control)
    staged.keys = api_keys.keys()
    staged.grants = api_keys.grants()
    for (body,) in control.run("SELECT body FROM holdings"):
        staged.deployment = Holdings.model_validate_json(body).deployment
