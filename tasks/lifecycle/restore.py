"""Restores a store from a backup, without what has been erased or revoked since."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from lorewell.infra.datasets.versions import Datasets
from lorewell.infra.store import Store
from lorewell.infra.store.backups import Staged, restoring
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.lifecycle.records import ErasureSource, Receipt, RestoreReport, Tombstone
from lorewell.tasks.flywheel.datasets import withdraw
from lorewell.tasks.ingest import rejections
from lorewell.tasks.ingest.withhold import withhold_from_tenant
from lorewell.tasks.lifecycle.erase import erase_again
from lorewell.tasks.lifecycle.revocations import anonymise_revoked_keys, grants_after, keys_after
from lorewell.tasks.services import Services

log = logging.getLogger("lorewell")


def restore(
    folder: Path,
    home: Path,
    open_at: Callable[[Path], Services],
    receipts: Sequence[Receipt],
    now: datetime,
) -> RestoreReport:
    """Erases and purges in a copy, so that erased data is never readable at `home` again."""
    with restoring(folder, home) as staged, closing(open_at(staged.home)) as opened:
        services, store = replace(opened, datasets=Datasets(home)), opened.store
        _check_shards(store, staged)
        held = store.status(now).events
        sources = _erasures(services, staged, receipts)
        tombstones = staged.tombstones.union(*sources.values())
        _keep_access(store, staged, tombstones)
        _erase_again(services, tombstones, now)
        anonymise_revoked_keys(store)
        _keep_schemas(services, staged, now)
        services.datasets.adopt_models(staged.models)
        store.mark_restored()
        store.purge()
        status = store.status(now)
    if not sources:
        log.warning("The restore found no record of erasures since the backup. Pass the receipts.")
    return RestoreReport(
        made_at=staged.backup.made_at,
        users=status.users,
        events=status.events,
        erased_again=held - status.events,
        erasures_from=tuple(sources),
        unreadable=tuple(staged.unreadable),
    )


def _check_shards(store: Store, staged: Staged) -> None:
    if not (staged.holdings and _is_same_deployment(store, staged)):
        return
    if moved := sorted(staged.holdings.held ^ store.shards.holdings.held):
        raise InvalidInputError(
            f"Shard {moved[0]} has moved since this backup, or the backup is another server's. "
            "Use a later one, or restore every server's of that time into an empty folder."
        )


def _is_same_deployment(store: Store, staged: Staged) -> bool:
    deployment = store.shards.holdings.deployment
    return staged.holdings is not None and staged.holdings.deployment == deployment


def _erasures(
    services: Services, staged: Staged, receipts: Sequence[Receipt]
) -> dict[ErasureSource, list[Tombstone]]:
    """The tombstones of each place that can tell what was erased since the backup."""
    found: dict[ErasureSource, list[Tombstone]] = {}
    # A server that restarts on a blank disk makes a new store, which knows of no erasure.
    if _is_same_deployment(services.store, staged) or (staged.tombstones and not staged.holdings):
        found["the replaced store"] = list(staged.tombstones)
    if (in_kafka := _from_kafka(services)) is not None:
        found["Kafka"] = in_kafka
    for receipt in receipts:
        if not receipt.tombstones and receipt.cut_off >= staged.backup.made_at:
            raise InvalidInputError(
                f"The receipt of {receipt.cut_off:%Y-%m-%d %H:%M:%S %Z} has no tombstones, so it "
                "cannot erase again. Leave it out, and repeat that erasure before you serve."
            )
        found.setdefault("receipts", []).extend(receipt.tombstones)
    return found


def _from_kafka(services: Services) -> list[Tombstone] | None:
    try:
        kafka = services.erasure_log
        return kafka.read(services.store.shards.holdings.deployment) if kafka else None
    except LorewellError as error:
        raise type(error)(
            f"Cannot read what was erased since the backup. {error} To restore without Kafka's "
            "record, unset LOREWELL_KAFKA_BOOTSTRAP_SERVERS and pass the receipts."
        ) from None


def _keep_access(store: Store, staged: Staged, tombstones: set[Tombstone]) -> None:
    """Keeps the replaced store's API keys and grants, or the backup's if it has none."""
    then = store.cluster_metadata()
    since_backup = tombstones.difference(then.tombstones)
    # The replaced store may itself be a restore that was given no receipts.
    since_store = since_backup - staged.tombstones
    # A store whose last grant was revoked has none on purpose. A new or repaired one has not.
    if staged.grants or (_is_same_deployment(store, staged) and not staged.was_repaired):
        grants = grants_after(staged.grants, since_store)
    else:
        grants = grants_after(then.grants, since_backup)
    keys = keys_after(staged.keys, since_store) or keys_after(then.keys, since_backup)
    store.api_keys.replace(keys, grants)
    if not {*then.grants} <= {*grants}:
        store.record_erasure((), ())  # A dropped grant may hold an erased user's id.


def _keep_schemas(services: Services, staged: Staged, now: datetime) -> None:
    """A later schema stays in force, or a restore would bring back what is never stored."""
    schemas = services.store.schemas
    if _is_same_deployment(services.store, staged):
        schemas.adopt(staged.schemas)
    for tenant in {each.tenant for each in staged.schemas}:
        withhold_from_tenant(services, tenant, now)


def _erase_again(services: Services, tombstones: set[Tombstone], now: datetime) -> None:
    store = services.store
    # With the backup's own: it may have caught an erasure between the control file and the shard.
    scope_keys = store.adopt_tombstones([*tombstones, *store.tombstones_after(0)])
    for scope in (user_state.scope for user_state in store.user_states()):
        if scope.key in scope_keys:
            erase_again(services, scope, now)
            withdraw(services, scope)
    for owner, dead_letters in rejections.by_user(store.dead_letters()).items():
        covers = rejections.tombstones_for(store, owner, dead_letters).cover_letter
        for dead_letter in filter(covers, dead_letters):
            store.drop_dead_letter(dead_letter)
