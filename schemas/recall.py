"""What a recall takes and returns."""

from datetime import date

from pydantic import AwareDatetime, Field

from lorewell.schemas.base import Frozen
from lorewell.schemas.memory import Kind, Question, Status

MAX_QUERY_CHARS = 100_000


class Query(Frozen):
    text: str = Field(max_length=MAX_QUERY_CHARS)
    k: int = Field(default=10, ge=0)
    budget: int | None = Field(default=None, ge=0)
    as_of: AwareDatetime | None = None
    history: bool = False
    kinds: frozenset[Kind] | None = None
    agent_id: str | None = None
    session_id: str | None = None
    min_score: float = 0


class RecalledItem(Frozen):
    id: str
    kind: Kind
    text: str
    score: float
    """From 0 to 1, and comparable between queries."""
    weak: bool
    """It is among the best that there is, but unlikely to answer the query."""
    status: Status
    """An episode or a summary is `superseded` when a fact that it states no longer holds."""
    sources: tuple[str, ...]
    said_on: date


class Recall(Frozen):
    id: str
    items: tuple[RecalledItem, ...]
    questions: tuple[Question, ...]
    """Open disputes among the items."""
    context: str
    """The items as a block for a prompt. Empty if there are none."""
    tokens: int
