"""Keeping JSON values exactly, under a namespace and a key."""

from collections.abc import Iterable, Sequence

from lorewell.schemas.errors import checked
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.memory.saved_values import (
    FoundValue,
    SavedValue,
    ValuePath,
    ValueQuery,
    ValueWrite,
)
from lorewell.service.base import Base, clock
from lorewell.tasks import saved_values


class SavedValues(Base):
    def save_values(
        self, writes: Iterable[ValueWrite], *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> None:
        """Stores or deletes JSON values of a user's, all or none. They never become memories."""
        wanted = [checked(ValueWrite, **dict(write)) for write in writes]
        saved_values.put(self._services, self._user(user_id, tenant), wanted, clock())

    def get_value(
        self, namespace: Sequence[str], key: str, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> SavedValue | None:
        """The saved value under this namespace and key, if there is one."""
        path = checked(ValuePath, namespace=namespace, key=key)
        user = self._services.store.user(self._user(user_id, tenant))
        return next(iter(user.saved_values([path.id])), None)

    def search_values(
        self, asked: ValueQuery, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[FoundValue]:
        """A page of the values that pass a filter, the nearest in meaning to a query first."""
        asked = checked(ValueQuery, **dict(asked))
        return saved_values.search(self._services, self._user(user_id, tenant), asked)

    def user_namespaces(
        self, *, user_id: str, tenant: str = DEFAULT_TENANT
    ) -> list[tuple[str, ...]]:
        """The namespaces in which a user has saved values."""
        return self._services.store.user(self._user(user_id, tenant)).namespaces()

    def tenant_namespaces(self, *, tenant: str = DEFAULT_TENANT) -> list[tuple[str, ...]]:
        """The namespaces in which any user of a tenant has saved values."""
        return self._services.store.namespaces(self._tenant(tenant))
