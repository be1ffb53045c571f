"""Records revoked keys and grants as tombstones, so that no restore brings them back."""

from collections.abc import Collection, Iterable
from datetime import datetime

from lorewell.core.lifecycle.tombstones import marks
from lorewell.infra.store import Store
from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import Scope
from lorewell.schemas.lifecycle.records import Tombstone
from lorewell.schemas.memory.storage import NO_SCOPE
from lorewell.tasks.lifecycle.erasure_copies import try_copy_to_kafka
from lorewell.tasks.services import Services

_ERASED = "[erased]"


def record_revocation(services: Services, revoked: ApiKey | Grant, at: datetime) -> None:
    services.store.record_revocation(Tombstone(owner=NO_SCOPE, id=_mark(revoked), cut_off=at))
    try_copy_to_kafka(services)


def anonymise_revoked_keys(store: Store) -> None:
    """Takes an erased user's id and name out of their revoked keys. One that works needs the id."""
    keys = store.api_keys.keys()
    for key in keys:
        if key.revoked_at and key.tenant and key.user_id and key.user_id != _ERASED:
            user = Scope(tenant=key.tenant, user_id=key.user_id)
            erasures = store.tombstones(user, [marks(user, None, None)["user"]])
            if any(each.cut_off >= key.created_at for each in erasures):
                store.api_keys.put_key(key.model_copy(update={"user_id": _ERASED, "name": ""}))
                store.record_erasure((), ())


def keys_after(keys: Iterable[ApiKey], later: Collection[Tombstone]) -> list[ApiKey]:
    times = {each.id: each.cut_off for each in later}
    return [
        key.model_copy(update={"revoked_at": key.revoked_at or times.get(_mark(key))})
        for key in keys
    ]


def grants_after(grants: Iterable[Grant], later: Collection[Tombstone]) -> list[Grant]:
    """Without those that were revoked, or whose user was erased."""
    ids = {each.id for each in later}
    return [grant for grant in grants if ids.isdisjoint([_mark(grant), *_user_marks(grant)])]


def _mark(revoked: ApiKey | Grant) -> str:
    if isinstance(revoked, ApiKey):
        return digest("key", revoked.hash, length=32)
    return digest("grant", revoked.tenant, revoked.space, revoked.user_id, length=32)


def _user_marks(grant: Grant) -> list[str]:
    if grant.user_id is None:
        return []
    return [marks(Scope(tenant=grant.tenant, user_id=grant.user_id), None, None)["user"]]
