"""One DuckDB file: opening, migrating, transactions, copying and rewriting."""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, Literal, TypeVar

import duckdb
import polars as pl

from lorewell.infra.read_priority import give_way
from lorewell.infra.store import disk
from lorewell.infra.store.read_write_lock import ReadWriteLock
from lorewell.schemas.errors import LorewellError, NewerFormatError, TransientError

Result = TypeVar("Result")

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    # Otherwise a newer DuckDB would write files that the one we require cannot read.
    "storage_compatibility_version": "v1.4.0",
    # A column takes whole blocks, so the default 256 KB makes small stores many times larger.
    "default_block_size": 16_384,
    # Queries touch one user's rows, so more threads would only add overhead.
    "threads": 1,
}
_LEAST_MEMORY_MB = 128
# A copy builds whole row groups in RAM. With less it spills them to disk, a file for each block.
_COPYING_MEMORY_MB = 768
# DuckDB works on 2,048 rows at a time, however large. So a run of huge events can need more than
# the usual limit, which is then raised towards this one, until the file is next rewritten.
_MOST_MEMORY_MB = 16_384


def migrations(role: Literal["control", "shard"]) -> list[str]:
    """The scripts in order. A file's format version is the number of them that it has had."""
    folder = resources.files("lorewell.infra.store") / "migrations" / role
    return [script.read_text("utf-8") for script in sorted(folder.iterdir(), key=str)]


def in_memory() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_CONFIG)


class Cursor:
    """A cursor that one thread holds for one read or one transaction."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        give_way()
        return self._cursor.execute(sql, parameters).fetchall()

    def stream(self, sql: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        """For a result of any size. Read it to its end before the next statement."""
        return iter(self._cursor.execute(sql, parameters).fetchone, None)

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            self._cursor.register("incoming", ArrowStream(pl.DataFrame(rows)))
            self._cursor.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
            self._cursor.unregister("incoming")


class ArrowStream:
    """Wraps a polars frame as an Arrow stream, which DuckDB can read without pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.__arrow_c_stream__ = frame.__arrow_c_stream__


