"""Tells a retry from the same words said again, among live turns with neither id nor time.

Such a turn's id is derived from its words and its position in the call. Each time that it is said
again, it takes that id with a suffix.
"""

from collections.abc import Container, Sequence

from lorewell.schemas.base import digest
from lorewell.schemas.events.event import LoggedEvent

_SUFFIX = "."


def retried(call: Sequence[str], latest: Sequence[str]) -> dict[str, str]:
    """The suffixes under which the log already holds the first turns of a call, by derived id.

    `latest` are the ids at the end of the log. They must be the call's first, in the same order,
    because words that anything else has followed may have been overruled by it.
    """
    derived = [event_id.partition(_SUFFIX)[0] for event_id in latest]
    for count in range(min(len(call), len(latest)), 0, -1):
        if derived[-count:] == list(call[:count]):
            pairs = zip(call, latest[-count:], strict=False)
            return {first: stored.removeprefix(first) for first, stored in pairs}
    return {}


def is_erased_history(
    turns: Sequence[LoggedEvent], stored: Container[str], erased: Container[str]
) -> bool:
    """Whether a call replays what was erased. A user may say one thing again, but not a run."""
    known = [turn for turn in turns if turn.event_id in stored or turn.event_id in erased]
    is_run = sum(turn.role == "user" for turn in known) > 1
    return is_run and any(turn.event_id in erased for turn in known)


def new_suffix(turn: LoggedEvent) -> str:
    return _SUFFIX + digest(turn.occurred_at.timestamp(), length=12)
