"""Starts and stops a child process, with a log file, together with its own children."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from lorewell.schemas.errors import LorewellError

_DYING_SECONDS = 30


class Child:
    """A child process. Calling `start` after `kill` restarts it."""

    def __init__(
        self, name: str, command: Sequence[str], variables: Mapping[str, str], logs: Path
    ) -> None:
        self.name = name
        self.log = logs / f"{name}.log"
        self._command, self._variables = command, variables
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        self.log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C reaches only the parent, which stops them in order.
            self._process = subprocess.Popen(
                self._command,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until(self, is_ready: Callable[[], object], seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if not self.running or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.2)

    def finish(self) -> None:
        """For a program that ends by itself. Raises if it fails."""
        if self._process and self._process.wait() != 0:
            raise self.failure("failed")

    def stop(self, seconds: float = 30) -> int | None:
        """Terminates it, kills it after `seconds`, and returns its exit status."""
        if (process := self._process) is None:
            return None
        descendants = self._descendants()
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            self.kill()
            kill_all(descendants)
        return process.returncode

    def kill(self) -> None:
        if self._process:
            descendants = self._descendants()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._process = None
            kill_all(descendants)

    def failure(self, what: str) -> LorewellError:
        with self.log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
            ending = log.read().decode(errors="replace")
        return LorewellError(f"The {self.name} {what}. {self.log} ends:\n{ending}")

    def _descendants(self) -> list[psutil.Process]:
        """Its group does not hold them all: Prefect gives each flow run a session of its own."""
        with suppress(psutil.Error):
            if self.running:
                return list(psutil.Process(self.pid).children(recursive=True))
        return []


def kill_all(processes: Iterable[psutil.Process]) -> None:
    """Returns once they have let go of their files and ports."""
    dying, deadline = list(processes), time.monotonic() + _DYING_SECONDS
    for process in dying:
        with suppress(psutil.Error):
            process.kill()
    while any(map(is_alive, dying)) and time.monotonic() < deadline:
        time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    """A zombie is dead, once its last thread is."""
    try:
        is_dead = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return bool(process.is_running()) and not is_dead
    except psutil.Error:
        return False
