"""The store's folder: its lock, and replacing all its files in a way that survives a crash."""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lorewell.infra.store import disk
from lorewell.infra.store.server_address import LOCK
from lorewell.schemas.errors import LorewellError, StoreInUseError
from lorewell.schemas.lifecycle.records import Backup

CONTROL = "control.duckdb"
DEPLOYMENT = "deployment.txt"
"""A copy of the deployment's id, under which Kafka keeps its erasures, for a repair."""
MANIFEST = "backup.json"
STAGING = "restoring"
RECOVERY = (
    "Restore a backup into this folder with `lorewell restore`, or keep what the shards hold "
    "with `lorewell repair`."
)
_READY = "restored"
_OWN = (
    "*.duckdb*",
    "owner.*",
    "revoked.txt",
    "data-docs",
    "datasets",
    "hooks",
    "logs",
    "prefect*",
    "deployment.*",
)


def lock_folder(home: Path) -> FileLock:
    # DuckDB's own lock is lost if anything else in this process opens and closes its file.
    lock = FileLock(home / LOCK, thread_local=False)
    try:
        disk.make_private(home, _OWN)
        lock.acquire(blocking=False)
        settle(home)
    except Timeout:
        raise StoreInUseError(
            f"The store at {home} is already open, and only one process may hold it. Wait for that "
            "program or close its Lorewell client; within one program, share one client between "
            "threads. To use another store, set LOREWELL_HOME."
        ) from None
    except OSError as error:
        lock.release()
        raise LorewellError(f"Cannot keep a store at {home}: {error.strerror}.") from None
    return lock


def shard_files(home: Path) -> dict[int, Path]:
    found = home.glob("shard-[0-9][0-9][0-9].duckdb")
    return {int(path.stem.removeprefix("shard-")): path for path in sorted(found)}


def require_control(home: Path) -> None:
    """A new control database would have another shard map, and none of the erasures or keys."""
    if shard_files(home) and not (home / CONTROL).exists():
        raise LorewellError(f"{home / CONTROL} is missing. {RECOVERY}")


def noted_deployment(home: Path) -> str | None:
    with suppress(OSError, UnicodeError):
        return (home / DEPLOYMENT).read_text("ascii").strip() or None
    return None


def note_deployment(home: Path, deployment: str) -> None:
    if noted_deployment(home) != deployment:
        with disk.reporting(home / DEPLOYMENT):
            (unfinished := home / f"{DEPLOYMENT}.new").write_text(f"{deployment}\n", "ascii")
            disk.flush(unfinished)
            unfinished.replace(home / DEPLOYMENT)


def adopt_staged(home: Path) -> None:
    """Commits a restore. If a crash follows, `settle` completes it."""
    disk.flush(home / STAGING)
    (home / STAGING).rename(home / _READY)
    disk.flush(home)


def settle(home: Path) -> None:
    """Completes a restore that was adopted, and clears away one that was not."""
    ready = home / _READY
    if (ready / MANIFEST).exists():
        names = Backup.model_validate_json((ready / MANIFEST).read_bytes()).files
        for old in list(home.glob("*.duckdb*")):
            if old.is_file() and old.name not in names:
                old.unlink()
        disk.flush(home)  # An old log must never be replayed into a new file.
        for new in [*ready.glob("*.duckdb"), *ready.glob(DEPLOYMENT)]:
            new.replace(home / new.name)
        disk.flush(home)
    for leftover in (ready, home / STAGING):
        if leftover.exists():
            shutil.rmtree(leftover)
