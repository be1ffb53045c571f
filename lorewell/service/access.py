"""Spaces and API keys."""

from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.errors import check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, is_same_id
from lorewell.service.base import Base, clock
from lorewell.tasks.lifecycle.revocations import anonymise_revoked_keys, record_revocation


class Access(Base):
    def grant(
        self, space: str, *, user_id: str, write: bool = True, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Lets a user, or an agent under its own user id, read a space and contribute to it."""
        grant, api_keys = self._grant(space, user_id, tenant, write), self._services.store.api_keys
        earlier = api_keys.grants(grant.tenant, grant.space, grant.user_id)
        api_keys.put_grant(grant)
        if not write and any(each.write for each in earlier):
            record_revocation(self._services, grant, clock())

    def revoke(self, space: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> None:
        """What the user has contributed stays, until it is erased."""
        space = self._grant(space, user_id, tenant).space
        for user in self._every_spelling(user_id, tenant):
            self._services.store.api_keys.drop_grants(user.tenant, user.user_id, space)
            grant = Grant(tenant=user.tenant, space=space, user_id=user.user_id)
            record_revocation(self._services, grant, clock())

    def grants(self, space: str | None = None, *, tenant: str = DEFAULT_TENANT) -> list[Grant]:
        check_encodable(space=space)
        found = self._services.store.api_keys.grants(self._tenant(tenant))
        return [it for it in found if space is None or is_same_id(it.space, str(space))]

    def put_key(self, key: ApiKey) -> None:
        """Adds a key by the SHA-256 of its secret, or replaces the one with that hash."""
        check_encodable(id=key.id, name=key.name)
        self._services.store.api_keys.put_key(key)
        if key.revoked_at:
            record_revocation(self._services, key, key.revoked_at)
            anonymise_revoked_keys(self._services.store)

    def keys(self) -> list[ApiKey]:
        return self._services.store.api_keys.keys()

    def _grant(self, space: str, user_id: str, tenant: str, write: bool = True) -> Grant:
        given = checked(Grant, tenant=tenant, space=space, user_id=user_id, write=write)
        user = self._user(user_id, tenant)
        name = self._services.store.spellings.space(user, space).user_id
        return Grant(tenant=user.tenant, space=name, user_id=user.user_id, write=given.write)
