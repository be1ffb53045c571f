"""Claims and edits, from which facts are derived, and the change log of memories."""

import operator
from typing import Literal

from pydantic import AwareDatetime, Field

from lorewell.schemas.base import Frozen, digest
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.memory.statement import Statement

Origin = Literal["local", "llm", "answer", "hand", "correction", "keyed"]


class Claim(Statement):
    """A statement, tied to the event that made it. Claims are never changed."""

    id: str
    slot: str
    """Only claims in one slot can contradict each other."""
    key: str
    """Claims with the same key say the same thing. A key is the slot, a dot and a hash."""
    event_id: str
    episode_id: str | None = None
    said_at: AwareDatetime
    position: int
    origin: Origin
    emotion_entropy: float
    agent_id: str | None = None
    session_id: str | None = None
    project: str | None = None
    """The only project in which it holds, or None for all. It is part of the slot."""
    misdated: bool = Field(default=False, exclude_if=operator.not_)
    """Its event came from a wrong clock."""
    sets_dates: bool = Field(default=False, exclude_if=operator.not_)
    """Its `valid_from` and `valid_to` are an editor's, and overrule those that were said."""

    @property
    def is_keyed(self) -> bool:
        """The product set it. Only the product's next value for that key can end it."""
        return self.origin == "keyed"

    @property
    def slots(self) -> tuple[str, ...]:
        """Every slot that it can affect: its own, those that it replaces, and one for each name.

        A name's slot holds both the claims known by that name and the claims that end it.
        """
        named = (self.name_slot(name) for name in (*self.known_as, *self.ends))
        return (self.slot, *(key.partition(".")[0] for key in self.replaces), *named)

    @property
    def lineage(self) -> tuple[str, ...]:
        """The events that its words came from: the `context` of a statement that borrows them."""
        return (*self.context, self.event_id)

    def name_slot(self, name: str) -> str:
        return digest("name", self.subject.casefold(), name, *filter(None, [self.project]))


class Edit(Frozen):
    """A decision about claims or memories. Edits are never changed: deleting one undoes it."""

    id: str
    kind: Literal["delete", "pin", "archive", "merge", "overrule", "outdate"]
    targets: tuple[str, ...]
    """Ids of claims, episodes, summaries or edits. To merge or outdate: claims' keys."""
    by: tuple[str, ...] = ()
    """The ids of the claims that overrule or outdate the target. The edit goes if one does."""
    slots: tuple[str, ...]
    """The slots of those claims. An episode's or a summary's id is a slot of its own."""
    at: AwareDatetime
    reason: str


Action = Literal[
    "created",
    "confirmed",
    "revised",
    "superseded",
    "disputed",
    "archived",
    "deleted",
    "restored",
    "pinned",
    "unpinned",
    "merged",
    "withdrawn",
]


class Change(Frozen):
    """One row of the change log."""

    id: str
    memory_id: str
    action: Action
    cause: str
    at: AwareDatetime
    """When it was recorded."""
    inputs: tuple[str, ...]
    """Internal: the claims, edits or memories that an undo takes back."""
    slots: tuple[str, ...]
    """Internal: the slots of those inputs."""


class Ledger(Frozen):
    """A set of claims and edits, with the memories that they affect."""

    claims: tuple[Claim, ...] = ()
    edits: tuple[Edit, ...] = ()
    memories: tuple[Memory, ...] = ()


def slots_of(memory: Memory) -> tuple[str, ...]:
    return memory.slots if memory.kind == "fact" else (memory.id,)
