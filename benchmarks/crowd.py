"""Fills a large store quickly, by copying the rows and vectors of a few ingested users."""

from pathlib import Path

import duckdb
from production import SESSION_TURNS, START, traffic

from lorewell import Lorewell
from lorewell.schemas.api.sharding import bucket_of
from lorewell.schemas.events.event import Scope

ORIGINALS = [f"original-{number}" for number in range(20)]
SESSIONS = 10
EVENTS_PER_USER = SESSIONS * SESSION_TURNS
_BULK = {"threads": 1, "checkpoint_threshold": "4GB"}
_TABLES = ("accounts", "events", "claims", "edits", "memories", "changes", "search_keys")


def make_originals(home: Path) -> None:
    with Lorewell(home, shards=1) as well:
        well.ingest(traffic(ORIGINALS, range(SESSIONS)))
        well.nightly(START.replace(day=20))


def fill(home: Path, originals: Path, users: int, shards: int) -> list[str]:
    """Spreads each user's rows over each table in ten runs, as daily sessions would."""
    Lorewell(home, shards=shards).close()
    names = [f"user-{number}" for number in range(users)]
    for shard in range(shards):
        copies = [
            (key, name, Scope(user_id=original).key, original)
            for at, name in enumerate(names)
            if bucket_of(key := Scope(user_id=name).key) % shards == shard
            for original in [ORIGINALS[at % len(ORIGINALS)]]
        ]
        with duckdb.connect(home / f"shard-{shard:03}.duckdb", config=_BULK) as database:
            database.execute(f"ATTACH '{originals / 'shard-000.duckdb'}' AS source (READ_ONLY)")
            database.execute(
                "CREATE TEMP TABLE copies AS SELECT unnest($1) AS key, unnest($2) AS name, "
                "unnest($3) AS scope, unnest($4) AS original",
                list(map(list, zip(*copies, strict=True))),
            )
            for table in _TABLES:
                _copy(database, table)
    return names


def _copy(database: duckdb.DuckDBPyConnection, table: str) -> None:
    renamed = "" if table == "search_keys" else ", replace(body, original, name) AS body"
    database.execute(
        f"INSERT INTO {table} SELECT rows.* EXCLUDE (run) REPLACE (key AS scope{renamed}) "
        f"FROM (SELECT *, ntile({SESSIONS}) OVER (PARTITION BY scope ORDER BY rowid) AS run "
        f"FROM source.{table}) AS rows JOIN copies USING (scope) ORDER BY run, name"
    )
