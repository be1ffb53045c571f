"""The stretches of days that a question about totals asks for, and their weeks and months."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

import regex
from dateutil.relativedelta import relativedelta

from lorewell.core.language.dates import DateMention, find_dates
from lorewell.core.language.text import fold
from lorewell.schemas.english_words import number_words
from lorewell.schemas.events.event import FIRST_YEAR
from lorewell.schemas.memory.tracking import Per

_COUNTS = number_words(1, 20) | {"thirty": 30, "ninety": 90, "few": 3, "couple of": 2}
_ROLLING = regex.compile(
    rf"\b(?:(?:last|past|previous) ([1-9][0-9]{{0,2}}|{'|'.join(_COUNTS)})|past|(?<=the )last)"
    r" (day|week|month|year)s?\b(?! of)"
)
_RANGE = regex.compile(r"(?i)\b(?:between|from) (.{1,30}?) (?:and|to|until|through) (.{1,30})")
_WEEK_OF = regex.compile(r"(?i)\b(first|second|third|last) week (?:of|in) (.{3,30})")
_AHEAD = regex.compile(r"next|tomorrow|coming")
_DAY = timedelta(days=1)
EARLIEST = date(FIRST_YEAR, 1, 1)


class Window(NamedTuple):
    first: date
    last: date
    name: str = ""

    def __str__(self) -> str:
        days = str(self.first) if self.first == self.last else f"{self.first} to {self.last}"
        days = f"up to {self.last}" if self.first == EARLIEST else days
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
        if rolling := _ROLLING.search(fold(question)):
            count = _COUNTS.get(rolling[1] or "one") or int(rolling[1])
            first = self.today - _length(rolling[2]) * count + _DAY
            return [Window(first, self.today, rolling[0])]
        found = self._range(question) or self._week_of(question) or self._named(question)
        return [it._replace(last=min(it.last, max(self.today, it.first))) for it in found]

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
        return Window(first, first + _length(per) - _DAY)

    def parts(self, whole: Window, per: Per) -> Iterator[Window]:
        """Its days, weeks, months or years. The first and the last may be cut short."""
        day = whole.first
        while day <= whole.last:
            last = min(self.around(day, per).last, whole.last)
            yield Window(day, last)
            day = last + _DAY

    def _range(self, question: str) -> list[Window]:
        if not (ends := _RANGE.search(question)):
            return []
        first, last = (self._first_named(end) for end in ends.groups())
        if first and not last and (day := regex.match(r"(?:the )?([0-9]{1,2})", ends[2])):
            last = self.around(first.first + relativedelta(day=int(day[1]) or 1), "day")
        if not (first and last):
            return []
        # An end that lies ahead was taken for last year's.
        end = last.last if last.last >= first.first else last.last + _length("year")
        return [Window(first.first, end)] if first.first <= end else []

    def _week_of(self, question: str) -> list[Window]:
        said = _WEEK_OF.search(question)
        if not (said and (month := self._first_named(said[2])) and month.days > 7):
            return []
        weeks = {"first": 0, "second": 1, "third": 2}.get(said[1].lower())
        first = month.last - 6 * _DAY if weeks is None else month.first + 7 * weeks * _DAY
        return [Window(first, first + 6 * _DAY)]

    def _first_named(self, words: str) -> Window | None:
        return next(iter(self._named(f"in {words}") or self._named(words)), None)

    def _named(self, text: str) -> list[Window]:
        found = [each for each in find_dates(text, self.now) if not each.ends_the_calendar]
        return [window for each in found for window in self._windows(text, each)]

    def _windows(self, text: str, named: DateMention) -> list[Window]:
        phrase, first, last = text[named.start : named.end].lower(), named.first, named.last
        if phrase.endswith("week") or (last - first == 6 * _DAY and named.relative):
            weeks = (first - self.today + self.today.weekday() * _DAY).days // 7
            if weeks == 0:
                return self.current("week")
            first, last, _ = self.around(self.today + 7 * weeks * _DAY, "week")
        elif first > self.today and named.relative and not _AHEAD.search(phrase):
            # What was spent "in May" lies behind.
            first, last = first - _length("year"), last - _length("year")
        lead = text[max(named.start - 12, 0) : named.end].lower()
        if "since" in lead and first <= self.today:
            return [Window(first, self.today)]
        if "after" in lead and last < self.today:
            return [Window(last + _DAY, self.today)]
        if "before" in lead and "before" not in phrase and first > EARLIEST:
            return [Window(EARLIEST, first - _DAY)]
        return [Window(first, last, phrase)]


def _length(per: str) -> relativedelta:
    return {
        "day": relativedelta(days=1),
        "week": relativedelta(weeks=1),
        "month": relativedelta(months=1),
        "year": relativedelta(years=1),
    }[per]
