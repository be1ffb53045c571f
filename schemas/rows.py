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
