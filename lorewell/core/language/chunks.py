"""Cuts a long text into chunks, and packs small items into groups of a bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import regex

_Item = TypeVar("_Item")


def chunks(text: str, most: int, breaks: Sequence[str]) -> Iterator[str]:
    """`breaks` are patterns for where a chunk may end, best first. Blank chunks are left out."""
    start = 0
    while start < len(text):
        end = start + most
        if end < len(text):
            found = (
                regex.search(each, text, regex.REVERSE, start + most // 4, end) for each in breaks
            )
            end = next((match.end() for match in found if match), end)
        if text[start:end].strip():
            yield text[start:end]
        start = end


def packed(
    items: Iterable[_Item], size: Callable[[_Item], int], *, room: int, most: int
) -> list[list[_Item]]:
    """In order, in groups of at most `most` items whose sizes fit the `room`."""
    groups: list[list[_Item]] = []
    left = 0
    for item in items:
        if not groups or size(item) > left or len(groups[-1]) == most:
            groups.append([])
            left = room
        groups[-1].append(item)
        left -= size(item)
    return groups
