"""A raw input row, before it is validated as an event."""

from dataclasses import dataclass

from pydantic import AwareDatetime

SENT_AT = "lorewell_sent_at"
"""The key under which `Publisher` says when it sent an event that has no time of its own.

Kafka's timestamp is too coarse to keep a file's order. As `occurred_at`, the time would make a file
that is sent again after an erasure look new.
"""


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
    position: int | None = None
    """Its number in its source, from 1, which stands in for a missing id."""
    received_at: AwareDatetime | None = None
    """When it first arrived, if that was before this ingest. It stands in for a missing time."""
    live: bool = False
    """Whether it is being said now. If not, it is part of a history that may be read again."""
    may_wait: bool = True
    """If not, and another write has its user's lock, it is left for the caller to send again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class UnownedRow(Row):
    """A row from a file that names no user. An API key bound to a user may still supply one."""

    refusal: str
    """The error message to raise if no user is supplied."""
