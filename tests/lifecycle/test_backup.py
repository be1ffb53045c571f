"""Backups, restores and a full disk."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import duckdb
import pytest

from lorewell import InvalidInputError, Lorewell, StoreInUseError
from lorewell.core.lifecycle.tombstones import tombstone
from lorewell.infra.store import backups
from lorewell.schemas.events.event import Scope
from lorewell.schemas.training.datasets import TrainedModel

from support.disk import on_disk, uncompressed  # noqa: F401
from support.paths import ROOT
from support.talk import BagEncoder, said, state

TALK = [
    said("2026-03-01", "I live in Porto."),
    said("2026-03-09", "I moved to Ghent.", event_id="move"),
    said("2026-03-02", "I love ZEBRA-7731.", user_id="u2"),
    {"user_id": "u3", "content": "ZEBRA-7731", "role": "nobody"},
]


def open_well(home):
    return Lorewell(home, shards=2, encoder=BagEncoder())


@pytest.fixture
def copy(home, tmp_path):
    with open_well(home) as well:
        well.ingest(TALK)
        well.backup(tmp_path / "it's a copy")
    return tmp_path / "it's a copy"


def test_backup_of_a_live_store_restores_elsewhere_with_every_table(home, tmp_path):
    open_well(home).close()
    with duckdb.connect(home / "control.duckdb") as connection:
        connection.execute("CREATE TABLE later AS SELECT 7")
    with open_well(home) as well:
        well.ingest(TALK)
        well.backup(tmp_path / "copy")
        then = state(well)
        well.ingest([said("2026-03-10", "I keep bees.")])
    assert Lorewell.restore(tmp_path / "copy", tmp_path / "new").events == 3
    with open_well(tmp_path / "new") as well:
        assert state(well) == then
        assert "Ghent" in well.recall("Ghent", user_id="u1").context
    with duckdb.connect(tmp_path / "new" / "control.duckdb") as connection:
        assert connection.execute("FROM later").fetchall() == [(7,)]


@pytest.mark.usefixtures("uncompressed")
@pytest.mark.parametrize("damaged", ["nothing", "shard-*", "control*"])
def test_restore_keeps_erased_what_was_erased_since(home, copy, damaged):
    with open_well(home) as well:
        well.erase(user_id="u1", event_id="move")
        well.erase(user_id="u2")
        well.erase(user_id="u3")
        left = state(well)
    for path in home.glob(damaged):
        path.write_bytes(b"damaged" * 4096)
    report = Lorewell.restore(copy, home)
    assert (report.erased_again, bool(report.unreadable)) == (2, damaged != "nothing")
    assert on_disk(copy, "ZEBRA")
    assert on_disk(home, "ZEBRA") == on_disk(home, "Ghent") == []
    with open_well(home) as well:
        assert state(well) == left
        assert well.ingest(TALK).erased == 3


@pytest.mark.parametrize("key_in_backup", [True, False])
def test_restore_brings_back_no_revoked_key_or_grant(home, tmp_path, key_in_backup):
    with open_well(home) as well:
        well.grant("family", user_id="ben")
        if key_in_backup:
            well.create_key("read")
        well.backup(tmp_path / "copy")
        well.create_key("admin")
        well.revoke_key(well.keys()[0].id)
        well.revoke("family", user_id="ben")
        keys = well.keys()
    Lorewell.restore(tmp_path / "copy", home)
    with open_well(home) as well:
        assert (well.keys(), well.grants()) == (keys, [])


def test_new_store_takes_the_keys_and_grants_of_the_backup(home, tmp_path):
    with open_well(home) as well:
        well.erase(user_id="ben")
        well.grant("family", user_id="ben")
        access = [well.create_key("read").key], well.grants()
        well.backup(tmp_path / "copy")
    open_well(tmp_path / "new").close()
    Lorewell.restore(tmp_path / "copy", tmp_path / "new")
    with open_well(tmp_path / "new") as well:
        assert (well.keys(), well.grants()) == access


@pytest.mark.usefixtures("uncompressed")
@pytest.mark.parametrize("damaged", ["nothing", "control*"])
def test_restore_brings_back_no_grant_or_key_of_an_erased_user(home, tmp_path, damaged):
    with open_well(home) as well:
        for member in ("ben", "wilhelmina"):
            well.grant("family", user_id=member)
        key = well.create_key("read", user_id="wilhelmina").key
        well.backup(tmp_path / "copy")
        well.erase(user_id="wilhelmina")
        well.revoke_key(key.id)
    for path in home.glob(damaged):
        path.write_bytes(b"damaged" * 4096)
    Lorewell.restore(tmp_path / "copy", home)
    assert on_disk(tmp_path / "copy", "wilhelmina")
    assert on_disk(home, "wilhelmina") == []
    with open_well(home) as well:
        assert [grant.user_id for grant in well.grants()] == ["ben"]


def test_refusals_leave_the_store_as_it_is(home, copy, tmp_path):
    with open_well(home) as well:
        with pytest.raises(StoreInUseError):
            Lorewell.restore(copy, home)
        with pytest.raises(InvalidInputError, match="not empty"):
            well.backup(copy)
    with pytest.raises(InvalidInputError, match="not a finished"):
        Lorewell.restore(tmp_path, home)
    (copy / "shard-001.duckdb").write_bytes(b"cut")
    with pytest.raises(InvalidInputError, match="shard-001"):
        Lorewell.restore(copy, home)
    with open_well(home) as well:
        assert well.status().events == 3


def test_restore_cut_short_is_completed_by_the_next_server(home, copy, monkeypatch):
    with open_well(home) as well:
        well.ingest([said("2026-03-10", "I keep bees.")])
    monkeypatch.setattr(backups, "settle", lambda _: None)
    Lorewell.restore(copy, home)
    (home / "restored" / "control.duckdb").replace(home / "control.duckdb")
    with open_well(home) as well:
        assert well.status().events == 3
    assert not (home / "restored").exists()


FILL_THE_DISK = """
import os, resource, sys
from pathlib import Path
import pytest
from support.talk import BagEncoder, said
from lorewell import Lorewell
from lorewell.schemas.errors import DiskFullError

