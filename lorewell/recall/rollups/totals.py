"""Answers "how much?" with sums over the asked period, and says what they counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice

from lorewell.core.prompt.story import noted
from lorewell.core.tracking.amounts import Ledger
from lorewell.core.tracking.passages import Passage
from lorewell.core.tracking.periods import Calendar, Window
from lorewell.core.tracking.subjects import Subject, Subjects
from lorewell.infra.sums import Sum, sums
from lorewell.recall.rollups.goals import Goals, written
from lorewell.recall.rollups.history import History
from lorewell.schemas.memory.tracking import Amount, Per, Rollup

_HEADING = (
    "Totals, added up by machine from the amounts that the user mentioned. "
    "If the user's own words show that one was missed or misread, correct the total:"
)
_VERBS = {"spent": ("Spent", "on"), "earned": ("Received", "for"), "did": ("Total", "of")}
_MAX_MEASURES, _MAX_PARTS, _MAX_ITEMISED, _MAX_DOUBTS = 4, 12, 15, 3
_MAX_DAYS = 3_660


def totals(
    question: Passage, asked: Sequence[Window], history: History, calendar: Calendar
) -> Rollup | None:
    ledger = history.ledger
    reports = [
        _Report(subject, amounts, ledger, calendar, asked)
        for subject in Subjects(question, ledger, history.likeness).asked()
        for amounts in _by_measure(subject, ledger)
    ]
    if not reports:
        return None
    lines = [line for report in reports for line in report.main_lines()]
    if history.untagged:
        lines.append(f"- Not counted: {history.untagged} turns from before totals were kept.")
    lines += [line for report in reports for line in report.details()]
    sources = dict.fromkeys(event for report in reports for event in report.sources)
    return Rollup(
        kind="totals", heading=_HEADING, lines=tuple(dict.fromkeys(lines)), sources=tuple(sources)
    )


def _by_measure(subject: Subject, ledger: Ledger) -> list[list[Amount]]:
    """Only amounts of one kind, unit and speaker may be added up. The commonest come first."""
    measures = defaultdict[tuple[object, ...], list[Amount]](list)
    for amount in filter(subject.covers, ledger.amounts):
        if amount.unit or amount.kind != "did" or subject.name:
            measures[amount.kind, amount.unit, amount.speaker].append(amount)
    return sorted(measures.values(), key=len, reverse=True)[:_MAX_MEASURES]


class _Report:
    def __init__(
        self,
        subject: Subject,
        amounts: Sequence[Amount],
        ledger: Ledger,
        calendar: Calendar,
        asked: Sequence[Window],
    ) -> None:
        self._sample = sample = amounts[0]
        self._subject, self._calendar = subject, calendar
        aims = (it for it in ledger.goals if subject.is_aim_of(it) and it.speaker == sample.speaker)
        aims = (it for it in aims if sample.kind != "earned" or it.bound == "least")
        self._goals = Goals(
            [it for it in aims if it.unit in ("", sample.unit)], sample.unit, calendar
        )

        began = min(*(each.day for each in amounts), calendar.today)
        self._windows = [*asked] or self._usual_windows(began)
        self._counted = [each for each in amounts if self._is_asked(each)]
        doubts = (it for it in ledger.doubtful if it.unit == sample.unit and subject.covers(it))
        self._doubts = list(filter(self._is_asked, doubts))[-_MAX_DOUBTS:]

        # Before the first amount there is nothing to break down, or to hold against a goal.
        widest = min(self._windows, key=lambda each: each.first)
        earliest = date.fromordinal(max(widest.last.toordinal() - _MAX_DAYS, 1))
        self._whole = Window(max(widest.first, began, earliest), widest.last)
        self._by: Per = "month" if self._whole.days > 31 else "week"
        self._sums = self._summed(amounts)

    def _usual_windows(self, began: date) -> list[Window]:
        """Where no time is named: the goal's period, or else this month, and all time."""
        ever = Window(began, self._calendar.today, "all that is recorded")
        lately = [
            it for it in self._calendar.current(self._goals.per or "month") if it.first > began
        ]
        return [*lately, ever] if self._goals.per else [ever, *lately]

    def _parts(self, per: Per | None) -> list[Window]:
        return list(self._calendar.parts(self._whole, per)) if per else []

    def _summed(self, amounts: Sequence[Amount]) -> dict[Window, Sum]:
        every = [*self._windows, *self._parts(self._by), *self._parts(self._goals.per)]
        rows = [(each.day, self._subject.part_of(each), each.value) for each in amounts]
        return dict(zip(every, sums(rows, [each[:2] for each in every]), strict=True))

    @property
    def sources(self) -> list[str]:
        rows = [*self._counted, *self._doubts, *self._goals.all[-1:]]
        return [event for each in rows for event in each.sources]

    def main_lines(self) -> Iterator[str]:
        yield from (noted([str(window)], self._total(window)) for window in self._windows)
        yield from self._goals.latest_line()

    def details(self) -> Iterator[str]:
        if len(self._counted) > _MAX_ITEMISED or self._whole.days > 31:
            yield from self._breakdown(self._by)
        if 1 < len(self._counted) <= _MAX_ITEMISED:
            yield noted(["counted"], "; ".join(map(self._item, self._counted)))
        periods = self._parts(self._goals.per)
        yield from self._goals.history_lines(self._whole, {it: self._sums[it] for it in periods})
        if repeats := sum(each.repeats for each in self._counted):
            yield noted(["not counted"], f"{_count(repeats, 'mention')} that repeated an amount.")
        if self._doubts:
            yield noted(["not counted, as unsure"], "; ".join(map(self._item, self._doubts)))

    def _is_asked(self, amount: Amount) -> bool:
        return any(window.holds(amount.day) for window in self._windows)

    @property
    def _title(self) -> str:
        (verb, link), speaker = _VERBS[self._sample.kind], self._sample.speaker
        name = f" {link} {self._subject.name}" if self._subject.name else ""
        return verb + (f" by {speaker}" if speaker else "") + name

    def _total(self, window: Window) -> str:
        found, unit = self._sums[window], self._sample.unit
        if not found.amounts:
            return f"{self._title}: nothing was mentioned{f' in {unit}' if unit else ''}."
        counted = f"{_count(found.amounts, 'amount')} on {_count(found.days, 'day')}"
        text = f"{self._title}: {written(found.total, unit)}, from {counted}"
        if self._sample.kind == "did" and found.days > 1:
            text += f", or {written(round(found.total / found.days, 1), unit)} a day on those"
        if len(found.parts) > 1:
            parts = islice(found.parts.items(), _MAX_PARTS)
            text += f" ({', '.join(f'{part} {written(value, unit)}' for part, value in parts)})"
        return f"{text}.{self._goals.verdict(window, found)}"

    def _breakdown(self, per: Per) -> Iterator[str]:
        parts = [each for each in self._parts(per) if self._sums[each].amounts][-_MAX_PARTS:]
        if len(parts) > 1:
            yield noted([f"by {per}"], f"{self._title}: {'; '.join(map(self._part, parts))}.")

    def _part(self, window: Window) -> str:
        is_month = window == self._calendar.around(window.first, "month")
        name, found = f"{window.first:%Y-%m}" if is_month else window, self._sums[window]
        return f"{name} {written(found.total, self._sample.unit)}{self._goals.share(window, found)}"

    def _item(self, amount: Amount) -> str:
        return f"{amount.day} {written(amount.value, amount.unit)} {amount.topic}".strip()


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
