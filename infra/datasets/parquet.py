"""JSON Lines to typed Parquet. DuckDB does it, as polars cannot write a column that stays JSON."""

import glob
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import duckdb
from pydantic import BaseModel

from lorewell.infra.store.disk import failure

# Row groups can be bounded in bytes only if order is not asked for. One thread keeps it anyway.
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "preserve_insertion_order": False,
    "threads": 1,
}
_ROW_GROUP_BYTES = 32 * 2**20
_MAX_ROW_BYTES = 64 * 2**20
_SQL_TYPES: dict[type, str] = {
    str: "VARCHAR",
    int: "BIGINT",
    float: "DOUBLE",
    Decimal: "DECIMAL(38, 4)",
    bool: "BOOLEAN",
    date: "DATE",
    datetime: "TIMESTAMPTZ",
    # As JSON text, which every reader takes.
    dict: "VARCHAR",
}


def jsonl_to_parquet(jsonl: Path, columns: Mapping[str, str]) -> Path:
    """Writes the Parquet file next to `jsonl`. `columns` gives SQL types, such as `JSON[]`."""
    target = jsonl.with_suffix(".parquet")
    try:
        target.touch(mode=0o600)
        with duckdb.connect(config=_CONFIG) as database:
            # DuckDB reads a path as a glob pattern.
            rows = database.read_json(
                glob.escape(str(jsonl.resolve())),
                columns=dict(columns),
                format="newline_delimited",
                hive_partitioning=False,
                maximum_object_size=_MAX_ROW_BYTES,
            )
            rows.write_parquet(
                str(target.resolve()),
                compression="zstd",
                row_group_size_bytes=_ROW_GROUP_BYTES,
                use_tmp_file=False,
            )
    except (duckdb.Error, OSError) as error:
        target.unlink(missing_ok=True)
        raise failure(target, error) from None
    return target


def columns_of(row: type[BaseModel]) -> dict[str, str]:
    return {name: _sql_type(field.annotation) for name, field in row.model_fields.items()}


def _sql_type(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        [present] = (each for each in inner if each is not NoneType)
        return _sql_type(present)
    return f"{_sql_type(inner[0])}[]" if origin is list else _SQL_TYPES[origin or annotation]
