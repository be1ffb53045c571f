"""Reads the times of a WhatsApp chat, which follow the phone's region and name no zone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from lorewell.infra.importers.names import plain_name
from lorewell.infra.importers.products.whatsapp_wording import without_marks
from lorewell.infra.importers.times import NAME_THE_ORDER, DateOrder
from lorewell.schemas.errors import InvalidInputError

_DATE = r"(?P<date>\d{1,4}[-./年] ?\d{1,2}[-./月] ?\d{1,4})"
_TIME = r"(?P<time>\d{1,2}[:.]\d\d(?:[:.]\d\d)?)"
_STAMPS = (
    re.compile(rf"{_DATE}(?P<words>\D{{1,14}}){_TIME}(?P<more>\D{{0,14}})"),
    re.compile(rf"(?P<words>\D{{0,3}}){_TIME}(?P<more>\D{{1,14}}){_DATE}"),
)
_MORNING = "am|vorm|morgens|fm|πμ|öö|ص|上午|早上|清晨|凌晨|午前|오전|damanhã|damadrugada"
_LATER = "pm|nachm|mittags|abends|em|μμ|ös|م|下午|中午|傍晚|晚上|午後|오후|datarde|danoite"
_WORDS = re.compile(rf"(?:klo|kl|um|à|às|alas|at|г|р|日)?(?:({_MORNING})|({_LATER}))?(?:uhr|h)?")
_MONTH_FIRST_STYLE = re.compile(r"[1-9][0-9]?/[1-9][0-9]?/[0-9]+")
_FIRST_YEAR = 2009
_BUDDHIST_ERA = 543
_POSITIONS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}


class Stamp(NamedTuple):
    date: str
    clock: tuple[int, ...]
    words: str
    """Those around the time, such as "pm", in their plain form."""


def stamp_of(text: str) -> Stamp | None:
    text = " ".join(without_marks(text).split())
    if not (found := _STAMPS[0].fullmatch(text) or _STAMPS[1].fullmatch(text)):
        return None
    return Stamp(found["date"], _numbers(found["time"]), plain_name(found["words"] + found["more"]))


def times_of(
    source: str, stamps: Sequence[tuple[str, Stamp]], given: DateOrder | None
) -> list[datetime | None]:
    """For each stamp and its place, the time as if in UTC. None if there is no such time."""
    if all(0 < stamp.clock[0] <= 12 for _, stamp in stamps):
        for place, stamp in stamps:
            if not _WORDS.fullmatch(stamp.words):
                raise InvalidInputError(
                    f"{source}, {place}: the word for the time of day is not known. Set the phone"
                    " to a 24-hour clock, and export the chat again."
                )
    readings = {order: [_time(stamp, order) for _, stamp in stamps] for order in _POSITIONS}
    faults = {order: _faults(times) for order, times in readings.items()}
    best = [order for order in readings if faults[order] == min(faults.values())]
    if given and faults[given][0] == faults[best[0]][0]:
        return readings[given]
    # Only phones set to the United States put the month first, and they write it as 3/2/26.
    may_be_either = all(_MONTH_FIRST_STYLE.fullmatch(stamp.date) for _, stamp in stamps)
    if may_be_either and best[:2] == ["dmy", "mdy"] and readings["dmy"] != readings["mdy"]:
        place, stamp = stamps[0]
        raise InvalidInputError(
            f"{source}, {place}: the date {stamp.date} can be read in more than one way, and the"
            f" chat's other dates do not settle it. {NAME_THE_ORDER}"
        )
    return readings[best[0]]


def _faults(times: Sequence[datetime | None]) -> tuple[int, int]:
    """How many times do not exist, and how often the chat goes back by more than a day."""
    real = [time for time in times if time]
    return len(times) - len(real), sum((one - later).days > 0 for one, later in pairwise(real))


def _time(stamp: Stamp, order: str) -> datetime | None:
    numbers = _numbers(stamp.date)
    year, month, day = (numbers[at] for at in _POSITIONS[order])
    if year < 100:
        year += 2500 if year >= (_FIRST_YEAR + _BUDDHIST_ERA) % 100 else 2000
    year -= _BUDDHIST_ERA * (year > 2500)
    hour, minute, second = (*stamp.clock, 0)[:3]
    if hour <= 12 and (half := _WORDS.fullmatch(stamp.words)) and any(half.groups()):
        hour = hour % 12 + 12 * bool(half[2])
    with suppress(ValueError):
        if year >= _FIRST_YEAR:
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    return None


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
