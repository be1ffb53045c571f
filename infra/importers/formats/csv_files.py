"""Records from CSV and TSV files.

The csv module splits them. polars fails a whole file for one stray quotation mark, byte or cell,
pads a short row in silence, and knows no line numbers.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from lorewell.infra.importers.formats.json_values import content_of_cell
from lorewell.infra.importers.hints import Hints
from lorewell.infra.importers.names import field_for
from lorewell.infra.importers.records import (
    MAX_RECORD_CHARS,
    BrokenRowError,
    Line,
    Record,
    read_lines,
)
from lorewell.schemas.errors import InvalidInputError

HEADER_WITHIN_LINES = 50

_SEPARATORS = ",;\t|"
_MAX_HEADER_CHARS = 100_000
_NO_VALUE = {"NULL", "null", "\\N", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None"}
_ROUNDED_NUMBER = re.compile(r"[0-9][.,][0-9]+E\+[0-9]{2}")


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    separator: str
    names: list[str]
    fields: list[str]
    """The names, after the caller's column mapping."""

    @property
    def known(self) -> int:
        return len({field_for(name) for name in self.fields} - {None})


def read_csv(path: Path, hints: Hints) -> Iterator[Record]:
    # The limit is process-wide, and its default of 128 KiB is less than people paste.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARS))
    lines = read_lines(path)
    opening = list(islice(lines, HEADER_WITHIN_LINES))
    if not (header := _header(opening, hints)):
        if not any(line.text.strip(_SEPARATORS + " \n") for line in chain(opening, lines)):
            return
        wanted = " and ".join(hints.columns.values() or ["user_id", "content"])
        raise InvalidInputError(
            f"{path.name} has no header in its first {HEADER_WITHIN_LINES} lines that names"
            f" {wanted}, with commas, semicolons, tabs or bars in between. Add one, or say what"
            " your columns are called, such as with --column content=Message."
        )
    hints.check(path.name, header.names)
    for line in opening[: header.line - 1]:
        # A title has fewer cells than the table. A line with as many may be a data row that was
        # sorted above the header, so it is reported.
        if sum(map(bool, _cells(line, header.separator))) >= max(3, header.known):
            yield Record(f"line {line.number}", line.text, problem="stands above the header")
    for used, cells in _split(chain(opening[header.line :], lines), header.separator):
        if record := _record(used, cells, header):
            yield record


def _header(opening: list[Line], hints: Hints) -> _Header | None:
    """The first line that names two fields and all mapped columns, or else the closest match."""
    near = []
    for line in opening:
        header = _as_header(line, opening[0], hints)
        if header.known >= 2 and not hints.missing_from(header.names):
            return header
        if header.known >= 2 or (header.known and _may_stand_alone(header, hints)):
            near.append(header)
    return max(near, key=lambda header: (header.known, len(header.names)), default=None)


def _may_stand_alone(header: _Header, hints: Hints) -> bool:
    return bool(hints.columns) or "content" in map(field_for, header.fields)


def _as_header(line: Line, first: Line, hints: Hints) -> _Header:
    declared = re.match(r'(?i)"?sep=(.)', first.text)
    separators = declared[1] if declared and declared[1] not in '"\n' else _SEPARATORS
    splits = {sep: _cells(line, sep) for sep in separators}
    readings = (
        _Header(line.number, sep, names, [*map(hints.renamed, names)])
        for sep, names in splits.items()
    )
    return max(readings, key=lambda header: (header.known, -len("".join(header.names))))


def _cells(line: Line, separator: str) -> list[str]:
    """The cells of a single line, without trailing empty ones."""
    text = line.text[:_MAX_HEADER_CHARS]
    cells = [cell.strip() for cell in _parse([text], separator, strict=False) or []]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _parse(lines: Iterable[str], separator: str, *, strict: bool) -> list[str] | None:
    """The cells of the first record. It consumes no line beyond that record."""
    padded = separator != " "
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict))
    except (csv.Error, StopIteration):
        return None


def _split(lines: Iterator[Line], separator: str) -> Iterator[tuple[list[Line], list[str] | None]]:
    """Each record's lines and its cells, or None where its quotation marks do not pair up.

    A stray quotation mark swallows the lines after it, so those are read again.
    """
    again: deque[tuple[Line, int]] = deque()
    taken: list[tuple[Line, int]] = []

    def feed() -> Iterator[str]:
        size = 0
        while size <= MAX_RECORD_CHARS:
            line, tries = again.popleft() if again else (next(lines, None), 0)
            if line is None:
                return
            taken.append((line, tries + 1))
            # Without a limit on tries, a stray mark on every line would cost quadratic time.
            if line.oversized or (tries >= 3 and len(taken) > 1):
                return
            size += len(line.text)
            yield line.text

    while True:
        taken.clear()
        cells = _parse(feed(), separator, strict=True)
        if not taken:
            return
        if cells is None:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
        yield [line for line, _ in taken], cells


def _record(used: list[Line], cells: list[str] | None, header: _Header) -> Record | None:
    """None for an empty row, and for the header repeated where two files were joined."""
    place, raw = f"line {used[0].number}", "".join(line.text for line in used)
    if problem := next(filter(None, (line.problem for line in used)), None):
        return Record(place, raw, problem=problem)
    if cells is None and header.separator == "\t":  # Most TSV writers quote nothing.
        cells = raw.removesuffix("\n").split("\t")
    if cells is None:
        return Record(place, raw, problem="has a quotation mark that is not closed or not doubled")
    tidy = [cell.strip().lstrip("\ufeff") for cell in cells]
    width = len(header.names)
    if not any(tidy) or tidy[:width] == header.names:
        return None
    try:
        if len(cells) < width or any(tidy[width:]):
            raise BrokenRowError(
                f"does not have the header's {width} cells but {len(cells)}; a cell that holds the"
                " separator or a line break needs quotation marks around it"
            )
        names = (name or f"column_{n}" for n, name in enumerate(header.fields, 1))
        fields = [(name, _value(name, cell)) for name, cell in zip(names, cells, strict=False)]
    except BrokenRowError as error:
        return Record(place, raw, problem=str(error))
    return Record(place, raw, fields)


def _value(column: str, cell: str) -> object:
    field, text = field_for(column), cell.strip()
    if field == "content":
        return content_of_cell(cell) if text else None
    if field and field.endswith("_id") and _ROUNDED_NUMBER.fullmatch(text):
        raise BrokenRowError(f"{field} was rounded by a spreadsheet; format the column as text")
    # A user or a tenant may really be called "NA", and must not be merged with another.
    return None if text in _NO_VALUE and field not in (None, "user_id", "tenant") else text
