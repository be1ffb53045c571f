"""Versioned training data sets in `datasets/TENANT/vNUMBER`, each written atomically."""

import json
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from lorewell.infra.datasets.formats import LAYOUTS, card
from lorewell.infra.store import disk
from lorewell.infra.store.folder import CONTROL
from lorewell.schemas.base import digest
from lorewell.schemas.events.event import DEFAULT_TENANT
from lorewell.schemas.training.datasets import Dataset, Split, TrainedModel
from lorewell.schemas.training.examples import Example

KEPT_VERSIONS = 7
_MANIFEST, _TRACE, _MODELS = "manifest.json", "trace.parquet", "models"
_TRACE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("kind", "split", "id", "user", "recall_id"), pl.String()),
        **dict.fromkeys(("events", "twins"), pl.List(pl.String)),
    }
)


class Placed(NamedTuple):
    split: Split
    user: str
    example: Example
    twins: list[str]
    """The other users who had an identical row."""


class Datasets:
    def __init__(self, home: Path) -> None:
        self._root = home.absolute() / "datasets"
        self.lock = threading.RLock()

    def all(self, tenant: str | None = None) -> list[Dataset]:
        """The versions of one tenant or of all, each tenant's oldest first."""
        with self._open():
            indexes = self._root.glob("*") if tenant is None else [self._index(tenant)]
            return [_read(folder) for index in indexes for folder in _versions(index)]

    def add(self, tenant: str, rows: Sequence[Placed], now: datetime, **notes: object) -> Dataset:
        with self._open():
            self._root.mkdir(mode=0o700, exist_ok=True)
            earlier = _versions(self._index(tenant))
            number = _read(earlier[-1]).version + 1 if earlier else 1
            folder = self._index(tenant) / f"v{number:04}"
            heading = {"tenant": tenant, "version": number, "made_at": now, "folder": "", **notes}
            with _replacing(folder) as new:
                _write_rows(new, rows)
                _describe(new, heading, _trace_of(rows))
            for old in earlier[: 1 - KEPT_VERSIONS]:
                shutil.rmtree(old.rename(old.with_suffix(".old")))
            return _read(folder)

    def holds_just(self, tenant: str, rows: Sequence[Placed], basis: str) -> bool:
        """Whether the latest version has exactly these rows. If so, stores `basis` in it."""
        with self._open():
            if not (versions := _versions(self._index(tenant))):
                return not rows
            held = pl.read_parquet(versions[-1] / _TRACE, columns=["user", "id"]).rows()
            if same := set(held) == {(row.user, row.example.id) for row in rows}:
                _write_manifest(
                    versions[-1], _read(versions[-1]).model_copy(update={"basis": basis})
                )
            return same

    def remove(self, tenant: str, goes: Callable[[str, str], bool]) -> int:
        """Removes rows from all versions where `goes(user_key, row_id)`, and counts them."""
        with self._open():
            return sum(_remove(folder, goes) for folder in _versions(self._index(tenant)))

    def models_of(self, tenant: str, user: str) -> list[str]:
        with self._open():
            return sorted(
                {each.name for each in _models(self._index(tenant)) if user in each.users}
            )

    def models(self) -> list[TrainedModel]:
        with self._open():
            return [model for index in self._root.glob("*") for model in _models(index)]

    def adopt_models(self, models: Sequence[TrainedModel]) -> None:
        with self._open():
            for model in models:
                _note(self._index(model.tenant), model.model_copy(update={"version": 0}))

    def _index(self, tenant: str) -> Path:
        return self._root / (tenant if tenant == DEFAULT_TENANT else digest(tenant))

    @contextmanager
    def _open(self) -> Iterator[None]:
        """Locks, and first cleans up after any crash: erasure would miss a leftover folder."""
        with self.lock, disk.reporting(self._root):
            for new in self._root.glob("*/v*.new"):
                if new.with_suffix(".old").exists() and not new.with_suffix("").exists():
                    new.rename(new.with_suffix(""))
            for leftover in list(self._root.glob("*/v*.*")):
                shutil.rmtree(leftover)
            yield


def note_model(folder: Path, name: str) -> bool:
    """Records that a model was trained on a version. False if `folder` is not in a store."""
    folder = folder.resolve()
    if not ((folder / _MANIFEST).is_file() and (folder / "../../.." / CONTROL).exists()):
        return False
    dataset = _read(folder)
    trained_on = pl.read_parquet(folder / _TRACE).filter(split="train")
    model = TrainedModel(
        tenant=dataset.tenant,
        name=name,
        version=dataset.version,
        users=sorted({*trained_on["user"], *chain(*trained_on["twins"])}),
    )
    _note(folder.parent, model)
    return True


