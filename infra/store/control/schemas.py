"""Stores the versions of each tenant's schema in the control database."""

import threading
from collections.abc import Iterable
from datetime import datetime

from lorewell.infra.store.database import Database
from lorewell.schemas.errors import InvalidInputError
from lorewell.schemas.memory.fact_types import FactType, Schema


class Schemas:
    """Cached in RAM, because every write and recall asks for its tenant's."""

    def __init__(self, control: Database) -> None:
        self._control = control
        self._writing = threading.RLock()
        self._read()

    def of(self, tenant: str) -> list[Schema]:
        """Oldest first."""
        return [each for each in self.all if each.tenant == tenant]

    def current(self, tenant: str) -> Schema | None:
        return self._current.get(tenant)

    def put(
        self, tenant: str, types: tuple[FactType, ...], version: int | None, now: datetime
    ) -> Schema:
        """With no `version`, it is the next one, unless the types are those in force."""
        with self._writing:
            if version is None:
                last = self.current(tenant)
                version = last.version + (last.types != types) if last else 1
            new = Schema(tenant=tenant, version=version, types=types, set_at=now)
            stored = next((each for each in self.of(tenant) if each.version == version), new)
            if stored.types != types:
                raise InvalidInputError(f"Version {version} of this schema has other types.")
            self.adopt([stored])
            return stored

    def adopt(self, schemas: Iterable[Schema]) -> None:
        """Adds them, in place of any with the same tenant and version."""
        with self._writing:
            with self._control.transaction() as session:
                for each in schemas:
                    row = each.tenant, each.version, each.model_dump_json()
                    session.run("INSERT OR REPLACE INTO schemas VALUES (?, ?, ?)", *row)
            self._read()

    def _read(self) -> None:
        rows = self._control.run("SELECT body FROM schemas ORDER BY tenant, version")
        self.all = tuple(Schema.model_validate_json(body) for (body,) in rows)
        self._current = {each.tenant: each for each in self.all}
