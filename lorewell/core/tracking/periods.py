"""The stretches of days that a question about totals asks for, and their weeks and months."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

from lorewell.core.language.dates import DateMention, find_dates
from lorewell.schemas.english_words import number_words
from lorewell.schemas.memory.tracking import Per

_COUNTS = number_words(1, 20) | {"thirty": 30, "ninety": 90, "few": 3, "couple of": 2}
_ROLLING = regex.compile(
    rf"(?i)\b(?:(?:last|past|previous) (\d{{1,3}}|{'|'.join(_COUNTS)})|past"
    r"|(?<=the )last(?! \w+ of)) (day|week|month|year)s?\b"
)
_RANGE = regex.compile(r"(?i)\b(?:between|from) (.{3,30}?) (?:and|to|until|through) (.{3,30})")
_DAY = timedelta(days=1)


class Window(NamedTuple):
    first: date
    last: date
    name: str = ""

    def __str__(self) -> str:
        days = str(self.first) if self.first == self.last else f"{self.first} to {self.last}"
        return f"{days}, {self.name}" if self.name else days

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last


class Calendar(NamedTuple):
    now: datetime
    week_start: int
    """Monday is 0."""

    @property
    def today(self) -> date:
        return self.now.date()

    def asked(self, question: str) -> list[Window]:
        """Empty if the question names no time."""
        if rolling := _ROLLING.search(question):
            said = (rolling[1] or "one").lower()
            length = relativedelta(**{f"{rolling[2].lower()}s": _COUNTS.get(said) or int(said)})  # type: ignore[arg-type]
            return [Window(self.today - length + _DAY, self.today, rolling[0].lower())]
        if ends := _RANGE.search(question):
            first, last = (self._named(f"in {end}") or self._named(end) for end in ends.groups())
            if first and last and first[0].first <= last[0].last:
                return [Window(first[0].first, last[0].last)]
        return self._named(question)

    def current(self, per: Per) -> list[Window]:
        """People mean either by "this week", so the last seven days come with it."""
        so_far = self.around(self.today, per)._replace(last=self.today, name=f"this {per}")
        rolling = Window(self.today - 6 * _DAY, self.today, "the last 7 days")
        if per == "day":
            return [so_far._replace(name="today"), rolling]
        return [so_far, rolling] if per == "week" and so_far.first != rolling.first else [so_far]

    def around(self, day: date, per: Per) -> Window:
        first = {
            "day": day,
            "week": day - timedelta((day.weekday() - self.week_start) % 7),
            "month": day.replace(day=1),
            "year": day.replace(month=1, day=1),
        }[per]
        return Window(first, first + relativedelta(**{f"{per}s": 1}) - _DAY)  # type: ignore[arg-type]

    def parts(self, whole: Window, per: Per) -> Iterator[Window]:
        """Its days, weeks, months or years. The first and the last may be cut short."""
        day = whole.first
        while day <= whole.last:
            last = min(self.around(day, per).last, whole.last)
            yield Window(day, last)
            day = last + _DAY

    def _named(self, text: str) -> list[Window]:
        found = [each for each in find_dates(text, self.now) if not each.ends_the_calendar]
        return [window for each in found for window in self._windows(text, each)]

    def _windows(self, text: str, named: DateMention) -> list[Window]:
        phrase, (first, last) = text[named.start : named.end].lower(), (named.first, named.last)
        if phrase.endswith("week") or (last - first == 6 * _DAY and named.relative):
            weeks = (first - self.today + self.today.weekday() * _DAY).days // 7
            if weeks == 0:
                return self.current("week")
            first, last, _ = self.around(self.today + 7 * weeks * _DAY, "week")
        elif first > self.today and named.relative:  # What was spent "in May" lies behind.
            first, last = first - relativedelta(years=1), last - relativedelta(years=1)
        if "since" in text[max(named.start - 12, 0) : named.end].lower():
            return [Window(first, self.today)]
        return [Window(first, min(last, self.today), phrase)] if first <= self.today else []
