"""The rows of the exported tables. A field is a column, and its annotation the column's type."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from lorewell.schemas.base import Frozen


class TableRow(Frozen):
    """The columns that open every table. They are named as in the feed."""

    tenant: str
    user_id: str | None
    """None for what belongs to a space. An event there names its contributor."""
    space: str | None
    user_key: str
    shard: int


class FactRow(TableRow):
    id: str
    subject: str
    predicate: str
    object: str
    key: str | None
    """With `value`, of a fact that the product set. None for any other."""
    value: str | None
    text: str
    category: str
    status: str
    valid_from: datetime
    valid_to: datetime | None
    happens_on: date | None
    first_seen: datetime
    last_confirmed: datetime
    archived_at: datetime | None
    superseded_by: str | None
    disputed_with: list[str]
    pinned: bool
    confidence: float
    importance: float
    sources: list[str]
    agent_ids: list[str]
    session_ids: list[str]
    project: str | None
    metadata: dict[str, Any] = {}  # noqa: RUF012


class EventRow(TableRow):
    event_id: str
    occurred_at: datetime
    kind: str
    role: str
    speaker: str | None
    overheard: bool = False
    content: str
    key: str | None = None
    value: str | None = None
    """Of an event of kind `fact`. Empty if it ends the fact."""
    category: str | None = None
    remember: bool = False
    session_id: str | None
    agent_id: str | None
    project: str | None
    reply_to: str | None
    recall_id: str | None
    attachments: list[dict[str, Any]]
    metadata: dict[str, Any]


class ChangeRow(TableRow):
    id: str
    memory_id: str
    action: str
    cause: str
    at: datetime


class FeedbackRow(TableRow):
    event_id: str
    occurred_at: datetime
    kind: str
    signal: str | None
    success: bool | None
    """Of an outcome whose metadata says."""
    target: str | None
    memory_ids: list[str]
    content: str
    session_id: str | None
    agent_id: str | None
    project: str | None
    metadata: dict[str, Any]


class AmountRow(TableRow):
    day: date
    kind: str
    value: Decimal
    unit: str
    topic: str
    category: str
    speaker: str | None
    project: str | None
    repeats: int
    memory_id: str
    sources: list[str]


class ListItemRow(TableRow):
    kind: str
    text: str
    list_name: str
    status: str
    added_on: date
    due_on: date | None
    closed_on: date | None
    is_sure: bool
    doubt: str
    words: str
    speaker: str | None
    project: str | None
    sources: list[str]


class TableLine(Frozen):
    """A line of `table_lines`: some rows of one table or, after a shard's last rows, a cursor."""

    table: str | None = None
    rows: list[dict[str, Any]] = []  # noqa: RUF012
    cursor: str | None = None


class TablesReport(Frozen):
    rows: dict[str, int]
    """How many each table has."""
    cursor: str
    """Pass it to `changes` as `after`, for all that has changed since these rows were read."""
