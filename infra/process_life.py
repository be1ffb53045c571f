"""What a library needs to do when its process forks or exits."""

import atexit
import concurrent.futures.thread  # noqa: F401 - Its exit hook must be older than ours.
import ctypes
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar
from weakref import WeakSet

Value = TypeVar("Value")

_forks = 0
_kept: WeakSet[object] = WeakSet()


def this_process() -> tuple[int, int]:
    """A pid alone may be that of an ancestor long dead, and uWSGI forks without Python's hooks."""
    return os.getpid(), _forks


class PerProcess(Generic[Value]):
    """A value that each process makes for itself, at first use.

    A fork copies no threads, copies locks as they are held, and shares sockets with the parent.
    """

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self._values: dict[tuple[int, int], Value] = {}
        self._making: dict[tuple[int, int], threading.Lock] = {}

    def get(self) -> Value:
        if (process := this_process()) not in self._values:
            with self._making.setdefault(process, threading.Lock()):
                if process not in self._values:
                    self._values[process] = self._make()
        return self._values[process]

    def if_made(self) -> Value | None:
        return self._values.get(this_process())


def keep_from_children(owner: object) -> None:
    """No child of a fork finalises what it holds, which would act on the parent's files."""
    _kept.add(owner)


_last_steps: PerProcess[dict[Callable[[], object], None]] = PerProcess(dict)


def at_exit(step: Callable[[], object]) -> None:
    """Runs the step once as this process exits, latest first. A step may add further ones."""
    _last_steps.get()[step] = None


def not_at_exit(step: Callable[[], object]) -> None:
    _last_steps.get().pop(step, None)


def _run_last_steps() -> None:
    steps = _last_steps.get()
    while steps:
        steps.popitem()[0]()


def _in_child() -> None:
    global _forks
    _forks += 1
    for owner in _kept:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
# This hook runs while thread pools still take work, and also in a child of `multiprocessing`,
# which skips `atexit`. That one is for what other threads add after the main one has ended.
with suppress(RuntimeError):
    threading._register_atexit(_run_last_steps)  # type: ignore[attr-defined]
atexit.register(_run_last_steps)
