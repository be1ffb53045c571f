"""Finds the dates in a text, and resolves relative ones against the time when it was said.

Weeks run from Monday to Sunday. "Last Friday" is the latest one before today, and "next Friday"
is the one in next week. A phrase that could be a habit, a name or either of two dates is left
alone, because a wrong date does more harm than a missing one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from lorewell.core.language.dates.context import Phrase
from lorewell.core.language.dates.patterns import RULES, is_relative
from lorewell.core.language.dates.periods import DateRange
from lorewell.core.language.dates.wording import reword

__all__ = ["DateMention", "find_dates", "with_calendar_dates"]

_LETTERS = re.compile(r"[a-z]+|2moro")
_DIGIT = re.compile(r"[0-9]")


@dataclass(frozen=True, slots=True)
class DateMention:
    start: int
    end: int
    first: date
    last: date
    label: str
    """As in "2024-03-13", "2024-03", "2024" or "2024-03-04 to 2024-03-10"."""
    relative: bool
    """Whether it depends on when it was said."""

    @property
    def ends_the_calendar(self) -> bool:
        """Whether it touches `date.min` or `date.max`, where time zone arithmetic overflows."""
        return self.first == date.min or self.last == date.max


def find_dates(text: str, said_at: datetime) -> list[DateMention]:
    """The dates in a text, in order and without overlap."""
    return [
        DateMention(*phrase.match.span(), when.first, when.last, when.label, is_relative(phrase))
        for phrase, when in _resolved(text, said_at)
    ]


def with_calendar_dates(text: str, said_at: datetime) -> str:
    """Rewrites relative dates: "I left yesterday" becomes "I left on 2024-03-13"."""
    pieces, done = [], 0
    for phrase, period in _resolved(text, said_at):
        if is_relative(phrase):
            words, end = reword(phrase, period)
            pieces += [text[done : phrase.match.start()], words]
            done = end
    return "".join([*pieces, text[done:]])


def _resolved(text: str, said_at: datetime) -> Iterator[tuple[Phrase, DateRange]]:
    """Of phrases that overlap, the earliest and then the longest that names a real date."""
    # "İ" is the one letter that grows in lower case, which would shift the offsets.
    lower = text.replace("İ", "I").lower().replace("’", "'")
    cues = set(_LETTERS.findall(lower))
    if _DIGIT.search(lower):
        cues.add("0")
    candidates = [
        (match, rule)
        for rule in RULES
        if not rule.cues.isdisjoint(cues)
        for match in rule.pattern.finditer(lower)
    ]
    done = 0
    for match, rule in sorted(candidates, key=lambda found: (found[0].start(), -found[0].end())):
        if match.start() < done:
            continue
        phrase = Phrase(match, text, said_at.date())
        try:
            period = rule.resolve(phrase)
        except (ValueError, OverflowError):  # 30 February, or a day beyond the calendar's ends
            done = match.end()
            continue
        if period:
            done = match.end()
            yield phrase, period
