"""Puts a user's messages in conversation order, to find the turns that each is read with."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from lorewell.schemas.events.event import LoggedEvent, Place

REACH = timedelta(hours=6)
"""A turn of the same session that is older than this is no longer being answered."""
SESSION_GAP = timedelta(minutes=30)
"""This much silence ends a session that has no id."""

_SERIAL = re.compile(r"(\d{1,15})\D*$")


class Neighbours(NamedTuple):
    """Event ids, as in `Turn`."""

    replies_to: str | None = None
    follows: str | None = None


def serial(event_id: str) -> int:
    """The last number in an id, which orders the turns of one instant."""
    found = _SERIAL.search(event_id)
    return int(found[1]) if found else 0


def places_of(events: Iterable[LoggedEvent]) -> list[Place]:
    return [
        Place(e.event_id, e.occurred_at.timestamp(), e.session_id, e.role, e.speaker, e.project)
        for e in events
        if e.kind == "message" and e.role in ("user", "assistant")
    ]


def neighbours(places: Iterable[Place]) -> dict[str, Neighbours]:
    ordered = sorted(places, key=lambda p: (_thread(p), p.at, serial(p.id), p.id))
    found = {}
    for at, place in enumerate(ordered):
        before = [each for each in ordered[max(at - 2, 0) : at] if _is_near(each, place)]
        own = [
            each.id for each in before if (each.role, each.speaker) == (place.role, place.speaker)
        ]
        other = [each.id for each in before[-1:] if each.id not in own]
        found[place.id] = Neighbours(other[0] if other else None, own[-1] if own else None)
    return found


def _thread(place: Place) -> tuple[str, str]:
    return place.project or "", place.session_id or ""


def _is_near(earlier: Place, place: Place) -> bool:
    reach = REACH if place.session_id else SESSION_GAP
    return _thread(earlier) == _thread(place) and place.at - earlier.at < reach.total_seconds()
