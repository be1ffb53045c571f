"""Derives a user's memories again and commits them, after an erasure, expiry or backfill."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from lorewell.core.lifecycle.revision import difference, rederived
from lorewell.schemas.errors import EncoderError, TransientError
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import Records, UserState
from lorewell.tasks.services import Services


def revise(
    services: Services,
    user_state: UserState,
    before: Records,
    left: Records,
    now: datetime,
    *,
    purge: bool,
    erases: bool = False,
    tombstones: Sequence[Tombstone] = (),
) -> Records:
    """Returns the records as they now are. The caller holds the user's lock."""

    def commit(*, rewrite: bool) -> Records:
        after = rederived(user_state, before, left, now, rewrite=rewrite)
        change_set = replace(difference(user_state, before, after), purge=purge, erases=erases)
        services.commit(replace(change_set, tombstones=tuple(tombstones)))
        return after

    try:
        after = commit(rewrite=True)
    except (EncoderError, TransientError):
        # New summaries need vectors, and an encoder that is down must not delay an erasure.
        after = commit(rewrite=False)
    # An index learns of removals from the change log, which does not record these.
    services.indexes.forget(user_state.scope)
    return after
