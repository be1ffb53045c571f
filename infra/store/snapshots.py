"""Reads whole tables of a shard, as they stand at one moment, in bounded RAM."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from lorewell.infra.store import disk
from lorewell.infra.store.database import Cursor
from lorewell.infra.store.feed import last_mark
from lorewell.infra.store.shard import Shard
from lorewell.infra.store.tables import Table
from lorewell.schemas.events.event import BY_HAND, Scope
from lorewell.schemas.warehouse.feed import Mark

_OWNERS = (
    "(SELECT scope, body->'$.scope' AS owner FROM accounts "
    "WHERE ($1::VARCHAR IS NULL OR (body->>'$.scope.tenant') = $1))"
)
# A fact that was added by hand has no passage, and is tagged as it is read.
_TAGGED = (
    f"SELECT owner FROM {_OWNERS} WHERE scope IN (SELECT scope FROM memories "
    "WHERE status != 'deleted' AND (json_array_length(body, '$.spans') > 0 "
    f"OR (kind = 'fact' AND starts_with(body->>'$.sources[#-1]', '{BY_HAND}'))))"
)
_scope_of = lru_cache(maxsize=4096)(Scope.model_validate_json)


class StoredRow(NamedTuple):
    table: Table[Any]
    scope: Scope
    record: Any
    size: int


class Snapshot(NamedTuple):
    rows: Iterator[StoredRow]
    mark: Mark
    """Where the feed stood at that moment."""
    tagged: list[Scope]
    """The users and spaces that may have amounts or list items."""


@contextmanager
def snapshot(shard: Shard, tables: Sequence[Table[Any]], tenant: str | None) -> Iterator[Snapshot]:
    """The rows wait in a file, so that a slow reader holds up no purge and no move of the shard.

    That file has no name, so no crash can leave it where an erasure would not reach.
    """

    def copy(session: Cursor) -> Snapshot:
        spool.seek(0)
        spool.truncate()
        session.run("BEGIN")
        for at, table in enumerate(tables):
            query = f"SELECT owner, body FROM {table.name} JOIN {_OWNERS} USING (scope)"
            rows = session.stream(query, tenant)
            spool.writelines(f"{at}\t{owner}\t{body}\n".encode() for owner, body in rows)
        tagged = [_scope_of(owner) for (owner,) in session.run(_TAGGED, tenant)]
        return Snapshot(_rows_in(spool, tables), last_mark(session), tagged)

    with disk.reporting(shard.folder), TemporaryFile(dir=shard.folder) as spool:
        yield shard.scan(copy)


def spooled(shard: Shard, lines: Iterator[bytes]) -> Iterator[bytes]:
    """Makes all the lines before it gives the first, so that a slow reader needs no shard."""
    with disk.reporting(shard.folder), TemporaryFile(dir=shard.folder) as spool:
        spool.writelines(lines)
        spool.seek(0)
        yield from spool


def _rows_in(spool: IO[bytes], tables: Sequence[Table[Any]]) -> Iterator[StoredRow]:
    spool.seek(0)
    for line in spool:
        at, owner, body = line.split(b"\t", 2)
        table = tables[int(at)]
        yield StoredRow(table, _scope_of(owner), table.model.validate_json(body), len(body))
