"""Spaces and API keys."""

from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.errors import check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.service.base import Base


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

    def put_key(self, key: ApiKey) -> None:
        """Adds a key by the SHA-256 of its secret, or replaces the one with that hash."""
        check_encodable(id=key.id, name=key.name)
        self._services.store.api_keys.put_key(key)

    def keys(self) -> list[ApiKey]:
        return self._services.store.api_keys.keys()
