"""Spaces and API keys."""

from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.errors import InvalidInputError, check_encodable, checked
from lorewell.schemas.events.event import DEFAULT_TENANT, Scope, is_same_id
from lorewell.service.base import Base, clock
from lorewell.tasks.lifecycle.revocations import anonymise_revoked_keys, record_revocation


class Access(Base):
    def grant(
        self,
        space: str,
        *,
        user_id: str | None = None,
        everyone: bool = False,
        write: bool | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        """Lets a user, or an agent under its own user id, read a space and contribute to it.

        With `write=False` they may only read it. With `everyone`, all the tenant's users may.
        """
        if everyone and write:
            raise InvalidInputError(
                "Everyone may only read a space, or any user could put words in all prompts. "
                "Grant each writer by user_id."
            )
        grant = self._grant(
            space, user_id, everyone, tenant, not everyone if write is None else write
        )
        api_keys = self._services.store.api_keys
        earlier = [
            it
            for it in api_keys.grants(grant.tenant, grant.space, grant.user_id)
            if it.user_id == grant.user_id
        ]
        api_keys.put_grant(grant)
        if not grant.write and any(each.write for each in earlier):
            record_revocation(self._services, grant, clock())

    def revoke(
        self,
        space: str,
        *,
        user_id: str | None = None,
        everyone: bool = False,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        """What the user has contributed stays, until it is erased."""
        named = self._grant(space, user_id, everyone, tenant)
        users = [] if user_id is None else self._every_spelling(user_id, tenant)
        spelled = [Grant(tenant=it.tenant, space=named.space, user_id=it.user_id) for it in users]
        for grant in spelled or [named]:
            self._services.store.api_keys.drop_grants(grant.tenant, grant.user_id, grant.space)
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

    def _grant(
        self, space: str, user_id: str | None, everyone: bool, tenant: str, write: bool = False
    ) -> Grant:
        if everyone != (user_id is None):
            raise InvalidInputError("Give either user_id or everyone=True.")
        given = checked(Grant, tenant=tenant, space=space, user_id=user_id, write=write)
        user = None if user_id is None else self._user(user_id, tenant)
        tenant = user.tenant if user else self._tenant(tenant)
        anyone = Scope(tenant=tenant, user_id=given.space)
        name = self._services.store.spellings.space(anyone, given.space).user_id
        return Grant(
            tenant=tenant, space=name, user_id=user.user_id if user else None, write=given.write
        )
