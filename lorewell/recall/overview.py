"""Lays out what `tracked` gives for people to read, with money added up by month."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import groupby

from lorewell.recall.rollups.goals import written
from lorewell.schemas.memory.overview import MoneyTotal, Month, Overview, ShownAmount, ShownGoal
from lorewell.schemas.memory.tracking import Amount, AmountKind, Tracked


def overview_of(tracked: Tracked) -> Overview:
    amounts = sorted(tracked.amounts, key=lambda amount: amount.day)[::-1]
    months = groupby(amounts, key=lambda amount: amount.day.replace(day=1))
    goals = reversed(tracked.goals)
    return Overview(
        items=[*reversed(tracked.items)],
        months=[_month(first_day, [*own]) for first_day, own in months],
        goals=[ShownGoal(**dict(it), written=written(it.value, it.unit)) for it in goals],
        documents=sorted(tracked.documents, key=lambda document: document.revised_on)[::-1],
    )


def _month(first_day: date, amounts: Sequence[Amount]) -> Month:
    shown = [ShownAmount(**dict(it), written=written(it.value, it.unit)) for it in amounts]
    return Month(first_day=first_day, amounts=shown, totals=_totals(amounts))


def _totals(amounts: Sequence[Amount]) -> list[MoneyTotal]:
    """Of money alone: two doses in mg may be of different drugs."""
    sums = defaultdict[tuple[AmountKind, str, str | None], Decimal](Decimal)
    for amount in amounts:
        if amount.kind != "did":
            sums[amount.kind, amount.unit, amount.speaker] += amount.value
    return [
        MoneyTotal(kind=kind, speaker=speaker, written=written(value, unit))
        for (kind, unit, speaker), value in sums.items()
    ]
