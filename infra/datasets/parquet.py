"""JSON Lines to Parquet, with columns that stay JSON. Polars cannot write that type."""

import glob
from collections.abc import Mapping
from pathlib import Path

import duckdb

from lorewell.infra.store.disk import failure


def write_parquet_with_json_columns(jsonl: Path, columns: Mapping[str, str]) -> None:
    """Writes the Parquet file next to `jsonl`. `columns` gives SQL types, such as `JSON[]`."""
    target = jsonl.with_suffix(".parquet")
    try:
        target.touch(mode=0o600)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            # DuckDB reads a path as a glob pattern.
            rows = database.read_json(
                glob.escape(str(jsonl.resolve())),
                columns=dict(columns),
                format="newline_delimited",
                hive_partitioning=False,
            )
            rows.write_parquet(str(target.resolve()), compression="zstd", use_tmp_file=False)
    except (duckdb.Error, OSError) as error:
        target.unlink(missing_ok=True)
        raise failure(target, error) from None
