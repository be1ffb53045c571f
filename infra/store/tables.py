"""How each model is stored in its table: as JSON, plus the columns that queries filter on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from lorewell.infra.store.database import Cursor, Database
from lorewell.schemas.events.event import BY_HAND, LoggedEvent
from lorewell.schemas.flywheel.feedback import LoggedRecall
from lorewell.schemas.flywheel.procedures import Procedure
from lorewell.schemas.lifecycle.records import Stub
from lorewell.schemas.memory.ledger import Change, Claim, Edit, slots_of
from lorewell.schemas.memory.memories import Memory, Usage, text_id
from lorewell.schemas.memory.saved_values import SavedValue
from lorewell.schemas.memory.storage import DeadLetter, Job
from lorewell.schemas.training.examples import Example

Record = TypeVar("Record")

ID_IN = "id IN (SELECT unnest(?::VARCHAR[]))"
SAID = f"NOT starts_with(id, '{BY_HAND}')"
"""Picks the events that a product sent, and not those that log an edit."""
SCOPE_IN = "scope IN (SELECT unnest(?::VARCHAR[]))"


def rows_of_scope(table: str, parameter: str = "?") -> str:
    """A subquery for one scope's rows.

    DuckDB uses the index only if the scope is the scan's sole filter, and OFFSET stops other
    filters from being pushed into it.
    """
    return f"(SELECT rowid, * FROM {table} WHERE scope = {parameter} OFFSET 0)"


@dataclass(frozen=True)
class Table(Generic[Record]):
    name: str
    model: TypeAdapter[Record]
    columns: Callable[[Record], dict[str, object]]
    append_only: bool = False

    def select(self, session: Cursor | Database, where: str, *parameters: object) -> list[Record]:
        """In the order in which they were written."""
        return self._read(session, f"{self.name} WHERE {where}", *parameters)

    def select_own(
        self, session: Cursor | Database, scope: str, where: str, *parameters: object
    ) -> list[Record]:
        return self._read(session, f"{rows_of_scope(self.name)} WHERE {where}", scope, *parameters)

    def rows(
        self, scope: str, records: Sequence[Record], version: int = 0
    ) -> list[dict[str, object]]:
        return [
            {"scope": scope, "version": version, "body": self._json(record), **self.columns(record)}
            for record in records
        ]

    def write(
        self, session: Cursor, scope: str, records: Sequence[Record], version: int = 0
    ) -> None:
        """Replaces any rows that have the same ids."""
        rows = self.rows(scope, records, version)
        if not self.append_only:
            self.delete(session, scope, [row["id"] for row in rows])
        session.insert(self.name, rows)

    def delete(self, session: Cursor, scope: str, ids: Collection[object]) -> None:
        if ids:
            session.run(f"DELETE FROM {self.name} WHERE scope = ? AND {ID_IN}", scope, list(ids))

    def _read(self, session: Cursor | Database, rows: str, *parameters: object) -> list[Record]:
        # Sorted here, because DuckDB would have to fit all the bodies within its memory limit.
        found = session.run(f"SELECT rowid, body FROM {rows}", *parameters)
        return [self.model.validate_json(body) for _, body in sorted(found)]

    def _json(self, record: Record) -> str:
        return self.model.dump_json(record, exclude_none=True).decode()


EVENTS = Table(
    "events",
    TypeAdapter(LoggedEvent),
    lambda event: {"id": event.event_id, "occurred_at": event.occurred_at.timestamp()},
    append_only=True,
)
STUBS = Table("stubs", TypeAdapter(Stub), lambda stub: {"id": stub.event_id}, append_only=True)
CLAIMS = Table(
    "claims",
    TypeAdapter(Claim),
    lambda claim: {
        "id": claim.id,
        "slots": list(claim.slots),
        "event_id": claim.event_id,
        "text_id": text_id(claim.text),
    },
    append_only=True,
)
EDITS = Table(
    "edits",
    TypeAdapter(Edit),
    lambda edit: {"id": edit.id, "slots": list(edit.slots)},
    append_only=True,
)
MEMORIES: Table[Memory] = Table(
    "memories",
    TypeAdapter(Memory),
    lambda memory: {
        "id": memory.id,
        "slots": list(slots_of(memory)),
        "kind": memory.kind,
        "status": memory.status,
        "text_id": text_id(memory.search_text),
    },
)
CHANGES = Table(
    "changes",
    TypeAdapter(Change),
    lambda change: {"id": change.id, "memory_id": change.memory_id, "action": change.action},
    append_only=True,
)
JOBS = Table("jobs", TypeAdapter(Job), lambda job: {"id": job.id})
USAGE = Table("usage", TypeAdapter(Usage), lambda usage: {"id": usage.memory_id})
DEAD_LETTERS = Table("dead_letters", TypeAdapter(DeadLetter), lambda letter: {"id": letter.id})
RECALLS = Table(
    "recalls",
    TypeAdapter(LoggedRecall),
    lambda recall: {
        "id": recall.id,
        "made_at": recall.at.timestamp(),
        "judged": recall.judged,
        "approved": any(item.approval > 0 and item.column is not None for item in recall.items),
    },
)
PROCEDURES = Table(
    "procedures",
    TypeAdapter(Procedure),
    lambda procedure: {"id": procedure.id, "proposed": procedure.version > procedure.reviewed},
)
EXAMPLES = Table("examples", TypeAdapter(Example), lambda example: {"id": example.id})
SAVED_VALUES = Table(
    "saved_values",
    TypeAdapter(SavedValue),
    lambda saved: {
        "id": saved.id,
        "namespace": list(saved.namespace),
        "text_ids": list(map(text_id, saved.passages)),
    },
)

# Each is named as its field of `Records`.
USER_TABLES = (
    EVENTS,
    STUBS,
    CLAIMS,
    EDITS,
    MEMORIES,
    CHANGES,
    JOBS,
    USAGE,
    DEAD_LETTERS,
    RECALLS,
    PROCEDURES,
    EXAMPLES,
    SAVED_VALUES,
)
