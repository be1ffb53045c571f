"""One DuckDB file, brought up to this release's format as it opens."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import duckdb
import polars as pl

from lorewell.schemas.errors import LorewellError, NewerFormatError

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    # Otherwise a newer DuckDB would write files that the one we require cannot read.
    "storage_compatibility_version": "v1.4.0",
    # A column takes whole blocks, so the default 256 KB makes small stores many times larger.
    "default_block_size": 16_384,
    # Queries touch one user's rows: more threads only add hand-overs.
    "threads": 1,
}


def migrations(role: Literal["control", "shard"]) -> list[str]:
    """The scripts in order. A file's format version is the number of them that it has had."""
    folder = resources.files("lorewell.infra.store") / "migrations" / role
    return [script.read_text("utf-8") for script in sorted(folder.iterdir(), key=str)]


class Session:
    """A cursor that one thread holds for one read or one transaction."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._cursor.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            self._cursor.register("incoming", _ArrowStream(pl.DataFrame(rows)))
            self._cursor.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
            self._cursor.unregister("incoming")


class _ArrowStream:
    """DuckDB reads a polars frame through pyarrow, but a bare Arrow stream by itself."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.__arrow_c_stream__ = frame.__arrow_c_stream__


class Database:
    def __init__(self, path: Path, scripts: Sequence[str]) -> None:
        self._name = path.name
        self._writer = threading.Lock()
        self.commits = 0
        with self._reporting_failures():
            self._connection = duckdb.connect(path, config=_CONFIG)
        try:
            self._migrate(scripts)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._writer:
            self._connection.close()
            self.commits += 1

    @contextmanager
    def session(self) -> Iterator[Session]:
        with self._reporting_failures(), self._connection.cursor() as cursor:
            yield Session(cursor)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Closing the cursor rolls back whatever did not reach the commit."""
        with self._writer, self.session() as session:
            session.run("BEGIN")
            yield session
            session.run("COMMIT")
            self.commits += 1

    def _migrate(self, scripts: Sequence[str]) -> None:
        with self.transaction() as session:
            session.run("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
            [(applied,)] = session.run("SELECT coalesce(max(number), 0) FROM migrations")
            if applied > len(scripts):
                raise NewerFormatError(
                    f"{self._name} has format {applied}, and this release reads up to "
                    f"{len(scripts)}. Upgrade Lorewell; the store was left as it is."
                )
            for number, script in enumerate(scripts[applied:], start=applied + 1):
                session.run(script)
                session.run("INSERT INTO migrations VALUES (?)", number)

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except duckdb.ConnectionException:
            raise LorewellError("The store is closed.") from None
        except (duckdb.IOException, duckdb.TransactionException) as error:
            raise LorewellError(f"Cannot use {self._name}: {error}") from None
