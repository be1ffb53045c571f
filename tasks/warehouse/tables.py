"""The exported tables, and their rows as the lines that a store sends to a client.

To add a table, give it a row in `schemas/warehouse/tables.py` and an entry in `TABLES`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Generic

from lorewell.infra.store import tables as stored
from lorewell.infra.store.shard import Shard
from lorewell.infra.store.snapshots import StoredRow, snapshot, spooled
from lorewell.infra.store.tables import Record
from lorewell.schemas.events.event import LoggedEvent, Scope
from lorewell.schemas.memory.memories import Fact, Memory
from lorewell.schemas.memory.tracking import Tracked
from lorewell.schemas.recall.search import Query
from lorewell.schemas.warehouse.feed import FeedCursor
from lorewell.schemas.warehouse.tables import (
    AmountRow,
    ChangeRow,
    EventRow,
    FactRow,
    FeedbackRow,
    ListItemRow,
    TableLine,
    TableRow,
)
from lorewell.tasks.batching import batched
from lorewell.tasks.services import Services
from lorewell.tasks.warehouse.metadata import metadata_adder

_LINE_ROWS = 1_000
_LINE_BYTES = 2**20

Fields = dict[str, Any]
_Sourced = tuple[stored.Table[Any] | None, Scope, Any]


@dataclass(frozen=True)
class ExportedTable(Generic[Record]):
    row: type[TableRow]
    source: stored.Table[Record] | None
    """None if the record is a user's `Tracked`, which is worked out and not stored."""
    fields: Callable[[Record], Iterable[Fields]]
    """Those of each row that a record makes. Any that is no column is ignored."""


def _whole(record: Any) -> Iterator[Fields]:
    yield record.model_dump()


def _fact(memory: Memory) -> Iterator[Fields]:
    if memory.kind == "fact":
        key, value = (memory.predicate, memory.object) if memory.keyed else (None, None)
        yield memory.model_dump() | {"key": key, "value": value}


def _feedback(event: LoggedEvent) -> Iterator[Fields]:
    if event.kind in ("feedback", "outcome"):
        told = event.metadata.get("success") if event.kind == "outcome" else None
        yield event.model_dump() | {"success": told if told in (0, 1) else None}


def _amounts(tracked: Tracked) -> Iterator[Fields]:
    return (amount.model_dump() for amount in tracked.amounts)


def _list_items(tracked: Tracked) -> Iterator[Fields]:
    return (item.model_dump() for item in tracked.items)


TABLES: dict[str, ExportedTable[Any]] = {
    "facts": ExportedTable(FactRow, stored.MEMORIES, _fact),
    "events": ExportedTable(EventRow, stored.EVENTS, _whole),
    "changes": ExportedTable(ChangeRow, stored.CHANGES, _whole),
    "feedback": ExportedTable(FeedbackRow, stored.EVENTS, _feedback),
    "amounts": ExportedTable(AmountRow, None, _amounts),
    "list_items": ExportedTable(ListItemRow, None, _list_items),
}


def table_lines(
    services: Services, shards: Sequence[Shard], tenant: str | None, now: datetime
) -> Iterator[bytes]:
    for shard in shards:
        yield from spooled(shard, _lines(services, shard, tenant, now))


def _lines(services: Services, shard: Shard, tenant: str | None, now: datetime) -> Iterator[bytes]:
    """The stored rows are those of one moment.

    What is worked out is read after it, so an erasure that it misses comes after the cursor.
    """
    sources = list(dict.fromkeys(table.source for table in TABLES.values() if table.source))
    with snapshot(shard, sources, tenant) as found:
        for batch in batched(found.rows, attrgetter("size"), _LINE_ROWS, _LINE_BYTES):
            yield from _lines_of(_with_metadata(shard, batch), shard)
    for scope in found.tagged:
        index = services.indexes.uncached(scope)
        tracked = services.recaller.rollups.tracked(index, Query(text=""), now)
        yield from _lines_of([(None, scope, tracked)], shard)
    cursor = FeedCursor.start(tenant).at(shard.number, found.mark)
    yield _encoded(TableLine(cursor=cursor.encode()))


def _with_metadata(shard: Shard, batch: Sequence[StoredRow]) -> Iterator[_Sourced]:
    facts = [(row.scope.key, row.record) for row in batch if isinstance(row.record, Fact)]
    add = metadata_adder(shard, facts)
    for source, scope, record, _ in batch:
        yield source, scope, add(scope.key, record) if isinstance(record, Fact) else record


def _lines_of(records: Iterable[_Sourced], shard: Shard) -> Iterator[bytes]:
    for name, rows in _rows_of(records, shard.number).items():
        for start in range(0, len(rows), _LINE_ROWS):
            yield _encoded(TableLine(table=name, rows=rows[start : start + _LINE_ROWS]))


def _rows_of(records: Iterable[_Sourced], shard: int) -> dict[str, list[Fields]]:
    rows: defaultdict[str, list[Fields]] = defaultdict(list)
    for source, scope, record in records:
        user_id, space = (None, scope.user_id) if scope.is_space else (scope.user_id, None)
        owner = {"tenant": scope.tenant, "space": space, "user_key": scope.key, "shard": shard}
        for name, table in TABLES.items():
            for fields in table.fields(record) if table.source is source else ():
                named = {"user_id": user_id or fields.get("user_id")}
                rows[name].append(table.row.model_validate(fields | owner | named).model_dump())
    return rows


def _encoded(line: TableLine) -> bytes:
    return line.model_dump_json(exclude_defaults=True).encode() + b"\n"
