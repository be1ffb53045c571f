"""The feed of changes: its items, its pages, and the cursor that says how far one has read."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.ledger import Action
from lorewell.schemas.memory.memories import Memory

PAGE_ITEMS = 1_000
MAX_PAGE_ITEMS = 10_000
START_OVER = "Empty your copy, and start over with no cursor."

FeedAction = Literal[Action, "erased", "resent", "reset"]


class FeedItem(Frozen):
    """One step for a copy: drop what the item names, then store its `memory` if it has one.

    `reset` names a whole shard, `erased` a user, and any other action one memory.
    """

    action: FeedAction
    at: AwareDatetime
    """When it was recorded."""
    shard: int
    position: int
    """Rises within a shard, and starts again after a `reset`."""
    tenant: str | None = None
    user_key: str | None = None
    """An opaque name for the user or space. It is the one name that outlasts an erasure."""
    user_id: str | None = None
    space: str | None = None
    memory_id: str | None = None
    memory: Memory | None = None
    """As it is now, and not as it was then. None if it no longer exists."""
    change_id: str | None = None
    """Its id in the memory's history, which `undo` takes."""
    cause: str | None = None


class FeedPage(Frozen):
    items: tuple[FeedItem, ...]
    """Empty only if the reader has caught up."""
    cursor: str
    """Pass it as `after` to go on."""


class Mark(NamedTuple):
    """How far one shard has been read."""

    origin: str
    restored_at: float
    position: int


class FeedCursor(Frozen):
    """A mark for each shard. No rewrite or move of a shard's file changes its positions."""

    tenant: str | None
    """A hash of the tenant that it has read, or None for all."""
    marks: dict[int, Mark] = {}  # noqa: RUF012
    """The shard that was read last comes last."""

    @classmethod
    def start(cls, tenant: str | None) -> Self:
        return cls(tenant=None if tenant is None else digest(tenant))

    @classmethod
    def decode(cls, text: str) -> Self:
        body, _, checksum = str(text).rpartition(".")
        try:
            if checksum == _checksum(body):
                return cls.model_validate_json(urlsafe_b64decode(f"{body}=="))
        except ValueError:
            pass
        raise InvalidInputError(
            "after: this is not a cursor, or it has been cut short or altered. Pass the `cursor` "
            "of a page as it is."
        )

    def encode(self) -> str:
        body = urlsafe_b64encode(self.model_dump_json().encode()).decode().rstrip("=")
        return f"{body}.{_checksum(body)}"

    def at(self, shard: int, mark: Mark) -> Self:
        others = {number: each for number, each in self.marks.items() if number != shard}
        return self.model_copy(update={"marks": others | {shard: mark}})

    def in_turn(self, shards: Iterable[int]) -> list[int]:
        """Those that have waited longest first, so that a busy shard cannot starve the others."""
        turns = {shard: turn for turn, shard in enumerate(self.marks)}
        return sorted(shards, key=lambda shard: (turns.get(shard, -1), shard))


def _checksum(body: str) -> str:
    return digest(body, length=8)
