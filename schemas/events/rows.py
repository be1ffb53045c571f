"""A record on its way in, before it is known to be an event."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    """A file's name, or "python"."""
    place: str
    """Where a person would look for it: "line 412", "row 7", "item 3"."""
    data: object
    """A dict under the event's own field names; or, with a problem, whatever could be read."""
    problem: str | None = None
    """Why the reader could not make sense of it, without quoting its content."""


@dataclass(frozen=True, slots=True, kw_only=True)
class UnownedRow(Row):
    """From a file that names no user at all. A key that is bound to one may yet supply it."""

    refusal: str
    """What to say, once, if nothing does."""
