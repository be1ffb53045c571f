"""Event ids and speakers in a shared space, which trace each event to its contributor."""

from lorewell.schemas.base import digest
from lorewell.schemas.events.event import MAX_NAME_CHARS, LoggedEvent, Scope


def id_prefix(contributor: Scope) -> str:
    """Marks an event's contributor. It goes in the id because ids outlast retention."""
    return f"{contributor.key[:16]}-"


def id_in_space(contributor: Scope, event_id: str) -> str:
    """The id with its contributor's prefix, because ids are unique only within one user."""
    whole = id_prefix(contributor) + event_id
    return whole if len(whole) <= MAX_NAME_CHARS else id_prefix(contributor) + digest(event_id)


def ids_meant(contributor: Scope, event_id: str) -> list[str]:
    """The stored ids that a caller may mean: they may give the id with or without its prefix."""
    shown = [event_id] if event_id.startswith(id_prefix(contributor)) else []
    return [id_in_space(contributor, event_id), *shown]


def contribution(event: LoggedEvent) -> LoggedEvent:
    """The event as a space stores it: with a prefixed id, and a user's turn given a speaker."""
    speaker = event.speaker or (event.user_id if event.role == "user" else None)
    event_id = id_in_space(event.author, event.event_id)
    return event.model_copy(update={"event_id": event_id, "speaker": speaker})
