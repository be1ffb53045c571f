"""SQL for the tombstones table, and for marking a database file as due for a purge."""

from collections.abc import Sequence
from datetime import datetime

from lorewell.infra.store.database import Cursor, Database
from lorewell.schemas.lifecycle.records import Tombstone


def read(session: Cursor | Database, where: str = "true", *parameters: object) -> list[Tombstone]:
    rows = session.run(f"SELECT scope, id, cut_off FROM tombstones WHERE {where}", *parameters)
    return [
        Tombstone(owner=scope_key, id=name, cut_off=datetime.fromisoformat(cut_off))
        for scope_key, name, cut_off in rows
    ]


def write(session: Cursor, tombstones: Sequence[Tombstone]) -> None:
    rows = [{"scope": t.owner, "id": t.id, "cut_off": t.cut_off.isoformat()} for t in tombstones]
    session.insert("tombstones", rows)


def ask_for_purge(session: Cursor) -> None:
    """Call it in the transaction that deletes, so that no crash can separate the two."""
    session.run("INSERT INTO purge_due VALUES (true)")
