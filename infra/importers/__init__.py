"""Reading events from files: JSON Lines, JSON, CSV, TSV, Parquet, and other products' exports."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from lorewell.infra.importers.fields import event_fields
from lorewell.infra.importers.formats.csv_files import read_csv
from lorewell.infra.importers.formats.json_files import is_document, read_json
from lorewell.infra.importers.formats.parquet_files import count_parquet, read_parquet
from lorewell.infra.importers.formats.text_files import read_text
from lorewell.infra.importers.hints import NAME_THE_USER, Hints, no_column
from lorewell.infra.importers.names import field_for
from lorewell.infra.importers.products.archives import read_archive
from lorewell.infra.importers.records import BrokenRowError, Entry, Record
from lorewell.infra.importers.remarks import Remarks
from lorewell.infra.importers.synonyms import in_our_words
from lorewell.infra.importers.times import DateOrder, settle_order
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.rows import Row, UnownedRow

__all__ = ["DateOrder", "Remarks", "count_rows", "read_rows"]

_Reader = Callable[[Path, Hints], Iterator[Entry]]
_READERS: dict[str, _Reader] = {
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".parquet": read_parquet,
    ".zip": read_archive,
    ".txt": read_text,
}
# A fault late in one of these refuses all of it, so they are read through before the first row.
_REFUSED_WHOLE = (".json", ".zip")
_SAMPLE_BYTES = 8_000_000


def read_rows(
    path: Path,
    *,
    date_order: DateOrder | None = None,
    user_id: str | None = None,
    columns: Mapping[str, str] | None = None,
    member: str | None = None,
    remarks: Remarks | None = None,
) -> Iterator[Row]:
    """Every record of a file, in order. One that cannot be read comes with its `problem`.

    What an export holds besides people's turns is noted in `remarks`. A file that
    cannot be used at all raises InvalidInputError, as do dates whose order is in doubt.
    """
    try:
        file = _File(path, Hints(user_id, columns, member, date_order))
        if columns:
            file.check_columns()
        if date_order and path.suffix.lower() in _REFUSED_WHOLE:
            deque(file.entries(), maxlen=0)
        order = date_order or settle_order(path.name, file.times())
        for entry in file.entries():
            if isinstance(entry, Record):
                yield file.row(entry, order)
            elif remarks:
                remarks.note(entry)
    except OSError as error:
        cause = error.strerror or "it is damaged"
        raise InvalidInputError(f"{path} cannot be read: {cause}. Check the file.") from None


def count_rows(path: Path) -> int | None:
    """About how many rows there are, for a progress bar. None if counting would be slow."""
    try:
        read = _reader_for(path)
        if read is read_parquet:
            return count_parquet(path)
        if read in (read_archive, read_text) or (read is read_json and is_document(path)):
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


class _File:
    """One input file. Each pass reads it again, so that it is never held in memory."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self._path, self._hints, self._read = path, hints, _reader_for(path)

    def entries(self) -> Iterator[Entry]:
        for entry in self._read(self._path, self._hints):
            yield (
                in_our_words(entry, is_foreign=self._hints.given)
                if isinstance(entry, Record)
                else entry
            )

    def check_columns(self) -> None:
        """Refuses a mapped column that no record has. JSON has no header to catch a misspelling."""
        unseen, has_rows = dict(self._hints.columns), False
        for entry in self._read(self._path, self._hints):
            if isinstance(entry, Record) and not entry.problem:
                has_rows = True
                for name, _ in entry.fields:
                    unseen.pop(name, None)
            if not unseen:
                return
        if has_rows:
            raise no_column(self._path.name, next(iter(unseen.values())))

    def times(self) -> Iterator[tuple[str, object]]:
        for record in self._records():
            for name, value in record.fields:
                if field_for(name) == "occurred_at":
                    yield record.place, value

    def row(self, record: Record, order: DateOrder | None) -> Row:
        if record.problem:
            return self._broken(record, record.problem)
        try:
            fields = event_fields(record.fields, order)
        except BrokenRowError as error:
            return self._broken(record, str(error))
        if record.delay and (time := fields.get("occurred_at")):
            later = datetime.fromisoformat(str(time)) + timedelta(microseconds=record.delay)
            fields["occurred_at"] = later.isoformat()
        if self._hints.user_id is not None:
            fields.setdefault("user_id", self._hints.user_id)
        elif "user_id" not in fields and self._names_no_user:
            refusal = f"{self._path.name} names no user. {NAME_THE_USER}"
            return UnownedRow(self._path.name, record.place, fields, refusal=refusal)
        return Row(self._path.name, record.place, fields)

    def _broken(self, record: Record, problem: str) -> Row:
        data: object = record.text
        if self._hints.user_id is not None and self._names_no_user:
            # Without the user id, an erasure of that user would not find the dead letter.
            data = {"user_id": self._hints.user_id, "content": data}
        return Row(self._path.name, record.place, data, problem)

    @cached_property
    def _names_no_user(self) -> bool:
        return not any(record.has("user_id") for record in self._records())

    def _records(self) -> Iterator[Record]:
        return (entry for entry in self.entries() if isinstance(entry, Record))
