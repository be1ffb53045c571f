"""What the console's own operations take and return. None of it is public."""

from typing import Annotated, Generic, TypeVar

from pydantic import AwareDatetime, Field

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import MAX_NAME_CHARS, Name, Role, Scope
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Status
from lorewell.schemas.recall.search import Recall

Item = TypeVar("Item")
ScopeKey = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
"""What names a user in an address, so that no id is left in a browser's history."""


class Listing(Frozen):
    """Which part of a list is wanted."""

    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=25, ge=1, le=100)
    search: str = Field(default="", max_length=MAX_NAME_CHARS)
    """For users and memories: text that each must hold, in any letter case."""

    def of(self, everything: list[Item]) -> list[Item]:
        return everything[self.offset : self.offset + self.limit]


class Page(Frozen, Generic[Item]):
    items: list[Item]
    total: int


class UserOutline(Frozen):
    scope: Scope
    key: ScopeKey
    events: int
    facts: int
    """Those that are active or disputed."""
    disputed: int
    first_event: AwareDatetime | None
    last_event: AwareDatetime | None


class SessionOutline(Frozen):
    session_id: Name | None
    """None for events that name no session. Then a long silence ends it."""
    began: AwareDatetime
    ended: AwareDatetime
    turns: int


class ChangedMemory(Frozen):
    scope: Scope
    change: Change
    text: str | None
    """The memory's, as it is now. None once it has been merged or withdrawn."""


class Spending(Frozen):
    """An LLM's tokens."""

    has_llm: bool
    cap: int | None
    since_start: int
    """By this owner, between nights too."""
    by_runs: int
    """By the nightly runs on record, wherever they worked."""


class Link(Frozen):
    source: str
    target: str
    label: str
    fact_id: str | None = None
    """None where a name alone shows the link, as "Ana's brother" does."""
    status: Status = "active"


class Graph(Frozen):
    names: dict[str, str]
    """How each entity is written, by the key that links know it by."""
    links: list[Link]
    facts: int
    """How many there were to choose from."""


class Push(Frozen):
    """How far a signal moved a memory's log-odds from those of a typical candidate."""

    signal: str
    value: float
    typical: float
    log_odds: float


class Reasons(Frozen):
    pushes: list[Push]
    by_rules: float
    """What rules then added to the ranker's log-odds, or took from them."""


class ExplainedRecall(Frozen):
    recall: Recall
    reasons: list[Reasons]
    """One for each item."""


class MaskedSpan(Frozen):
    text: str
    masked: bool


class MaskedTurn(Frozen):
    role: Role
    speaker: str | None
    stretches: list[MaskedSpan]


class MaskedConversation(Frozen):
    turns: list[MaskedTurn]
    result: list[str]
    """The messages that a model would be sent."""
    budget: int
    tokens: int
    least_tokens: int
    """What has to stay verbatim."""
    whole_tokens: int