def _note(index: Path, model: TrainedModel) -> None:
    (index / _MODELS).mkdir(parents=True, exist_ok=True)
    _write_whole(index / _MODELS / f"{digest(model)}.json", model.model_dump_json())


def _versions(index: Path) -> list[Path]:
    found = (path.parent for path in index.glob(f"v*/{_MANIFEST}"))
    return sorted(
        (each for each in found if each.name[1:].isdecimal()), key=lambda each: int(each.name[1:])
    )


def _models(index: Path) -> list[TrainedModel]:
    return [
        TrainedModel.model_validate_json(path.read_bytes())
        for path in index.glob(f"{_MODELS}/*.json")
    ]


def _read(folder: Path) -> Dataset:
    dataset = Dataset.model_validate_json((folder / _MANIFEST).read_bytes())
    names = {each.name for each in _models(folder.parent) if each.version == dataset.version}
    return dataset.model_copy(update={"folder": str(folder), "models": tuple(sorted(names))})


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    new, old = folder.with_suffix(".new"), folder.with_suffix(".old")
    new.mkdir(parents=True)
    yield new
    for path in new.rglob("*"):
        disk.flush(path)
    if folder.exists():
        folder.rename(old)
    new.rename(folder)
    disk.flush(folder.parent)
    if old.exists():
        shutil.rmtree(old)


def _trace_of(rows: Sequence[Placed]) -> pl.DataFrame:
    table = [
        (e.kind, split, e.id, user, e.recall_id, list(e.events), twins)
        for split, user, e, twins in rows
    ]
    return pl.DataFrame(table, _TRACE_COLUMNS, orient="row")


def _write_rows(folder: Path, rows: Sequence[Placed]) -> None:
    files: defaultdict[Path, list[bytes]] = defaultdict(list)
    for split, _, example, _ in rows:
        for layout, write in LAYOUTS[example.kind].items():
            line = json.dumps(write(example)).encode() + b"\n"
            files[folder / layout / example.kind / f"{split}.jsonl"].append(line)
    for path, lines in files.items():
        _write_jsonl_and_inferred_parquet(path, lines)


def _write_jsonl_and_inferred_parquet(path: Path, lines: Sequence[bytes]) -> None:
    if lines:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text := b"".join(lines))
        with path.with_suffix(".parquet").open("wb") as file:
            pl.read_ndjson(text, infer_schema_length=None).write_parquet(file)


def _remove(folder: Path, goes: Callable[[str, str], bool]) -> int:
    trace = pl.read_parquet(folder / _TRACE)
    stays = [not goes(user, row) for user, row in trace.select("user", "id").rows()]
    if gone := stays.count(False):
        marked, dataset = trace.with_columns(stays=pl.Series(stays)), _read(folder)
        with _replacing(folder) as new:
            for path in folder.glob("*/*/*.jsonl"):
                own = marked.filter(kind=path.parent.name, split=path.stem)["stays"]
                lines = path.read_bytes().splitlines(keepends=True)
                _write_jsonl_and_inferred_parquet(
                    new / path.relative_to(folder), list(compress(lines, own))
                )
            heading = dict(dataset) | {"removed": dataset.removed + gone, "basis": ""}
            _describe(new, heading, trace.filter(stays))
    return gone


def _describe(folder: Path, heading: dict[str, object], trace: pl.DataFrame) -> None:
    line = pl.int_range(1, pl.len() + 1).over("kind", "split")
    trace.with_columns(line=line).write_parquet(folder / _TRACE)
    rows = {kind: Counter(trace.filter(kind=kind)["split"]) for kind in LAYOUTS}
    users = Counter(trace.unique("user")["split"])
    dataset = Dataset.model_validate(heading | {"rows": rows, "users": users})
    (folder / "README.md").write_text(card(dataset), "utf-8")
    _write_manifest(folder, dataset)


def _write_manifest(folder: Path, dataset: Dataset) -> None:
    """Leaves out the folder's path, which changes when the store is moved."""
    portable = dataset.model_copy(update={"folder": "", "models": ()})
    _write_whole(folder / _MANIFEST, portable.model_dump_json(indent=2))


def _write_whole(path: Path, text: str) -> None:
    (unfinished := path.with_suffix(".partial")).write_text(text, "utf-8")
    disk.flush(unfinished)
    unfinished.replace(path)
