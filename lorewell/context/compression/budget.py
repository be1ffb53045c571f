"""Counts a context's tokens, and searches for the most that fits a budget.

The finished text is always counted, since the counts of its parts need not add up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

from lorewell.context.compression.extras import prose_in
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.recall.context import Segment

# The search stops this close to the most that fits, as a share of it.
_TOLERANCE = 0.002


class BudgetError(InvalidInputError):
    """What must stay verbatim is larger than the budget."""

    def __init__(self, needed: int, budget: int) -> None:
        super().__init__(needed, budget)
        self.needed, self.budget = needed, budget

    def __str__(self) -> str:
        return (
            f"System messages, pinned text and the latest turns take {self.needed:,} tokens, and"
            f" the budget is {self.budget:,}. Raise the budget, lower `recent` or pin less."
        )


@dataclass(frozen=True, slots=True)
class TokenCounter:
    counter: Callable[[str], int]
    message_tokens: int = 0

    def count(self, text: str) -> int:
        tokens: object = self.counter(text)
        if not isinstance(tokens, Integral) or int(tokens) < 0:
            raise InvalidInputError("The token counter must return a whole number, 0 or more.")
        return int(tokens)

    def size(self, segments: Sequence[Segment]) -> int:
        """The largest of the ways to count: as text or as messages, one by one or as lines."""
        if not segments:
            return 0
        texts = [segment.text for segment in segments]
        contents = [segment.content for segment in segments]
        calls = (call for segment in segments for call in segment.tool_calls)
        fields = [text for call in calls for text in (call.name, call.arguments)]
        fields += [segment.name for segment in segments if segment.name]
        as_messages = sum(map(self.count, contents + fields)) + self.message_tokens * len(segments)
        sizes = [as_messages, self.count("\n".join(texts))]
        if texts != contents:
            sizes += [sum(map(self.count, texts)), self.count("\n".join(contents))]
        reasoning = (text for segment in segments for text in prose_in(segment.extras))
        return max(sizes) + sum(map(self.count, reasoning))


def most_that_fits(fits: Callable[[float], bool], guess: float, ceiling: float) -> float | None:
    """Bisects for a large amount, up to the ceiling, that fits. None if none was found.

    A counter may give a longer text fewer tokens, so only an amount that was tried is returned.
    """
    best, amount = None, min(max(guess, 1), ceiling)
    while fits(amount):
        if amount >= ceiling:
            return amount
        best, amount = amount, min(2 * amount, ceiling)
    too_much = amount
    while too_much - (best or 0) > max(0.5, _TOLERANCE * too_much):
        amount = ((best or 0) + too_much) / 2
        if fits(amount):
            best = amount
        else:
            too_much = amount
    return best
