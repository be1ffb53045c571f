"""What a user has accumulated, as the console and the command show it to people."""

from datetime import date

from lorewell.schemas.base import Frozen
from lorewell.schemas.memory.tracking import Amount, AmountKind, Document, Goal, ListItem


class ShownAmount(Amount):
    written: str
    """Its value with its unit: "$5.00", "9,000 steps"."""


class ShownGoal(Goal):
    written: str


class MoneyTotal(Frozen):
    """What one speaker spent or earned in one currency."""

    kind: AmountKind
    speaker: str | None
    written: str


class Month(Frozen):
    first_day: date
    amounts: list[ShownAmount]
    totals: list[MoneyTotal]


class Overview(Frozen):
    """In each list, the latest comes first."""

    items: list[ListItem]
    months: list[Month]
    goals: list[ShownGoal]
    documents: list[Document]
