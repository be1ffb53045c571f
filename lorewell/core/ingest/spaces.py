"""How a contribution lies in a shared space, so that it can be traced to who made it."""

from lorewell.schemas.base import digest
from lorewell.schemas.events.event import MAX_NAME_CHARS, LoggedEvent, Scope


def id_prefix(contributor: Scope) -> str:
    """It is part of the id because that outlasts retention."""
    return f"{contributor.key[:16]}-"


def id_in_space(contributor: Scope, event_id: str) -> str:
    """Ids are unique only within a user, and a space has several."""
    whole = id_prefix(contributor) + event_id
    return whole if len(whole) <= MAX_NAME_CHARS else id_prefix(contributor) + digest(event_id)


def ids_meant(contributor: Scope, event_id: str) -> list[str]:
    """A caller may know a contribution by the id that it was sent with, or that the space shows."""
    shown = [event_id] if event_id.startswith(id_prefix(contributor)) else []
    return [id_in_space(contributor, event_id), *shown]


def contribution(event: LoggedEvent) -> LoggedEvent:
    """Among several people, "User" would not say who."""
    speaker = event.speaker or (event.user_id if event.role == "user" else None)
    event_id = id_in_space(event.author, event.event_id)
    return event.model_copy(update={"event_id": event_id, "speaker": speaker})
