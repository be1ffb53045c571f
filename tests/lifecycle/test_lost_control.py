"""A store whose control file is lost stays shut until it is repaired or restored."""

import shutil

import pytest

from lorewell import InvalidInputError, Lorewell, LorewellError
from lorewell.infra.store.database import Database, migrations
from lorewell.infra.store.repair import rebuild_control
from lorewell.infra.store.shards import Shards

from support.commands import lorewell
from support.talk import BagEncoder, said, state

USERS = [f"u{number}" for number in range(12)]
TALK = [said("2026-03-02", "I live in Porto.", user_id=user) for user in USERS]


def open_well(home, shards=2):
    return Lorewell(home, shards=shards, encoder=BagEncoder())


@pytest.fixture
def control(home):
    """The control file of a store of five shards, whose first user was erased."""
    with open_well(home, shards=5) as well:
        well.ingest(TALK)
        well.erase(user_id=USERS[0])
    return home / "control.duckdb"


def blank(control):
    control.unlink()
    Database(control, migrations("control")).close()


def of_a_smaller_store(control):
    open_well(other := control.parent.with_name("other")).close()
    shutil.copy(other / control.name, control)


@pytest.mark.parametrize(
    "harm",
    [
        lambda control: control.unlink(),
        lambda control: control.write_bytes(b""),
        lambda control: control.write_bytes(b"damaged" * 4096),
        blank,
        of_a_smaller_store,
    ],
    ids=["deleted", "emptied", "damaged", "blank", "of a smaller store"],
)
def test_store_is_refused_every_time_and_its_shards_are_left_alone(home, control, harm):
    harm(control)
    for _ in range(2):
        with pytest.raises(LorewellError, match=r"lorewell restore.*lorewell repair"):
            open_well(home).close()
    control.unlink(missing_ok=True)
    rebuild_control(home, 5)
    with open_well(home) as well:
        assert [bool(well.facts(user_id=user)) for user in USERS] == [False] + [True] * 11


def test_store_whose_making_was_cut_short_is_made_again(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Shards, "_save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            open_well(home, shards=3)
    open_well(home).close()
    with open_well(home) as well:
        assert well.status().shards == 2


def test_repair_keeps_memories_and_erasures_and_lets_no_old_key_in(home, control):
    with open_well(home) as well:
        well.create_key("read")
        before = [state(well, user) for user in USERS]
        tombstones = {*well._services.store.cluster_metadata().tombstones}
    control.unlink()
    assert "keys" in lorewell(home, "repair", "--shards", 5).stdout
    with open_well(home) as well:
        assert ([state(well, user) for user in USERS], well.keys()) == (before, [])
        assert {*well._services.store.cluster_metadata().tombstones} == tombstones != set()
        assert well.ingest(TALK).erased == 1


def test_repair_refuses_what_would_hide_users(home, control):
    with pytest.raises(InvalidInputError, match="still there"):
        rebuild_control(home, 5)
    control.unlink()
    for count in (4, 6):
        with pytest.raises(InvalidInputError, match="5 shard files"):
            rebuild_control(home, count)
    (home / "shard-004.duckdb").unlink()
    with pytest.raises(InvalidInputError, match="belong elsewhere"):
        rebuild_control(home, 4)
    assert not control.exists()


@pytest.mark.parametrize(
    "harm", [lambda it: it.unlink(), lambda it: it.write_bytes(b"x")], ids=["deleted", "damaged"]
)
def test_restore_brings_back_no_key_or_grant_that_was_revoked(home, tmp_path, harm):
    with open_well(home) as well:
        kept, revoked = well.create_key("read").key, well.create_key("admin").key
        well.grant("family", user_id="ana")
        well.revoke("family", user_id="ana")
        for member in ("ana", "ben", "cy"):
            well.grant("family", user_id=member)
        well.backup(tmp_path / "copy")
        well.revoke_key(revoked.id)
        well.revoke("family", user_id="ben")
        well.grant("family", user_id="cy", write=False)
    harm(home / "control.duckdb")
    assert Lorewell.restore(tmp_path / "copy", home).unreadable == ("control.duckdb",)
    with open_well(home) as well:
        keys = well.keys()
        assert [key.id for key in keys if not key.revoked_at] == [kept.id]
        assert [grant.user_id for grant in well.grants()] == ["ana"]


def test_restore_after_a_repair_brings_back_the_keys_and_grants_that_stood(home, tmp_path):
    with open_well(home) as well:
        key = well.create_key("read").key
        for member in ("ana", "ben"):
            well.grant("family", user_id=member)
        well.backup(tmp_path / "copy")
        well.revoke("family", user_id="ben")
    (home / "control.duckdb").unlink()
    rebuild_control(home, 2)
    assert Lorewell.restore(tmp_path / "copy", home).erasures_from == ("the replaced store",)
    with open_well(home) as well:
        assert (well.keys(), [grant.user_id for grant in well.grants()]) == ([key], ["ana"])
