"""Stores each tenant's ranker versions and shared procedures in the control database."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from lorewell.infra.store import tombstone_table
from lorewell.infra.store.database import Cursor, Database
from lorewell.infra.store.tables import ID_IN, SCOPE_IN
from lorewell.schemas.flywheel.procedures import Procedure, Wording
from lorewell.schemas.ranker import Lineage

ByTenant = dict[str, tuple[Procedure, ...]]


class Lineages:
    def __init__(self, control: Database) -> None:
        self._control = control
        self.changes = 0
        """Counts the writes, so that a cache can tell whether any ranker has changed."""

    def of(self, tenant: str) -> Lineage:
        return _lineage(self._control, tenant)

    def all(self) -> dict[str, Lineage]:
        rows = self._control.run("SELECT tenant, body FROM rankers")
        return {tenant: Lineage.model_validate_json(body) for tenant, body in rows}

    def change(self, tenant: str, how: Callable[[Lineage], Lineage]) -> None:
        with self._control.transaction() as session:
            body = how(_lineage(session, tenant)).model_dump_json()
            session.run("INSERT OR REPLACE INTO rankers VALUES (?, ?)", tenant, body)
        self.changes += 1

    def replace(self, lineages: Mapping[str, Lineage]) -> None:
        rows = [{"tenant": name, "body": each.model_dump_json()} for name, each in lineages.items()]
        with self._control.transaction() as session:
            session.run("DELETE FROM rankers")
            session.insert("rankers", rows)
        self.changes += 1


class SharedProcedures:
    """The shared procedures of all tenants. Cached in RAM, because every recall reads them."""

    def __init__(self, control: Database) -> None:
        self._control = control
        self._writing = threading.RLock()
        found: defaultdict[str, list[Procedure]] = defaultdict(list)
        for tenant, body in control.run("SELECT tenant, body FROM shared_procedures"):
            found[tenant].append(Procedure.model_validate_json(body))
        self.all: ByTenant = {tenant: tuple(each) for tenant, each in found.items()}

    def of(self, tenant: str) -> tuple[Procedure, ...]:
        return self.all.get(tenant, ())

    def change(
        self, tenant: str, how: Callable[[Sequence[Procedure]], Sequence[Procedure]]
    ) -> None:
        with self._writing:
            self.replace(self.all | {tenant: tuple(how(self.of(tenant)))})

    def drop_erased(self) -> None:
        with self._writing:
            if self.all:
                self.replace(self.all)

    def replace(self, wanted: ByTenant) -> None:
        """Replaces all shared procedures, leaving out versions whose evidence has been erased."""
        with self._writing:
            with self._control.transaction() as session:
                kept = {tenant: _unerased(session, each) for tenant, each in wanted.items()}
                if kept != self.all:
                    _write(session, kept)
                    # A dropped version's text stays in the file, where a later erasure would miss
                    # it.
                    tombstone_table.ask_for_purge(session)
            self.all = kept


def _lineage(session: Cursor | Database, tenant: str) -> Lineage:
    rows = session.run("SELECT body FROM rankers WHERE tenant = ?", tenant)
    return Lineage.model_validate_json(rows[0][0]) if rows else Lineage()


def _unerased(session: Cursor, procedures: Sequence[Procedure]) -> tuple[Procedure, ...]:
    ids = [
        name for each in procedures for version in each.versions for name in version.tombstone_ids
    ]
    tombstones = tombstone_table.read(session, f"{ID_IN} OR {SCOPE_IN}", ids, ids)

    def stands(version: Wording) -> bool:
        later = (each for each in tombstones if each.cut_off >= version.learnt_at)
        return not any(
            each.id in version.tombstone_ids or each.owner in version.tombstone_ids
            for each in later
        )

    left = (each.keeping(tuple(filter(stands, each.versions))) for each in procedures)
    return tuple(filter(None, left))


def _write(session: Cursor, procedures: ByTenant) -> None:
    session.run("DELETE FROM shared_procedures")
    rows = [
        {"tenant": tenant, "id": procedure.id, "body": procedure.model_dump_json()}
        for tenant, each in procedures.items()
        for procedure in each
    ]
    session.insert("shared_procedures", rows)
