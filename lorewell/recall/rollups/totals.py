"""Answers "how much?" with sums over the asked period, set against the user's goals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import islice

from lorewell.core.prompt.story import noted
from lorewell.core.tracking import vocabulary
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.periods import Calendar, Window
from lorewell.core.tracking.subjects import Subject, subjects_of
from lorewell.infra.sums import Sum, sums
from lorewell.recall.rollups.history import History
from lorewell.schemas.memory.tracking import Amount, Goal, Per, Rollup

_HEADING = "Totals, added up from the amounts that the user mentioned. Any others are missing:"
_VERBS = {"spent": "Spent", "earned": "Received", "did": "Total"}
_MAX_MEASURES, _MAX_PARTS, _MAX_DOUBTS = 4, 12, 3
_MAX_DAYS = 3_660
_DAYS_IN: dict[Per, Decimal] = {
    "day": Decimal(1),
    "week": Decimal(7),
    "month": Decimal("30.44"),
    "year": Decimal(365),
}


def totals(question: Passage, history: History, calendar: Calendar) -> Rollup | None:
    ledger, asked = history.ledger, calendar.asked(question.text)
    reports: list[_Report] = []
    for subject in subjects_of(question, ledger):
        measures = defaultdict[tuple[object, ...], list[Amount]](list)
        for amount in filter(subject.covers, ledger.amounts):
            measures[amount.kind, amount.unit, amount.speaker].append(amount)
        goals = [goal for goal in ledger.goals if subject.is_aim_of(goal)]
        doubts = list(filter(subject.covers, ledger.doubtful))
        commonest = sorted(measures.values(), key=len, reverse=True)[:_MAX_MEASURES]
        reports += [_Report(subject, each, goals, doubts, calendar, asked) for each in commonest]
    if not reports:
        return None
    lines = [line for report in reports for line in report.main_lines()]
    if history.untagged:
        lines.append(f"- Not counted: {history.untagged} turns from before totals were kept.")
    lines += [line for report in reports for line in report.details()]
    sources = (event for report in reports for event in report.sources)
    return Rollup(kind="totals", heading=_HEADING, lines=tuple(lines), sources=tuple(sources))


class _Report:
    """The lines on amounts of one kind, unit and speaker, which alone may be added up."""

    def __init__(
        self,
        subject: Subject,
        amounts: Sequence[Amount],
        goals: Sequence[Goal],
        doubts: Sequence[Amount],
        calendar: Calendar,
        asked: Sequence[Window],
    ) -> None:
        sample, today = amounts[0], calendar.today
        self._subject, self._amounts, self._unit = subject, amounts, sample.unit
        self._calendar = calendar
        self._goals = [
            g for g in goals if g.unit in ("", sample.unit) and g.speaker == sample.speaker
        ]
        self._doubts = [each for each in doubts if each.unit == sample.unit]
        self._per = self._goals[-1].per if self._goals else None
        ever = Window(min(*(each.day for each in amounts), today), today, "all that is recorded")
        lately = calendar.current(self._per) if self._per else calendar.current("month")
        self._windows = [*asked] or [*(each for each in lately if each.first != ever.first), ever]
        # Before the first amount there is nothing to break down or to hold against a goal.
        widest = min(self._windows, key=lambda each: each.first)
        earliest = date.fromordinal(max(widest.last.toordinal() - _MAX_DAYS, 1))
        self._whole = Window(max(widest.first, ever.first, earliest), widest.last)
        self._parts = {per: [*calendar.parts(self._whole, per)] for per in _DAYS_IN}
        every = [*self._windows, *(part for each in self._parts.values() for part in each)]
        rows = [(each.day, subject.part_of(each), each.value) for each in amounts]
        self._sums = dict(zip(every, sums(rows, [each[:2] for each in every]), strict=True))

    @property
    def sources(self) -> list[str]:
        return [each.event_id for each in (*self._counted, *self._goals)]

    def main_lines(self) -> Iterator[str]:
        for window in self._windows:
            yield noted([str(window)], self._total(window))
        for goal in reversed(self._goals[-1:]):
            yield noted([str(goal.day)], f"The user's goal: {self._aim(goal)}.")

    def details(self) -> Iterator[str]:
        for per in ("month", "week", "day"):
            if len(parts := self._parts[per]) > 1 and (
                per != "month" or len(self._parts["day"]) > 31
            ):
                shown = "; ".join(map(self._part, parts[-_MAX_PARTS:]))
                yield noted([f"by {per}"], f"{self._title}: {shown}.")
                break
        yield from self._record_against_goal()
        if len(self._goals) > 1:
            earlier = (f"{self._aim(each)} from {each.day}" for each in self._goals[-_MAX_PARTS:-1])
            yield noted(["superseded"], f"Earlier goals: {'; '.join(earlier)}.")
        if repeats := sum(each.repeats for each in self._counted):
            yield f"- Not counted: {repeats} mentions that seemed to repeat an amount."
        doubts = (each for each in reversed(self._doubts) if self._is_asked(each.day))
        for each in islice(doubts, _MAX_DOUBTS):
            said = f"{self._shown(each.value)} {each.topic}".strip()
            yield noted([str(each.day)], f"Not counted, as it may not be the user's own: {said}.")

    @property
    def _counted(self) -> list[Amount]:
        return [each for each in self._amounts if self._is_asked(each.day)]

    def _is_asked(self, day: date) -> bool:
        return any(window.holds(day) for window in self._windows)

    @property
    def _title(self) -> str:
        sample, name = self._amounts[0], self._subject.name
        link = {"spent": "on", "earned": "for", "did": "of"}[sample.kind]
        who = f" by {sample.speaker}" if sample.speaker else ""
        return f"{_VERBS[sample.kind]}{who} {link} {name}" if name else _VERBS[sample.kind] + who

    def _total(self, window: Window) -> str:
        found = self._sums[window]
        if not found.amounts:
            return f"{self._title}: nothing was mentioned."
        counted = f"{_count(found.amounts, 'amount')} on {_count(found.days, 'day')}"
        text = f"{self._title}: {self._shown(found.total)}, from {counted}"
        if self._amounts[0].kind == "did" and found.days > 1:
            text += f", or {self._shown(round(found.total / found.days, 1))} a day on those"
        if len(found.parts) > 1:
            parts = islice(found.parts.items(), _MAX_PARTS)
            text += f" ({', '.join(f'{part} {self._shown(value)}' for part, value in parts)})"
        return f"{text}.{self._verdict(window, found)}"

    def _verdict(self, window: Window, found: Sum) -> str:
        """Of a window that lies within the goal's period. A daily goal is held against a mean."""
        goal, days = self._goal_on(window.last), (window.last - window.first).days + 1
        if not goal or (goal.per not in (None, "day") and days > _DAYS_IN[goal.per] + 1):
            return ""
        actual = round(found.total / found.days, 1) if goal.per == "day" else found.total
        side = "over" if actual > goal.value else "under"
        mean = "On average that" if goal.per == "day" and found.days > 1 else "That"
        gap = self._shown(abs(actual - goal.value))
        return f" {mean} is {gap} {side} the goal of {self._aim(goal)}."

    def _part(self, window: Window) -> str:
        """With the goals that were in force, spread evenly over its days."""
        is_month = window == self._calendar.around(window.first, "month")
        text = f"{window.first:%Y-%m}" if is_month else str(window)
        text += f" {self._shown(self._sums[window].total)}"
        days = self._calendar.parts(window, "day")
        goals = [self._goal_on(day.first) or self._first_goal(window) for day in days]
        if len(goals) == 1 or not all(goal and goal.per for goal in goals):
            return text
        share = sum(goal.value / _DAYS_IN[goal.per] for goal in goals if goal and goal.per)
        side = "over" if self._sums[window].total > share else "under"
        return f"{text} ({side} the goal, which comes to {self._shown(round(Decimal(share), 0))})"

    def _record_against_goal(self) -> Iterator[str]:
        judged = [
            self._sums[part].total <= goal.value
            if goal.bound == "most"
            else self._sums[part].total >= goal.value
            for part in (self._parts[self._per] if self._per else ())
            if self._sums[part].amounts and (goal := self._goal_on(part.last))
        ]
        if len(judged) > 1:
            record = f"{sum(judged)} of the {len(judged)} {self._per}s that have amounts"
            yield noted([str(self._whole)], f"The goal then in force was met in {record}.")

    def _goal_on(self, day: date) -> Goal | None:
        return next((goal for goal in reversed(self._goals) if goal.day <= day), None)

    def _first_goal(self, window: Window) -> Goal | None:
        return next((goal for goal in self._goals if window.holds(goal.day)), None)

    def _aim(self, goal: Goal) -> str:
        return f"at {goal.bound} {self._shown(goal.value)}" + (f" a {goal.per}" if goal.per else "")

    def _shown(self, value: Decimal) -> str:
        unit = self._unit
        if not vocabulary.is_currency(unit):
            plural = "s" * (value != 1 and unit.isascii() and vocabulary.takes_plural(unit))
            return f"{value.normalize():,f} {unit}{plural}".strip()
        return f"{unit}{value:,.2f}" if len(unit) == 1 else f"{value:,.2f} {unit}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
