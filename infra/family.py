"""Keeps the processes that a program starts from outliving it, even if it gets SIGKILL.

They are listed in a file. A watchdog, which is this module, kills them once the program is gone.
If the watchdog was killed too, the program's next start does.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from lorewell.infra.processes import is_alive, kill_all
from lorewell.schemas.errors import LorewellError, StoreInUseError


@contextmanager
def family(folder: Path) -> Iterator[Callable[[], None]]:
    """Yields a function that lists this process's descendants. Call it as they appear."""
    with _only_one(folder):
        for earlier in folder.glob("up-*.pids"):
            _kill_listed(earlier)
        listing, members = folder / f"up-{os.getpid()}.pids", set[psutil.Process]()
        command = [sys.executable, "-m", __name__, str(listing)]
        # Its input ends when this process does, and leaving the block waits for it.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:

            def note() -> None:
                nonlocal members
                # Those seen before stay: one whose parent has died is no descendant any more.
                seen = members.union(psutil.Process().children(recursive=True))
                living = {each for each in seen if each.pid != watchdog.pid and is_alive(each)}
                if living != members:
                    with suppress(OSError, psutil.Error):  # A full disk must not stop them all.
                        _write(listing, living)
                        members = living

            yield note


@contextmanager
def _only_one(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "up.lock")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise StoreInUseError(f"`lorewell up` is already running for {folder}.") from None
    except OSError as error:
        raise LorewellError(f"Cannot keep a store at {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _write(listing: Path, members: set[psutil.Process]) -> None:
    partial = listing.with_suffix(".partial")
    partial.write_text(json.dumps([(each.pid, each.create_time()) for each in members]))
    partial.replace(listing)


def _kill_listed(listing: Path) -> None:
    found = []
    with suppress(FileNotFoundError, ValueError):  # A power cut may leave it empty.
        for pid, started in json.loads(listing.read_text()):
            with suppress(psutil.Error):
                # The pid may since have gone to another program.
                if (process := psutil.Process(pid)).create_time() == started:
                    found += [process, *process.children(recursive=True)]
    kill_all(found)
    listing.unlink(missing_ok=True)


if __name__ == "__main__":
    sys.stdin.read()
    _kill_listed(Path(sys.argv[1]))
