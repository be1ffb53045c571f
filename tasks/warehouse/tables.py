"""The exported tables, and their rows as the lines that a store sends to a client.

To add a table, give it a row in `schemas/warehouse/tables.py` and an entry in `TABLES`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic

from lorewell.infra.store import tables as stored
from lorewell.infra.store.shard import Shard
from lorewell.infra.store.snapshots import StoredRow, snapshot
from lorewell.infra.store.tables import Record
from lorewell.schemas.events.event import LoggedEvent
from lorewell.schemas.memory.memories import Memory
from lorewell.schemas.warehouse.feed import FeedCursor
from lorewell.schemas.warehouse.tables import (
    ChangeRow,
    EventRow,
    FactRow,
    FeedbackRow,
    TableLine,
    TableRow,
)
from lorewell.tasks.batching import batched

_LINE_ROWS = 1_000
_LINE_BYTES = 2**20

Fields = dict[str, Any]


@dataclass(frozen=True)
class ExportedTable(Generic[Record]):
    row: type[TableRow]
    source: stored.Table[Record]
    fields: Callable[[Record], Iterable[Fields]]
    """Those of each row that a stored record makes. Any that is no column is ignored."""


def _whole(record: Any) -> Iterator[Fields]:
    yield record.model_dump()


def _fact(memory: Memory) -> Iterator[Fields]:
    if memory.kind == "fact":
        yield memory.model_dump()


def _feedback(event: LoggedEvent) -> Iterator[Fields]:
    if event.kind in ("feedback", "outcome"):
        told = event.metadata.get("success") if event.kind == "outcome" else None
        yield event.model_dump() | {"success": told if told in (0, 1) else None}


TABLES: dict[str, ExportedTable[Any]] = {
    "facts": ExportedTable(FactRow, stored.MEMORIES, _fact),
    "events": ExportedTable(EventRow, stored.EVENTS, _whole),
    "changes": ExportedTable(ChangeRow, stored.CHANGES, _whole),
    "feedback": ExportedTable(FeedbackRow, stored.EVENTS, _feedback),
}


def table_lines(shards: Sequence[Shard], tenant: str | None) -> Iterator[bytes]:
    """Each shard's rows are those of one moment, in all the tables."""
    sources = list(dict.fromkeys(table.source for table in TABLES.values()))
    for shard in shards:
        with snapshot(shard, sources, tenant) as found:
            for batch in batched(found.rows, attrgetter("size"), _LINE_ROWS, _LINE_BYTES):
                for name, rows in _rows_of(batch, shard.number).items():
                    yield _encoded(TableLine(table=name, rows=rows))
        cursor = FeedCursor.start(tenant).at(shard.number, found.mark)
        yield _encoded(TableLine(cursor=cursor.encode()))


def _rows_of(batch: Iterable[StoredRow], shard: int) -> dict[str, list[Fields]]:
    rows: defaultdict[str, list[Fields]] = defaultdict(list)
    for source, scope, record, _ in batch:
        user_id, space = (None, scope.user_id) if scope.is_space else (scope.user_id, None)
        owner = {"tenant": scope.tenant, "space": space, "user_key": scope.key, "shard": shard}
        for name, table in TABLES.items():
            for fields in table.fields(record) if table.source is source else ():
                named = {"user_id": user_id or fields.get("user_id")}
                rows[name].append(table.row.model_validate(fields | owner | named).model_dump())
    return rows


def _encoded(line: TableLine) -> bytes:
    return line.model_dump_json(exclude_defaults=True).encode() + b"\n"
