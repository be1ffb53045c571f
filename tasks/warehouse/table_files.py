"""Writes the lines of `table_lines` as Parquet files, on the caller's machine."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import to_json

from lorewell.infra.datasets.parquet import columns_of, jsonl_to_parquet
from lorewell.infra.store import disk
from lorewell.schemas.errors import NewerFormatError
from lorewell.schemas.warehouse.feed import FeedCursor
from lorewell.schemas.warehouse.tables import TableLine, TablesReport
from lorewell.tasks.warehouse.tables import TABLES


def write_tables(lines: Iterable[bytes], folder: Path) -> TablesReport:
    """No table is replaced until all are written. Each is one file, which a rename swaps whole."""
    with disk.reporting(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            # A level down, where a pattern such as `out/*/*.parquet` does not find them.
            spools = {name: Path(staging, name, f"{name}.jsonl") for name in TABLES}
            report = _spool(lines, spools)
            for name, spool in spools.items():
                disk.flush(jsonl_to_parquet(spool, columns_of(TABLES[name].row)))
                spool.unlink()
                (folder / name).mkdir(exist_ok=True)
            for name, spool in spools.items():
                spool.with_suffix(".parquet").replace(folder / name / f"{name}.parquet")
    return report


def _spool(lines: Iterable[bytes], paths: Mapping[str, Path]) -> TablesReport:
    counts, cursors = dict.fromkeys(paths, 0), []
    with ExitStack() as stack:
        for path in paths.values():
            path.parent.mkdir()
        files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
        for line in map(TableLine.model_validate_json, lines):
            if line.cursor:
                cursors.append(FeedCursor.decode(line.cursor))
            elif line.table in files:
                files[line.table].writelines(to_json(row) + b"\n" for row in line.rows)
                counts[line.table] += len(line.rows)
            else:
                raise NewerFormatError("The server has a table that is new to this client.")
    marks = {shard: mark for cursor in cursors for shard, mark in cursor.marks.items()}
    joint = FeedCursor(tenant=cursors[0].tenant if cursors else None, marks=marks)
    return TablesReport(rows=counts, cursor=joint.encode())
