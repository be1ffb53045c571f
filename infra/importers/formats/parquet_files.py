"""Records from Parquet files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import polars as pl
from pydantic_core import to_jsonable_python

from lorewell.infra.importers.formats.json_values import content_of_cell
from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import field_for
from lorewell.infra.importers.records import BrokenRowError, Record
from lorewell.schemas.errors import InvalidInputError

BATCH_ROWS = 10_000

_CALENDAR = (date(2, 1, 1), date(9998, 12, 31))


def read_parquet(path: Path, hints: Hints) -> Iterator[Record]:
    with _scanned(path) as table:
        hints.check(path.name, table.collect_schema().names())
        table = table.with_columns(_times_as_text(table.collect_schema()))
        for start in range(0, count_parquet(path), BATCH_ROWS):
            batch = table.slice(start, BATCH_ROWS).collect()
            for number, row in enumerate(_rows(path, batch), start + 1):
                if any(value not in (None, "") for value in row.values()):
                    yield _record(f"row {number}", row, hints)


def count_parquet(path: Path) -> int:
    with _scanned(path) as table:
        return int(table.select(pl.len()).collect().item())


@contextmanager
def _scanned(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        # The library's own message may quote a value.
        raise InvalidInputError(
            f"{path.name} is not a Parquet file, or is damaged or cut short. Export it again."
        ) from None


def _rows(path: Path, batch: pl.DataFrame) -> Iterator[dict[str, object]]:
    try:
        yield from batch.iter_rows(named=True)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"{path.name} has a time out of range in a list, struct or duration column. Mend it."
        ) from None


def _times_as_text(schema: pl.Schema) -> Iterator[pl.Expr]:
    """Dates as ISO text. One out of range becomes a raw number, so only its own row fails."""
    for position, (name, kind) in enumerate(schema.items()):
        if kind in (pl.Date, pl.Datetime):
            column = pl.nth(position)
            first, last = (pl.lit(day).cast(kind, strict=False) for day in _CALENDAR)
            real = column.is_between(first, last).fill_null(True)
            text = pl.when(real).then(column).dt.to_string("iso:strict")
            yield text.fill_null(pl.format("@{}", column.to_physical())).alias(name)


def _record(place: str, row: dict[str, object], hints: Hints) -> Record:
    try:
        plain = {hints.renamed(name): _plain(value) for name, value in row.items()}
    except BrokenRowError as error:
        return Record(place, row, problem=str(error))
    for name, value in plain.items():
        if field_for(name) == "content" and isinstance(value, str):
            plain[name] = content_of_cell(value)
    return Record(place, row, list(plain.items()))


def _plain(value: object) -> object:
    """The value in JSON's types."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        case dict():
            # A struct column gives each row the keys of all rows, as nulls.
            filled = {str(key): _plain(inner) for key, inner in value.items()}
            return {key: inner for key, inner in filled.items() if inner is not None} or None
        case list():
            return [_plain(inner) for inner in value]
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise BrokenRowError("has a binary value that is not UTF-8 text") from None
    return to_jsonable_python(value)
