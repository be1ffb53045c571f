"""Calendar vocabulary, and the notation in which date patterns are written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from dateutil.relativedelta import relativedelta

from lorewell.core.language.dates import periods
from lorewell.core.language.dates.context import Phrase
from lorewell.core.language.dates.periods import SEASONS, DateRange
from lorewell.schemas import english_words


def _numbered(names: str, start: int) -> dict[str, int]:
    return {name: n for n, group in enumerate(names.split(), start) for name in group.split("/")}


MONTHS = _numbered(" ".join(english_words.MONTH_SPELLINGS), start=1)
WEEKDAYS = _numbered(" ".join(english_words.WEEKDAY_SPELLINGS), start=0)
NEAR_DAYS = _numbered(
    """yesterday/yday today/tonight/tonite
    tomorrow/tommorow/tomorow/tommorrow/tmrw/tmr/tmw/tomoz/2moro""",
    start=-1,
)
COUNTS = (
    {"a": 1, "an": 1, "couple": 2}
    | english_words.number_words(1, 20)
    | {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
)
VAGUE_COUNTS = {"few": (2, 3, 5), "several": (3, 4, 7)}
UNITS: dict[str, tuple[relativedelta, Callable[[date], DateRange]]] = {
    "day": (relativedelta(days=1), periods.day),
    "night": (relativedelta(days=1), periods.day),
    "week": (relativedelta(weeks=1), periods.week),
    "weekend": (relativedelta(weeks=1), periods.weekend),
    "fortnight": (relativedelta(weeks=2), periods.week),
    "month": (relativedelta(months=1), periods.month),
    "quarter": (relativedelta(months=3), periods.quarter),
    "year": (relativedelta(years=1), periods.year),
    "decade": (relativedelta(years=10), periods.year),
}
SHORT_UNITS = {"wk": "week", "wknd": "weekend", "mo": "month", "yr": "year"}
STEPS = {"last": -1, "past": -1, "this": 0, "next": 1, "coming": 1}
DAY_PARTS = ("morning", "afternoon", "evening", "night")

_PIECES = {
    "MONTH": rf"(?P<month>{'|'.join(MONTHS)})",
    "WEEKDAY": rf"(?P<weekday>{'|'.join(WEEKDAYS)})",
    "NEAR": rf"(?P<near>{'|'.join(NEAR_DAYS)})",
    "SEASON": rf"(?P<season>{'|'.join(SEASONS)})",
    "PART": rf"(?P<part>{'|'.join(DAY_PARTS)})",
    "UNIT": rf"(?P<unit>{'|'.join([*UNITS, *SHORT_UNITS])})s?",
    "COUNT": (
        r"(?:(?P<tens>twenty|thirty|forty|fifty)[-\s]|a )?"
        rf"(?P<count>[0-9]{{1,3}}|{'|'.join([*COUNTS, *VAGUE_COUNTS])})(?: of)?"
    ),
    "ABOUT": r"(?:(?:about|around|roughly|almost|nearly|exactly|just|like) )?",
    "WHICH": r"(?:this (?=past|last|coming|next))?(?P<which>last|past|this|next|coming)",
    "DATE": r"(?P<date>[0-3]?[0-9])(?P<ordinal>st|nd|rd|th)?",
    "THROUGH": r"(?:(?:\s?[-–]\s?| to )(?P<through>[0-3]?[0-9])(?:st|nd|rd|th)?(?!\s?[ap]m))?",
    "YEAR": r"(?:(?P<year>(?:19|20)[0-9]{2})|(?P<which_year>last|this|next) year)",
    "ISO": r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]",
}
# A phrase stands alone: it is no part of a name in code, a path, a version or an amount.
_OPENS = r"(?<![\w/\\@#$€£=])(?<!\w[.-])(?<![0-9][,:])"
_CLOSES = r"(?![\w/\\@%(=]|\.\w|[-,:][0-9]|\s=)"

Resolver = Callable[[Phrase], DateRange | None]


@dataclass(frozen=True, slots=True)
class Rule:
    cues: frozenset[str]
    """The pattern is tried only on a text with one of these words. "0" stands for any digit."""
    pattern: re.Pattern[str]
    resolve: Resolver


def compile_phrase(pattern: str) -> re.Pattern[str]:
    """A word in capitals stands for one of the pieces above, and a space for a small gap."""
    expanded = re.sub(r"[A-Z]{3,}", lambda name: _PIECES[name[0]], pattern)
    return re.compile(_OPENS + "(?:" + expanded.replace(" ", r"[ \t\xa0]{1,3}") + ")" + _CLOSES)
