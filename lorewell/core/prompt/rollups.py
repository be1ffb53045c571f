"""Fits rollups into a budget, and writes them as sections of a memory block."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from lorewell.schemas.memory.tracking import Rollup


def sections(rollups: Iterable[Rollup]) -> list[str]:
    return [line for each in rollups for line in (each.heading, *each.lines, *_shortfall(each))]


def fitted(
    rollups: Sequence[Rollup], room: float, count: Callable[[str], int]
) -> tuple[Rollup, ...]:
    """Each line costs a token at least, so the rest of a very long list is not even counted."""
    most = max(int(room), 0)
    kept = tuple(
        each.model_copy(update={"lines": each.lines[:most], "left_out": len(each.lines[most:])})
        for each in rollups
        if most
    )
    size = cache(lambda line: count(line + "\n"))
    while kept and sum(map(size, sections(kept))) > room:
        kept = without_a_line(kept)
    return kept


def without_a_line(rollups: Sequence[Rollup]) -> tuple[Rollup, ...]:
    """The last, which is the least needed, loses a line and says so. With none left, it goes."""
    *others, last = rollups
    shorter = last.model_copy(update={"lines": last.lines[:-1], "left_out": last.left_out + 1})
    return (*others, shorter) if shorter.lines else tuple(others)


def _shortfall(rollup: Rollup) -> list[str]:
    more = rollup.left_out
    return [f"- And {more} more lines, for which there is no room."] if more else []
