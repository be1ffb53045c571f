"""What every file reader yields (an `Entry`), and reading a file line by line."""

import io
import json
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO, NamedTuple, Self

from lorewell.infra.importers.names import field_for, is_blank
from lorewell.schemas.errors import InvalidInputError

# Far above an event's own limit, because escapes and inline pictures swell a line.
MAX_RECORD_CHARS = 32_000_000
KEPT_OF_OVERSIZED = 10_000


class BrokenRowError(Exception):
    """One row cannot be read. The message says why, without quoting it."""


class JsonItem(NamedTuple):
    """A decoded line or array item, before it is known what it is."""

    place: str
    raw: object
    value: object


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    raw: object
    """The record's text; or its value, where it has no text of its own."""
    fields: Sequence[tuple[str, object]] = ()
    problem: str | None = None
    delay: int = 0
    """Microseconds to add to a time inherited from the previous record, to keep their order."""

    @classmethod
    def of(cls, place: str, fields: Mapping[str, object], *, delay: int = 0) -> Self:
        given = {name: value for name, value in fields.items() if value is not None}
        return cls(place, given, list(given.items()), delay=delay)

    def has(self, field: str) -> bool:
        return any(field_for(name) == field and not is_blank(it) for name, it in self.fields)

    @property
    def text(self) -> str:
        text = self.raw.removesuffix("\n") if isinstance(self.raw, str) else _as_json(self.raw)
        return text.encode(errors="backslashreplace").decode()


class Skip(Enum):
    """Why a piece of an export is left out on purpose. Reports count them by these words."""

    OTHER_BRANCH = "on a branch that was not kept"
    HIDDEN = "hidden from the conversation"
    SYSTEM = "system prompt"
    TOOL = "tool call or result"
    REASONING = "model's reasoning"
    MEDIA = "picture, recording or file with no text"
    EMPTY = "empty"
    INSERTED = "inserted by the coding agent"
    SUBAGENT = "between the coding agent and a subagent"
    FORKED = "copied into a fork; import its parent session too"
    BOOKKEEPING = "coding agent's bookkeeping"
    NOTICE = "notice from the app"
    BOT = "written by a bot"
    DELETED = "deleted"
    QUOTED = "only quotes someone"
    WITHOUT_THE_USER = "in a conversation that the user took no part in"
    RESENT = "sent again with a later request"
    REPEATED_INSTRUCTIONS = "custom instructions, repeated"
    DO_NOT_REMEMBER = "in a conversation marked not to be remembered"
    OTHER_PAGE = "on mem0's pages that this file lacks; import those too"
    EXPIRED = "expired in mem0"
    RELATION = "relation in mem0's graph"


class Skipped(NamedTuple):
    reason: Skip
    times: int = 1


class Caveat(NamedTuple):
    """Something that the person who imports the file should know."""

    text: str


class Deleted(NamedTuple):
    """An event that an earlier import may have stored, and whose original has been deleted."""

    user_id: str
    event_id: str


Entry = Record | Skipped | Caveat | Deleted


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
    yield from lines_of(path.open("rb"), path.name)


def lines_of(stream: IO[bytes], name: str) -> Iterator[Line]:
    """A bad byte or a huge line spoils only its own line. The stream is closed at the end."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARS + 1), ""), 1):
            if number == 1 and text.count("\0") > len(text) // 4:
                raise InvalidInputError(f"{name} is not UTF-8 text. Save it as UTF-8.")
            if len(text) <= MAX_RECORD_CHARS or text.endswith("\n"):
                yield Line(number, text)
                continue
            yield Line(number, text[:KEPT_OF_OVERSIZED], oversized=True)
            while text and not text.endswith("\n"):
                text = file.readline(MAX_RECORD_CHARS)
