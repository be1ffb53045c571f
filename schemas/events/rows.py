"""A raw input row, before it is validated as an event."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    """A file's name, or "python"."""
    place: str
    """Where a person would look for it: "line 412", "row 7", "item 3"."""
    data: object
    """A dict with the event's field names. If there is a `problem`, whatever could be read."""
    problem: str | None = None
    """Why the reader could not make sense of it, without quoting its content."""


@dataclass(frozen=True, slots=True, kw_only=True)
class UnownedRow(Row):
    """A row from a file that names no user. An API key bound to a user may still supply one."""

    refusal: str
    """The error message to raise if no user is supplied."""
