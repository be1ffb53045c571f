"""Works on several users at once, where the work is waiting for an LLM."""

from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def side_by_side(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    # Unlike an executor's, this pool's threads let a process exit during a slow call.
    with ThreadPool(min(threads, len(items))) as pool:
        return pool.map(work, items, chunksize=1)
