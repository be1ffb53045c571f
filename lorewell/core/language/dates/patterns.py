"""The ways in which English names a date: a pattern for each, and the period that it means."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from lorewell.core.language.dates import guards, periods
from lorewell.core.language.dates.context import DETERMINERS, Phrase
from lorewell.core.language.dates.notation import (
    COUNTS,
    DAY_PARTS,
    MONTHS,
    NEAR_DAYS,
    SHORT_UNITS,
    STEPS,
    UNITS,
    VAGUE_COUNTS,
    WEEKDAYS,
    Resolver,
    Rule,
    compile_phrase,
)
from lorewell.core.language.dates.periods import SEASONS, DateRange, Direction, choose

RULES: list[Rule] = []


def _rule(pattern: str, *cues: str) -> Callable[[Resolver], Resolver]:
    def register(resolve: Resolver) -> Resolver:
        RULES.append(Rule(frozenset(cues), compile_phrase(pattern), resolve))
        return resolve

    return register


def is_relative(phrase: Phrase) -> bool:
    return not (phrase["year"] or phrase["iso"])


# Days, weeks, months and years counted from today


@_rule(r"(?:(?:the )?day (?P<beyond>before|after) )?NEAR(?: PART)?", *NEAR_DAYS)
def _near_day(phrase: Phrase) -> DateRange | None:
    if guards.is_title(phrase) or phrase.previous in ("no", "a", "better", "brighter"):
        return None
    if phrase.following == "'" and phrase.near(guards.NOWADAYS, within=4):
        return None
    if (
        phrase["near"] == "yesterday"
        and "like" in phrase.before[:3]
        and phrase.near(guards.SEEMS, 6)
    ):
        return None
    offset = NEAR_DAYS[phrase["near"]] + {"before": -1, "after": 1, "": 0}[phrase["beyond"]]
    part = "evening" if phrase["near"].startswith("toni") else phrase["part"]
    return _part_of_day(phrase.today + timedelta(offset), part)


@_rule(r"this PART", *DAY_PARTS)
def _part_of_today(phrase: Phrase) -> DateRange | None:
    return _part_of_day(phrase.today, phrase["part"])


@_rule(r"WHICH (?P<unit>night|week|weekend|month|quarter|year|wk|wknd|yr)", *STEPS)
def _adjacent_unit(phrase: Phrase) -> DateRange | None:
    unit, step = _unit(phrase), STEPS[phrase["which"]]
    if guards.is_ordinal(phrase) or (unit == "night" and step >= 0):
        return None
    if unit == "night":
        return _part_of_day(phrase.today - timedelta(1), "night")
    if unit == "weekend" and (step == 0 or phrase["which"] == "coming"):
        return _weekend(phrase)
    length, period = UNITS[unit]
    return period(phrase.today + length * step)


@_rule(r"the UNIT (?:before (?P<back>last)|after next)", "last", "next")
def _unit_beyond(phrase: Phrase) -> DateRange | None:
    if phrase.following not in guards.CLOSERS:
        return None
    length, period = UNITS[_unit(phrase)]
    return period(phrase.today + length * (-2 if phrase["back"] else 2))


@_rule(r"(?:over|at|on) the weekend|(?P<bare>the) weekend", "weekend")
def _weekend(phrase: Phrase) -> DateRange | None:
    if not phrase["which"]:
        led = phrase.previous in guards.LEADS or not phrase["bare"]
        # "I hike at the weekend" tells of a habit, and has no tense to go by.
        if not led or not phrase.tense or phrase.recurs or phrase.following == "of":
            return None
    occurrences = (periods.weekend(phrase.today + timedelta(weeks=n)) for n in (-1, 0))
    return choose(occurrences, phrase.today, phrase.tense or "future")


@_rule(r"the (?P<unit>week|month|quarter|year)", "end", "rest")
def _current_unit(phrase: Phrase) -> DateRange | None:
    if phrase.before[:2] not in (["of", "end"], ["of", "rest"]):
        return None
    if phrase.tense != "future" or phrase.recurs:
        return None
    return UNITS[phrase["unit"]][1](phrase.today)


@_rule(r"ABOUT(?:COUNT\s?UNIT) (?:ago|back)(?: (?P<exact>today))?", "ago", "back")
def _ago(phrase: Phrase) -> DateRange | None:
    closed = phrase.following in guards.CLOSERS - {"at", "in", "to"}
    if phrase.match[0].endswith("back") and not closed:
        return None  # "two days back at work"
    return _counted(phrase, phrase.today, -1)


@_rule(
    r"in ABOUT(?:COUNT\s?UNIT)(?:'?s?'? time| from now)?",
    *(u + s for u in UNITS | SHORT_UNITS for s in ("", "s")),
)
def _ahead(phrase: Phrase) -> DateRange | None:
    how_long = not guards.HOW_LONG.isdisjoint(phrase.before[:6]) or "can" in phrase.before[:8]
    if not phrase.match[0].endswith(("time", "now")):
        if phrase.tense == "past" or how_long or phrase.recurs or phrase.following in ("of", "'"):
            return None
        if phrase["count"] in ("a", "one") and _unit(phrase) in ("day", "night", "weekend"):
            return None
    return _counted(phrase, phrase.today, 1)


@_rule(r"(?:in )?ABOUT(?:COUNT UNIT) from (?:now|NEAR)", "now", *NEAR_DAYS)
def _from_now(phrase: Phrase) -> DateRange | None:
    return _counted(phrase, phrase.today + timedelta(NEAR_DAYS.get(phrase["near"], 0)), 1)


@_rule(r"the other (?:day|night)", "other")
def _other_day(phrase: Phrase) -> DateRange | None:
    if phrase.tense != "past" or phrase.previous in guards.LEADS - {"from", "since"}:
        return None
    return _roughly([phrase.today - timedelta(days) for days in (2, 3, 7)], periods.day)


@_rule(r"(?:the|these) (?P<which>last|past|next|coming) (?:COUNT )?UNIT", *STEPS)
def _stretch(phrase: Phrase) -> DateRange | None:
    step, unit = STEPS[phrase["which"]], _unit(phrase)
    led = phrase.previous in ("in", "over", "for", "during", "within") or phrase["which"] == "past"
    if not led or phrase.following == "of" or (step > 0 and phrase.tense == "past"):
        return None
    if unit in ("night", "weekend") or (phrase.match[0].endswith("s") and not phrase["count"]):
        return None
    far = phrase.today + UNITS[unit][0] * step * _count(phrase)[-1]
    length = phrase.match.string[phrase.match.end("which") : phrase.match.end()].strip()
    noun = f"the {length} {'up to' if step < 0 else 'from'} {phrase.today}"
    return periods.span(min(far, phrase.today), max(far, phrase.today), "in", noun)


# Recurring names: weekdays, months and seasons


@_rule(r"(?:WHICH )?WEEKDAY(?: PART)?", *WEEKDAYS)
def _weekday(phrase: Phrase) -> DateRange | None:
    which = phrase["which"]
    if not guards.means_a_date(phrase, "weekday") or guards.is_ordinal(phrase):
        return None
    if not which and (not guards.is_one_weekday(phrase) or phrase.following in guards.WEEKLY):
        return None
    ahead = WEEKDAYS[phrase["weekday"]] - phrase.today.weekday()
    if which == "next":
        ahead += 7
    elif _direction(phrase) in ("last", "past"):
        ahead = -(-ahead % 7) or (0 if which == "this" else -7)
    else:
        ahead = ahead % 7 or (0 if which == "this" or guards.is_today(phrase) else 7)
    return _part_of_day(phrase.today + timedelta(ahead), phrase["part"])


@_rule(r"WEEKDAY(?: PART)?,? (?:of )?WHICH week", *WEEKDAYS)
@_rule(r"WHICH week,? (?:on )?WEEKDAY(?: PART)?", *WEEKDAYS)
def _weekday_of_week(phrase: Phrase) -> DateRange | None:
    if not guards.means_a_date(phrase, "weekday") or phrase.previous in DETERMINERS:
        return None
    ahead = WEEKDAYS[phrase["weekday"]] - phrase.today.weekday() + 7 * STEPS[phrase["which"]]
    return _part_of_day(phrase.today + timedelta(ahead), phrase["part"])


@_rule(r"(?:WEEKDAY,? )?MONTH\.? (?:the )?DATE(?:THROUGH)(?:(?:,|,? |,? of )YEAR)?", *MONTHS)
@_rule(r"(?:WEEKDAY,? )?(?:the )?DATE(?:THROUGH)(?: of |-| )?MONTH(?:(?:,? |-)YEAR)?", *MONTHS)
def _month_day(phrase: Phrase) -> DateRange | None:
    marked = phrase["ordinal"] or phrase["year"] or phrase["weekday"] or phrase["which_year"]
    if not marked and (not guards.means_a_date(phrase, "month") or guards.counts_something(phrase)):
        return None

    def in_year(year: int) -> DateRange:
        first = date(year, MONTHS[phrase["month"]], int(phrase["date"]))
        through = int(phrase["through"] or 0)
        if through > first.day:
            return periods.span(first, first.replace(day=through))
        return periods.day(first)

    return _yearly(phrase, in_year)


@_rule(r"(?:WHICH |(?P<stage>mid-))?MONTH(?:\.?,? (?:of )?YEAR)?", *MONTHS)
def _month(phrase: Phrase) -> DateRange | None:
    if not guards.names_a_period(phrase, "month"):
        return None
    return _yearly(phrase, lambda year: periods.month(date(year, MONTHS[phrase["month"]], 1)))


@_rule(r"(?:WHICH |the )?SEASON(?: (?:of )?YEAR(?:/[0-9]{2})?)?", *SEASONS)
def _season(phrase: Phrase) -> DateRange | None:
    # A bare "in summer" is as often every summer as one of them.
    if not (phrase["which"] or phrase["year"] or phrase["which_year"]) or guards.is_ordinal(phrase):
        return None
    return _yearly(phrase, lambda year: periods.season(phrase["season"], year))


@_rule(r"(?:WEEKDAY,? )?the (?P<date>[0-3]?[0-9])(?:st|nd|rd|th)", "st", "nd", "rd", "th")
def _day_of_month(phrase: Phrase) -> DateRange | None:
    led = phrase["weekday"] or phrase.previous in ("on", "until", "till", "by", "since", "before")
    if (
        not led
        or phrase.following not in guards.CLOSERS
        or phrase.recurs
        or phrase.near(guards.YEARLY)
    ):
        return None
    wanted = int(phrase["date"])
    days = (phrase.today + relativedelta(months=n, day=wanted) for n in range(-2, 3))
    occurrences = (periods.day(on) for on in days if on.day == wanted)
    return choose(occurrences, phrase.today, _direction(phrase))


# Dates written in full


@_rule(r"(?P<iso>ISO)(?:t[0-9:.]{5,18}z?(?:[-+][0-9:]{2,5})?| to (?P<to>ISO))?", "0")
def _iso_day(phrase: Phrase) -> DateRange | None:
    first = date.fromisoformat(phrase["iso"])
    last = date.fromisoformat(phrase["to"] or phrase["iso"])
    return periods.span(first, last) if last > first else periods.day(first)


@_rule(r"the (?P<unit>week|weekend) of (?P<iso>ISO)", "0")
def _iso_week(phrase: Phrase) -> DateRange | None:
    return UNITS[phrase["unit"]][1](date.fromisoformat(phrase["iso"]))


@_rule(
    r"(?P<year>(?:19|20)[0-9]{2})(?:-(?P<m>[01][0-9])|/(?P<n>[01]?[0-9])/(?P<d>[0-9]{1,2}))", "0"
)
def _year_first(phrase: Phrase) -> DateRange | None:
    if phrase["d"]:
        return periods.day(date(int(phrase["year"]), int(phrase["n"]), int(phrase["d"])))
    if phrase.previous not in guards.LEADS:
        return None
    return periods.month(date(int(phrase["year"]), int(phrase["m"]), 1))


@_rule(r"(?P<a>[0-9]{1,2})(?P<s>[-/.])(?P<b>[0-9]{1,2})(?P=s)(?P<year>(?:19|20)[0-9]{2})", "0")
def _year_last(phrase: Phrase) -> DateRange | None:
    month, day = sorted((int(phrase["a"]), int(phrase["b"])))
    if (day <= 12 and day != month) or phrase.previous in ("version", "release", "build"):
        return None
    return periods.day(date(int(phrase["year"]), month, day))


@_rule(r"q(?P<quarter>[1-4]) (?:of )?YEAR", "q")
def _quarter(phrase: Phrase) -> DateRange | None:
    return _yearly(phrase, lambda year: periods.quarter(date(year, int(phrase["quarter"]) * 3, 1)))


@_rule(r"(?P<year>(?:19|20)[0-9]{2})", "0")
def _year(phrase: Phrase) -> DateRange | None:
    led = phrase.previous in guards.SURE_LEADS | {"circa", "year"} or guards.follows_an_edge(phrase)
    # Round numbers after these words are more often amounts: "from 2000 to 3000".
    loosely_led = phrase.previous in ("from", "to", "by", "before", "after", "around")
    loosely_led |= "between" in phrase.before[:3]
    if not led and not (loosely_led and int(phrase["year"]) % 50):
        return None
    if guards.counts_something(phrase):
        return None
    return periods.year(date(int(phrase["year"]), 1, 1))


# What the rules share


def _unit(phrase: Phrase) -> str:
    return SHORT_UNITS.get(phrase["unit"], phrase["unit"])


def _count(phrase: Phrase) -> tuple[int, ...]:
    """One number; or, for a vague word, the least, the likeliest and the most."""
    word = phrase["count"] or "one"
    if word in VAGUE_COUNTS:
        return VAGUE_COUNTS[word]
    return (COUNTS.get(phrase["tens"], 0) + (COUNTS.get(word) or int(word)),)


def _counted(phrase: Phrase, origin: date, sign: int) -> DateRange | None:
    if phrase.previous in ("half", "hundred", "-", "–") or phrase.previous.isdigit():
        return None
    if phrase.previous in ("or", "to") and phrase.before[1:2] and _is_count(phrase.before[1]):
        return None  # "two or three years ago"
    unit = _unit(phrase)
    length, period = UNITS[unit]
    days = [origin + length * sign * count for count in _count(phrase)]
    if unit in ("week", "fortnight") or phrase["exact"] or phrase["near"]:
        period = periods.day
    return period(days[0]) if len(days) == 1 else _roughly(days, period)


def _is_count(word: str) -> bool:
    return word.isdigit() or word in COUNTS


def _roughly(days: list[date], period: Callable[[date], DateRange]) -> DateRange:
    near, likely, far = days
    first, last = period(min(near, far)).first, period(max(near, far)).last
    return periods.span(first, last, "", f"around {period(likely).noun}")


def _part_of_day(on: date, part: str) -> DateRange:
    day = periods.day(on)
    return replace(day, noun=f"the {part} of {day.label}") if part else day


def _direction(phrase: Phrase) -> Direction:
    if step := STEPS.get(phrase["which"]):
        return "last" if step < 0 else "next"
    return phrase.tense or "nearest"


def _yearly(phrase: Phrase, in_year: Callable[[int], DateRange]) -> DateRange | None:
    """The period in the year that the phrase states, or else in the one that it implies."""
    today = phrase.today
    if phrase["year"]:
        return in_year(int(phrase["year"]))
    if phrase["which_year"]:
        return in_year(today.year + STEPS[phrase["which_year"]])
    if not phrase["which"] and (
        phrase.recurs or phrase.near(guards.YEARLY) or guards.other_year(phrase)
    ):
        return None

    def occurrences() -> Iterator[DateRange]:
        for year in range(today.year - 2, today.year + 2):
            with suppress(ValueError):  # 29 February
                yield in_year(year)

    nearest = choose(occurrences(), today, "nearest")
    # A misread tense would put "the draft I planned for April 5" a whole year out.
    if nearest and not phrase["which"] and not phrase.tense_is_sure:
        close = abs(nearest.first - today) <= timedelta(60)
        if close and phrase.previous != "since":
            return nearest
    return choose(occurrences(), today, _direction(phrase))
