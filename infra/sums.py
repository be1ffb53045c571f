"""Adds up amounts in DuckDB, as exact decimals."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from lorewell.infra.store.database import ArrowStream, in_memory

_QUERY = """
    SELECT windows.id, grouping(part) = 0, part, sum(value), count(*), count(DISTINCT day)
    FROM amounts JOIN windows ON day BETWEEN first_day AND last_day
    GROUP BY GROUPING SETS ((windows.id), (windows.id, part))
    ORDER BY 2, 4 DESC, 3
"""
_AMOUNTS = {"day": pl.Date(), "part": pl.String(), "value": pl.Decimal(38, 4)}
_WINDOWS = {"first_day": pl.Date(), "last_day": pl.Date()}


class Sum(NamedTuple):
    total: Decimal
    amounts: int
    days: int
    """On how many days there was an amount."""
    parts: dict[str, Decimal]
    """The largest first."""


def sums(
    amounts: Sequence[tuple[date, str, Decimal]], windows: Sequence[tuple[date, date]]
) -> list[Sum]:
    """For each window of days. An amount is its day, the part that it belongs to, and its value."""
    rounded = [(day, part, round(value, 4)) for day, part, value in amounts]
    frames = {
        "amounts": pl.DataFrame(rounded, _AMOUNTS, orient="row"),
        "windows": pl.DataFrame(windows, _WINDOWS, orient="row").with_row_index("id"),
    }
    found = [Sum(Decimal(0), 0, 0, {}) for _ in windows]
    with in_memory() as connection:
        for name, frame in frames.items():
            connection.register(name, ArrowStream(frame))
        for at, is_part, part, total, count, days in connection.execute(_QUERY).fetchall():
            if is_part:
                found[at].parts[part] = total
            else:
                found[at] = Sum(total, count, days, {})
    return found
