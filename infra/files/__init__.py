"""Reading events from files: JSON Lines, JSON, CSV, TSV and Parquet."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lorewell.infra.files.csv_files import read_csv
from lorewell.infra.files.fields import event_fields, field_for
from lorewell.infra.files.json_files import is_document, read_json
from lorewell.infra.files.parquet_files import count_parquet, read_parquet
from lorewell.infra.files.records import BrokenRowError, Record
from lorewell.infra.files.times import DateOrder, settle_order
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.rows import Row

__all__ = ["DateOrder", "count_rows", "read_rows"]

_Reader = Callable[[Path], Iterator[Record]]
_READERS: dict[str, _Reader] = {
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".parquet": read_parquet,
}
_SAMPLE_BYTES = 8_000_000


def read_rows(path: Path, *, date_order: DateOrder | None = None) -> Iterator[Row]:
    """Every record of a file, in order. One that cannot be read comes with its `problem`.

    A file that cannot be used at all raises InvalidInputError, as do dates whose order is in doubt.
    """
    try:
        read = _reader_for(path)
        order = date_order or settle_order(path.name, _times(read(path)))
        for record in read(path):
            yield _row(path.name, record, order)
    except OSError as error:
        cause = error.strerror or "it is damaged"
        raise InvalidInputError(f"{path} cannot be read: {cause}. Check the file.") from None


def count_rows(path: Path) -> int | None:
    """About how many rows there are, for a progress bar. None if that is costly to tell."""
    try:
        read = _reader_for(path)
        if read is read_parquet:
            return count_parquet(path)
        if read is read_json and is_document(path):
            return None
        with path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        lines = sum(1 for line in sample.splitlines() if line.strip())
        return max(0, lines * path.stat().st_size // max(1, len(sample)) - (read is read_csv))
    except (InvalidInputError, OSError):
        return None  # Reading the file will say what is wrong with it.


def _reader_for(path: Path) -> _Reader:
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name the files in it.")
    if not path.is_file():
        raise InvalidInputError(f"There is no file at {path}. Check the path.")
    if reader := _READERS.get(path.suffix.lower()):
        return reader
    raise InvalidInputError(
        f"{path.name} is not of a type that Lorewell reads. Save or unpack it as one of"
        f" {', '.join(_READERS)}."
    )


def _times(records: Iterator[Record]) -> Iterator[tuple[str, object]]:
    for record in records:
        for name, value in record.fields:
            if field_for(name) == "occurred_at":
                yield record.place, value


def _row(source: str, record: Record, order: DateOrder | None) -> Row:
    if record.problem:
        return Row(source, record.place, record.text, record.problem)
    try:
        return Row(source, record.place, event_fields(record.fields, order))
    except BrokenRowError as error:
        return Row(source, record.place, record.text, str(error))
