"""Restores a store from a backup, without what the store has erased or revoked since."""

from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path

from lorewell.core.lifecycle.tombstones import marks
from lorewell.infra.store import Store
from lorewell.infra.store.backups import Staged, restoring
from lorewell.schemas.api.access import Grant
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import RestoreReport
from lorewell.tasks.ingest import rejections
from lorewell.tasks.lifecycle.erase import erase_again
from lorewell.tasks.services import Services


def restore(
    folder: Path, home: Path, open_at: Callable[[Path], Services], now: datetime
) -> RestoreReport:
    """Erases and purges in a copy, so that erased data is never readable at `home` again."""
    with restoring(folder, home) as staged, closing(open_at(staged.home)) as services:
        store = services.store
        held = store.status(now).events
        _keep_access(store, staged)
        scope_keys = store.adopt_tombstones(list(staged.tombstones))
        for user_state in store.user_states():
            if user_state.scope.key in scope_keys:
                erase_again(services, user_state.scope, now)
        for scope, dead_letters in rejections.by_user(store.dead_letters()).items():
            for dead_letter in filter(
                rejections.tombstones_for(store, scope, dead_letters).cover_letter, dead_letters
            ):
                store.drop_dead_letter(dead_letter)
        store.purge()
        status = store.status(now)
    return RestoreReport(
        made_at=staged.backup.made_at,
        users=status.users,
        events=status.events,
        erased_again=held - status.events,
        unreadable=tuple(staged.unreadable),
    )


def _keep_access(store: Store, staged: Staged) -> None:
    """Keeps the replaced store's API keys and grants, or the backup's if it has none."""
    then = store.cluster_metadata()
    # A store whose last grant was revoked has none on purpose. A new store has none yet.
    if staged.grants or staged.deployment == then.deployment:
        grants = staged.grants
    else:
        erased_since = {each.id for each in staged.tombstones.difference(then.tombstones)}
        grants = [grant for grant in then.grants if _user_mark(grant) not in erased_since]
    store.api_keys.replace(staged.keys or then.keys, grants)
    if not {*then.grants} <= {*grants}:
        store.record_erasure((), ())  # A dropped grant may hold an erased user's id.


def _user_mark(grant: Grant) -> str:
    return marks(Scope(tenant=grant.tenant, user_id=grant.user_id), None, None)["user"]
