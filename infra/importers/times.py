"""Parses an event's time in any common format, and refuses to guess at ambiguous ones."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import Literal

from dateutil import parser

from lorewell.infra.importers.records import BrokenRowError
from lorewell.schemas import english_words
from lorewell.schemas.errors import InvalidInputError

DateOrder = Literal["dmy", "mdy"]
NAME_THE_ORDER = (
    "Pass --date-order dmy (day first) or --date-order mdy (month first), or set"
    " LOREWELL_DATE_ORDER."
)

_MAX_CHARS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?([0-9]+)(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?")
# Units per second of a Unix timestamp, by its number of digits.
_PER_SECOND = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 18: 10**9, 19: 10**9}
_YEAR_LAST = re.compile(
    r"(?<![\w:./+-])([0-9]{1,2})([-/. ]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9:])"
)
_YEAR_FIRST = re.compile(r"(?<![0-9])[0-9]{4}([-/.]?)(?:0?[1-9]|1[0-2])\1[0-9]{1,2}(?![0-9])")
_MONTH_NAME = re.compile("(?i)" + "|".join(month[:3] for month in english_words.MONTHS))
# CST, IST and BST are left out: each stands for several zones.
_ZONE_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_UNREADABLE = "occurred_at is not a date with a day, month and year; write 2026-03-02T09:00:00Z"


def read_time(value: object, order: DateOrder | None) -> datetime:
    """An aware time, with its own offset or else in UTC."""
    if not isinstance(value, str | int | float) or len(text := _plain(value)) > _MAX_CHARS:
        raise BrokenRowError(_UNREADABLE)
    try:
        moment = _from_number(text) if _NUMBER.fullmatch(text) else _from_text(text, order)
    except (ValueError, ArithmeticError):
        raise BrokenRowError(_UNREADABLE) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def settle_order(file_name: str, times: Iterable[tuple[str, object]]) -> DateOrder | None:
    """The day and month order that a file's dates prove, or None if none is ambiguous.

    `times` holds each value with its place in the file.
    """
    proven: set[DateOrder] = set()
    in_doubt = None
    for place, value in times:
        if isinstance(value, str) and (found := _YEAR_LAST.search(_plain(value))):
            if is_ambiguous(value):
                in_doubt = in_doubt or f"{place}: the date {found[0]}"
            elif len(readings := _readings(found)) == 1:
                proven.update(readings)
    if in_doubt and len(proven) != 1:
        why = "come in both orders" if proven else "do not settle it"
        raise InvalidInputError(
            f"{file_name}, {in_doubt} can be read in more than one way, and the file's other dates"
            f" {why}. {NAME_THE_ORDER}"
        )
    return proven.pop() if in_doubt else None


def is_ambiguous(value: object) -> bool:
    if not (isinstance(value, str) and (found := _YEAR_LAST.search(_plain(value)))):
        return False
    readings = _readings(found)
    return len(set(readings.values())) > 1 or (bool(readings) and _may_be_year_first(found))


def _plain(value: object) -> str:
    """With single, ordinary spaces, and cut off once it is too long to be a date."""
    return " ".join(unicodedata.normalize("NFKC", str(value)[: 10 * _MAX_CHARS]).split())


def _readings(found: re.Match[str]) -> dict[DateOrder, str]:
    """The real dates that 01/02/2024 could be, in ISO form."""
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    if len(found[4]) == 2:
        year += 2000 if year < 69 else 1900
    orders: dict[DateOrder, tuple[int, int]] = {"dmy": (second, first), "mdy": (first, second)}
    readings = {}
    for order, (month, day) in orders.items():
        with suppress(ValueError):
            readings[order] = datetime(year, month, day, tzinfo=UTC).date().isoformat()
    return readings


def _may_be_year_first(found: re.Match[str]) -> bool:
    """26/03/02 does not prove that the day comes first."""
    return len(found[4]) == 2 and int(found[1]) > 12 and int(found[4]) <= 31


def _from_number(text: str) -> datetime:
    digits = len(re.split(r"[.,]", text)[0])
    if text.isdigit() and digits in (8, 14):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    # Twelve digits that open with a year could as well be 202603020900.
    unclear = text.startswith("-") or (digits == 12 and text.startswith(("19", "20")))
    if digits not in _PER_SECOND or unclear or "e" in text.lower():
        raise BrokenRowError(
            "occurred_at is a number, but not seconds or milliseconds since 1970 in full; in a"
            " spreadsheet, format the column as a date"
        )
    seconds = Decimal(text.replace(",", ".")) / _PER_SECOND[digits]
    return _EPOCH + timedelta(microseconds=int(seconds * 10**6))


def _from_text(text: str, order: DateOrder | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := _YEAR_LAST.search(text):
        readings = _readings(found)
        if order and readings and order not in readings:
            raise BrokenRowError(f"occurred_at {found[0]} does not fit the date order {order}")
        if not readings:
            raise BrokenRowError(f"occurred_at {found[0]} is not a real date")
        iso = readings[order] if order else next(iter(readings.values()))
        text = text.replace(found[0], iso)
    # Left to itself, dateutil would pick an order for any other run of three numbers.
    if not (_YEAR_FIRST.search(text) or _MONTH_NAME.search(text)):
        raise BrokenRowError(_UNREADABLE)
    # dateutil reads "GMT+1" the POSIX way, as an hour behind, and trips on a zone's name after it.
    text = re.sub(
        r"(?i)(?:GMT|UTC) ?(?=[-+][0-9])|(?<=[0-9]) ?(?:\([A-Z ]+\)|\[[\w/]+\])$", "", text
    )
    # dateutil fills in what is missing from its default, so two defaults show whether any is.
    one, other = (
        parser.parse(text, default=datetime(year, n, n), tzinfos=_zone)  # noqa: DTZ001
        for year, n in ((2000, 1), (2004, 3))
    )
    if one != other:
        raise BrokenRowError(_UNREADABLE)
    return one


def _zone(name: str | None, offset: int | None) -> timezone:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name and name not in _ZONE_HOURS:
        raise BrokenRowError("occurred_at has an unclear time zone; give an offset such as +05:30")
    return timezone(timedelta(hours=_ZONE_HOURS[name or "UTC"]))