def room(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

def batch(number):
    return [said("2026-03-02", f"Page {number} line {line}.") for line in range(20)]

home, stored = Path(sys.argv[1]), 0
well = Lorewell(home, shards=1, encoder=BagEncoder())
room(300_000)
with pytest.raises(DiskFullError, match="disk is full"):
    while well.ingest(batch(stored)):
        stored += 1
assert stored and well.status().events == 20 * stored
room(resource.RLIM_INFINITY)
assert well.ingest(batch(stored)).accepted == 20
well.erase(user_id="other")
for size in (5_000, 100_000):
    room(size)
    for write in (well.purge, lambda: well.backup(home.parent / "copy")):
        with pytest.raises(DiskFullError):
            write()
        assert well.status().events == 20 * (stored + 1)
room(resource.RLIM_INFINITY)
assert well.purge().files and well.backup(home.parent / "copy")
assert well.ingest(batch(stored + 1)).accepted == 20
print(20 * (stored + 2), flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_full_disk_is_a_clear_error_and_loses_nothing_acknowledged(home):
    command = [sys.executable, "-c", FILL_THE_DISK, home]
    filled = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert filled.returncode == 0, filled.stderr
    with open_well(home) as well:
        assert well.status().events == int(filled.stdout)


@pytest.mark.parametrize("has_sums", [True, False])
@pytest.mark.parametrize("name", ["control.duckdb", "shard-001.duckdb"])
def test_damaged_backup_is_refused_by_the_files_name(home, copy, name, has_sums):
    if not has_sums:
        manifest = json.loads((copy / "backup.json").read_text())
        manifest.pop("sha256", None)
        (copy / "backup.json").write_text(json.dumps(manifest))
    damaged = bytearray((copy / name).read_bytes())
    for place in range(20_000, len(damaged), 8_000):
        damaged[place] ^= 0xFF
    (copy / name).write_bytes(damaged)
    with pytest.raises(InvalidInputError, match=f"backup's {name} is damaged"):
        Lorewell.restore(copy, home)
    with open_well(home) as well:
        assert well.status().events == 3


def test_erasure_that_the_backup_caught_half_done_is_completed(home, tmp_path):
    with open_well(home) as well:
        well.ingest(TALK)
        mark = tombstone(Scope(user_id="u2"), "user", "u2", datetime.now(UTC))
        well._services.store.record_erasure([mark], ())
        well.backup(tmp_path / "copy")
    assert Lorewell.restore(tmp_path / "copy", tmp_path / "new").erased_again == 1


def test_receipts_still_name_trained_models_after_a_restore(home, tmp_path):
    model = TrainedModel(tenant="default", name="tuned", version=1, users=[Scope(user_id="u1").key])
    with open_well(home) as well:
        well._services.datasets.adopt_models([model])
        well.backup(tmp_path / "copy")
    Lorewell.restore(tmp_path / "copy", tmp_path / "new")
    with open_well(tmp_path / "new") as well:
        assert well.erase(user_id="u1").models == ("tuned",)


def test_backup_from_before_a_move_cannot_claim_the_shard_again(home, copy):
    with open_well(home) as well:
        well._services.store.shards.release(1, "http://here", "http://there")
    with pytest.raises(InvalidInputError, match="moved"):
        Lorewell.restore(copy, home)
