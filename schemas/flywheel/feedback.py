"""Logged recalls, and the verdicts on them that the flywheel derives from feedback."""

from typing import Literal

from pydantic import AwareDatetime, Field

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import FeedbackSignal
from lorewell.schemas.memory.memories import Status

Signal = Literal[FeedbackSignal, "asked_again", "told_you", "outcome"]


class Shown(Frozen):
    """An item of a logged recall. Its text is not kept, so deleting the memory is enough."""

    id: str
    status: Status
    weak: bool = False
    column: int | None = None
    """Its column in the recall's `signals`. None if the ranker did not score it."""
    approval: float = 0
    """From -1 to 1, by the feedback on this recall."""


class LoggedRecall(Frozen):
    id: str
    at: AwareDatetime
    query: str
    session_id: str | None = None
    project: str | None = None
    seconds: float
    items: tuple[Shown, ...]
    procedures: dict[str, int] = {}  # noqa: RUF012
    """The version of each procedure that the recall returned, by id."""
    signals: str = ""
    """The ranker's input features for the items, as `Features.packed` writes them."""
    encoder: str = ""
    ranker_epoch: int = Field(default=0, alias="reign")
    """The epoch of the tenant's ranker at the time of the recall."""
    judged: bool = False
    """Some feedback concerns it, so it is kept for longer."""


class Verdict(Frozen):
    """One signal, joined to the reply and the recall that it concerns, where those are known."""

    event_id: str
    signal: Signal
    weight: float
    """From -1 to 1. Implicit signals weigh less than explicit ones."""
    reply_id: str | None = None
    recall_id: str | None = None
    memory_ids: tuple[str, ...] = ()

    @property
    def is_joined(self) -> bool:
        return bool(self.reply_id or self.recall_id)


class Counted(Frozen):
    """What the verdicts on one reply or recall have added to the counters of a period."""

    period: str
    counts: dict[str, int]


class Checkpoint(Frozen):
    """How far the flywheel has processed a user's events."""

    version: int = 0
    waiting: tuple[str, ...] = ()
    """Feedback whose target had not arrived."""
    counted: dict[str, Counted] = {}  # noqa: RUF012
    """Kept so that a later verdict can take it back. The keys are hashes, and name no event."""
