"""Gives ids to the live turns that came with neither id nor time."""

from collections.abc import Sequence

from lorewell.core.ingest.retries import is_erased_history, new_suffix, retried
from lorewell.core.ingest.shared_spaces import contribution
from lorewell.core.ingest.validation import needs_live_id
from lorewell.core.lifecycle.tombstones import marks
from lorewell.infra.store.user import UserStore
from lorewell.schemas.events.event import LoggedEvent
from lorewell.tasks.ingest.owners import Arrival


def with_live_ids(user: UserStore, arrivals: Sequence[Arrival]) -> list[Arrival]:
    """A retry gets the ids that are stored, and what is said again gets new ones."""
    if not any(needs_live_id(row) for row, _ in arrivals):
        return list(arrivals)
    call = [(row, contribution(event) if event.space else event) for row, event in arrivals]
    suffixes = _suffixes(user, call)
    return [
        (row, event.model_copy(update={"event_id": event.event_id + suffixes[logged.event_id]}))
        if logged.event_id in suffixes
        else (row, event)
        for (row, event), (_, logged) in zip(arrivals, call, strict=True)
    ]


def _suffixes(user: UserStore, call: Sequence[Arrival]) -> dict[str, str]:
    turns = [event for row, event in call if needs_live_id(row)]
    ids = [event.event_id for _, event in call]
    stored, erased = user.logged_ids(ids), _erased(user, turns)
    if not (stored or erased):
        return {}
    # An event that has an id or a time is known by that, wherever in the log it stands.
    known = stored.difference(turn.event_id for turn in turns)
    latest = [each for each in user.latest_event_ids(len(ids)) if each not in known]
    retry = retried([each for each in ids if each not in known], latest)
    if is_erased_history(turns, stored, erased):
        return retry
    said_before = (turn for turn in turns if turn.event_id in stored or turn.event_id in erased)
    return {turn.event_id: new_suffix(turn) for turn in said_before} | retry


def _erased(user: UserStore, turns: Sequence[LoggedEvent]) -> set[str]:
    by_mark = {marks(user.scope, None, turn.event_id)["event"]: turn.event_id for turn in turns}
    return {by_mark[tombstone.id] for tombstone in user.tombstones(by_mark)}
