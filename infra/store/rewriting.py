"""Decides which files to rewrite: those with erased bytes, and those with too many dead ones.

DuckDB never gives back the deleted rows of a table that has an index, nor shrinks a file much.
"""

from collections.abc import Sequence

from lorewell.infra.store.control.readings import Readings
from lorewell.infra.store.database import Database

# A file may grow by two fifths, or lose a quarter of its data: 1.4 / 0.75 is still under two.
_MOST_GROWTH = 1.4
_MOST_DEAD_SHARE = 0.25
# About that of a logged recall, the largest row that is deleted in bulk with no purge.
_DEAD_ROW_BYTES = 4_096
_LEAST_BYTES = 256 * 1024


def purge(databases: Sequence[Database], readings: Readings) -> tuple[str, ...]:
    """Returns the names of the files that held erased bytes."""
    return tuple(_rewrite(each, readings) for each in databases if each.holds_erased_bytes())


def compact(databases: Sequence[Database], readings: Readings) -> tuple[str, ...]:
    """Returns the names of the files that might have been on their way to twice their live data."""
    return tuple(_rewrite(each, readings) for each in databases if _is_bloated(each, readings))


def _is_bloated(database: Database, readings: Readings) -> bool:
    """Growth by live rows counts too. That is cheap, as each rewrite puts the next further off."""
    size = database.size()
    return size > _LEAST_BYTES and (
        size > _MOST_GROWTH * readings.get(_size_of(database))
        or _dead_rows(database) * _DEAD_ROW_BYTES > _MOST_DEAD_SHARE * size
    )


def _dead_rows(database: Database) -> int:
    tables = database.run(
        "SELECT table_name, estimated_size FROM duckdb_tables() "
        "WHERE database_name = current_database() AND index_count > 0"
    )
    return sum(rows - database.run(f"SELECT count(*) FROM {name}")[0][0] for name, rows in tables)


def _rewrite(database: Database, readings: Readings) -> str:
    readings.put(_size_of(database), database.rewrite())
    return database.name


def _size_of(database: Database) -> str:
    return f"size of {database.name}"
