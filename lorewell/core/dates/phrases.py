"""The ways in which English names a date: a pattern for each, and the period that it means."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from lorewell.core.dates import periods
from lorewell.core.dates.context import DETERMINERS, Phrase, word_set
from lorewell.core.dates.periods import Direction, Period, choose


def _numbered(names: str, start: int) -> dict[str, int]:
    return {name: n for n, group in enumerate(names.split(), start) for name in group.split("/")}


_MONTHS = _numbered(
    """january/jan february/feb march/mar april/apr may june/jun july/jul august/aug
    september/sept/sep october/oct november/nov december/dec""",
    start=1,
)
_WEEKDAYS = _numbered(
    """monday/mon tuesday/tues/tue wednesday/weds/wed thursday/thurs/thur/thu friday/fri
    saturday/sat sunday/sun""",
    start=0,
)
_NEAR_DAYS = _numbered(
    """yesterday/yday today/tonight/tonite
    tomorrow/tommorow/tomorow/tommorrow/tmrw/tmr/tmw/tomoz/2moro""",
    start=-1,
)
_COUNTS = _numbered(
    """a/an/one two/couple three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""",
    start=1,
) | {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_VAGUE_COUNTS = {"few": (2, 3, 5), "several": (3, 4, 7)}
_UNITS: dict[str, tuple[relativedelta, Callable[[date], Period]]] = {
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
_SHORT_UNITS = {"wk": "week", "wknd": "weekend", "mo": "month", "yr": "year"}
_STEPS = {"last": -1, "past": -1, "this": 0, "next": 1, "coming": 1}
_SEASONS = ("spring", "summer", "autumn", "fall", "winter")
_DAY_PARTS = ("morning", "afternoon", "evening", "night")

_ALSO_WORDS = word_set("may march mar sat sun wed mon spring fall")
_ALSO_PEOPLE = word_set("jan april may june august summer autumn")
_SURE_LEADS = word_set("in since until till til during early late mid")
_LEADS = _SURE_LEADS | word_set("on by from before after through around for of to between starting")
_CLOSERS = word_set(
    """, ) - – — : and or but so at in on for to with when because if as i i'm i'll we he she they
    it my the is was will too though then this last next"""
) | {""}
_YEARLY = word_set("birthday birthdays bday anniversary born")
_NAMED_DAYS = word_set(
    "black good cyber easter palm ash fat taco happy casual first second third fourth other"
)
_HOW_LONG = word_set("times time once twice takes take could learn hours days much many best most")

_PIECES = {
    "MONTH": rf"(?P<month>{'|'.join(_MONTHS)})",
    "WEEKDAY": rf"(?P<weekday>{'|'.join(_WEEKDAYS)})",
    "NEAR": rf"(?P<near>{'|'.join(_NEAR_DAYS)})",
    "SEASON": rf"(?P<season>{'|'.join(_SEASONS)})",
    "PART": rf"(?P<part>{'|'.join(_DAY_PARTS)})",
    "UNIT": rf"(?P<unit>{'|'.join([*_UNITS, *_SHORT_UNITS])})s?",
    "COUNT": (
        r"(?:(?P<tens>twenty|thirty|forty|fifty)[-\s]|a )?"
        rf"(?P<count>[0-9]{{1,3}}|{'|'.join([*_COUNTS, *_VAGUE_COUNTS])})(?: of)?"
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

Resolver = Callable[[Phrase], Period | None]


@dataclass(frozen=True, slots=True)
class Rule:
    cues: frozenset[str]
    """The pattern is tried only on a text with one of these words. "0" stands for any digit."""
    pattern: re.Pattern[str]
    resolve: Resolver


RULES: list[Rule] = []


def _rule(pattern: str, *cues: str) -> Callable[[Resolver], Resolver]:
    expanded = re.sub(r"[A-Z]{3,}", lambda name: _PIECES[name[0]], pattern)
    compiled = re.compile(_OPENS + "(?:" + expanded.replace(" ", r"[ \t\xa0]{1,3}") + ")" + _CLOSES)

    def register(resolve: Resolver) -> Resolver:
        RULES.append(Rule(frozenset(cues), compiled, resolve))
        return resolve

    return register


def is_relative(phrase: Phrase) -> bool:
    return not (phrase["year"] or phrase["iso"])


# Days, weeks, months and years counted from today


@_rule(r"(?:(?:the )?day (?P<beyond>before|after) )?NEAR(?: PART)?", *_NEAR_DAYS)
def _near_day(phrase: Phrase) -> Period | None:
    if _is_title(phrase) or phrase.previous in ("no", "a", "better", "brighter"):
        return None
    if phrase.after[:2] == ["'", "s"] and phrase.near(_NOWADAYS, within=4):
        return None
    offset = _NEAR_DAYS[phrase["near"]] + {"before": -1, "after": 1, "": 0}[phrase["beyond"]]
    part = "evening" if phrase["near"].startswith("toni") else phrase["part"]
    return _part_of_day(phrase.today + timedelta(offset), part)


_NOWADAYS = word_set("world society age economy market youth standards landscape")


@_rule(r"this PART", *_DAY_PARTS)
def _part_of_today(phrase: Phrase) -> Period | None:
    return _part_of_day(phrase.today, phrase["part"])


@_rule(r"WHICH (?P<unit>night|week|weekend|month|quarter|year|wk|wknd|yr)", *_STEPS)
def _adjacent_unit(phrase: Phrase) -> Period | None:
    unit, step = _unit(phrase), _STEPS[phrase["which"]]
    if _is_ordinal(phrase) or (unit == "night" and step >= 0):
        return None
    if unit == "night":
        return _part_of_day(phrase.today - timedelta(1), "night")
    if unit == "weekend" and (step == 0 or phrase["which"] == "coming"):
        return _weekend(phrase)
    length, period = _UNITS[unit]
    return period(phrase.today + length * step)


@_rule(r"the UNIT (?:before (?P<back>last)|after next)", "last", "next")
def _unit_beyond(phrase: Phrase) -> Period | None:
    if phrase.following not in _CLOSERS:
        return None
    length, period = _UNITS[_unit(phrase)]
    return period(phrase.today + length * (-2 if phrase["back"] else 2))


@_rule(r"(?:over|at|on) the weekend|(?P<bare>the) weekend", "weekend")
def _weekend(phrase: Phrase) -> Period | None:
    if not phrase["which"]:
        led = phrase.previous in _LEADS or not phrase["bare"]
        # "I hike at the weekend" tells of a habit, and has no tense to go by.
        if not led or not phrase.tense or phrase.recurs or phrase.following == "of":
            return None
    returns = (periods.weekend(phrase.today + timedelta(weeks=n)) for n in (-1, 0))
    return choose(returns, phrase.today, phrase.tense or "future")


@_rule(r"the (?P<unit>week|month|quarter|year)", "end", "rest")
def _current_unit(phrase: Phrase) -> Period | None:
    if phrase.before[:2] not in (["of", "end"], ["of", "rest"]):
        return None
    if phrase.tense != "future" or phrase.recurs:
        return None
    return _UNITS[phrase["unit"]][1](phrase.today)


@_rule(r"ABOUT(?:COUNT\s?UNIT) (?:ago|back)(?: (?P<exact>today))?", "ago", "back")
def _ago(phrase: Phrase) -> Period | None:
    if phrase.match[0].endswith("back") and phrase.following not in _CLOSERS - {"at", "in", "to"}:
        return None  # "two days back at work"
    return _counted(phrase, phrase.today, -1)


@_rule(r"in ABOUT(?:COUNT\s?UNIT)(?:'?s?'? time| from now)?", *_UNITS, *(f"{u}s" for u in _UNITS))
def _ahead(phrase: Phrase) -> Period | None:
    how_long = not _HOW_LONG.isdisjoint(phrase.before[:6]) or "can" in phrase.before[:8]
    if not phrase.match[0].endswith(("time", "now")):
        if phrase.tense == "past" or how_long or phrase.recurs or phrase.following in ("of", "'"):
            return None
        if phrase["count"] in ("a", "one") and _unit(phrase) in ("day", "night", "weekend"):
            return None
    return _counted(phrase, phrase.today, 1)


@_rule(r"(?:in )?ABOUT(?:COUNT UNIT) from (?:now|NEAR)", "now", *_NEAR_DAYS)
def _from_now(phrase: Phrase) -> Period | None:
    return _counted(phrase, phrase.today + timedelta(_NEAR_DAYS.get(phrase["near"], 0)), 1)


@_rule(r"the other (?:day|night)", "other")
def _other_day(phrase: Phrase) -> Period | None:
    if phrase.tense != "past" or phrase.previous in _LEADS - {"from", "since"}:
        return None
    return _roughly(*(phrase.today - timedelta(days) for days in (2, 3, 7)))


@_rule(r"(?:the|these) (?P<which>last|past|next|coming) (?:COUNT )?UNIT", *_STEPS)
def _stretch(phrase: Phrase) -> Period | None:
    step, unit = _STEPS[phrase["which"]], _unit(phrase)
    led = phrase.previous in ("in", "over", "for", "during", "within") or phrase["which"] == "past"
    if not led or phrase.following == "of" or (step > 0 and phrase.tense == "past"):
        return None
    if unit in ("night", "weekend") or (phrase.match[0].endswith("s") and not phrase["count"]):
        return None
    far = phrase.today + _UNITS[unit][0] * step * _count(phrase)[-1]
    length = phrase.match.string[phrase.match.end("which") : phrase.match.end()].strip()
    noun = f"the {length} {'up to' if step < 0 else 'from'} {phrase.today}"
    return periods.span(min(far, phrase.today), max(far, phrase.today), "in", noun)


# Names that come round again


@_rule(r"(?:WHICH )?WEEKDAY(?: PART)?", *_WEEKDAYS)
def _weekday(phrase: Phrase) -> Period | None:
    which = phrase["which"]
    if not _means_a_date(phrase, "weekday") or _is_ordinal(phrase):
        return None
    if not which and not _is_one_weekday(phrase):
        return None
    ahead = _WEEKDAYS[phrase["weekday"]] - phrase.today.weekday()
    if which == "next":
        ahead += 7
    elif _direction(phrase) in ("last", "past"):
        ahead = -(-ahead % 7) or (0 if which == "this" else -7)
    else:
        ahead = ahead % 7 or (0 if which == "this" or _is_today(phrase) else 7)
    return _part_of_day(phrase.today + timedelta(ahead), phrase["part"])


@_rule(r"WEEKDAY(?: PART)?,? (?:of )?WHICH week", *_WEEKDAYS)
@_rule(r"WHICH week,? (?:on )?WEEKDAY(?: PART)?", *_WEEKDAYS)
def _weekday_of_week(phrase: Phrase) -> Period | None:
    if not _means_a_date(phrase, "weekday") or phrase.previous in DETERMINERS:
        return None
    ahead = _WEEKDAYS[phrase["weekday"]] - phrase.today.weekday() + 7 * _STEPS[phrase["which"]]
    return _part_of_day(phrase.today + timedelta(ahead), phrase["part"])


@_rule(r"(?:WEEKDAY,? )?MONTH\.? (?:the )?DATE(?:THROUGH)(?:,? (?:of )?YEAR|,(?=[0-9]))?", *_MONTHS)
@_rule(r"(?:WEEKDAY,? )?(?:the )?DATE(?:THROUGH)(?: of |-| )?MONTH(?:(?:,? |-)YEAR)?", *_MONTHS)
def _month_day(phrase: Phrase) -> Period | None:
    marked = phrase["ordinal"] or phrase["year"] or phrase["weekday"]
    if not marked and (not _means_a_date(phrase, "month") or _counts_something(phrase)):
        return None

    def in_year(year: int) -> Period:
        first = date(year, _MONTHS[phrase["month"]], int(phrase["date"]))
        through = int(phrase["through"] or 0)
        if through > first.day:
            return periods.span(first, first.replace(day=through))
        return periods.day(first)

    return _yearly(phrase, in_year)


@_rule(r"(?:WHICH |(?P<stage>mid-))?MONTH(?:\.?,? (?:of )?YEAR)?", *_MONTHS)
def _month(phrase: Phrase) -> Period | None:
    if not _names_a_period(phrase, "month"):
        return None
    return _yearly(phrase, lambda year: periods.month(date(year, _MONTHS[phrase["month"]], 1)))


@_rule(r"(?:WHICH |the )?SEASON(?: (?:of )?YEAR(?:/[0-9]{2})?)?", *_SEASONS)
def _season(phrase: Phrase) -> Period | None:
    # A bare "in summer" is as often every summer as one of them.
    if not (phrase["which"] or phrase["year"] or phrase["which_year"]) or _is_ordinal(phrase):
        return None
    return _yearly(phrase, lambda year: periods.season(phrase["season"], year))


@_rule(r"(?:WEEKDAY,? )?the (?P<date>[0-3]?[0-9])(?:st|nd|rd|th)", "st", "nd", "rd", "th")
def _day_of_month(phrase: Phrase) -> Period | None:
    led = phrase["weekday"] or phrase.previous in ("on", "until", "till", "by", "since", "before")
    if not led or phrase.following not in _CLOSERS or phrase.recurs or phrase.near(_YEARLY):
        return None
    wanted = int(phrase["date"])
    days = (phrase.today + relativedelta(months=n, day=wanted) for n in range(-2, 3))
    returns = (periods.day(on) for on in days if on.day == wanted)
    return choose(returns, phrase.today, _direction(phrase))


# Dates written in full


@_rule(r"(?P<iso>ISO)(?:(?P<clock>t[0-9:.]{5,18}z?(?:[-+][0-9:]{2,5})?)| to (?P<to>ISO))?", "0")
def _iso_day(phrase: Phrase) -> Period | None:
    first = date.fromisoformat(phrase["iso"])
    last = date.fromisoformat(phrase["to"] or phrase["iso"])
    return periods.span(first, last) if last > first else periods.day(first)


@_rule(r"the (?P<unit>week|weekend) of (?P<iso>ISO)", "0")
def _iso_week(phrase: Phrase) -> Period | None:
    return _UNITS[phrase["unit"]][1](date.fromisoformat(phrase["iso"]))


@_rule(
    r"(?P<year>(?:19|20)[0-9]{2})(?:-(?P<m>[01][0-9])|/(?P<n>[01]?[0-9])/(?P<d>[0-9]{1,2}))", "0"
)
def _year_first(phrase: Phrase) -> Period | None:
    if phrase["d"]:
        return periods.day(date(int(phrase["year"]), int(phrase["n"]), int(phrase["d"])))
    if phrase.previous not in _LEADS:
        return None
    return periods.month(date(int(phrase["year"]), int(phrase["m"]), 1))


@_rule(r"(?P<a>[0-9]{1,2})(?P<s>[-/.])(?P<b>[0-9]{1,2})(?P=s)(?P<year>(?:19|20)[0-9]{2})", "0")
def _year_last(phrase: Phrase) -> Period | None:
    month, day = sorted((int(phrase["a"]), int(phrase["b"])))
    if (day <= 12 and day != month) or phrase.previous in ("version", "release", "build"):
        return None
    return periods.day(date(int(phrase["year"]), month, day))


@_rule(r"q(?P<quarter>[1-4]) (?:of )?YEAR", "q")
def _quarter(phrase: Phrase) -> Period | None:
    return _yearly(phrase, lambda year: periods.quarter(date(year, int(phrase["quarter"]) * 3, 1)))


@_rule(r"(?P<year>(?:19|20)[0-9]{2})", "0")
def _year(phrase: Phrase) -> Period | None:
    led = phrase.previous in _SURE_LEADS | {"circa", "year"} or _follows_an_edge(phrase)
    # Round numbers after these words are more often amounts: "from 2000 to 3000".
    loosely_led = phrase.previous in ("from", "to", "by", "before", "after", "around")
    if not led and not (loosely_led and int(phrase["year"]) % 50):
        return None
    if _counts_something(phrase):
        return None
    return periods.year(date(int(phrase["year"]), 1, 1))


# What the rules share


def _unit(phrase: Phrase) -> str:
    return _SHORT_UNITS.get(phrase["unit"], phrase["unit"])


def _count(phrase: Phrase) -> tuple[int, ...]:
    """One number; or, for a vague word, the least, the likeliest and the most."""
    word = phrase["count"] or "one"
    if word in _VAGUE_COUNTS:
        return _VAGUE_COUNTS[word]
    return (_COUNTS.get(phrase["tens"], 0) + (_COUNTS.get(word) or int(word)),)


def _counted(phrase: Phrase, origin: date, sign: int) -> Period | None:
    if phrase.previous in ("half", "hundred", "-", "–") or phrase.previous.isdigit():
        return None
    if phrase.previous in ("or", "to") and phrase.before[1:2] and _is_count(phrase.before[1]):
        return None  # "two or three years ago"
    unit = _unit(phrase)
    length, period = _UNITS[unit]
    days = [origin + length * sign * count for count in _count(phrase)]
    if unit in ("week", "fortnight") or phrase["exact"] or phrase["near"]:
        period = periods.day
    return period(days[0]) if len(days) == 1 else _roughly(*days, period=period)


def _is_count(word: str) -> bool:
    return word.isdigit() or word in _COUNTS


def _roughly(
    near: date, likely: date, far: date, period: Callable[[date], Period] = periods.day
) -> Period:
    first, last = period(min(near, far)).first, period(max(near, far)).last
    return periods.span(first, last, "", f"around {period(likely).noun}")


def _part_of_day(on: date, part: str) -> Period:
    day = periods.day(on)
    return replace(day, noun=f"the {part} of {day.label}") if part else day


def _direction(phrase: Phrase) -> Direction:
    if step := _STEPS.get(phrase["which"]):
        return "last" if step < 0 else "next"
    return phrase.tense or "nearest"


def _yearly(phrase: Phrase, in_year: Callable[[int], Period]) -> Period | None:
    """The period in the year that the phrase states, or else in the one that it implies."""
    today = phrase.today
    if phrase["year"]:
        return in_year(int(phrase["year"]))
    if phrase["which_year"]:
        return in_year(today.year + _STEPS[phrase["which_year"]])
    if not phrase["which"] and (phrase.recurs or phrase.near(_YEARLY) or _other_year(phrase)):
        return None

    def returns() -> Iterator[Period]:
        for year in range(today.year - 2, today.year + 2):
            with suppress(ValueError):  # 29 February
                yield in_year(year)

    return choose(returns(), today, _direction(phrase))


def _other_year(phrase: Phrase) -> bool:
    """Whether the sentence sets its scene in a year of its own: "In 2019 we met in March"."""
    years = (word for word in phrase.before + phrase.after[:6] if len(word) == 4)
    return any(
        year.isdigit() and "1900" < year < "2100" and year != str(phrase.today.year)
        for year in years
    )


def _is_title(phrase: Phrase) -> bool:
    """As in "USA Today", "Edge of Tomorrow" and the song "Yesterday"."""
    start, end = phrase.match.span()
    if not phrase.text[start:end].istitle() or not phrase.before:
        return False
    if phrase.previous in ('"', "“", "'") and phrase.following in ('"', "”", "'"):
        return True
    earlier = phrase.text[max(0, start - 30) : start].split()[-1:]
    in_name = len(phrase.before) > 1 and earlier[0].isalpha() and earlier[0].isupper()
    return phrase.previous in ("of", "the", "song") or (in_name and phrase.previous != "i")


def _is_ordinal(phrase: Phrase) -> bool:
    """Whether "last" or "next" counts within something else: "my last year at school"."""
    if not phrase.match[0].startswith(("last", "past", "next", "coming")):
        return False
    owned = phrase.previous in DETERMINERS - {"that", "one", "her"}
    return owned or phrase.following == "of" or phrase.match[0].startswith(("past", "coming"))


def _means_a_date(phrase: Phrase, group: str) -> bool:
    """Whether a word that has other meanings ("may", "sat") is set as a date would be."""
    if phrase[group] not in _ALSO_WORDS:
        return True
    led = phrase.previous in _LEADS - {"of", "to", "for", "in"} or phrase["which"]
    if phrase.capitalised(group):
        return bool(led or phrase["part"] or (phrase["date"] and phrase.previous != "the"))
    closed = phrase.following in _CLOSERS or phrase.following[:1].isdigit()
    return bool(
        phrase["part"] or (closed and (led or phrase["date"]) and phrase["which"] != "this")
    )


def _names_a_period(phrase: Phrase, group: str) -> bool:
    name = phrase[group]
    if phrase["year"] or phrase["which_year"]:
        return not _counts_something(phrase)
    if _is_ordinal(phrase) or phrase.following == "'" or phrase.following.isdigit():
        return False
    if name in _ALSO_WORDS and not phrase.capitalised(group):
        if phrase.following not in _CLOSERS or phrase["which"] == "this":
            return False
    leads = _SURE_LEADS if name in _ALSO_PEOPLE else _LEADS - {"of", "on"}
    led = phrase.previous in leads or _follows_an_edge(phrase)
    return bool(led or phrase["which"] or phrase["stage"])


def _follows_an_edge(phrase: Phrase) -> bool:
    edges = ("end", "start", "beginning", "middle", "as", "class")
    return phrase.previous == "of" and any(word in edges for word in phrase.before[1:2])


def _counts_something(phrase: Phrase) -> bool:
    """Whether the closing number is an amount: "in 2000 words", "in March 20 people came"."""
    noun = phrase.following
    plural = len(noun) > 3 and noun.isalpha() and noun.endswith("s") and noun not in _NOT_PLURALS
    return phrase.match[0][-1].isdigit() and (plural or noun in _MEASURES)


_NOT_PLURALS = word_set("this thanks things unless plus works sounds suits seems starts marks does")
_MEASURES = word_set("people ms px kg km mg ml mb gb rpm kcal usd eur feet x $ € £ +")


def _is_one_weekday(phrase: Phrase) -> bool:
    """Whether a bare weekday is one day, and not a habit, a feast or a part of a name."""
    if phrase.recurs or phrase.previous in (DETERMINERS - {"her"}) | _NAMED_DAYS:
        return False
    if phrase.following in ("school", "roast", "live", "times", "before", "after", "of", "-"):
        return False
    working_week = phrase.near(word_set("to through thru - –"), within=1)
    if working_week and phrase.near(frozenset(_WEEKDAYS), within=2):
        return phrase.tense is not None
    abbreviated = not phrase["weekday"].endswith("day")
    return not abbreviated or phrase.previous in _LEADS or phrase.following in _CLOSERS


def _is_today(phrase: Phrase) -> bool:
    return phrase.near(word_set("today today's it's its"), within=3) or bool(phrase["part"])
