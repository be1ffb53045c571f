"""What accumulates over conversations: amounts, goals, list items and documents."""

from datetime import date
from decimal import Decimal
from typing import Literal

from lorewell.schemas.base import Frozen

AmountKind = Literal["spent", "earned", "did"]
ListKind = Literal["todo", "buy", "event"]
Per = Literal["day", "week", "month", "year"]


class Span(Frozen):
    """Words of a passage that the tagger labelled, as offsets into its text."""

    label: str
    start: int
    end: int
    chance: float


class _Measured(Frozen):
    value: Decimal
    unit: str
    """A currency ("$", "EUR") or a unit ("step", "mg"). Empty if none was said."""
    topic: str
    """What it was for, in the speaker's words."""
    category: str
    """For money: a kind of spending, such as "food/coffee". Empty if none fits."""
    day: date
    speaker: str | None
    project: str | None
    sources: tuple[str, ...]
    """The ids of the event that told it, and of those that corrected or repeated it."""
    memory_id: str
    """The memory to delete, so that it no longer counts."""


class Amount(_Measured):
    """Money that was spent or earned, or a quantity that was done or used, on one day."""

    kind: AmountKind
    repeats: int = 0
    """How often it was mentioned again."""


class Goal(_Measured):
    """A limit or a target, which holds from `day` until another takes its place."""

    bound: Literal["most", "least"]
    per: Per | None


class ListItem(Frozen):
    """A task, a thing to buy or an appointment."""

    kind: ListKind
    text: str
    list_name: str = ""
    status: Literal["open", "done", "dropped", "past"] = "open"
    added_on: date
    due_on: date | None = None
    closed_on: date | None = None
    is_sure: bool = True
    """False if it was said once, in words that may not have meant a task."""
    doubt: str = ""
    """Later words that may have finished it, though they name it too loosely to be sure."""
    words: str
    """The sentence that last added or moved it."""
    speaker: str | None = None
    project: str | None = None
    sources: tuple[str, ...]


class Document(Frozen):
    """A text that was dictated and revised, in its present state."""

    kind: str
    """As the user called it: "email", "project proposal"."""
    title: str
    lines: tuple[str, ...]
    """Its content, in the order given. A revision that could not be applied is a line too."""
    started_on: date
    revised_on: date
    sources: tuple[str, ...]


class Taste(Frozen):
    """The last that was said of how someone feels about a thing."""

    thing: str
    stance: Literal["like", "dislike", "tired"]
    """`tired` if they no longer feel as they did, and gave no new view."""
    day: date
    words: str
    """The sentence that says so."""
    speaker: str | None
    sources: tuple[str, ...]
    """Every event that spoke of it, oldest first."""


class Tracked(Frozen):
    amounts: tuple[Amount, ...] = ()
    goals: tuple[Goal, ...] = ()
    items: tuple[ListItem, ...] = ()
    documents: tuple[Document, ...] = ()
    tastes: tuple[Taste, ...] = ()


class Rollup(Frozen):
    """An answer that was worked out from many turns: totals, a list, a document or tastes."""

    kind: Literal["totals", "list", "document", "tastes"]
    heading: str
    lines: tuple[str, ...]
    """As a model reads them, the most needed first."""
    sources: tuple[str, ...]
    left_out: int = 0
    """How many more lines did not fit the budget."""
