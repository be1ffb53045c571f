"""Leaves out of memory blocks what the agent has, as its context keeps every earlier block."""

from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from lorewell.integrations.claude_code.sessions import mark

MAX_CHARS = 10_000
"""Claude Code shows the model only a preview of a longer context."""


class _Block(NamedTuple):
    opening: str
    memories: Sequence[str]
    """With their headings."""
    rollups: Sequence[str]
    """Always told whole: a list without some of its lines would be a wrong one."""
    closing: str

    def without(self, told: Collection[str]) -> str:
        kept = [line for line in self.memories if not (_is_memory(line) and mark(line) in told)]
        # A heading stays only if a memory still follows it.
        headed = (line for at, line in enumerate(kept) if any(map(_is_memory, kept[at : at + 2])))
        lines = [*headed, *self.rollups]
        return "\n".join([self.opening, *lines, self.closing]) if lines else ""


def untold(blocks: Iterable[str], rollup_headings: Collection[str], told: Iterable[str]) -> str:
    """`told` holds the `marks` of earlier contexts."""
    parsed, known = [_parsed(block, rollup_headings) for block in blocks], set(told)
    # The oldest go first, so that no line is shown without the later words that update it.
    spare = [line for block in reversed(parsed) for line in reversed(block.memories)]
    while True:
        context = "\n\n".join(filter(None, (block.without(known) for block in parsed)))
        if len(context) <= MAX_CHARS or not spare:
            return context
        known.add(mark(spare.pop()))


def marks(context: str) -> list[str]:
    return [mark(line) for line in context.split("\n") if _is_memory(line)]


def _parsed(block: str, rollup_headings: Collection[str]) -> _Block:
    opening, *body, closing = block.split("\n")
    memories = list(takewhile(lambda line: line not in rollup_headings, body))
    return _Block(opening, memories, body[len(memories) :], closing)


def _is_memory(line: str) -> bool:
    return line.startswith("- ")
