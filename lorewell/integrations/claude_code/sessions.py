"""The files by which hooks tell the worker of sessions. They hold nothing that was said."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

IDLE_SECONDS = 30 * 60
"""A session that has been quiet this long counts as ended, as one that was killed never says so."""


@dataclass(frozen=True)
class Session:
    id: str
    transcript: str
    user_id: str
    tenant: str
    project: str
    told: tuple[str, ...] = ()
    """Hashes of the lines of memory that are in the agent's context already."""

    @property
    def name(self) -> str:
        return mark(self.id, self.user_id, self.tenant)


def mark(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


class Sessions:
    """A session is an `.open` file while it runs, and a `.due` file until it is published."""

    def __init__(self, home: Path) -> None:
        # One folder for each server and key, so that no worker publishes another's sessions.
        server = (os.environ.get(name, "") for name in ("LOREWELL_URL", "LOREWELL_API_KEY"))
        self.home, self.folder = home, home / "hooks" / mark(*server)
        for folder in (home, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log = self.folder / "worker.log"
        self.worker_lock = FileLock(self.folder / "worker.lock")

    def noted(self, session: Session) -> Session | None:
        return read(self._open_file(session))

    def keep_open(self, session: Session) -> None:
        _write(self._open_file(session), session)

    def make_due(self, session: Session) -> None:
        # A new name each time, as the worker may be about to delete an earlier one.
        _write(self.folder / f"{session.name}-{time.time_ns()}.due", session)

    def close(self, session: Session) -> None:
        self.make_due(session)
        self._open_file(session).unlink(missing_ok=True)

    def close_idle(self) -> None:
        for path in self.open_files():
            if session := read(path):
                if min(age(path), age(Path(session.transcript))) > IDLE_SECONDS:
                    self.close(session)
            else:
                path.unlink(missing_ok=True)

    def open_files(self) -> list[Path]:
        return sorted(self.folder.glob("*.open"))

    def due(self) -> Iterator[tuple[Path, Session | None]]:
        return ((path, read(path)) for path in sorted(self.folder.glob("*.due")))

    def _open_file(self, session: Session) -> Path:
        return self.folder / f"{session.name}.open"


def read(path: Path) -> Session | None:
    """None if the file is gone, or a power cut has emptied it."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Session(**json.loads(path.read_bytes()))
    return None


def age(path: Path) -> float:
    """Seconds since it was written. A missing file is older than any."""
    try:
        return time.time() - path.stat().st_mtime
    except OSError:
        return float("inf")


def _write(path: Path, session: Session) -> None:
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(json.dumps(asdict(session)))
    partial.replace(path)
