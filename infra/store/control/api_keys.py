"""Stores API keys and grants in the control database."""

import threading
from collections.abc import Sequence

from lorewell.infra.store.database import Cursor, Database
from lorewell.schemas.api.access import ApiKey, Grant
from lorewell.schemas.events.event import Scope

_EVERYONE = ""
"""Stands in a grant's row for all the tenant's users. No user has an empty id."""


class ApiKeyStore:
    def __init__(self, control: Database) -> None:
        self._control = control
        self._writing = threading.Lock()
        self._by_hash = self._read_keys()

    def by_hash(self, hashed: str) -> ApiKey | None:
        """Served from RAM, so that refusing an unknown key costs no query."""
        return self._by_hash.get(hashed)

    def keys(self) -> list[ApiKey]:
        return sorted(self._by_hash.values(), key=lambda key: (key.created_at, key.id))

    def put_key(self, key: ApiKey) -> None:
        with self._writing:
            with self._control.transaction() as session:
                _write_keys(session, [key])
            self._by_hash = self._by_hash | {key.hash: key}

    def grants(
        self, tenant: str | None = None, space: str | None = None, user_id: str | None = None
    ) -> list[Grant]:
        rows = self._control.run(
            "SELECT tenant, space, nullif(user_id, ?), may_write FROM grants "
            "WHERE tenant = coalesce(?, tenant) AND space = coalesce(?, space) "
            "AND user_id = coalesce(?, user_id) ORDER BY ALL",
            _EVERYONE,
            tenant,
            space,
            user_id,
        )
        return [Grant(**dict(zip(Grant.model_fields, row, strict=True))) for row in rows]

    def spaces_of(self, user: Scope) -> list[str]:
        """The names of the spaces that a user may read, the tenant-wide ones included."""
        query = (
            "SELECT DISTINCT space FROM grants WHERE tenant = ? AND user_id IN (?, ?) ORDER BY 1"
        )
        return [name for (name,) in self._control.run(query, user.tenant, user.user_id, _EVERYONE)]

    def put_grant(self, grant: Grant) -> None:
        with self._control.transaction() as session:
            _write_grants(session, [grant])

    def drop_grants(self, tenant: str, user_id: str | None, space: str | None = None) -> None:
        """A `user_id` of None means the grants to everyone, and no user's own."""
        with self._control.transaction() as session:
            session.run(
                "DELETE FROM grants "
                "WHERE tenant = ? AND user_id = ? AND space = coalesce(?, space)",
                tenant,
                user_id or _EVERYONE,
                space,
            )

    def replace(self, keys: Sequence[ApiKey], grants: Sequence[Grant]) -> None:
        with self._writing:
            with self._control.transaction() as session:
                session.run("DELETE FROM api_keys; DELETE FROM grants")
                _write_keys(session, keys)
                _write_grants(session, grants)
            self._by_hash = self._read_keys()

    def _read_keys(self) -> dict[str, ApiKey]:
        rows = self._control.run("SELECT hash, body FROM api_keys")
        return {hashed: ApiKey.model_validate_json(body) for hashed, body in rows}


def _write_keys(session: Cursor, keys: Sequence[ApiKey]) -> None:
    for key in keys:
        query = "INSERT OR REPLACE INTO api_keys VALUES (?, ?)"
        session.run(query, key.hash, key.model_dump_json())


def _write_grants(session: Cursor, grants: Sequence[Grant]) -> None:
    for grant in grants:
        row = grant.tenant, grant.space, grant.user_id or _EVERYONE, grant.write
        session.run("INSERT OR REPLACE INTO grants VALUES (?, ?, ?, ?)", *row)
