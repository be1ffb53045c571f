"""How far a store has read a Kafka topic. The store keeps this, so it travels with a backup."""

from pydantic import AwareDatetime, NonNegativeInt

from lorewell.schemas.base import Frozen

ALL_TENANTS = "*"
"""Stands in for the tenant on the offsets of a consumer whose key covers every tenant."""


class PartitionView(Frozen):
    """One partition, as a consumer sees it."""

    partition: NonNegativeInt
    start: NonNegativeInt
    """The oldest offset that the consumer could still get."""
    committed: NonNegativeInt | None = None
    """The group's offset, if it has one."""
    reached: NonNegativeInt | None = None
    """The consumer has stored all from the group's offset up to this. None if it is another's."""
    gaps: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    """Stretches that were deleted before the consumer got to them, each up to just before its end.
    They lie beyond `start` if the consumer still holds an earlier message."""


class Advance(Frozen):
    offsets: dict[int, int]
    """For each partition, the first offset that the store lacks."""
    lost: int = 0
    """Messages that Kafka deleted before the store had them. Each is reported once."""


class Losses(Frozen):
    messages: int = 0
    last_at: AwareDatetime | None = None