class Database:
    def __init__(self, path: Path, scripts: Sequence[str], memory_mb: int = 0) -> None:
        self.name = path.name
        self.commits = 0
        self._path = path
        self._rewritten = path.with_name(f"{path.name}.new")
        self._copier = threading.Lock()
        self._writer = threading.Lock()
        self._connection_lock = ReadWriteLock()
        self._memory_mb = self._usual_memory_mb = max(memory_mb, _LEAST_MEMORY_MB)
        self._closed: LorewellError | None = None
        self._needs_reopening = False
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""
        with self._reporting_failures():
            # A purge that crashed may have left a copy, which no later erasure would reach.
            disk.remove_database(self._rewritten)
            # The same goes for rows that DuckDB had spilled to disk.
            shutil.rmtree(path.with_name(f"{path.name}.tmp"), ignore_errors=True)
            self._connection = self._connect()
        try:
            self._with_enough_memory(lambda: self._migrate(scripts))
        except BaseException:
            self.close()
            raise

    def close(self, because: LorewellError | None = None) -> None:
        """Closes the file. Later calls raise a copy of `because`."""
        with self._writer, self._connection_lock.writing():
            self._closed = because or LorewellError("The store is closed.")
            self._connection.close()
            self.commits += 1

    @contextmanager
    def session(self) -> Iterator[Cursor]:
        """A cursor outside any transaction. A thread must hold only one at a time."""
        if self._needs_reopening:
            self._reopen()
        with (
            self._connection_lock.reading(),
            self._reporting_failures(),
            self._connection.cursor() as cursor,
        ):
            yield Cursor(cursor)

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Runs one query, in a session of its own."""
        return self.read(lambda session: session.run(sql, *parameters))

    def read(self, work: Callable[[Cursor], Result]) -> Result:
        """Calls `work` in a session of its own, and again if it ran out of RAM and got more."""

        def attempt() -> Result:
            with self.session() as session:
                return work(session)

        return self._with_enough_memory(attempt)

    def scan(self, work: Callable[[Cursor], Result]) -> Result:
        """A long `read`. No rewrite starts meanwhile, as its swap would stall all other readers."""
        with self._copier:
            return self.read(work)

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        """Commits when the block ends. On an error, closing the cursor rolls it back."""
        with self._writer, self.session() as session:
            session.run("BEGIN")
            yield session
            session.run("COMMIT")
            self.commits += 1
            self.failure = None

    def copy_to(self, target: Path) -> None:
        """Copies a snapshot of every table. Readers and writers are not blocked."""
        with self._copier:
            self._copy(target)

    def size(self) -> int:
        """The bytes of the file and of its write-ahead log."""
        with disk.reporting(self.name), self._connection_lock.reading():
            return disk.size_of(self._path) + disk.size_of(disk.wal_of(self._path))

    def holds_erased_bytes(self) -> bool:
        return bool(self.run("FROM purge_due LIMIT 1"))

    def rewrite(self) -> int:
        """Keeps only live rows; returns the size. Writers wait, and readers only for the swap."""
        with self._copier, self._writer:
            try:
                self._copy(self._rewritten, "DELETE FROM target.purge_due")
                self._swap()
            finally:
                disk.remove_database(self._rewritten)
            return self.size()

    def _with_enough_memory(self, attempt: Callable[[], Result]) -> Result:
        while True:
            limit = self._memory_mb
            try:
                return attempt()
            except TransientError:
                if self._memory_mb <= limit:
                    raise

    def _migrate(self, scripts: Sequence[str]) -> None:
        with self.transaction() as session:
            session.run("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
            [(applied,)] = session.run("SELECT coalesce(max(number), 0) FROM migrations")
            if applied > len(scripts):
                raise NewerFormatError(
                    f"{self.name} has format {applied}, and this release reads up to "
                    f"{len(scripts)}. Upgrade Lorewell; the store was left as it is."
                )
            for number, script in enumerate(scripts[applied:], start=applied + 1):
                session.run(script)
                session.run("INSERT INTO migrations VALUES (?)", number)

    def _copy(self, target: Path, *amendments: str) -> None:
        """Copies row by row into a new file, so that no deleted bytes are carried over."""
        source, path = self._path.stem, str(target).replace("'", "''")

        def copy(session: Cursor) -> None:
            disk.remove_database(target)
            session.run(f"ATTACH '{path}' AS target")
            try:
                session.run(f"SET memory_limit = '{max(self._memory_mb, _COPYING_MEMORY_MB)}MiB'")
                session.run("BEGIN")
                try:
                    session.run(f'COPY FROM DATABASE "{source}" TO target')
                    for statement in amendments:
                        session.run(statement)
                except BaseException:
                    session.run("ROLLBACK")
                    raise
                session.run("COMMIT")
                session.run("CHECKPOINT target")
            finally:
                session.run("DETACH target")
                session.run(f"SET memory_limit = '{self._memory_mb}MiB'")
            disk.flush(target)

        self.read(copy)

    def _swap(self) -> None:
        with self._connection_lock.writing(), self._reporting_failures():
            self._needs_reopening = True
            # Empties the log, which a crash would otherwise leave to be replayed into the new file.
            self._connection.execute("CHECKPOINT")
            self._connection.close()
            disk.wal_of(self._path).unlink(missing_ok=True)
            disk.flush(self._path.parent)
            self._rewritten.replace(self._path)
            disk.flush(self._path.parent)
            self._memory_mb = self._usual_memory_mb
            self._connect_again()

    def _reopen(self) -> None:
        with self._connection_lock.writing(), self._reporting_failures():
            if self._needs_reopening and not self._closed:
                self._connection.close()
                self._connect_again()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(
            self._path, config=_CONFIG | {"memory_limit": f"{self._memory_mb}MiB"}
        )

    def _connect_again(self) -> None:
        self._connection = self._connect()
        self._needs_reopening = False
        self.commits += 1  # A commit that reported a failure may have reached the log.

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except duckdb.ConnectionException:
            if self._closed:
                raise type(self._closed)(*self._closed.args) from None
            raise TransientError(f"{self.name} is being opened again.") from None
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            # After a failed checkpoint, DuckDB refuses everything until the file is opened anew.
            self._needs_reopening = True
            if "Out of Memory" in str(error) or "failed to pin block" in str(error):
                raise self._out_of_memory() from None
            failure = disk.failure(self.name, error)
            self.failure = str(failure)
            raise failure from None
        except duckdb.OutOfMemoryException:
            raise self._out_of_memory() from None
        except OSError as error:
            raise disk.failure(self.name, error) from None

    def _out_of_memory(self) -> TransientError:
        """Also arranges for the next session to have more."""
        if self._memory_mb < _MOST_MEMORY_MB:
            self._memory_mb = min(4 * self._memory_mb, _MOST_MEMORY_MB)
            self._needs_reopening = True
        return TransientError(
            f"{self.name} needed more RAM. Try again, or raise LOREWELL_DATABASE_MB."
        )
