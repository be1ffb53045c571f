"""Ownership, formats, the index and changes of encoder."""

import subprocess
import sys

import duckdb
import pytest

from lorewell import EncoderError, Lorewell, LorewellError, NewerFormatError, StoreInUseError
from lorewell.infra.store.database import Database

from support.talk import BagEncoder, about, at, only, said, state

HOBBIES = {"fruit": "likes figs", "boat": "owns a canoe", "language": "speaks Welsh"}


def test_second_process_is_told_what_to_do(well, home):
    code = f"import lorewell; lorewell.Lorewell({str(home)!r})"
    second = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "StoreInUseError" in second.stderr
    assert "LOREWELL_HOME" in second.stderr


def test_store_has_one_server_until_it_is_closed(home):
    with Lorewell(home) as well, pytest.raises(StoreInUseError):
        Lorewell(home)
    with pytest.raises(LorewellError, match="closed"):
        well.facts(user_id="u1")
    Lorewell(home).close()


def test_users_stay_in_their_shards_whatever_the_setting_says_later(home):
    users = [f"u{number}" for number in range(12)]
    with Lorewell(home, shards=3) as well:
        well.ingest(said("2026-03-02", "I keep bees.", user_id=user) for user in users)
    with Lorewell(home, shards=7) as well:
        assert well.status().shards == 3
        assert all(well.facts(user_id=user) for user in users)
    for shard in home.glob("shard-*.duckdb"):
        with duckdb.connect(shard) as connection:
            assert 0 < len(connection.execute("FROM events").fetchall()) < len(users)


def test_missing_shard_is_not_taken_for_an_empty_one(home):
    Lorewell(home, shards=2).close()
    (home / "shard-001.duckdb").unlink()
    with pytest.raises(LorewellError, match="missing"):
        Lorewell(home)


def test_folders_that_were_made_beforehand_are_closed_to_other_accounts(home, tmp_path, caplog):
    copy = tmp_path / "copy"
    for folder in (home, copy):
        folder.mkdir()
        folder.chmod(0o755)
    with Lorewell(home, shards=1) as well:
        well.backup(copy)
    assert (home.stat().st_mode & 0o77, copy.stat().st_mode & 0o77) == (0, 0)
    home.chmod(0o755)
    Lorewell(home).close()
    assert (home.stat().st_mode & 0o77, caplog.text) == (0, "")


def test_folder_with_other_files_keeps_its_mode_and_gets_a_warning(home, caplog):
    home.mkdir()
    home.chmod(0o755)
    (home / "notes.txt").touch()
    Lorewell(home, shards=1).close()
    assert (home.stat().st_mode & 0o777, "chmod" in caplog.text) == (0o755, True)


def test_newer_format_is_refused_and_leaves_the_store_unowned(home):
    Lorewell(home, shards=1).close()
    with duckdb.connect(home / "shard-000.duckdb") as connection:
        connection.execute("INSERT INTO migrations VALUES (999)")
    for _ in range(2):
        with pytest.raises(NewerFormatError, match="Upgrade"):
            Lorewell(home)


def test_migrations_run_once_each_and_a_failed_one_changes_nothing(tmp_path):
    path = tmp_path / "some.duckdb"
    first, second = "CREATE TABLE t AS SELECT 1 AS n", "UPDATE t SET n = n + 1"
    Database(path, [first]).close()
    with pytest.raises(duckdb.Error):
        Database(path, [first, second, "not SQL"])
    Database(path, [first, second]).close()
    database = Database(path, [first, second])
    with database.session() as session:
        assert session.run("SELECT n FROM t") == [(2,)]
    database.close()


@pytest.mark.parametrize("restart", [False, True])
def test_index_follows_deletes_and_restarts(home, restart):
    well = Lorewell(home)
    ids = [well.add(text, user_id="u1").id for text in HOBBIES.values()]
    assert well.recall("boat", user_id="u1").items[0].text == "owns a canoe"
    well.delete(ids[1], user_id="u1")
    if restart:
        well.close()
        well = Lorewell(home)
    with well:
        assert well.add("plays chess", user_id="u1").id not in ids
        answers = {"fruit": "likes figs", "language": "speaks Welsh", "board game": "plays chess"}
        for query, text in answers.items():
            found = well.recall(query, user_id="u1").items
            assert (found[0].text, len(found)) == (text, 3)
        assert well.nightly().held == ()


def test_user_pushed_out_of_the_cache_is_read_again(home):
    with Lorewell(home, cache_mb=0) as well:
        for user, text in HOBBIES.items():
            well.add(text, user_id=user)
        for user, text in [*HOBBIES.items()] * 2:
            assert only(well.recall(user, user_id=user).items).text == text


class TestChangeOfEncoder:
    @pytest.fixture(autouse=True)
    def _stored_with_a(self, home):
        with Lorewell(home, encoder=BagEncoder("A")) as well:
            well.ingest(said(f"2026-03-{n + 1:02}", f"I have {n + 2} hats.") for n in range(20))
            self.state = state(well)

    @pytest.mark.parametrize("other", [BagEncoder("B", 768), BagEncoder("C", 384)])
    def test_change_is_noticed_and_reindex_keeps_ids_and_history(self, home, other):
        with Lorewell(home, encoder=other) as well:
            with pytest.raises(EncoderError, match="lorewell reindex"):
                well.recall("hats", user_id="u1")
            assert well.reindex() == 1
            assert "hats" in well.recall("hats", user_id="u1").context
            assert state(well) == self.state

    def test_interrupted_reindex_leaves_the_old_index_usable(self, home):
        class Interrupted(BagEncoder):
            def encode(self, texts):
                if len(texts) > 1:
                    raise KeyboardInterrupt
                return super().encode(texts)

        with Lorewell(home, encoder=Interrupted("B")) as well, pytest.raises(KeyboardInterrupt):
            well.reindex()
        with Lorewell(home, encoder=BagEncoder("A")) as well:
            assert "hats" in well.recall("hats", user_id="u1").context


def test_old_encoder_serves_until_the_night_swaps_it(home, caplog):
    with Lorewell(home) as well:
        well.ingest([said("2026-03-02", "I own a canoe."), said("2026-03-03", "I love figs.")])
    with Lorewell(home, encoder=BagEncoder()) as well:
        assert well.recall("boat", user_id="u1").items[0].id == about("canoe", well).id
        assert "The old one serves for now" in caplog.text
        assert well.nightly(at("2026-03-04")).reencoded_users == 1
        assert "default" not in well.status().encoders


def test_rows_that_a_crash_left_spilled_are_removed(home):
    Lorewell(home, shards=1).close()
    (spilled := home / "shard-000.duckdb.tmp").mkdir()
    (spilled / "block").write_text("what a user said")
    Lorewell(home).close()
    assert not spilled.exists()


def test_migration_that_needs_more_than_the_usual_ram_gets_it(tmp_path):
    hungry = "CREATE TABLE t AS SELECT len(list(range)) AS n FROM range(12_000_000)"
    database = Database(tmp_path / "t.duckdb", [hungry])
    assert database.run("FROM t") == [(12_000_000,)]
    database.close()
