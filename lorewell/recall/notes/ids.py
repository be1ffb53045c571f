"""The ids of notes, of the events behind them, and of the users that hold them.

An event's id says what the event is to a note, because ids are never masked, and outlast expiry.
"""

import re
import secrets
from typing import NamedTuple
from uuid import UUID

from lorewell.schemas.events.event import Scope

ADDED = "mem0-"
"""Opens the id of every event that came through mem0's API, or from one of its exports."""

_HALF = 16
_VERSION = re.compile(rf"{ADDED}note-([0-9a-f]{{{_HALF}}})-([0-9]{{1,9}})")


class Version(NamedTuple):
    """An event whose whole text is a note. Number 0 was added as it is, and others are updates."""

    name: str
    number: int

    @property
    def event_id(self) -> str:
        return f"{ADDED}note-{self.name}-{self.number}"


def version_of(event_id: str) -> Version | None:
    found = _VERSION.fullmatch(event_id)
    return Version(found[1], int(found[2])) if found else None


def new_event_id(*, verbatim: bool) -> str:
    name = secrets.token_hex(_HALF // 2)
    return Version(name, 0).event_id if verbatim else f"{ADDED}turn-{name}"


def note_id(scope: Scope, name: str) -> str:
    """A UUID, as in mem0. Callers give nothing else to find a note, so half of it is the user's."""
    return str(UUID(scope.key[:_HALF] + name))


def halves(note_id: object) -> tuple[str, str] | None:
    """The start of the user's key, and the note's name. None if it is no UUID."""
    try:
        digits = UUID(str(note_id)).hex
    except ValueError:
        return None
    return digits[:_HALF], digits[_HALF:]


def stand_in(agent_id: str | None, run_id: str | None) -> str:
    """The user who holds what was added with no user. No id of mem0's can have its space."""
    return f"agent {agent_id}" if agent_id else f"run {run_id}"


def is_stand_in(user_id: str) -> bool:
    return user_id.startswith(("agent ", "run "))
