"""Requests and responses of the web console. They are not part of the public API."""

from typing import Annotated, Generic, TypeVar

from pydantic import AwareDatetime, Field

from lorewell.schemas.api.runs import RunRecord
from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import MAX_NAME_CHARS, Name, Role, Scope
from lorewell.schemas.memory.ledger import Change
from lorewell.schemas.memory.memories import Status
from lorewell.schemas.recall.search import Recall
from lorewell.schemas.reports import HeldUser

Item = TypeVar("Item")
ScopeKey = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
"""Stands for a user in URLs, so that no user id is left in a browser's history."""


class Listing(Frozen):
    """Which page of a list is wanted."""

    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=25, ge=1, le=100)
    search: str = Field(default="", max_length=MAX_NAME_CHARS)
    """For users and memories: text that each must hold, whatever its letter case and accents."""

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
    """How many are active or disputed."""
    disputed: int
    first_event: AwareDatetime | None
    last_event: AwareDatetime | None
    held: str | None
    """Why the last nightly run held them back, if it did."""


class RunOutline(RunRecord):
    held: int = 0
    """How many users it held back. They are listed apart from its report."""


class RunLog(Page[RunOutline]):
    kept: int
    """How many runs the log keeps."""


class NamedHeldUser(HeldUser):
    scope: Scope | None
    """None for a user who has since been erased, or is at another server."""


class SessionOutline(Frozen):
    session_id: Name | None
    """None for events that name no session. A long silence ends such a session."""
    began: AwareDatetime
    ended: AwareDatetime
    turns: int


class ChangedMemory(Frozen):
    scope: Scope
    change: Change
    text: str | None
    """The memory's current text. None once it has been merged or withdrawn."""


class Spending(Frozen):
    """How many LLM tokens have been spent."""

    has_llm: bool
    cap: int | None
    since_start: int
    """Spent by this server since it started, in nightly runs or outside them."""
    by_runs: int
    """Spent by the recorded nightly runs, whichever process made the calls."""


class Link(Frozen):
    source: str
    target: str
    label: str
    fact_id: str | None = None
    """None for a link that only a name implies, as "Ana's brother" implies one to Ana."""
    status: Status = "active"


class Graph(Frozen):
    names: dict[str, str]
    """Each entity's display name, by the key that links use for it."""
    links: list[Link]
    facts: int
    """How many facts matched, including those left out of the graph."""


class Push(Frozen):
    """How far a signal moved a memory's log-odds from those of a typical candidate."""

    signal: str
    value: float
    typical: float
    log_odds: float


class Reasons(Frozen):
    pushes: list[Push]
    by_rules: float
    """How much the rules then added to the ranker's log-odds. It may be negative."""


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
    earlier_turns: int
    """How many turns before these were left out."""
    is_first_cut: bool
    """Whether only the beginning of the first turn was taken."""
    result: list[str]
    """The messages that a model would be sent."""
    budget: int
    tokens: int
    least_tokens: int
    """The size of the part that must stay verbatim."""
    whole_tokens: int
