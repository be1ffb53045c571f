"""Spaces and API keys."""

from collections.abc import Iterable

from lorewell.schemas.api.access import ApiKey, Grant, KeyRole, NewKey
from lorewell.schemas.errors import NotFoundError, check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.service.base import Base, clock


class Access(Base):
    def grant(
        self, space: str, *, user_id: str, write: bool = True, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Lets a user, or an agent under its own user id, read a space and contribute to it."""
        grant = checked(Grant, tenant=tenant, space=space, user_id=user_id, write=write)
        self._services.store.api_keys.put_grant(grant)

    def revoke(self, space: str, *, user_id: str, tenant: str = DEFAULT_TENANT) -> None:
        """What the user has contributed stays, until it is erased."""
        grant = checked(Grant, tenant=tenant, space=space, user_id=user_id)
        self._services.store.api_keys.drop_grants(grant.tenant, grant.user_id, grant.space)

    def grants(self, space: str | None = None, *, tenant: str = DEFAULT_TENANT) -> list[Grant]:
        check_encodable(space=space, tenant=tenant)
        return self._services.store.api_keys.grants(space=space, tenant=str(tenant))

    def create_key(
        self,
        roles: KeyRole | Iterable[KeyRole],
        *,
        tenant: str | None = DEFAULT_TENANT,
        user_id: str | None = None,
        name: str = "",
    ) -> NewKey:
        """With `tenant=None` it reaches every tenant. The secret never leaves this process."""
        listed = [roles] if isinstance(roles, str) else roles
        made = NewKey.draw(roles=listed, tenant=tenant, user_id=user_id, name=name)
        self.put_key(made.key)
        return made

    def revoke_key(self, key_id: str) -> None:
        for key in self.keys():
            if key.id == key_id:
                return self.put_key(
                    key.model_copy(update={"revoked_at": key.revoked_at or clock()})
                )
        raise NotFoundError("Key not found. `lorewell keys list` shows the ids.")

    def put_key(self, key: ApiKey) -> None:
        """Adds a key by the SHA-256 of its secret, or replaces the one with that hash."""
        check_encodable(id=key.id, name=key.name)
        self._services.store.api_keys.put_key(key)

    def keys(self) -> list[ApiKey]:
        return self._services.store.api_keys.keys()
