"""Date ranges (day, week, month, season, year), and choosing among a recurring one's dates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from dateutil.relativedelta import relativedelta

Direction = Literal["last", "next", "past", "future", "nearest"]
""""last" and "next" exclude a period that is under way. The others include it."""

SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
"""The month in which each starts."""


@dataclass(frozen=True, slots=True)
class DateRange:
    first: date
    last: date
    label: str
    preposition: str
    noun: str
    """How a sentence names it, after the preposition: "the week of 2024-03-04"."""


def day(on: date) -> DateRange:
    return DateRange(on, on, on.isoformat(), "on", on.isoformat())


def span(first: date, last: date, preposition: str = "during", noun: str = "") -> DateRange:
    label = f"{first} to {last}"
    return DateRange(first, last, label, preposition, noun or label)


def week(within: date) -> DateRange:
    monday = within - timedelta(within.weekday())
    return span(monday, monday + timedelta(6), "in", f"the week of {monday}")


def weekend(within: date) -> DateRange:
    saturday = within + timedelta(5 - within.weekday())
    return span(saturday, saturday + timedelta(1), "on", f"the weekend of {saturday}")


def month(within: date) -> DateRange:
    label = within.isoformat()[:7]
    return DateRange(within.replace(day=1), within + relativedelta(day=31), label, "in", label)


def quarter(within: date) -> DateRange:
    number = (within.month + 2) // 3
    first = date(within.year, number * 3 - 2, 1)
    return span(first, first + relativedelta(months=2, day=31), "in", f"Q{number} {within.year}")


def year(within: date) -> DateRange:
    label = within.isoformat()[:4]
    return DateRange(date(within.year, 1, 1), date(within.year, 12, 31), label, "in", label)


def season(name: str, starting_in: int) -> DateRange:
    """Three northern months. The noun keeps the season's name, which is right in the south too."""
    first = date(starting_in, SEASONS[name], 1)
    last = first + relativedelta(months=2, day=31)
    years = f"{first.year}/{last.year % 100:02}" if last.year > first.year else first.year
    return span(first, last, "in", f"the {name} of {years}")


def choose(occurrences: Iterable[DateRange], today: date, direction: Direction) -> DateRange | None:
    """The occurrence that is closest to today in the given direction."""

    def allowed(period: DateRange) -> bool:
        return {
            "last": period.last < today,
            "next": period.first > today,
            "past": period.first <= today,
            "future": period.last >= today,
            "nearest": True,
        }[direction]

    def distance(period: DateRange) -> timedelta:
        return max(period.first - today, today - period.last)

    return min(filter(allowed, occurrences), key=distance, default=None)
