"""Replacing a store with a backup, less whatever the store has erased since."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path

from lorewell.infra.store.backups import restoring
from lorewell.schemas.keeping import RestoreReport
from lorewell.tasks import parking
from lorewell.tasks.erase import erase_again
from lorewell.tasks.services import Services


def restore(
    folder: Path, home: Path, open_at: Callable[[Path], Services], now: datetime
) -> RestoreReport:
    """Erases and purges in a copy, so that the erased is never readable at `home` again."""
    with restoring(folder, home) as staged, closing(open_at(staged.home)) as services:
        store = services.store
        held = store.status(now).events
        owners = store.adopt_tombstones(list(staged.tombstones))
        for account in store.accounts():
            if account.scope.key in owners:
                erase_again(services, account.scope, now)
        for scope, letters in parking.by_owner(store.dead_letters()).items():
            for letter in filter(parking.graves_for(store, scope, letters).cover_letter, letters):
                store.unpark(letter)
        store.purge()
        status = store.status(now)
    return RestoreReport(
        made_at=staged.backup.made_at,
        users=status.users,
        events=status.events,
        erased_again=held - status.events,
        unreadable=tuple(staged.unreadable),
    )
