"""What a tenant's users have in common: its rankers, and the procedures that were shared."""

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
        """While it stays the same, so does every tenant's ranker."""

    def of(self, tenant: str) -> Lineage:
        with self._control.session() as session:
            return _lineage(session, tenant)

    def all(self) -> dict[str, Lineage]:
        with self._control.session() as session:
            rows = session.run("SELECT tenant, body FROM rankers")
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
    """Kept in RAM too, for every recall asks."""

    def __init__(self, control: Database) -> None:
        self._control = control
        self._writing = threading.RLock()
        found: defaultdict[str, list[Procedure]] = defaultdict(list)
        with control.session() as session:
            for tenant, body in session.run("SELECT tenant, body FROM shared_procedures"):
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
        """Less the versions whose evidence has been erased since it was given."""
        with self._writing:
            with self._control.transaction() as session:
                kept = {tenant: _unerased(session, each) for tenant, each in wanted.items()}
                if kept != self.all:
                    _write(session, kept)
                    # An earlier version that was dropped may be erased later, unseen.
                    tombstone_table.ask_for_purge(session)
            self.all = kept


def _lineage(session: Cursor, tenant: str) -> Lineage:
    rows = session.run("SELECT body FROM rankers WHERE tenant = ?", tenant)
    return Lineage.model_validate_json(rows[0][0]) if rows else Lineage()


def _unerased(session: Cursor, procedures: Sequence[Procedure]) -> tuple[Procedure, ...]:
    ids = [
        grave for each in procedures for version in each.versions for grave in version.tombstone_ids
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
