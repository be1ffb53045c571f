"""What a recall takes and returns."""

import hashlib
from datetime import date
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, JsonValue, SkipValidation

from lorewell.schemas.base import Frozen
from lorewell.schemas.events.event import Project
from lorewell.schemas.flywheel.procedures import Guidance
from lorewell.schemas.memory.memories import Kind, Question, Status
from lorewell.schemas.memory.tracking import Rollup
from lorewell.schemas.recall.where import Condition

MAX_QUERY_CHARS = 100_000
MAX_ITEMS = 100_000

Intent = Literal["none", "profile", "procedures", "time_range", "overview", "facts", "episodes"]


def _encodable(text: object) -> object:
    """Drops lone surrogates, which are left when text is cut in the middle of an emoji."""
    return text.encode(errors="ignore").decode() if isinstance(text, str) else text


Text = Annotated[str, Field(max_length=MAX_QUERY_CHARS), BeforeValidator(_encodable)]


def fingerprint(text: str) -> str:
    """A hash that identifies a passage to the server without sending its text."""
    return hashlib.sha256(text.encode(errors="ignore")).hexdigest()[:16]


class Query(Frozen):
    text: Text
    k: int = Field(default=10, ge=0)
    budget: int | None = Field(default=None, ge=0)
    as_of: AwareDatetime | None = None
    history: bool = False
    kinds: frozenset[Kind] | None = None
    agent_id: str | None = None
    session_id: str | None = None
    project: Project | None = None
    where: SkipValidation[tuple[Condition, ...]] = ()
    """As `conditions_of` has checked them."""
    among: frozenset[str] | None = None
    """The ids of the only memories that it may see, for a filter that `where` cannot state."""
    min_score: float = 0
    recent: tuple[Text, ...] = ()
    gate: bool = False
    deep: bool = False
    explain: bool = False
    asked_by: str | None = None
    verbatim: bool = False
    """For a prompt: turns are shown in their own words, and the whole history may be."""
    in_view: frozenset[str] = frozenset()
    """The fingerprints of the passages that the model can read in its conversation already."""


class Explanation(Frozen):
    found_by: tuple[str, ...]
    """The searches that brought it up, and any rule that moved it."""
    signals: dict[str, float]


class RecalledItem(Frozen):
    id: str
    kind: Kind
    text: str
    score: float
    """The estimated probability that it is relevant. In `shared`, its closeness to the query."""
    weak: bool
    """It is among the best matches, but unlikely to answer the query."""
    status: Status
    """An episode or a summary is `superseded` when a fact that it states no longer holds."""
    sources: tuple[str, ...]
    said_on: date
    project: str | None = None
    """The only project in which it holds, or None for all."""
    space: str | None = None
    """The shared space that it is from, or None for the user's own."""
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    """That of its events. For a fact that was said again, later values win."""
    explanation: Explanation | None = None
    line: str = ""
    """As a model reads it: dated, and with the question or table header that it needs."""
    place: int = 0
    """Orders the items of one recall by when they were said."""
    later: tuple["RecalledItem", ...] = ()
    """What was said afterwards that may change or end it, oldest first. It is always shown too.

    For a keyed fact, also what the user has said against it, before or since.
    """

    def __hash__(self) -> int:
        return hash(self.id)  # The default cannot hash `metadata`.


class Recall(Frozen):
    id: str
    items: tuple[RecalledItem, ...]
    questions: tuple[Question, ...]
    """Open disputes among the items."""
    context: str
    """The items and what came later, oldest first, as a block for a prompt. Empty if none."""
    tokens: int
    intent: Intent
    problems: tuple[str, ...] = ()
    """Why a deep recall did less than it was asked to."""
    procedures: tuple[Guidance, ...] = ()
    """The standing instructions that were learnt, and the lessons of similar tasks."""
    rollups: tuple[Rollup, ...] = ()
    """The totals, lists and documents that the query asks for. `context` ends with them."""
