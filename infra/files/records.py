"""What each format's reader hands on: records as the file has them, or the reason why not."""

import json
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lorewell.schemas.errors import InvalidInputError

# Far above an event's own limit, because escapes and inline pictures swell a line.
MAX_RECORD_CHARS = 32_000_000
KEPT_OF_OVERSIZED = 10_000


class BrokenRowError(Exception):
    """One row cannot be read. The message says why, without quoting it."""


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    raw: object
    """The record's text; or its value, where it has no text of its own."""
    fields: Sequence[tuple[str, object]] = ()
    problem: str | None = None

    @property
    def text(self) -> str:
        text = self.raw.removesuffix("\n") if isinstance(self.raw, str) else _as_json(self.raw)
        return text.encode(errors="backslashreplace").decode()


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except RecursionError:
        return reprlib.repr(value)


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str
    oversized: bool = False

    @property
    def problem(self) -> str | None:
        if self.oversized:
            return f"is longer than {MAX_RECORD_CHARS:,} characters; only its start is kept"
        try:
            self.text.encode()
        except UnicodeEncodeError:
            return "is not UTF-8 text; save the file as UTF-8"
        return None


def read_lines(path: Path) -> Iterator[Line]:
    """A bad byte or a huge line spoils only its own line."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARS + 1), ""), 1):
            if number == 1 and text.count("\0") > len(text) // 4:
                raise InvalidInputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.")
            if len(text) <= MAX_RECORD_CHARS or text.endswith("\n"):
                yield Line(number, text)
                continue
            yield Line(number, text[:KEPT_OF_OVERSIZED], oversized=True)
            while text and not text.endswith("\n"):
                text = file.readline(MAX_RECORD_CHARS)
