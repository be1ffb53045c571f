"""Sets sums against the goals that were in force, and writes amounts as people do."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal

from lorewell.core.prompt.story import noted
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.periods import Calendar, Window
from lorewell.infra.sums import Sum
from lorewell.schemas.memory.tracking import Goal

_MAX_EARLIER = 8


def written(value: Decimal, unit: str) -> str:
    if not vocabulary.is_currency(unit):
        plural = "s" * (value != 1 and unit.isascii() and vocabulary.takes_plural(unit))
        return f"{value.normalize():,f} {unit}{plural}".strip()
    return f"{unit}{value:,.2f}" if len(unit) == 1 else f"{value:,.2f} {unit}"


class Goals:
    """Those for one subject and unit, oldest first. Each holds until the next."""

    def __init__(self, goals: Sequence[Goal], unit: str, calendar: Calendar) -> None:
        self.all, self._unit, self._calendar = goals, unit, calendar
        self.per = goals[-1].per if goals else None

    def latest_line(self) -> Iterator[str]:
        for goal in self.all[-1:]:
            yield noted([str(goal.day)], f"The user's goal: {self._aim(goal)}.")

    def history_lines(self, whole: Window, periods: Mapping[Window, Sum]) -> Iterator[str]:
        """`periods` are those of the latest goal: its days, weeks or months."""
        met = [
            found.total <= goal.value if goal.bound == "most" else found.total >= goal.value
            for period, found in periods.items()
            if found.amounts and (goal := self._on(period.last)) and goal.per == self.per
        ]
        if len(met) > 1:
            record = f"{sum(met)} of the {len(met)} {self.per}s that have amounts"
            yield noted([str(whole)], f"The goal then in force was met in {record}.")
        if earlier := self.all[-_MAX_EARLIER - 1 : -1]:
            listed = "; ".join(f"{self._aim(each)} from {each.day}" for each in earlier)
            yield noted(["superseded"], f"Earlier goals: {listed}.")

    def verdict(self, window: Window, found: Sum) -> str:
        """Of a window that lies within the goal's period. A daily goal is held against a mean."""
        goal = self._on(window.last)
        if not goal:
            return ""
        if goal.per and goal.per != "day":
            period = self._calendar.around(window.first, goal.per)
            if window.days > period.days:
                return ""
        actual = round(found.total / found.days, 1) if goal.per == "day" else found.total
        subject = "On average that" if goal.per == "day" and found.days > 1 else "That"
        gap = written(abs(actual - goal.value), self._unit)
        side = "over" if actual > goal.value else "under"
        return f" {subject} is {gap} {side} the goal of {self._aim(goal)}."

    def share(self, window: Window, found: Sum) -> str:
        """Against the goals, spread evenly. A first goal counts from the window's start."""
        first = next((goal for goal in self.all if window.holds(goal.day)), None)
        days = [window.first + timedelta(at) for at in range(window.days)]
        goals = {day: self._on(day) or first for day in days}
        daily = [
            goal.value / self._calendar.around(day, goal.per).days
            for day, goal in goals.items()
            if goal and goal.per
        ]
        if len(daily) < max(len(days), 2):
            return ""
        share = sum(daily, Decimal(0))
        side = "over" if found.total > share else "under"
        return f" ({side} the goal, which comes to {written(round(share, 0), self._unit)})"

    def _on(self, day: date) -> Goal | None:
        return next((goal for goal in reversed(self.all) if goal.day <= day), None)

    def _aim(self, goal: Goal) -> str:
        period = f" a {goal.per}" if goal.per else ""
        return f"at {goal.bound} {written(goal.value, self._unit)}{period}"
