"""Committing a change to a user's sources: the common end of erasure, retention and backfill."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from lorewell.core.lifecycle.revision import difference, rederived
from lorewell.schemas.errors import EncoderError, TransientError
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import Account, Records
from lorewell.tasks.services import Services


def revise(
    services: Services,
    account: Account,
    before: Records,
    left: Records,
    now: datetime,
    *,
    purge: bool,
    tombstones: Sequence[Tombstone] = (),
) -> Records:
    """Returns the records as they now are. The caller holds the user's turn."""

    def commit(*, rewrite: bool) -> Records:
        after = rederived(account, before, left, now, rewrite=rewrite)
        change_set = difference(account, before, after)
        services.commit(replace(change_set, tombstones=tuple(tombstones), purge=purge))
        return after

    try:
        after = commit(rewrite=True)
    except (EncoderError, TransientError):
        # New summaries need vectors, and an encoder that is down must not delay an erasure.
        after = commit(rewrite=False)
    # A shelf learns of removals from the change log, which keeps nothing of these.
    services.shelves.forget(account.scope)
    return after
