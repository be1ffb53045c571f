"""File helpers: fsync, private folders, removing a database, and clear errors for a full disk."""

import errno
import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lorewell.schemas.errors import DiskFullError, LorewellError

log = logging.getLogger("lorewell")

_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


def flush(path: Path) -> None:
    """Syncs a file or a folder. Not for an open database: closing it would drop DuckDB's lock."""
    if path.is_dir() and os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_private(folder: Path, own: Sequence[str] = ()) -> None:
    """Makes a folder that other accounts cannot enter, or closes an existing one to them.

    One that holds anything but the patterns in `own` may serve others too, so it is left as it is.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "nt" or not (mode := folder.stat().st_mode) & 0o007:
        return
    if all(any(map(path.match, own)) for path in folder.iterdir()):
        with suppress(PermissionError):
            folder.chmod(mode & ~0o077)
            return
    log.warning("Every account on this machine can read %s. Close it with `chmod 700`.", folder)


def wal_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def size_of(path: Path) -> int:
    """0 if there is no such file."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def sha256_of(path: Path) -> str:
    """Not for an open database, as with `flush`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_database(path: Path) -> None:
    wal_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def failure(name: object, error: Exception) -> LorewellError:
    for cause in _NO_ROOM:
        if cause in str(error):
            return DiskFullError(
                f"The disk is full: cannot write {name} ({cause}). What was acknowledged is safe. "
                "Make room, then try again."
            )
    return LorewellError(f"Cannot use {name}: {error}")


@contextmanager
def reporting(name: object) -> Iterator[None]:
    """Raises an OSError as the `failure` of this file or folder."""
    try:
        yield
    except OSError as error:
        raise failure(name, error) from None
