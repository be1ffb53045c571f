"""Reports an event's status: unknown, stored, done or failed."""

import time

from lorewell.core.ingest.dead_letters import clues
from lorewell.core.ingest.shared_spaces import ids_meant
from lorewell.infra.store import Store
from lorewell.schemas.api.health import WriteStatus
from lorewell.schemas.events.event import Scope
from lorewell.tasks.services import Services

MAX_WAIT_SECONDS = 60
_MAX_PAUSE_SECONDS = 0.5


def write_status(
    services: Services, author: Scope, space: str | None, event_id: str, wait: float
) -> WriteStatus:
    """Waits up to `wait` seconds for it to be done or to fail."""
    deadline, pause = time.monotonic() + wait, 0.02
    while True:
        status = _status(services.store, author, space, event_id)
        left = deadline - time.monotonic()
        if status.state in ("done", "failed") or left <= 0 or services.stopping.is_set():
            return status
        services.stopping.wait(min(pause, left))
        pause = min(2 * pause, _MAX_PAUSE_SECONDS)


def _status(store: Store, author: Scope, space: str | None, event_id: str) -> WriteStatus:
    user = store.user(author.or_space(space))
    ids = [event_id] if space is None else ids_meant(author, event_id)
    # Checked in the order in which an event moves, so that one in transit is not missed.
    if user.events(ids) or user.stubs(ids):
        if any(job.id in ids for job in user.jobs()):
            return WriteStatus(state="stored")
        dead_letters = [e for e in user.dead_letters() if e.stage == "llm" and e.raw in ids]
        if not dead_letters:
            return WriteStatus(state="done")
    else:
        parked = store.user(author).dead_letters() if store.holds(author) else []
        dead_letters = [
            each
            for each in (*parked, *(store.unattributed_letters() if space else ()))
            if (found := clues(each)).scope == author and found.event_id == event_id
        ]
        if not dead_letters:
            return WriteStatus(state="unknown")
    return WriteStatus(state="failed", letter_id=dead_letters[-1].id, cause=dead_letters[-1].cause)
