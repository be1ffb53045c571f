"""Inspects a store's folder for `lorewell doctor`, without migrating it or writing to it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import duckdb

from lorewell.infra.store.database import Cursor, migrations
from lorewell.infra.store.folder import CONTROL, require_control
from lorewell.infra.store.shards import check_map
from lorewell.schemas.api.doctor import Contents
from lorewell.schemas.api.sharding import Holdings
from lorewell.schemas.errors import DiskFullError, LorewellError, NewerFormatError, StoreInUseError
from lorewell.schemas.memory.storage import EncoderStamp
from lorewell.schemas.totals import total

LEAST_FREE_BYTES = 100_000_000

_RESTORE = "Restore the store from a backup, with `lorewell restore`."
_COUNT_DEAD_LETTERS = "SELECT count(*) FROM dead_letters"


def inspect(home: Path) -> Contents | None:
    """A store's contents, or None if there is no store yet.

    Raises the errors that opening the store would raise, including StoreInUseError.
    """
    _check_room(home)
    require_control(home)
    if not (home / CONTROL).exists():
        return None
    with _read_only(home / CONTROL, "control") as control:
        [(unattributed,)] = control.run(_COUNT_DEAD_LETTERS)
        stored = control.run("SELECT body FROM holdings")
    held: frozenset[int] = frozenset()
    if stored:
        check_map(home, holdings := Holdings.model_validate_json(stored[0][0]))
        held = holdings.held
    shards = (_contents(home / f"shard-{number:03}.duckdb") for number in sorted(held))
    return total([Contents(dead_letters=unattributed), *shards])


def _check_room(home: Path) -> None:
    nearest = next(path for path in (home, *home.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        raise LorewellError(
            f"{nearest} is not a folder that you can write to. Change its permissions, or set"
            " LOREWELL_HOME to another."
        )
    if (free := shutil.disk_usage(nearest).free) < LEAST_FREE_BYTES:
        raise DiskFullError(f"The disk of {home} has {free // 10**6} MB free. Make room.")


def _contents(path: Path) -> Contents:
    with _read_only(path, "shard") as shard:
        [(users, events, dead_letters)] = shard.run(
            "SELECT (SELECT count(*) FROM accounts), (SELECT count(*) FROM events), "
            f"({_COUNT_DEAD_LETTERS})"
        )
        stamps = shard.run(
            "SELECT DISTINCT body->>'$.encoder' AS stamp FROM accounts WHERE stamp IS NOT NULL"
        )
    encoders = tuple(EncoderStamp.model_validate_json(stamp) for (stamp,) in stamps)
    return Contents(users=users, events=events, dead_letters=dead_letters, encoders=encoders)


@contextmanager
def _read_only(path: Path, role: Literal["control", "shard"]) -> Iterator[Cursor]:
    if not path.exists():
        raise LorewellError(f"{path} is missing. {_RESTORE}")
    if not os.access(path, os.R_OK | os.W_OK):
        raise LorewellError(f"You may not write to {path}. Change its permissions.")
    try:
        with duckdb.connect(path, True, {"autoinstall_known_extensions": False}) as connection:
            session = Cursor(connection)
            [(applied,)] = session.run("SELECT max(number) FROM migrations")
            if applied > len(migrations(role)):
                raise NewerFormatError(f"A later release wrote {path}. Upgrade Lorewell.")
            yield session
    except duckdb.Error as error:
        if "Could not set lock" in str(error) or "already open" in str(error):
            raise StoreInUseError(f"Another program has the store at {path.parent} open.") from None
        raise LorewellError(f"{path} is damaged ({type(error).__name__}). {_RESTORE}") from None
