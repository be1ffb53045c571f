"""Opts a user out of, or back into, training data and ranker refits."""

from datetime import datetime

from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import ChangeSet
from lorewell.tasks.flywheel.datasets import withdraw
from lorewell.tasks.services import Services


def opt_out(services: Services, scope: Scope, now: datetime, *, opted_out: bool) -> None:
    store = services.store
    with store.user_lock(scope):
        store.adopt_tombstones([Tombstone.of_consent(scope.key, opts_out=opted_out, at=now)])
        if store.holds(scope) and (user_state := store.user(scope).user_state()).version:
            rows = store.user(scope).examples() if opted_out else []
            # Committed even with nothing to remove, so that the next run reads this user again.
            services.commit(ChangeSet(user_state, removed={"examples": tuple(e.id for e in rows)}))
    if opted_out:
        withdraw(services, scope)
