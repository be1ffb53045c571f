"""Groups work into batches, which bound what is held in RAM."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batched(
    items: Iterable[Item], size: Callable[[Item], int], most: int, full: int
) -> Iterator[list[Item]]:
    """Ends a batch once it has `most` items, or their sizes add up to `full`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) >= most or total >= full:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
