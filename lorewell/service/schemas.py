"""A tenant's own types of fact."""

from collections.abc import Sequence

from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.lifecycle.records import BackfillReport
from lorewell.schemas.memory.fact_types import FactType, Schema, checked_types
from lorewell.service.base import Base, clock
from lorewell.tasks.ingest.backfill import apply_schema

_MAX_VERSION = 2**31


class TenantSchemas(Base):
    def put_schema(
        self, types: Sequence[FactType], *, version: int | None = None, tenant: str = DEFAULT_TENANT
    ) -> Schema:
        """Declares all of a tenant's types, for events from now on. A change is a new version.

        `version` is for giving a further server the version that the first one answered with.
        """
        if version is not None and not 0 < version < _MAX_VERSION:
            raise InvalidInputError(f"version is from 1 to {_MAX_VERSION - 1}.")
        tenant = self._user("anyone", tenant).tenant
        return self._services.store.schemas.put(tenant, checked_types(types), version, clock())

    def schemas(self, *, tenant: str = DEFAULT_TENANT) -> list[Schema]:
        """Every version of a tenant's schema. The last is in force."""
        return self._services.store.schemas.of(self._tenant(tenant))

    def apply_schema(
        self, *, dry_run: bool = False, tenant: str = DEFAULT_TENANT
    ) -> BackfillReport:
        """Backfills the whole tenant. What its schema never stores is removed for good."""
        return apply_schema(self._services, self._tenant(tenant), clock(), dry_run=dry_run)
